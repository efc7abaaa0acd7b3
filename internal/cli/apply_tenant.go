package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/headgate-cdc/headgate/internal/document"
	"github.com/headgate-cdc/headgate/internal/lib/field"
	"github.com/headgate-cdc/headgate/tenants"
)

func (a *applyCommand) applyPlan(ctx context.Context, plan tenants.Plan) (outcome, error) {
	o := outcome{Kind: kindPlan, Name: plan.Name}
	old, err := a.env.api.Plan(ctx, plan.Name)
	if isNotFound(err) {
		o.Action = created
	} else if err != nil {
		return outcome{}, err
	}
	a.plans[plan.Name] = plan
	o.Changes = describeLimitChanges(old.Limits, plan.Limits)
	if o.Action != created && len(o.Changes) == 0 {
		return o, nil
	}
	if err := confirmPlanLosses(ctx, a.env, a.yes || a.dryRun, plan); err != nil {
		return outcome{}, err
	}
	if a.dryRun {
		return o, nil
	}
	_, err = a.env.api.IfMatch(old.ETag).PutPlan(ctx, plan)
	return o, err
}

// applyTenant returns an outcome with Created set if it has created the tenant, even if it then fails.
func (a *applyCommand) applyTenant(ctx context.Context, wanted document.Tenant) (outcome, error) {
	o := outcome{Kind: kindTenant, Name: wanted.Name}
	current, err := a.env.api.Tenant(ctx, wanted.Name)
	switch {
	case isNotFound(err) && a.dryRun:
		o.Action = created
		current = tenants.Tenant{Plan: tenants.DefaultPlan}
	case isNotFound(err):
		limits := cmp.Or(wanted.Limits, &tenants.Overrides{})
		request := tenants.Request{Name: wanted.Name, Plan: wanted.Plan, Limits: *limits, Kafka: wanted.Kafka}
		current, err = a.createTenant(ctx, request)
		if err != nil {
			return outcome{}, err
		}
		o.Action = created
		o.Created = &current
	case err != nil:
		return outcome{}, err
	default:
		if err := a.confirmTenantLosses(ctx, wanted, current); err != nil {
			return outcome{}, err
		}
	}

	diff := diffTenant(current, wanted)
	o.Changes = diff.lines
	if a.dryRun {
		return o, nil
	}
	return o, a.changeTenant(ctx, wanted.Name, diff)
}

// confirmTenantLosses asks before a document is applied under which an existing tenant may lose records.
func (a *applyCommand) confirmTenantLosses(ctx context.Context, wanted document.Tenant, current tenants.Tenant) error {
	inherited := current.Inherited
	if wanted.Plan != "" && wanted.Plan != current.Plan {
		plan, err := a.findPlan(ctx, wanted.Plan)
		if err != nil {
			return err
		}
		inherited = plan.InForce()
	}
	overrides := cmp.Or(wanted.Limits, &current.Overrides)
	losses := inherited.With(*overrides).LossesFrom(current.Limits)
	return a.env.console.confirmLosses(a.yes || a.dryRun, wanted.Name, losses...)
}

// findPlan returns a plan as it is once the files have been applied.
func (a *applyCommand) findPlan(ctx context.Context, name string) (tenants.Plan, error) {
	if plan, inFiles := a.plans[name]; inFiles {
		return plan, nil
	}
	plan, err := a.env.api.Plan(ctx, name)
	if isNotFound(err) {
		return tenants.Plan{}, field.Invalid("plan", "%s", err)
	}
	return plan, err
}

// tenantDiff is what must change for a tenant to match its document. What the document leaves out stays as it is.
type tenantDiff struct {
	change tenants.Change
	limits tenants.LimitsChange
	// lines describes the changes for people.
	lines []string
}

func diffTenant(current tenants.Tenant, wanted document.Tenant) tenantDiff {
	var diff tenantDiff
	if wanted.Plan != "" && wanted.Plan != current.Plan {
		diff.change.Plan = wanted.Plan
		diff.lines = append(diff.lines, fmt.Sprintf("plan: %s → %s", current.Plan, wanted.Plan))
	}
	diff.change.GroupPrefixes = diff.compareList("groupPrefixes", current.GroupPrefixes, wanted.GroupPrefixes)
	diff.change.TopicPrefixes = diff.compareList("topicPrefixes", current.TopicPrefixes, wanted.TopicPrefixes)
	diff.change.Networks = diff.compareList("networks", current.Networks, wanted.Networks)
	if wanted.Limits != nil {
		diff.limits, _ = wanted.Limits.ChangeFrom(current.Overrides)
		diff.lines = append(diff.lines, describeLimitChanges(current.Overrides, *wanted.Limits)...)
	}
	return diff
}

// compareList returns wanted, and adds a line for it, if it differs from current. Otherwise it returns nil.
func (d *tenantDiff) compareList(name string, current []string, wanted *[]string) *[]string {
	if wanted == nil || slices.Equal(*wanted, current) {
		return nil
	}
	d.lines = append(d.lines, fmt.Sprintf("%s: %v → %v", name, current, *wanted))
	return wanted
}

// changeTenant sets overrides before it changes the plan, and resets them after. So each limit has its old
// value or its new one at every moment, and never a shorter retention that only one of the plans has.
func (a *applyCommand) changeTenant(ctx context.Context, name string, diff tenantDiff) error {
	if diff.limits.Set != (tenants.Overrides{}) {
		if _, err := a.env.api.SetLimits(ctx, name, diff.limits.Set); err != nil {
			return err
		}
	}
	if diff.change != (tenants.Change{}) {
		if _, err := a.env.api.ChangeTenant(ctx, name, diff.change); err != nil {
			return err
		}
	}
	if len(diff.limits.Reset) > 0 {
		if _, err := a.env.api.SetLimits(ctx, name, tenants.Overrides{}, diff.limits.Reset...); err != nil {
			return err
		}
	}
	return nil
}

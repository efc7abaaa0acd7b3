package cli

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/internal/document"
	"github.com/headgate-cdc/headgate/internal/lib/field"
	"github.com/headgate-cdc/headgate/tenants"
)

func describeLimits(changes []tenants.Typed, old tenants.Overrides) (lines []string) {
	before := old.Typed()
	for _, limit := range changes {
		was := before[slices.IndexFunc(before, func(t tenants.Typed) bool { return t.Name == limit.Name })]
		line := fmt.Sprintf("limits.%s: %s → %s", limit.Name, cmp.Or(was.Text, "not set"), cmp.Or(limit.Text, "not set"))
		if limit.Meaning != limit.Text {
			line += " = " + limit.Meaning
		}
		lines = append(lines, line)
	}
	return lines
}

func (a *applier) applyPlan(plan tenants.Plan) (outcome, error) {
	o := outcome{Kind: "plan", Name: plan.Name}
	old, err := a.api.Plan(a.ctx, plan.Name)
	if client.StatusOf(err) == http.StatusNotFound {
		o.Action, err = created, nil
	}
	_, changes := plan.Limits.ChangeFrom(old.Limits)
	o.Changes = describeLimits(changes, old.Limits)
	a.plans[plan.Name] = plan
	if err != nil || o.Action != created && len(changes) == 0 {
		return o, err
	}
	losses, err := a.lossesOfPlan(plan)
	if err != nil {
		return o, err
	}
	if err := a.confirmLosses(a.yes || a.dry, plan.Name, losses...); err != nil || a.dry {
		return o, err
	}
	_, err = a.api.IfMatch(old.ETag).PutPlan(a.ctx, plan)
	return o, err
}

// lossesOfTenant returns what a document may cost a tenant that exists.
func (a *applier) lossesOfTenant(wanted document.Tenant, old tenants.Tenant) ([]string, error) {
	inherited := old.Inherited
	if wanted.Plan != "" && wanted.Plan != old.Plan {
		plan, applied := a.plans[wanted.Plan]
		if !applied {
			var err error
			plan, err = a.api.Plan(a.ctx, wanted.Plan)
			if client.StatusOf(err) == http.StatusNotFound {
				return nil, field.Invalid("plan", "%s", err)
			}
			if err != nil {
				return nil, err
			}
		}
		inherited = plan.InForce()
	}
	return inherited.With(*cmp.Or(wanted.Limits, &old.Overrides)).LossesFrom(old.Limits), nil
}

func (a *applier) applyTenant(wanted document.Tenant) (outcome, error) {
	o := outcome{Kind: "tenant", Name: wanted.Name}
	old, err := a.api.Tenant(a.ctx, wanted.Name)
	if client.StatusOf(err) == http.StatusNotFound {
		if o.Action, old.Plan, err = created, tenants.DefaultPlan, nil; !a.dry {
			request := tenants.Request{Name: wanted.Name, Plan: wanted.Plan, Limits: *cmp.Or(wanted.Limits, &tenants.Overrides{}), Kafka: wanted.Kafka}
			old, err = a.createTenant(request)
			if err == nil {
				o.Created = &old
			}
		}
	}
	if err != nil {
		return o, err
	}

	var change tenants.Change
	if wanted.Plan != "" && wanted.Plan != old.Plan {
		change.Plan, o.Changes = wanted.Plan, append(o.Changes, fmt.Sprintf("plan: %s → %s", old.Plan, wanted.Plan))
	}
	if list := wanted.GroupPrefixes; list != nil && !slices.Equal(*list, old.GroupPrefixes) {
		change.GroupPrefixes, o.Changes = list, append(o.Changes, fmt.Sprintf("groupPrefixes: %v → %v", old.GroupPrefixes, *list))
	}
	if list := wanted.TopicPrefixes; list != nil && !slices.Equal(*list, old.TopicPrefixes) {
		change.TopicPrefixes, o.Changes = list, append(o.Changes, fmt.Sprintf("topicPrefixes: %v → %v", old.TopicPrefixes, *list))
	}
	if list := wanted.Networks; list != nil && !slices.Equal(*list, old.Networks) {
		change.Networks, o.Changes = list, append(o.Changes, fmt.Sprintf("networks: %v → %v", old.Networks, *list))
	}
	limits, changes := cmp.Or(wanted.Limits, &old.Overrides).ChangeFrom(old.Overrides)
	o.Changes = append(o.Changes, describeLimits(changes, old.Overrides)...)
	if o.Action != created {
		losses, err := a.lossesOfTenant(wanted, old)
		if err == nil {
			err = a.confirmLosses(a.yes || a.dry, wanted.Name, losses...)
		}
		if err != nil {
			return o, err
		}
	}
	if a.dry {
		return o, nil
	}
	return o, a.changeTenant(wanted.Name, change, limits)
}

// changeTenant sets overrides before it changes the plan, and resets them after. So each limit has its old
// value or its new one at every moment, and never a shorter retention that only one of the plans has.
func (a *applier) changeTenant(name string, change tenants.Change, limits tenants.LimitsChange) (err error) {
	if limits.Set != (tenants.Overrides{}) {
		_, err = a.api.SetLimits(a.ctx, name, limits.Set)
	}
	if err == nil && change != (tenants.Change{}) {
		_, err = a.api.ChangeTenant(a.ctx, name, change)
	}
	if err == nil && len(limits.Reset) > 0 {
		_, err = a.api.SetLimits(a.ctx, name, tenants.Overrides{}, limits.Reset...)
	}
	return err
}

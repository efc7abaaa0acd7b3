package cli

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/internal/document"
	"github.com/headgate-cdc/headgate/tenants"
)

func describeLimits(changes []tenants.Typed, old tenants.Overrides) (lines []string) {
	before := old.Typed()
	for _, limit := range changes {
		was := before[slices.IndexFunc(before, func(t tenants.Typed) bool { return t.Name == limit.Name })]
		lines = append(lines, fmt.Sprintf("limits.%s: %s → %s", limit.Name, cmp.Or(was.Text, "not set"), cmp.Or(limit.Text, "not set")))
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
	if o.Changes = describeLimits(changes, old.Limits); err == nil && !a.dry && (o.Action == created || len(changes) > 0) {
		_, err = a.api.PutPlan(a.ctx, plan)
	}
	return o, err
}

func (a *applier) applyTenant(wanted document.Tenant) (outcome, error) {
	o := outcome{Kind: "tenant", Name: wanted.Name}
	old, err := a.api.Tenant(a.ctx, wanted.Name)
	if client.StatusOf(err) == http.StatusNotFound {
		if o.Action, old.Plan, err = created, tenants.DefaultPlan, nil; !a.dry {
			request := tenants.Request{Name: wanted.Name, Plan: wanted.Plan, Limits: *cmp.Or(wanted.Limits, &tenants.Overrides{}), Kafka: wanted.Kafka}
			if old, err = a.api.CreateTenant(a.ctx, request); err == nil {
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
	if o.Changes = append(o.Changes, describeLimits(changes, old.Overrides)...); a.dry {
		return o, nil
	}
	if change != (tenants.Change{}) {
		_, err = a.api.ChangeTenant(a.ctx, wanted.Name, change)
	}
	if err == nil && len(changes) > 0 {
		_, err = a.api.SetLimits(a.ctx, wanted.Name, limits.Set, limits.Reset...)
	}
	return o, err
}

package web

import (
	"cmp"

	"github.com/headgate-cdc/headgate/controlplane"
	"github.com/headgate-cdc/headgate/tenants"
)

func showSettings(v *visit) error {
	if !v.may(controlplane.Operate) {
		return v.render(ownSettingsPage(v))
	}
	plan, planErr := v.service.Plan(v.ctx, v.caller, v.tenant.Plan)
	plans, plansErr := v.allPlans()
	if err := cmp.Or(planErr, plansErr); err != nil {
		return err
	}
	return v.render(settingsPage(v, tenants.DefaultLimits().With(plan.Limits), plans))
}

func setLimits(v *visit) error {
	change, err := v.readLimits(false)
	if err == nil && (change.Set != tenants.Overrides{} || len(change.Reset) > 0) {
		_, err = v.service.SetLimits(v.ctx, v.caller, v.tenant.Name, change)
	}
	return v.done(err, here, "Saved. The limits are in force within seconds.")
}

func setGrants(v *visit) error {
	var change tenants.Change
	if v.changed("plan") {
		change.Plan = v.text("plan")
	}
	if v.changed("networks") {
		change.Networks = new(v.words("networks"))
	}
	if v.changed("groupPrefixes") {
		change.GroupPrefixes = new(v.words("groupPrefixes"))
	}
	if v.changed("topicPrefixes") {
		change.TopicPrefixes = new(v.words("topicPrefixes"))
	}
	return v.changeTenant(change, "Saved %s.")
}

func suspendTenant(v *visit) error {
	return v.changeTenant(tenants.Change{State: tenants.Suspended}, "Suspended %s.")
}

func reinstateTenant(v *visit) error {
	return v.changeTenant(tenants.Change{State: tenants.Active}, "Reinstated %s.")
}

func (v *visit) changeTenant(change tenants.Change, format string) error {
	t, err := v.service.ChangeTenant(v.ctx, v.caller, v.tenant.Name, change)
	return v.done(err, here, format, t.Name)
}

func deleteTenant(v *visit) error {
	t, err := v.service.DeleteTenant(v.ctx, v.caller, v.tenant.Name, v.checked("abandon"))
	return v.done(err, pathOf("fleet"), "Deleting %s.", t.Name)
}

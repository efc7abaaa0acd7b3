package web

import (
	"slices"
	"strings"

	"github.com/headgate-cdc/headgate/controlplane"
	"github.com/headgate-cdc/headgate/tenants"
)

func showSettings(v *visit) error {
	if !v.may(controlplane.OperatorChange) {
		return v.render(ownSettingsPage(v))
	}
	plans, err := v.allPlans()
	if err != nil {
		return err
	}
	return v.render(settingsPage(v, plans))
}

// identity tells the tenant from an earlier one of the same name.
func identity(t tenants.Tenant) setting {
	return setting{"created", "Onboarded", t.CreatedAt.Format("2006-01-02 15:04:05.000 MST")}
}

func grantSettings(t tenants.Tenant) []setting {
	return []setting{
		{"plan", "Plan", t.Plan},
		{"networks", "Private networks", strings.Join(t.Networks, ", ")},
		{"groupPrefixes", "Other group prefixes", strings.Join(t.GroupPrefixes, ", ")},
		{"topicPrefixes", "Other topic prefixes", strings.Join(t.TopicPrefixes, ", ")},
	}
}

// tenantPrecondition is that of a form which has shown some of the tenant's settings, if those are still the present ones.
func (v *visit) tenantPrecondition() (controlplane.Precondition, error) {
	t := v.tenant
	present := slices.Concat([]setting{identity(t)}, limitSettings(t.Overrides), grantSettings(t))
	return controlplane.Precondition(t.ETag), v.requireUnchanged("This tenant", present)
}

func setLimits(v *visit) error {
	ifMatch, err := v.tenantPrecondition()
	if err != nil {
		return err
	}
	change, err := v.readLimits(false)
	if err != nil {
		return err
	}
	if change.Set == (tenants.Overrides{}) && len(change.Reset) == 0 {
		return v.done(nil, here, "Nothing was changed.")
	}
	if v.askedForConsent(v.tenant.LossesOf(change)) {
		return nil
	}
	_, err = v.service.Tenants.SetLimits(v.ctx, v.caller, v.tenant.Name, change, ifMatch)
	old := v.tenant.Overrides
	return v.done(err, here, "Saved. The limits are in force within seconds.%s", changesInWords(old.With(change), old))
}

func setGrants(v *visit) error {
	var change tenants.Change
	if v.changed("networks") {
		change.Networks = new(v.words("networks"))
	}
	if v.changed("groupPrefixes") {
		change.GroupPrefixes = new(v.words("groupPrefixes"))
	}
	if v.changed("topicPrefixes") {
		change.TopicPrefixes = new(v.words("topicPrefixes"))
	}
	var losses []string
	if v.changed("plan") {
		plan, err := v.service.Plans.Get(v.ctx, v.caller, v.text("plan"))
		if err != nil {
			return err
		}
		change.Plan = plan.Name
		losses = plan.InForce().With(v.tenant.Overrides).LossesFrom(v.tenant.Limits)
	}
	return v.changeTenant(change, losses, "Saved %s.")
}

func suspendTenant(v *visit) error {
	return v.changeTenant(tenants.Change{State: tenants.Suspended}, nil, "Suspended %s.")
}

func reinstateTenant(v *visit) error {
	return v.changeTenant(tenants.Change{State: tenants.Active}, nil, "Reinstated %s.")
}

func (v *visit) changeTenant(change tenants.Change, losses []string, format string) error {
	ifMatch, err := v.tenantPrecondition()
	if err != nil || v.askedForConsent(losses) {
		return err
	}
	t, err := v.service.Tenants.Change(v.ctx, v.caller, v.tenant.Name, change, ifMatch)
	return v.done(err, here, format, t.Name)
}

func deleteTenant(v *visit) error {
	ifMatch, err := v.tenantPrecondition()
	if err != nil {
		return err
	}
	t, err := v.service.Tenants.Delete(v.ctx, v.caller, v.tenant.Name, v.checked("abandon"), ifMatch)
	return v.done(err, pathOf("fleet"), "Deleting %s.", t.Name)
}

package web

import (
	"slices"
	"strings"

	"github.com/headgate-cdc/headgate/controlplane"
	"github.com/headgate-cdc/headgate/tenants"
)

func showSettings(r *request) error {
	if !r.may(controlplane.OperatorChange) {
		return r.render(ownSettingsPage(r))
	}
	plans, err := allPlans(r)
	if err != nil {
		return err
	}
	return r.render(settingsPage(r, plans))
}

// onboardingTime is the setting that tells a tenant from an earlier one of the same name.
func onboardingTime(t tenants.Tenant) setting {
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

// tenantPrecondition returns the tenant's ETag for a change to send.
// It refuses a form that has shown settings which have changed since.
func tenantPrecondition(r *request) (controlplane.Precondition, error) {
	t := r.tenant
	present := slices.Concat([]setting{onboardingTime(t)}, limitSettings(t.Overrides), grantSettings(t))
	return controlplane.Precondition(t.ETag), requireUnchanged(r, "This tenant", present)
}

func setLimits(r *request) error {
	ifMatch, err := tenantPrecondition(r)
	if err != nil {
		return err
	}
	change, err := readChangedLimits(r)
	if err != nil {
		return err
	}
	if change.Set == (tenants.Overrides{}) && len(change.Reset) == 0 {
		return r.done(here, "Nothing was changed.")
	}
	if askedForConsent(r, r.tenant.LossesOf(change)) {
		return nil
	}
	_, err = r.service.Tenants.SetLimits(r.ctx, r.caller, r.tenant.Name, change, ifMatch)
	if err != nil {
		return err
	}
	old := r.tenant.Overrides
	return r.done(here, "Saved. The limits are in force within seconds.%s", changesInWords(old.With(change), old))
}

func setGrants(r *request) error {
	var change tenants.Change
	if r.changed("networks") {
		change.Networks = new(r.list("networks"))
	}
	if r.changed("groupPrefixes") {
		change.GroupPrefixes = new(r.list("groupPrefixes"))
	}
	if r.changed("topicPrefixes") {
		change.TopicPrefixes = new(r.list("topicPrefixes"))
	}
	var losses []string
	if r.changed("plan") {
		plan, err := r.service.Plans.Get(r.ctx, r.caller, r.text("plan"))
		if err != nil {
			return err
		}
		change.Plan = plan.Name
		losses = plan.InForce().With(r.tenant.Overrides).LossesFrom(r.tenant.Limits)
	}
	return changeTenant(r, change, losses, "Saved %s.")
}

func suspendTenant(r *request) error {
	return changeTenant(r, tenants.Change{State: tenants.Suspended}, nil, "Suspended %s.")
}

func reinstateTenant(r *request) error {
	return changeTenant(r, tenants.Change{State: tenants.Active}, nil, "Reinstated %s.")
}

// changeTenant saves a change once any losses are confirmed. format is the toast, and takes the tenant's name.
func changeTenant(r *request, change tenants.Change, losses []string, format string) error {
	ifMatch, err := tenantPrecondition(r)
	if err != nil {
		return err
	}
	if askedForConsent(r, losses) {
		return nil
	}
	t, err := r.service.Tenants.Change(r.ctx, r.caller, r.tenant.Name, change, ifMatch)
	if err != nil {
		return err
	}
	return r.done(here, format, t.Name)
}

func deleteTenant(r *request) error {
	ifMatch, err := tenantPrecondition(r)
	if err != nil {
		return err
	}
	t, err := r.service.Tenants.Delete(r.ctx, r.caller, r.tenant.Name, r.checked("abandon"), ifMatch)
	if err != nil {
		return err
	}
	return r.done(pathOf("fleet"), "Deleting %s.", t.Name)
}

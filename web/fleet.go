package web

import (
	"net/url"
	"strings"

	"github.com/headgate-cdc/headgate/controlplane"
	"github.com/headgate-cdc/headgate/tenants"
)

func showFleet(r *request) error {
	fleet, err := r.service.Fleet.List(r.ctx, r.caller, r.text("search"), r.page(50))
	if err != nil {
		return err
	}
	return r.render(fleetPage(r, fleet))
}

// findTenant redirects to the tenant with exactly that name, or else to the list of those whose names contain it.
func findTenant(r *request) error {
	name := r.text("tenant")
	t, err := r.service.Tenants.Get(r.ctx, r.caller, strings.ToLower(name))
	if controlplane.NotFound.Is(err) {
		return r.redirect(pathOf("fleet") + "?search=" + url.QueryEscape(name))
	}
	if err != nil {
		return err
	}
	return r.redirect(tenantPath(t.Name))
}

func showWorkers(r *request) error {
	workers, err := r.service.Fleet.Workers(r.ctx, r.caller)
	if err != nil {
		return err
	}
	return r.render(workersPage(r, workers))
}

func showOnboarding(r *request) error {
	plans, err := allPlans(r)
	if err != nil {
		return err
	}
	if err := r.caller.May(controlplane.OperatorChange, ""); err != nil {
		return err
	}
	return r.render(onboardingPage(r, plans))
}

func onboard(r *request) error {
	limits, err := readChangedLimits(r)
	if err != nil {
		return err
	}
	wanted := tenants.Request{Name: r.text("name"), Plan: r.text("plan"), Limits: limits.Set}
	t, err := r.service.Tenants.Create(r.ctx, r.caller, wanted)
	if err != nil {
		return err
	}
	return r.render(tenantSecrets(t, r.origin()))
}

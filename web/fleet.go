package web

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/headgate-cdc/headgate/controlplane"
	"github.com/headgate-cdc/headgate/tenants"
)

func showFleet(v *visit) error {
	fleet, err := v.service.Fleet.List(v.ctx, v.caller, v.text("search"), v.page(50))
	if err != nil {
		return err
	}
	return v.render(fleetPage(v, fleet))
}

// findTenant leads to the tenant of just that name, or else to those whose names contain it.
func findTenant(v *visit) error {
	name := v.text("tenant")
	t, err := v.service.Tenants.Get(v.ctx, v.caller, strings.ToLower(name))
	if controlplane.NotFound.Is(err) {
		return v.goTo(pathOf("fleet") + "?search=" + url.QueryEscape(name))
	}
	if err != nil {
		return err
	}
	return v.goTo(tenantPath(t.Name))
}

func showWorkers(v *visit) error {
	workers, err := v.service.Fleet.Workers(v.ctx, v.caller)
	if err != nil {
		return err
	}
	return v.render(workersPage(v, workers))
}

func showOnboarding(v *visit) error {
	plans, err := v.allPlans()
	if err := cmp.Or(err, v.caller.May(controlplane.OperatorChange, "")); err != nil {
		return err
	}
	return v.render(onboardingPage(v, plans))
}

func onboard(v *visit) error {
	limits, err := v.readLimits(false)
	if err != nil {
		return err
	}
	t, err := v.service.Tenants.Create(v.ctx, v.caller, tenants.Request{Name: v.text("name"), Plan: v.text("plan"), Limits: limits.Set})
	if err != nil {
		return err
	}
	return v.render(tenantReveal(t, v.origin()))
}

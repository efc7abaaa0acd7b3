package web

import (
	"context"
	"net/http"

	"github.com/headgate-cdc/headgate/controlplane"
	"github.com/headgate-cdc/headgate/tenants"
)

// allPages returns the items of every page of a list.
func allPages[T any](
	r *request, list func(context.Context, controlplane.Caller, controlplane.Page) ([]T, string, error),
) ([]T, error) {
	var all []T
	page := controlplane.Page{Limit: 500}
	for {
		items, next, err := list(r.ctx, r.caller, page)
		if err != nil {
			return nil, err
		}
		all = append(all, items...)
		if next == "" {
			return all, nil
		}
		page.After = next
	}
}

func allPlans(r *request) ([]tenants.Plan, error) { return allPages(r, r.service.Plans.List) }

func showPlans(r *request) error {
	plans, next, err := r.service.Plans.List(r.ctx, r.caller, r.page(100))
	if err != nil {
		return err
	}
	return r.render(plansPage(r, plans, next))
}

func showNewPlan(r *request) error {
	if err := r.caller.May(controlplane.OperatorChange, ""); err != nil {
		return err
	}
	return r.render(newPlanPage(r))
}

func showPlan(r *request) error {
	plan, err := r.service.Plans.Get(r.ctx, r.caller, r.pathValue("plan"))
	if err != nil {
		return err
	}
	return r.render(planPage(r, plan))
}

func createPlan(r *request) error {
	limits, err := readAllLimits(r)
	if err != nil {
		return err
	}
	plan, err := r.service.Plans.Create(r.ctx, r.caller, tenants.Plan{Name: r.text("name"), Limits: limits.Set})
	if err != nil {
		return err
	}
	return r.done(pathOf("plans"), "Saved the plan %s.%s", plan.Name, changesInWords(plan.Limits, tenants.Overrides{}))
}

// unchangedPlan returns the plan that the path names, if it is still as the form has shown it.
func unchangedPlan(r *request) (tenants.Plan, error) {
	plan, err := r.service.Plans.Get(r.ctx, r.caller, r.pathValue("plan"))
	if controlplane.NotFound.Is(err) {
		return plan, refuse(http.StatusPreconditionFailed, "This plan was deleted after you opened this page, "+
			"so nothing was saved. Make a new plan if you still need it.")
	}
	if err != nil {
		return plan, err
	}
	return plan, requireUnchanged(r, "This plan", limitSettings(plan.Limits))
}

func savePlan(r *request) error {
	old, err := unchangedPlan(r)
	if err != nil {
		return err
	}
	limits, err := readAllLimits(r)
	if err != nil {
		return err
	}
	all, err := allPages(r, r.service.Tenants.List)
	if err != nil {
		return err
	}
	plan := tenants.Plan{Name: old.Name, Limits: limits.Set}
	if askedForConsent(r, plan.Losses(all)) {
		return nil
	}
	_, err = r.service.Plans.Put(r.ctx, r.caller, plan, controlplane.Precondition(old.ETag))
	if err != nil {
		return err
	}
	return r.done(pathOf("plans"), "Saved the plan %s.%s", plan.Name, changesInWords(plan.Limits, old.Limits))
}

func deletePlan(r *request) error {
	plan, err := unchangedPlan(r)
	if err != nil {
		return err
	}
	_, err = r.service.Plans.Delete(r.ctx, r.caller, plan.Name, controlplane.Precondition(plan.ETag))
	if err != nil {
		return err
	}
	return r.done(pathOf("plans"), "Deleted the plan %s.", plan.Name)
}

package web

import (
	"context"
	"net/http"

	"github.com/headgate-cdc/headgate/controlplane"
	"github.com/headgate-cdc/headgate/tenants"
)

// allPages returns the items of every page of a list.
func allPages[T any](v *visit, list func(context.Context, controlplane.Caller, controlplane.Page) ([]T, string, error)) (all []T, err error) {
	for r := (controlplane.Page{Limit: 500}); ; {
		var items []T
		items, r.After, err = list(v.ctx, v.caller, r)
		all = append(all, items...)
		if err != nil || r.After == "" {
			return all, err
		}
	}
}

func (v *visit) allPlans() ([]tenants.Plan, error) { return allPages(v, v.service.Plans.List) }

func showPlans(v *visit) error {
	plans, next, err := v.service.Plans.List(v.ctx, v.caller, v.page(100))
	if err != nil {
		return err
	}
	return v.render(plansPage(v, plans, next))
}

func showNewPlan(v *visit) error {
	if err := v.caller.May(controlplane.OperatorChange, ""); err != nil {
		return err
	}
	return v.render(newPlanPage(v))
}

func showPlan(v *visit) error {
	plan, err := v.service.Plans.Get(v.ctx, v.caller, v.r.PathValue("plan"))
	if err != nil {
		return err
	}
	return v.render(planPage(v, plan))
}

func createPlan(v *visit) error {
	limits, err := v.readLimits(true)
	if err != nil {
		return err
	}
	plan, err := v.service.Plans.Create(v.ctx, v.caller, tenants.Plan{Name: v.text("name"), Limits: limits.Set})
	return v.done(err, pathOf("plans"), "Saved the plan %s.%s", plan.Name, changesInWords(plan.Limits, tenants.Overrides{}))
}

// shownPlan returns the plan that the path names, if it is still as the form has shown it.
func (v *visit) shownPlan() (tenants.Plan, error) {
	plan, err := v.service.Plans.Get(v.ctx, v.caller, v.r.PathValue("plan"))
	if controlplane.NotFound.Is(err) {
		return plan, refuse(http.StatusPreconditionFailed, "This plan was deleted after you opened this page, so nothing was saved. Make a new plan if you still need it.")
	}
	if err != nil {
		return plan, err
	}
	return plan, v.requireUnchanged("This plan", limitSettings(plan.Limits))
}

func savePlan(v *visit) error {
	old, err := v.shownPlan()
	if err != nil {
		return err
	}
	limits, err := v.readLimits(true)
	if err != nil {
		return err
	}
	all, err := allPages(v, v.service.Tenants.List)
	if err != nil {
		return err
	}
	plan := tenants.Plan{Name: old.Name, Limits: limits.Set}
	if v.askedForConsent(plan.Losses(all)) {
		return nil
	}
	_, err = v.service.Plans.Put(v.ctx, v.caller, plan, controlplane.Precondition(old.ETag))
	return v.done(err, pathOf("plans"), "Saved the plan %s.%s", plan.Name, changesInWords(plan.Limits, old.Limits))
}

func deletePlan(v *visit) error {
	plan, err := v.shownPlan()
	if err != nil {
		return err
	}
	_, err = v.service.Plans.Delete(v.ctx, v.caller, plan.Name, controlplane.Precondition(plan.ETag))
	return v.done(err, pathOf("plans"), "Deleted the plan %s.", plan.Name)
}

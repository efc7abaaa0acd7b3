package web

import (
	"context"

	"github.com/headgate-cdc/headgate/controlplane"
	"github.com/headgate-cdc/headgate/tenants"
)

func (v *visit) allPlans() (all []tenants.Plan, err error) {
	for r := (controlplane.Range{Limit: 500}); ; {
		var plans []tenants.Plan
		plans, r.After, err = v.service.Plans(v.ctx, v.caller, r)
		if all = append(all, plans...); err != nil || r.After == "" {
			return all, err
		}
	}
}

func showPlans(v *visit) error {
	plans, next, err := v.service.Plans(v.ctx, v.caller, v.page(100))
	if err != nil {
		return err
	}
	return v.render(plansPage(v, plans, next))
}

func showNewPlan(v *visit) error {
	if err := v.caller.May(controlplane.Operate, ""); err != nil {
		return err
	}
	return v.render(newPlanPage(v))
}

func showPlan(v *visit) error {
	plan, err := v.service.Plan(v.ctx, v.caller, v.r.PathValue("plan"))
	if err != nil {
		return err
	}
	return v.render(planPage(v, plan))
}

func createPlan(v *visit) error { return v.submitPlan(v.text("name"), v.service.CreatePlan) }

func savePlan(v *visit) error { return v.submitPlan(v.r.PathValue("plan"), v.service.PutPlan) }

func (v *visit) submitPlan(name string, save func(context.Context, controlplane.Caller, tenants.Plan) (tenants.Plan, error)) error {
	limits, err := v.readLimits(true)
	if err == nil {
		_, err = save(v.ctx, v.caller, tenants.Plan{Name: name, Limits: limits.Set})
	}
	return v.done(err, pathOf("plans"), "Saved the plan %s.", name)
}

func deletePlan(v *visit) error {
	plan, err := v.service.DeletePlan(v.ctx, v.caller, v.r.PathValue("plan"))
	return v.done(err, pathOf("plans"), "Deleted the plan %s.", plan.Name)
}

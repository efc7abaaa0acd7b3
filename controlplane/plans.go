package controlplane

import (
	"context"
	"errors"

	"github.com/headgate-cdc/headgate/internal/lib/field"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// findPlan calls find only with a name that a plan can have.
func findPlan(ctx context.Context, name string, find func(context.Context, string) (store.Plan, error)) (plan store.Plan, err error) {
	if err = store.ErrNotFound; tenants.CheckName(name) == nil {
		plan, err = find(ctx, name)
	}
	if errors.Is(err, store.ErrNotFound) {
		err = refuse(NotFound, "There is no plan %.60q. List the plans to see their names.", name)
	}
	return plan, err
}

// planToJoin finds a plan that a request names in its body.
func planToJoin(ctx context.Context, q *store.Queries, name string) (store.Plan, error) {
	plan, err := findPlan(ctx, name, q.Plan)
	if refusal, ok := errors.AsType[*Error](err); ok {
		err = field.Invalid("plan", "%s", refusal.Message)
	}
	return plan, err
}

func showPlan(plan store.Plan) tenants.Plan {
	return tenants.Plan{Name: plan.Name, Limits: plan.Limits, Tagged: tenants.Tagged{ETag: etagOf(plan)}}
}

// requireOfPlan locks the plan and checks it against the precondition, which no plan that is gone can meet.
func (p Precondition) requireOfPlan(ctx context.Context, q *store.Queries, name string) error {
	if p == "" {
		return nil
	}
	plan, err := findPlan(ctx, name, q.LockPlan)
	if NotFound.Is(err) {
		return refuse(Stale, "The plan %.60s has been deleted since you read it, so nothing was changed.", name)
	}
	if err != nil {
		return err
	}
	return p.require(etagOf(plan), "plan "+name)
}

// Plan reads one plan.
func (s *Service) Plan(ctx context.Context, caller Caller, name string) (tenants.Plan, error) {
	if err := caller.May(Oversee, ""); err != nil {
		return tenants.Plan{}, err
	}
	plan, err := findPlan(ctx, name, s.Store.Plan)
	return showPlan(plan), err
}

// Plans lists a page of plans, and returns the next page's After.
func (s *Service) Plans(ctx context.Context, caller Caller, r Range) ([]tenants.Plan, string, error) {
	if err := caller.May(Oversee, ""); err != nil {
		return nil, "", err
	}
	rows, next, err := fetchPage(r, func(after string, limit int32) ([]store.Plan, error) { return s.Store.ListPlans(ctx, after, limit) },
		func(plan store.Plan) string { return plan.Name })
	return each(rows, showPlan), next, err
}

// CreatePlan is PutPlan for a name that must be new.
func (s *Service) CreatePlan(ctx context.Context, caller Caller, plan tenants.Plan) (tenants.Plan, error) {
	return s.savePlan(ctx, caller, plan, func(q *store.Queries) error {
		inserted, err := q.InsertPlan(ctx, plan.Name, plan.Limits)
		if err == nil && inserted == 0 {
			return refuse(Conflict, "The name %q is taken. Choose another, or change that plan.", plan.Name)
		}
		return err
	})
}

// PutPlan makes a plan or replaces its limits, for every tenant that is on it.
func (s *Service) PutPlan(ctx context.Context, caller Caller, plan tenants.Plan, ifMatch Precondition) (tenants.Plan, error) {
	return s.savePlan(ctx, caller, plan, func(q *store.Queries) error {
		if err := ifMatch.requireOfPlan(ctx, q, plan.Name); err != nil {
			return err
		}
		return q.PutPlan(ctx, plan.Name, plan.Limits)
	})
}

func (s *Service) savePlan(ctx context.Context, caller Caller, plan tenants.Plan, save func(*store.Queries) error) (tenants.Plan, error) {
	if err := caller.May(Operate, ""); err != nil {
		return plan, err
	}
	faults := plan.Limits.Check("limits.")
	if faults.Check("name", tenants.CheckName(plan.Name)); len(faults) > 0 {
		return plan, faults
	}
	var changed []store.Tenant
	if err := s.Store.InTransaction(ctx, func(q *store.Queries) (err error) {
		if err = save(q); err == nil {
			changed, err = q.ApplyPlan(ctx, plan.Name, plan.Limits)
		}
		for _, subject := range append(each(changed, store.Tenant.Subject), store.Subject{}) {
			if err == nil {
				err = q.Record(ctx, caller.did(subject, tenants.PlanChanged, "Saved the plan %s, which sets %s.", plan.Name, plan.Limits))
			}
		}
		return err
	}); err != nil {
		return plan, err
	}
	s.signalAll(ctx, changed, nil)
	return showPlan(store.Plan{Name: plan.Name, Limits: plan.Limits}), nil
}

// DeletePlan deletes a plan that no tenant is on.
func (s *Service) DeletePlan(ctx context.Context, caller Caller, name string, ifMatch Precondition) (tenants.Plan, error) {
	if err := caller.May(Operate, ""); err != nil {
		return tenants.Plan{}, err
	}
	if name == tenants.DefaultPlan {
		return tenants.Plan{}, refuse(Conflict, "The default plan always exists. Clear its limits to return to Headgate's defaults.")
	}
	var plan store.Plan
	err := s.Store.InTransaction(ctx, func(q *store.Queries) (err error) {
		if err := ifMatch.requireOfPlan(ctx, q, name); err != nil {
			return err
		}
		if plan, err = findPlan(ctx, name, q.DeletePlan); err != nil {
			return err
		}
		return q.Record(ctx, caller.did(store.Subject{}, tenants.PlanChanged, "Deleted the plan %s.", name))
	})
	if store.IsReferenced(err) {
		err = refuse(Conflict, "Tenants are on the plan %q. Move them to another first.", name)
	}
	return showPlan(plan), err
}

package controlplane

import (
	"context"
	"errors"
	"fmt"

	"github.com/headgate-cdc/headgate/internal/lib/field"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// Plans manages the operator's named sets of limits.
type Plans struct {
	store   *store.Store
	signals signaller
}

// Get reads one plan.
func (s *Plans) Get(ctx context.Context, caller Caller, name string) (tenants.Plan, error) {
	if err := caller.May(OperatorRead, ""); err != nil {
		return tenants.Plan{}, err
	}
	plan, err := findPlan(ctx, name, s.store.Plan)
	if err != nil {
		return tenants.Plan{}, err
	}
	return describePlan(plan), nil
}

// List returns a page of plans, and the next page's After.
func (s *Plans) List(ctx context.Context, caller Caller, page Page) ([]tenants.Plan, string, error) {
	if err := caller.May(OperatorRead, ""); err != nil {
		return nil, "", err
	}
	fetch := func(after string, limit int32) ([]store.Plan, error) { return s.store.ListPlans(ctx, after, limit) }
	rows, next, err := fetchPage(page, fetch, func(plan store.Plan) string { return plan.Name })
	if err != nil {
		return nil, "", err
	}
	return convertAll(rows, describePlan), next, nil
}

// Create makes a plan, and refuses a name that is taken.
func (s *Plans) Create(ctx context.Context, caller Caller, plan tenants.Plan) (tenants.Plan, error) {
	return s.save(ctx, caller, plan, func(q *store.Queries) error {
		inserted, err := q.InsertPlan(ctx, plan.Name, plan.Limits)
		if err != nil {
			return fmt.Errorf("insert plan: %w", err)
		}
		if inserted == 0 {
			return refuse(Conflict, "The name %q is taken. Choose another, or change that plan.", plan.Name)
		}
		return nil
	})
}

// Put makes a plan, or replaces its limits for every tenant that is on it.
func (s *Plans) Put(ctx context.Context, caller Caller, plan tenants.Plan, ifMatch Precondition) (tenants.Plan, error) {
	return s.save(ctx, caller, plan, func(q *store.Queries) error {
		if err := ifMatch.requireOfPlan(ctx, q, plan.Name); err != nil {
			return err
		}
		if err := q.PutPlan(ctx, plan.Name, plan.Limits); err != nil {
			return fmt.Errorf("save plan: %w", err)
		}
		return nil
	})
}

// save validates a plan, stores it by calling write, and applies it to its tenants in the same transaction.
func (s *Plans) save(
	ctx context.Context, caller Caller, plan tenants.Plan, write func(*store.Queries) error,
) (tenants.Plan, error) {
	if err := caller.May(OperatorChange, ""); err != nil {
		return plan, err
	}
	faults := plan.Limits.Check("limits.")
	faults.Check("name", tenants.CheckName(plan.Name))
	if len(faults) > 0 {
		return plan, faults
	}
	var changed []store.Tenant
	err := s.store.InTransaction(ctx, func(q *store.Queries) error {
		err := write(q)
		if err != nil {
			return err
		}
		changed, err = q.ApplyPlan(ctx, plan.Name, plan.Limits)
		if err != nil {
			return fmt.Errorf("apply plan: %w", err)
		}
		for _, subject := range append(convertAll(changed, store.Tenant.Subject), operatorSubject) {
			err := caller.record(ctx, q, subject, tenants.PlanChanged,
				"Saved the plan %s, which sets %s.", plan.Name, plan.Limits)
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return plan, err
	}
	s.signals.changed(ctx, changed, nil)
	return describePlan(store.Plan{Name: plan.Name, Limits: plan.Limits}), nil
}

// Delete deletes a plan that no tenant is on.
func (s *Plans) Delete(ctx context.Context, caller Caller, name string, ifMatch Precondition) (tenants.Plan, error) {
	if err := caller.May(OperatorChange, ""); err != nil {
		return tenants.Plan{}, err
	}
	if name == tenants.DefaultPlan {
		return tenants.Plan{}, refuse(Conflict,
			"The default plan always exists. Clear its limits to return to Headgate's defaults.")
	}
	var plan store.Plan
	err := s.store.InTransaction(ctx, func(q *store.Queries) (err error) {
		if err := ifMatch.requireOfPlan(ctx, q, name); err != nil {
			return err
		}
		plan, err = findPlan(ctx, name, q.DeletePlan)
		if err != nil {
			return err
		}
		return caller.record(ctx, q, operatorSubject, tenants.PlanChanged, "Deleted the plan %s.", name)
	})
	if store.IsReferenced(err) {
		return tenants.Plan{}, refuse(Conflict, "Tenants are on the plan %q. Move them to another first.", name)
	}
	if err != nil {
		return tenants.Plan{}, err
	}
	return describePlan(plan), nil
}

// findPlan runs a query for one plan, and turns its absence into a refusal.
// A text that cannot be a plan's name never reaches the database.
func findPlan(
	ctx context.Context, name string, query func(context.Context, string) (store.Plan, error),
) (store.Plan, error) {
	notFound := refuse(NotFound, "There is no plan %.60q. List the plans to see their names.", name)
	if tenants.CheckName(name) != nil {
		return store.Plan{}, notFound
	}
	plan, err := query(ctx, name)
	if errors.Is(err, store.ErrNotFound) {
		return store.Plan{}, notFound
	}
	if err != nil {
		return store.Plan{}, fmt.Errorf("find plan: %w", err)
	}
	return plan, nil
}

// findRequestedPlan finds a plan that a request names in its body, where an unknown name is a fault of that field.
func findRequestedPlan(ctx context.Context, q *store.Queries, name string) (store.Plan, error) {
	plan, err := findPlan(ctx, name, q.Plan)
	if refusal, ok := errors.AsType[*Error](err); ok {
		return plan, field.Invalid("plan", "%s", refusal.Message)
	}
	return plan, err
}

func describePlan(plan store.Plan) tenants.Plan {
	return tenants.Plan{Name: plan.Name, Limits: plan.Limits, Tagged: tenants.Tagged{ETag: etagOf(plan)}}
}

// requireOfPlan locks a plan and checks the precondition against it. A plan that is gone meets no precondition.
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

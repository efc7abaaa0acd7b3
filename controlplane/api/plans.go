package api

import (
	"context"
	"net/http"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/controlplane"
	"github.com/headgate-cdc/headgate/internal/lib/field"
	"github.com/headgate-cdc/headgate/tenants"
)

const planPath = "/v1/plans/{plan}"

// InPlan is the part of a request that names a plan.
type InPlan struct {
	Plan string `path:"plan"`
}

// PlanUpdate is a plan whose name the path gives.
type PlanUpdate struct {
	Name   string            `json:"name,omitempty"`
	Limits tenants.Overrides `json:"limits"`
}

type putPlanRequest struct {
	InPlan
	Conditional
	Body PlanUpdate
}

type deletePlanRequest struct {
	InPlan
	Conditional
}

func (s *server) addPlans() {
	handleTagged(s, route{
		id:      "createPlan",
		method:  http.MethodPost,
		path:    "/v1/plans",
		status:  http.StatusCreated,
		summary: "Make a plan",
	}, func(ctx context.Context, in *struct{ Body tenants.Plan }) (tenants.Plan, error) {
		return s.service.Plans.Create(ctx, callerOf(ctx), in.Body)
	})

	handle(s, route{
		id:      "listPlans",
		method:  http.MethodGet,
		path:    "/v1/plans",
		status:  http.StatusOK,
		summary: "List plans by name",
	}, func(ctx context.Context, in *Paged) (client.Page[tenants.Plan], error) {
		return page(s.service.Plans.List(ctx, callerOf(ctx), controlplane.Page(*in)))
	})

	handleTagged(s, route{
		id:      "getPlan",
		method:  http.MethodGet,
		path:    planPath,
		status:  http.StatusOK,
		summary: "Read a plan",
	}, func(ctx context.Context, in *InPlan) (tenants.Plan, error) {
		return s.service.Plans.Get(ctx, callerOf(ctx), in.Plan)
	})

	handleTagged(s, route{
		id:      "putPlan",
		method:  http.MethodPut,
		path:    planPath,
		status:  http.StatusOK,
		summary: "Make a plan, or replace its limits for every tenant on it",
	}, func(ctx context.Context, in *putPlanRequest) (tenants.Plan, error) {
		if in.Body.Name != "" && in.Body.Name != in.Plan {
			return tenants.Plan{}, field.Invalid("name", "a plan cannot be renamed: remove it, or make it the name in the path")
		}
		return s.service.Plans.Put(ctx, callerOf(ctx), tenants.Plan{Name: in.Plan, Limits: in.Body.Limits}, in.IfMatch)
	})

	handle(s, route{
		id:      "deletePlan",
		method:  http.MethodDelete,
		path:    planPath,
		status:  http.StatusOK,
		summary: "Delete a plan that no tenant is on",
	}, func(ctx context.Context, in *deletePlanRequest) (tenants.Plan, error) {
		return s.service.Plans.Delete(ctx, callerOf(ctx), in.Plan, in.IfMatch)
	})
}

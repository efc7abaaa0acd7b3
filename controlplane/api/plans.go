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
	handleTagged(s, route{"createPlan", http.MethodPost, "/v1/plans", http.StatusCreated, "Make a plan"},
		func(ctx context.Context, caller controlplane.Caller, in *struct{ Body tenants.Plan }) (tenants.Plan, error) {
			return s.service.CreatePlan(ctx, caller, in.Body)
		})

	handle(s, route{"listPlans", http.MethodGet, "/v1/plans", http.StatusOK, "List plans by name"},
		func(ctx context.Context, caller controlplane.Caller, in *Paged) (client.Page[tenants.Plan], error) {
			return page(s.service.Plans(ctx, caller, controlplane.Range(*in)))
		})

	handleTagged(s, route{"getPlan", http.MethodGet, planPath, http.StatusOK, "Read a plan"},
		func(ctx context.Context, caller controlplane.Caller, in *InPlan) (tenants.Plan, error) {
			return s.service.Plan(ctx, caller, in.Plan)
		})

	handleTagged(s, route{"putPlan", http.MethodPut, planPath, http.StatusOK, "Make a plan, or replace its limits for every tenant on it"},
		func(ctx context.Context, caller controlplane.Caller, in *putPlanRequest) (tenants.Plan, error) {
			if in.Body.Name != "" && in.Body.Name != in.Plan {
				return tenants.Plan{}, field.Invalid("name", "a plan cannot be renamed: remove it, or make it the name in the path")
			}
			return s.service.PutPlan(ctx, caller, tenants.Plan{Name: in.Plan, Limits: in.Body.Limits}, in.IfMatch)
		})

	handle(s, route{"deletePlan", http.MethodDelete, planPath, http.StatusOK, "Delete a plan that no tenant is on"},
		func(ctx context.Context, caller controlplane.Caller, in *deletePlanRequest) (tenants.Plan, error) {
			return s.service.DeletePlan(ctx, caller, in.Plan, in.IfMatch)
		})
}

package api

import (
	"context"
	"net/http"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/controlplane"
	"github.com/headgate-cdc/headgate/tenants"
)

const tenantPath = "/v1/tenants/{tenant}"

// InTenant is the part of a request that names a tenant.
type InTenant struct {
	Tenant string `path:"tenant"`
}

// Paged is the part of a request that selects a page.
type Paged struct {
	After string `query:"after" doc:"The value of next in the page before."`
	Limit int32  `query:"limit" minimum:"1" maximum:"500" default:"100"`
}

// SourceFate is the part of a deletion that says what to do about a source that cannot be reached.
type SourceFate struct {
	Source string `query:"source" enum:"wait,abandon" default:"wait" doc:"abandon leaves the slot and publication there, for its owner to drop."`
}

type tenantRequest[Body any] struct {
	InTenant
	Body Body
}

type changeTenantRequest[Body any] struct {
	InTenant
	Conditional
	Body Body
}

type tenantPageRequest struct {
	InTenant
	Paged
}

type deleteTenantRequest struct {
	InTenant
	Conditional
	SourceFate
}

func (s *server) addTenants() {
	handleTagged(s, route{"createTenant", http.MethodPost, "/v1/tenants", http.StatusCreated, "Onboard a tenant; its secrets are shown this once"},
		func(ctx context.Context, caller controlplane.Caller, in *struct{ Body tenants.Request }) (tenants.Tenant, error) {
			return s.service.CreateTenant(ctx, caller, in.Body)
		})

	handle(s, route{"listTenants", http.MethodGet, "/v1/tenants", http.StatusOK, "List tenants by name; a tenant sees itself alone"},
		func(ctx context.Context, caller controlplane.Caller, in *Paged) (client.Page[tenants.Tenant], error) {
			return page(s.service.Tenants(ctx, caller, controlplane.Range(*in)))
		})

	handleTagged(s, route{"getTenant", http.MethodGet, tenantPath, http.StatusOK, "Read a tenant"},
		func(ctx context.Context, caller controlplane.Caller, in *InTenant) (tenants.Tenant, error) {
			return s.service.Tenant(ctx, caller, in.Tenant)
		})

	handleTagged(s, route{"changeTenant", http.MethodPatch, tenantPath, http.StatusOK, "Suspend or reinstate a tenant, or change its plan or grants"},
		func(ctx context.Context, caller controlplane.Caller, in *changeTenantRequest[tenants.Change]) (tenants.Tenant, error) {
			return s.service.ChangeTenant(ctx, caller, in.Tenant, in.Body, in.IfMatch)
		})

	handle(s, route{"setLimits", http.MethodPatch, tenantPath + "/limits", http.StatusOK, "Override some of a tenant's limits; null returns one to its plan's value"},
		func(ctx context.Context, caller controlplane.Caller, in *changeTenantRequest[tenants.LimitsChange]) (tenants.Limits, error) {
			return s.service.SetLimits(ctx, caller, in.Tenant, in.Body, in.IfMatch)
		})

	handle(s, route{"deleteTenant", http.MethodDelete, tenantPath, http.StatusAccepted, "Delete a tenant with its connectors and topics"},
		func(ctx context.Context, caller controlplane.Caller, in *deleteTenantRequest) (tenants.Tenant, error) {
			return s.service.DeleteTenant(ctx, caller, in.Tenant, in.Source == "abandon", in.IfMatch)
		})
}

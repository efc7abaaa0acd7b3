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

// UnreachableSource is the part of a deletion that says what to do about a source that cannot be reached.
type UnreachableSource struct {
	Source string `query:"source" enum:"wait,abandon" default:"wait" doc:"abandon leaves the slot and publication there, for its owner to drop."`
}

func (u UnreachableSource) abandonsSource() bool { return u.Source == "abandon" }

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
	UnreachableSource
}

func (s *server) addTenants() {
	handleTagged(s, route{
		id:      "createTenant",
		method:  http.MethodPost,
		path:    "/v1/tenants",
		status:  http.StatusCreated,
		summary: "Onboard a tenant; its secrets are shown this once",
	}, func(ctx context.Context, in *struct{ Body tenants.Request }) (tenants.Tenant, error) {
		return s.service.Tenants.Create(ctx, callerOf(ctx), in.Body)
	})

	handle(s, route{
		id:      "listTenants",
		method:  http.MethodGet,
		path:    "/v1/tenants",
		status:  http.StatusOK,
		summary: "List tenants by name; a tenant sees itself alone",
	}, func(ctx context.Context, in *Paged) (client.Page[tenants.Tenant], error) {
		return page(s.service.Tenants.List(ctx, callerOf(ctx), controlplane.Page(*in)))
	})

	handleTagged(s, route{
		id:      "getTenant",
		method:  http.MethodGet,
		path:    tenantPath,
		status:  http.StatusOK,
		summary: "Read a tenant",
	}, func(ctx context.Context, in *InTenant) (tenants.Tenant, error) {
		return s.service.Tenants.Get(ctx, callerOf(ctx), in.Tenant)
	})

	handleTagged(s, route{
		id:      "changeTenant",
		method:  http.MethodPatch,
		path:    tenantPath,
		status:  http.StatusOK,
		summary: "Suspend or reinstate a tenant, or change its plan or grants",
	}, func(ctx context.Context, in *changeTenantRequest[tenants.Change]) (tenants.Tenant, error) {
		return s.service.Tenants.Change(ctx, callerOf(ctx), in.Tenant, in.Body, in.IfMatch)
	})

	handle(s, route{
		id:      "setLimits",
		method:  http.MethodPatch,
		path:    tenantPath + "/limits",
		status:  http.StatusOK,
		summary: "Override some of a tenant's limits; null returns one to its plan's value",
	}, func(ctx context.Context, in *changeTenantRequest[tenants.LimitsChange]) (tenants.Limits, error) {
		return s.service.Tenants.SetLimits(ctx, callerOf(ctx), in.Tenant, in.Body, in.IfMatch)
	})

	handle(s, route{
		id:      "deleteTenant",
		method:  http.MethodDelete,
		path:    tenantPath,
		status:  http.StatusAccepted,
		summary: "Delete a tenant with its connectors and topics",
	}, func(ctx context.Context, in *deleteTenantRequest) (tenants.Tenant, error) {
		return s.service.Tenants.Delete(ctx, callerOf(ctx), in.Tenant, in.abandonsSource(), in.IfMatch)
	})
}

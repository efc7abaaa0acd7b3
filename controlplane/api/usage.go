package api

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/controlplane"
	"github.com/headgate-cdc/headgate/tenants"
)

// InPeriod is the part of a request that selects hours.
type InPeriod struct {
	From string `query:"from" example:"2025-03-01" doc:"The first hour: a date in UTC, or a time in RFC 3339."`
	To   string `query:"to" example:"2025-04-01" doc:"The first hour to leave out."`
}

// OfTenants is the part of a request that may narrow it to the tenants of one name.
type OfTenants struct {
	Tenant string `query:"tenant" doc:"Deleted tenants of this name are included."`
}

type (
	topicRequest struct {
		InTenant
		Topic string `path:"topic"`
	}
	hoursRequest struct {
		InTenant
		InPeriod
		Paged
	}
	hoursFileRequest struct {
		InTenant
		InPeriod
	}
	allHoursRequest struct {
		OfTenants
		InPeriod
		Paged
	}
	allHoursFileRequest struct {
		OfTenants
		InPeriod
	}
)

func (s *server) addUsage() {
	handle(s, route{"getUsage", http.MethodGet, tenantPath + "/usage", http.StatusOK, "Read what a tenant has of its share now"},
		func(ctx context.Context, caller controlplane.Caller, in *InTenant) (tenants.Usage, error) {
			return s.service.Usage(ctx, caller, in.Tenant)
		})
	handle(s, route{"listHours", http.MethodGet, tenantPath + "/usage/hours", http.StatusOK, "List a tenant's usage by hour and connector"},
		func(ctx context.Context, caller controlplane.Caller, in *hoursRequest) (client.Page[tenants.HourlyUsage], error) {
			return page(s.service.HourlyUsage(ctx, caller, in.Tenant, controlplane.Period(in.InPeriod), controlplane.Range(in.Paged)))
		})
	handleStream(s, route{"exportHours", http.MethodGet, tenantPath + "/usage/hours.csv", http.StatusOK, "The same, whole, as CSV"}, "text/csv",
		func(ctx context.Context, caller controlplane.Caller, in *hoursFileRequest) (func(huma.Context), error) {
			return exportHours(func(r controlplane.Range) ([]tenants.HourlyUsage, string, error) {
				return s.service.HourlyUsage(ctx, caller, in.Tenant, controlplane.Period(in.InPeriod), r)
			})
		})
	handle(s, route{"listAllHours", http.MethodGet, "/v1/usage/hours", http.StatusOK, "List the usage of all tenants, deleted ones too, by hour and connector"},
		func(ctx context.Context, caller controlplane.Caller, in *allHoursRequest) (client.Page[tenants.HourlyUsage], error) {
			return page(s.service.AllHourlyUsage(ctx, caller, in.Tenant, controlplane.Period(in.InPeriod), controlplane.Range(in.Paged)))
		})
	handleStream(s, route{"exportAllHours", http.MethodGet, "/v1/usage/hours.csv", http.StatusOK, "The same, whole, as CSV"}, "text/csv",
		func(ctx context.Context, caller controlplane.Caller, in *allHoursFileRequest) (func(huma.Context), error) {
			return exportHours(func(r controlplane.Range) ([]tenants.HourlyUsage, string, error) {
				return s.service.AllHourlyUsage(ctx, caller, in.Tenant, controlplane.Period(in.InPeriod), r)
			})
		})

	handle(s, route{"listTopics", http.MethodGet, tenantPath + "/topics", http.StatusOK, "List a tenant's topics by name, kept ones included"},
		func(ctx context.Context, caller controlplane.Caller, in *tenantPageRequest) (client.Page[tenants.HeldTopic], error) {
			return page(s.service.Topics(ctx, caller, in.Tenant, controlplane.Range(in.Paged)))
		})
	handle(s, route{"deleteTopic", http.MethodDelete, tenantPath + "/topics/{topic}", http.StatusAccepted, "Delete a topic that was kept from a deleted connector"},
		func(ctx context.Context, caller controlplane.Caller, in *topicRequest) (tenants.HeldTopic, error) {
			return s.service.DeleteTopic(ctx, caller, in.Tenant, in.Topic)
		})
}

func exportHours(fetch func(controlplane.Range) ([]tenants.HourlyUsage, string, error)) (func(huma.Context), error) {
	write, err := controlplane.ExportHours(fetch)
	return func(ctx huma.Context) { write(ctx.BodyWriter()) }, err
}

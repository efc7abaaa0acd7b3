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

func (p InPeriod) period() controlplane.Period { return controlplane.Period(p) }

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
	handle(s, route{
		id:      "getUsage",
		method:  http.MethodGet,
		path:    tenantPath + "/usage",
		status:  http.StatusOK,
		summary: "Read what a tenant has of its share now",
	}, func(ctx context.Context, in *InTenant) (tenants.Usage, error) {
		return s.service.Usage.Current(ctx, callerOf(ctx), in.Tenant)
	})

	handle(s, route{
		id:      "listHours",
		method:  http.MethodGet,
		path:    tenantPath + "/usage/hours",
		status:  http.StatusOK,
		summary: "List a tenant's usage by hour and connector",
	}, func(ctx context.Context, in *hoursRequest) (client.Page[tenants.HourlyUsage], error) {
		return page(s.service.Usage.Hourly(ctx, callerOf(ctx), in.Tenant, in.period(), controlplane.Page(in.Paged)))
	})

	handleStream(s, route{
		id:      "exportHours",
		method:  http.MethodGet,
		path:    tenantPath + "/usage/hours.csv",
		status:  http.StatusOK,
		summary: "The same, whole, as CSV",
	}, "text/csv", func(ctx context.Context, in *hoursFileRequest) (bodyWriter, error) {
		return exportHours(func(page controlplane.Page) ([]tenants.HourlyUsage, string, error) {
			return s.service.Usage.Hourly(ctx, callerOf(ctx), in.Tenant, in.period(), page)
		})
	})

	handle(s, route{
		id:      "listAllHours",
		method:  http.MethodGet,
		path:    "/v1/usage/hours",
		status:  http.StatusOK,
		summary: "List the usage of all tenants, deleted ones too, by hour and connector",
	}, func(ctx context.Context, in *allHoursRequest) (client.Page[tenants.HourlyUsage], error) {
		return page(s.service.Usage.AllHourly(ctx, callerOf(ctx), in.Tenant, in.period(), controlplane.Page(in.Paged)))
	})

	handleStream(s, route{
		id:      "exportAllHours",
		method:  http.MethodGet,
		path:    "/v1/usage/hours.csv",
		status:  http.StatusOK,
		summary: "The same, whole, as CSV",
	}, "text/csv", func(ctx context.Context, in *allHoursFileRequest) (bodyWriter, error) {
		return exportHours(func(page controlplane.Page) ([]tenants.HourlyUsage, string, error) {
			return s.service.Usage.AllHourly(ctx, callerOf(ctx), in.Tenant, in.period(), page)
		})
	})

	handle(s, route{
		id:      "listTopics",
		method:  http.MethodGet,
		path:    tenantPath + "/topics",
		status:  http.StatusOK,
		summary: "List a tenant's topics by name, kept ones included",
	}, func(ctx context.Context, in *tenantPageRequest) (client.Page[tenants.HeldTopic], error) {
		return page(s.service.Topics.List(ctx, callerOf(ctx), in.Tenant, controlplane.Page(in.Paged)))
	})

	handle(s, route{
		id:      "deleteTopic",
		method:  http.MethodDelete,
		path:    tenantPath + "/topics/{topic}",
		status:  http.StatusAccepted,
		summary: "Delete a topic that was kept from a deleted connector",
	}, func(ctx context.Context, in *topicRequest) (tenants.HeldTopic, error) {
		return s.service.Topics.Delete(ctx, callerOf(ctx), in.Tenant, in.Topic)
	})
}

func exportHours(fetch func(controlplane.Page) ([]tenants.HourlyUsage, string, error)) (bodyWriter, error) {
	write, err := controlplane.ExportHours(fetch)
	if err != nil {
		return nil, err
	}
	return func(ctx huma.Context) { write(ctx.BodyWriter()) }, nil
}

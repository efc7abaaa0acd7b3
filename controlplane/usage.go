package controlplane

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/headgate-cdc/headgate/internal/lib/field"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
	"github.com/headgate-cdc/headgate/workflows/placement"
)

// mostDeletedListed is how many of the connectors that were deleted last are listed although they have no topic left.
const mostDeletedListed = 100

// Usage returns what a tenant has of its share, as last measured.
func (s *Service) Usage(ctx context.Context, caller Caller, tenant string) (tenants.Usage, error) {
	t, err := s.tenant(ctx, caller, Read, tenant)
	if err != nil {
		return tenants.Usage{}, err
	}
	held, err := placement.Read(ctx, s.Store.Queries, t)
	if err != nil {
		return tenants.Usage{}, err
	}
	usage := tenants.Usage{StorageBytes: held.Stored(), Connectors: len(held.Connectors)}
	if t.MeteredAt != nil {
		usage.MeasuredAt = t.MeteredAt.UTC()
	}
	parts := map[string]*tenants.ConnectorUsage{}
	for _, c := range held.Connectors {
		parts[c.Name] = &tenants.ConnectorUsage{Connector: c.Name, Written: tenants.Written{Bytes: c.BytesWritten, Events: c.EventsWritten}}
		usage.Written = usage.Plus(parts[c.Name].Written)
	}
	for _, topic := range held.Topics {
		if parts[topic.ConnectorName] == nil {
			parts[topic.ConnectorName] = &tenants.ConnectorUsage{Connector: topic.ConnectorName, Deleted: true}
		}
		parts[topic.ConnectorName].StorageBytes += topic.Bytes
		parts[topic.ConnectorName].Partitions += topic.CountedPartitions()
		usage.Partitions += topic.CountedPartitions()
	}
	deleted, err := s.Store.DeletedUsage(ctx, t.ID)
	for i, row := range deleted {
		written := tenants.Written{Bytes: row.BytesWritten, Events: row.EventsWritten}
		usage.Written = usage.Plus(written)
		if parts[row.ConnectorName] == nil && i < mostDeletedListed {
			parts[row.ConnectorName] = &tenants.ConnectorUsage{Connector: row.ConnectorName, Deleted: true}
		}
		if part := parts[row.ConnectorName]; part != nil {
			part.Written = part.Plus(written)
		}
	}
	usage.ByConnector = each(slices.Sorted(maps.Keys(parts)), func(name string) tenants.ConnectorUsage { return *parts[name] })
	return usage, err
}

// Period selects the hours that begin from From and before To. Each is a date, a time in RFC 3339, or empty.
type Period struct{ From, To string }

func parseMoment(faults *field.Errors, name, text string, absent time.Time) time.Time {
	if text == "" {
		return absent
	}
	layout := time.RFC3339
	if len(text) == len(time.DateOnly) {
		layout = time.DateOnly
	}
	moment, err := time.Parse(layout, text)
	if err != nil {
		faults.Add(name, "write it like 2025-03-01, which is in UTC, or 2025-03-01T09:00:00Z")
	}
	return moment
}

// HourlyUsage lists a page of a tenant's usage, oldest first, and returns the next page's After.
func (s *Service) HourlyUsage(ctx context.Context, caller Caller, tenant string, period Period, r Range) ([]tenants.HourlyUsage, string, error) {
	t, err := s.tenant(ctx, caller, Read, tenant)
	if err != nil {
		return nil, "", err
	}
	return s.usagePage(ctx, store.HourlyUsageParams{TenantID: string(t.ID)}, period, r)
}

// AllHourlyUsage is HourlyUsage for every tenant there has been, or if tenant is not empty, for those of that name.
func (s *Service) AllHourlyUsage(ctx context.Context, caller Caller, tenant string, period Period, r Range) ([]tenants.HourlyUsage, string, error) {
	if err := caller.May(Oversee, ""); err != nil {
		return nil, "", err
	}
	if err := tenants.CheckName(tenant); tenant != "" && err != nil {
		return nil, "", field.Invalid("tenant", "%s", err)
	}
	return s.usagePage(ctx, store.HourlyUsageParams{TenantName: tenant}, period, r)
}

func (s *Service) usagePage(ctx context.Context, params store.HourlyUsageParams, period Period, r Range) ([]tenants.HourlyUsage, string, error) {
	var faults field.Errors
	params.AfterHour = parseMoment(&faults, "from", period.From, time.Time{})
	params.Until = parseMoment(&faults, "to", period.To, time.Now().AddDate(1, 0, 0))
	if len(faults) == 0 && period.To != "" && params.Until.Before(params.AfterHour) {
		faults.Add("to", "the period ends before it begins: choose a later end")
	}
	if len(faults) > 0 {
		return nil, "", faults
	}
	rows, next, err := fetchPage(r, func(after string, limit int32) ([]store.HourlyUsage, error) {
		if params.RowLimit = limit; after != "" {
			var hour uint32
			if _, err := fmt.Sscan(strings.ReplaceAll(after, ".", " "), &hour, &params.AfterTenant, &params.AfterConnector); err != nil {
				return nil, errCursor
			}
			params.AfterHour = time.Unix(int64(hour), 0)
		}
		return s.Store.HourlyUsage(ctx, params)
	}, func(u store.HourlyUsage) string {
		return fmt.Sprintf("%d.%s.%s", u.Hour.Unix(), u.TenantID, u.ConnectorName)
	})
	return each(rows, func(u store.HourlyUsage) tenants.HourlyUsage {
		return tenants.HourlyUsage{
			Hour: u.Hour.UTC(), Tenant: u.TenantName, TenantID: u.TenantID, Connector: u.ConnectorName, StorageBytes: u.StorageBytes,
			Written: tenants.Written{Bytes: u.BytesWritten, Events: u.EventsWritten},
		}
	}), next, err
}

// ExportHours returns a function that writes every page as the CSV body of an HTTP answer. It reads
// the first page at once, so that a refusal comes before the answer begins.
func ExportHours(fetch func(Range) ([]tenants.HourlyUsage, string, error)) (func(io.Writer), error) {
	const pageRows = 5000
	hours, next, err := fetch(Range{Limit: pageRows})
	return func(body io.Writer) {
		out := tenants.NewUsageFile(body)
		defer out.Flush()
		for {
			for _, h := range hours {
				_ = out.Write(h.Record())
			}
			if next == "" || out.Error() != nil {
				return
			}
			if hours, next, err = fetch(Range{After: next, Limit: pageRows}); err != nil {
				panic(http.ErrAbortHandler) // a file that merely ended early would pass for the whole bill
			}
		}
	}, err
}

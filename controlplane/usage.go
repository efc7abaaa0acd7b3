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

const (
	// maxDeletedListed is how many of the most recently deleted connectors are listed although they have no topic left.
	maxDeletedListed = 100

	exportPageRows = 5000
)

// Usage reports what tenants store and have written.
type Usage struct {
	store *store.Store
}

// Current returns what a tenant uses of its limits, as last measured.
func (s *Usage) Current(ctx context.Context, caller Caller, tenant string) (tenants.Usage, error) {
	t, err := findTenant(ctx, s.store, caller, Read, tenant)
	if err != nil {
		return tenants.Usage{}, err
	}
	held, err := readInventory(ctx, s.store.Queries, t)
	if err != nil {
		return tenants.Usage{}, err
	}
	deleted, err := s.store.DeletedUsage(ctx, t.ID)
	if err != nil {
		return tenants.Usage{}, fmt.Errorf("read past usage: %w", err)
	}
	usage := sumUsage(held, deleted)
	if t.MeteredAt != nil {
		usage.MeasuredAt = t.MeteredAt.UTC()
	}
	return usage, nil
}

// sumUsage adds up a tenant's connectors and topics, and what its deleted connectors wrote.
func sumUsage(held placement.Inventory, deleted []store.DeletedUsageRow) tenants.Usage {
	usage := tenants.Usage{StorageBytes: held.Stored(), Connectors: len(held.Connectors)}
	byName := map[string]*tenants.ConnectorUsage{}
	for _, c := range held.Connectors {
		written := tenants.Written{Bytes: c.BytesWritten, Events: c.EventsWritten}
		byName[c.Name] = &tenants.ConnectorUsage{Connector: c.Name, Written: written}
		usage.Written = usage.Plus(written)
	}
	for _, topic := range held.Topics {
		name := topic.ConnectorName
		if byName[name] == nil {
			byName[name] = &tenants.ConnectorUsage{Connector: name, Deleted: true}
		}
		byName[name].StorageBytes += topic.Bytes
		byName[name].Partitions += topic.CountedPartitions()
		usage.Partitions += topic.CountedPartitions()
	}
	for i, row := range deleted {
		name := row.ConnectorName
		written := tenants.Written{Bytes: row.BytesWritten, Events: row.EventsWritten}
		usage.Written = usage.Plus(written)
		if byName[name] == nil && i < maxDeletedListed {
			byName[name] = &tenants.ConnectorUsage{Connector: name, Deleted: true}
		}
		if part := byName[name]; part != nil {
			part.Written = part.Plus(written)
		}
	}
	names := slices.Sorted(maps.Keys(byName))
	usage.ByConnector = convertAll(names, func(name string) tenants.ConnectorUsage { return *byName[name] })
	return usage
}

// Period selects the hours that begin at or after From, and before To. Each is a date, a time in RFC 3339, or empty.
type Period struct{ From, To string }

func (p Period) parse() (from, to time.Time, err error) {
	var faults field.Errors
	from = parseTime(&faults, "from", p.From, time.Time{})
	to = parseTime(&faults, "to", p.To, time.Now().AddDate(1, 0, 0))
	if len(faults) == 0 && p.To != "" && to.Before(from) {
		faults.Add("to", "the period ends before it begins: choose a later end")
	}
	return from, to, faults.Err()
}

func parseTime(faults *field.Errors, name, text string, ifEmpty time.Time) time.Time {
	if text == "" {
		return ifEmpty
	}
	format := time.RFC3339
	if len(text) == len(time.DateOnly) {
		format = time.DateOnly
	}
	parsed, err := time.Parse(format, text)
	if err != nil {
		faults.Add(name, "write it like 2025-03-01, which is in UTC, or 2025-03-01T09:00:00Z")
	}
	return parsed
}

// Hourly returns a page of a tenant's usage by hour and connector, oldest first, and the next page's After.
func (s *Usage) Hourly(
	ctx context.Context, caller Caller, tenant string, period Period, page Page,
) ([]tenants.HourlyUsage, string, error) {
	t, err := findTenant(ctx, s.store, caller, Read, tenant)
	if err != nil {
		return nil, "", err
	}
	return s.hourlyPage(ctx, store.HourlyUsageParams{TenantID: string(t.ID)}, period, page)
}

// AllHourly is Hourly for every tenant, deleted ones included. Unless tenant is empty, it covers only the tenants
// that have had that name.
func (s *Usage) AllHourly(
	ctx context.Context, caller Caller, tenant string, period Period, page Page,
) ([]tenants.HourlyUsage, string, error) {
	if err := caller.May(OperatorRead, ""); err != nil {
		return nil, "", err
	}
	if tenant != "" {
		if err := tenants.CheckName(tenant); err != nil {
			return nil, "", field.Invalid("tenant", "%s", err)
		}
	}
	return s.hourlyPage(ctx, store.HourlyUsageParams{TenantName: tenant}, period, page)
}

func (s *Usage) hourlyPage(
	ctx context.Context, params store.HourlyUsageParams, period Period, page Page,
) ([]tenants.HourlyUsage, string, error) {
	from, to, err := period.parse()
	if err != nil {
		return nil, "", err
	}
	params.AfterHour = from
	params.Until = to
	fetch := func(after string, limit int32) ([]store.HourlyUsage, error) {
		params.RowLimit = limit
		if err := applyHourCursor(&params, after); err != nil {
			return nil, err
		}
		return s.store.HourlyUsage(ctx, params)
	}
	rows, next, err := fetchPage(page, fetch, hourCursor)
	if err != nil {
		return nil, "", err
	}
	return convertAll(rows, describeHour), next, nil
}

func hourCursor(u store.HourlyUsage) string {
	return fmt.Sprintf("%d.%s.%s", u.Hour.Unix(), u.TenantID, u.ConnectorName)
}

// applyHourCursor has a query begin after the row that hourCursor was given. An empty cursor changes nothing.
func applyHourCursor(params *store.HourlyUsageParams, cursor string) error {
	if cursor == "" {
		return nil
	}
	var hour uint32
	_, err := fmt.Sscan(strings.ReplaceAll(cursor, ".", " "), &hour, &params.AfterTenant, &params.AfterConnector)
	if err != nil {
		return errCursor
	}
	params.AfterHour = time.Unix(int64(hour), 0)
	return nil
}

func describeHour(u store.HourlyUsage) tenants.HourlyUsage {
	return tenants.HourlyUsage{
		Hour:         u.Hour.UTC(),
		Tenant:       u.TenantName,
		TenantID:     u.TenantID,
		Connector:    u.ConnectorName,
		StorageBytes: u.StorageBytes,
		Written:      tenants.Written{Bytes: u.BytesWritten, Events: u.EventsWritten},
	}
}

// ExportHours returns a function that writes every page as the CSV body of an HTTP answer. It reads
// the first page at once, so that a refusal comes before the answer begins.
func ExportHours(fetch func(Page) ([]tenants.HourlyUsage, string, error)) (func(io.Writer), error) {
	hours, next, err := fetch(Page{Limit: exportPageRows})
	if err != nil {
		return nil, err
	}
	return func(body io.Writer) {
		out := tenants.NewUsageFile(body)
		defer out.Flush()
		for {
			for _, hour := range hours {
				_ = out.Write(hour.Record()) // out.Error reports any failure.
			}
			if next == "" || out.Error() != nil {
				return
			}
			hours, next, err = fetch(Page{After: next, Limit: exportPageRows})
			if err != nil {
				// The connection is broken off, since a file that merely ended early would pass for the whole bill.
				panic(http.ErrAbortHandler)
			}
		}
	}, nil
}

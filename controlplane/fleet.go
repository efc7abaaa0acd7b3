package controlplane

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

const (
	// rankingLife is how long a ranking is reused for further pages, since making one reads every connector.
	rankingLife = 10 * time.Second
	// maxListedTroubles is how many of a tenant's troubled connectors the fleet names.
	maxListedTroubles = 3
)

// Fleet is the operator's view of all tenants, connectors and workers.
type Fleet struct {
	store *store.Store
	log   *slog.Logger

	latest atomic.Pointer[ranking]
}

// ranking is the whole fleet as one page, and when it was read.
type ranking struct {
	fleet connectors.Fleet
	at    time.Time
}

// List returns a page of tenants, those that are doing worst first. Unless search is empty, it lists only those
// whose names contain it, in any case. The totals are always of all tenants.
func (s *Fleet) List(ctx context.Context, caller Caller, search string, page Page) (connectors.Fleet, error) {
	if err := caller.May(OperatorRead, ""); err != nil {
		return connectors.Fleet{}, err
	}
	skip, err := strconv.ParseUint(cmp.Or(page.After, "0"), 10, 31)
	if err != nil {
		return connectors.Fleet{}, errCursor
	}
	latest := s.latest.Load()
	reusable := skip > 0 && latest != nil && time.Since(latest.at) < rankingLife
	if !reusable {
		rows, err := s.read(ctx)
		if err != nil {
			return connectors.Fleet{}, err
		}
		latest = &ranking{fleet: rows.rank(), at: time.Now()}
		s.latest.Store(latest)
	}
	return fleetPage(latest.fleet, search, int(skip), int(page.Limit)), nil
}

// fleetPage leaves the items of its argument as they are, since other requests share them.
func fleetPage(fleet connectors.Fleet, search string, skip, limit int) connectors.Fleet {
	search = strings.ToLower(search)
	items := slices.DeleteFunc(slices.Clone(fleet.Items), func(t connectors.Standing) bool {
		return !strings.Contains(t.Tenant, search)
	})
	items = items[min(skip, len(items)):]
	if len(items) > limit {
		items = items[:limit]
		fleet.Next = strconv.Itoa(skip + limit)
	}
	fleet.Items = items
	return fleet
}

// Workers lists the data plane's processes, by host.
func (s *Fleet) Workers(ctx context.Context, caller Caller) ([]connectors.Worker, error) {
	if err := caller.May(OperatorRead, ""); err != nil {
		return nil, err
	}
	rows, err := s.store.Workers(ctx)
	if err != nil {
		return nil, fmt.Errorf("read workers: %w", err)
	}
	live, err := readLiveWorkers(ctx, s.store)
	if err != nil {
		return nil, err
	}
	return convertAll(rows, func(row store.WorkersRow) connectors.Worker {
		w := row.Worker
		return connectors.Worker{
			ID:         w.ID,
			Host:       w.Host,
			Version:    w.Version,
			Live:       live.has(&w.ID),
			Connectors: row.Connectors,
			Tenants:    row.Tenants,
			StartedAt:  w.StartedAt.UTC(),
			SeenAt:     w.SeenAt.UTC(),
		}
	}), nil
}

// fleetRows is every tenant and connector, as the control database has them.
type fleetRows struct {
	tenants    []store.FleetTenantsRow
	connectors map[tenants.ID][]*store.FleetConnectorsRow
	workers    liveWorkers
}

func (s *Fleet) read(ctx context.Context) (fleetRows, error) {
	tenantRows, err := s.store.FleetTenants(ctx)
	if err != nil {
		return fleetRows{}, fmt.Errorf("read tenants: %w", err)
	}
	connectorRows, err := s.store.FleetConnectors(ctx)
	if err != nil {
		return fleetRows{}, fmt.Errorf("read connectors: %w", err)
	}
	workers, err := readLiveWorkers(ctx, s.store)
	if err != nil {
		return fleetRows{}, err
	}
	byTenant := map[tenants.ID][]*store.FleetConnectorsRow{}
	for i, row := range connectorRows {
		byTenant[row.TenantID] = append(byTenant[row.TenantID], &connectorRows[i])
	}
	return fleetRows{tenants: tenantRows, connectors: byTenant, workers: workers}, nil
}

// statusOf is right only about state, reason, lag, slot, retention and snapshot,
// since the fleet's query reads no other columns.
func (f fleetRows) statusOf(t store.Tenant, row *store.FleetConnectorsRow) connectors.Status {
	c := store.Connector{
		ID:          row.ID,
		Name:        row.Name,
		Desired:     row.Desired,
		Provisioned: row.Provisioned,
		Finished:    row.Finished,
		State:       row.State,
		Reason:      row.Reason,
		Gap:         row.Gap,
		ReportedAt:  row.ReportedAt,
		CurrentAsOf: row.CurrentAsOf,
		Slot:        row.Slot,
		Watch:       row.Watch,
		Copy:        row.Copy,
	}
	c.Spec.Source.URL = row.Address
	if row.MaxWALBytes > 0 {
		c.Spec.MaxWALBytes = new(tenants.Size(row.MaxWALBytes))
	}
	return statusOf(t, c, f.workers.has(row.WorkerID), time.Now())
}

// rank returns all tenants, those that are doing worst first.
func (f fleetRows) rank() connectors.Fleet {
	fleet := connectors.Fleet{
		Tenants: len(f.tenants),
		Workers: len(f.workers),
		Items:   convertAll(f.tenants, f.standingOf),
	}
	for _, standing := range fleet.Items {
		fleet.Connectors += standing.Connectors
		fleet.Troubled += standing.Troubled
	}
	slices.SortFunc(fleet.Items, func(a, b connectors.Standing) int {
		return cmp.Or(
			cmp.Compare(b.Severity(), a.Severity()),
			cmp.Compare(b.Troubled, a.Troubled),
			cmp.Compare(a.Tenant, b.Tenant),
		)
	})
	return fleet
}

func (f fleetRows) standingOf(owner store.FleetTenantsRow) connectors.Standing {
	t := describeTenant(owner.Tenant, tenants.KafkaAccess{})
	rows := f.connectors[owner.Tenant.ID]
	standing := connectors.Standing{
		Tenant:       t.Name,
		State:        t.State,
		Reason:       t.Reason,
		Plan:         t.Plan,
		StorageBytes: tenants.Size(owner.Stored),
		StorageLimit: t.Limits.StorageBytes,
		Connectors:   len(rows),
	}
	troubles := []connectors.Trouble{}
	for _, row := range rows {
		status := f.statusOf(owner.Tenant, row)
		trouble := troubleOf(row.Name, status, row.Tables)
		standing.LagSeconds = max(standing.LagSeconds, status.LagSeconds)
		standing.SlotPercent = max(standing.SlotPercent, trouble.SlotPercent)
		if trouble.State.NeedsPerson() {
			standing.NeedPerson++
		}
		if trouble.Severity() > 0 {
			troubles = append(troubles, trouble)
		}
	}
	slices.SortFunc(troubles, func(a, b connectors.Trouble) int {
		return cmp.Or(cmp.Compare(b.Severity(), a.Severity()), cmp.Compare(a.Connector, b.Connector))
	})
	standing.Troubled = len(troubles)
	standing.Troubles = troubles[:min(len(troubles), maxListedTroubles)]
	return standing
}

// troubleOf sums up a connector. One table that needs a snapshot is enough to give it that state, unless it already
// waits for a person or is being deleted.
func troubleOf(name string, status connectors.Status, tables []connectors.TableStatus) connectors.Trouble {
	trouble := connectors.Trouble{
		Connector:        name,
		State:            status.State,
		Reason:           status.Reason,
		SlotPercent:      status.Budget.Percent(status.WAL),
		RetentionPercent: status.Retention.Percent(),
	}
	stale := slices.IndexFunc(tables, connectors.TableStatus.NeedsCopy)
	if stale >= 0 && !status.State.NeedsPerson() && status.State != connectors.Deleting {
		trouble.State = connectors.NeedsCopy
		trouble.Reason = tables[stale].Stale
	}
	return trouble
}

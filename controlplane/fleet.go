package controlplane

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// rankingLife is how long a ranking serves for further pages. Each takes a pass over all connectors.
const rankingLife = 10 * time.Second

// ranking is all of a fleet in one page.
type ranking struct {
	connectors.Fleet
	at time.Time
}

// Fleet lists a page of tenants, those that are doing worst first. Unless search is empty, it
// lists only those that have it in their names, in any case. The totals are of all tenants.
func (s *Service) Fleet(ctx context.Context, caller Caller, search string, r Range) (fleet connectors.Fleet, err error) {
	if err := caller.May(Oversee, ""); err != nil {
		return fleet, err
	}
	skip, err := strconv.ParseUint(cmp.Or(r.After, "0"), 10, 31)
	if err != nil {
		return fleet, errCursor
	}
	if last := s.ranking.Load(); skip > 0 && last != nil && time.Since(last.at) < rankingLife {
		fleet = last.Fleet
	} else if fleet, err = s.rank(ctx); err != nil {
		return fleet, err
	} else {
		s.ranking.Store(&ranking{fleet, time.Now()})
	}
	search = strings.ToLower(search)
	fleet.Items = slices.DeleteFunc(slices.Clone(fleet.Items), func(t connectors.Standing) bool { return !strings.Contains(t.Tenant, search) })
	if fleet.Items = fleet.Items[min(int(skip), len(fleet.Items)):]; len(fleet.Items) > int(r.Limit) {
		fleet.Items, fleet.Next = fleet.Items[:r.Limit], strconv.Itoa(int(skip)+int(r.Limit))
	}
	return fleet, nil
}

// fleetRows is every tenant and connector, as the control database has them.
type fleetRows struct {
	owners  []store.FleetTenantsRow
	rowsOf  map[tenants.ID][]*store.FleetConnectorsRow
	workers []string
}

func (s *Service) readFleet(ctx context.Context) (fleetRows, error) {
	owners, ownersErr := s.Store.FleetTenants(ctx)
	rows, rowsErr := s.Store.FleetConnectors(ctx)
	workers, workersErr := s.Store.LiveWorkers(ctx, store.LeaseTimeout)
	rowsOf := map[tenants.ID][]*store.FleetConnectorsRow{}
	for i, row := range rows {
		rowsOf[row.TenantID] = append(rowsOf[row.TenantID], &rows[i])
	}
	return fleetRows{owners, rowsOf, workers}, cmp.Or(ownersErr, rowsErr, workersErr)
}

func (f fleetRows) hasWorker(row *store.FleetConnectorsRow) bool {
	return row.WorkerID != nil && slices.Contains(f.workers, *row.WorkerID)
}

func (f fleetRows) statusOf(t store.Tenant, row *store.FleetConnectorsRow) connectors.Status {
	c := store.Connector{
		ID: row.ID, Name: row.Name, Desired: row.Desired, Provisioned: row.Provisioned, State: row.State, Reason: row.Reason, Gap: row.Gap,
		ReportedAt: row.ReportedAt, CurrentAsOf: row.CurrentAsOf, Slot: row.Slot, Watch: row.Watch, Copy: row.Copy,
	}
	if row.MaxWALBytes > 0 {
		c.Spec.MaxWALBytes = new(tenants.Size(row.MaxWALBytes))
	}
	return statusOf(t, c, f.hasWorker(row), time.Now())
}

func (s *Service) rank(ctx context.Context) (fleet connectors.Fleet, err error) {
	rows, err := s.readFleet(ctx)
	if err != nil {
		return fleet, err
	}
	all := each(rows.owners, func(owner store.FleetTenantsRow) connectors.Standing {
		standing := rows.standingOf(owner)
		fleet.Connectors, fleet.Troubled = fleet.Connectors+standing.Connectors, fleet.Troubled+standing.Troubled
		return standing
	})
	slices.SortFunc(all, func(a, b connectors.Standing) int {
		return cmp.Or(cmp.Compare(b.Severity(), a.Severity()), cmp.Compare(b.Troubled, a.Troubled), cmp.Compare(a.Tenant, b.Tenant))
	})
	fleet.Tenants, fleet.Workers, fleet.Items = len(all), len(rows.workers), all
	return fleet, nil
}

func (f fleetRows) standingOf(owner store.FleetTenantsRow) connectors.Standing {
	t, rows := describeTenant(owner.Tenant, tenants.KafkaAccess{}), f.rowsOf[owner.Tenant.ID]
	standing := connectors.Standing{
		Tenant: t.Name, State: t.State, Reason: t.Reason, Plan: t.Plan, StorageBytes: tenants.Size(owner.Stored), StorageLimit: t.Limits.StorageBytes,
		Connectors: len(rows), Troubles: []connectors.Trouble{},
	}
	for _, row := range rows {
		status := f.statusOf(owner.Tenant, row)
		trouble := connectors.Trouble{Connector: row.Name, State: status.State, Reason: status.Reason, SlotPercent: status.Budget.Percent(status.WAL)}
		if i := slices.IndexFunc(row.Tables, connectors.TableStatus.NeedsCopy); i >= 0 && !status.State.NeedsPerson() && status.State != connectors.Deleting {
			trouble.State, trouble.Reason = connectors.NeedsCopy, row.Tables[i].Stale
		}
		if trouble.State.NeedsPerson() {
			standing.NeedPerson++
		}
		standing.LagSeconds = max(standing.LagSeconds, status.LagSeconds)
		if standing.SlotPercent = max(standing.SlotPercent, trouble.SlotPercent); trouble.Severity() > 0 {
			standing.Troubles = append(standing.Troubles, trouble)
		}
	}
	slices.SortFunc(standing.Troubles, func(a, b connectors.Trouble) int {
		return cmp.Or(cmp.Compare(b.Severity(), a.Severity()), cmp.Compare(a.Connector, b.Connector))
	})
	standing.Troubled, standing.Troubles = len(standing.Troubles), standing.Troubles[:min(len(standing.Troubles), 3)]
	return standing
}

// Workers lists the data plane's processes, by host.
func (s *Service) Workers(ctx context.Context, caller Caller) ([]connectors.Worker, error) {
	if err := caller.May(Oversee, ""); err != nil {
		return nil, err
	}
	rows, rowsErr := s.Store.Workers(ctx)
	live, liveErr := s.Store.LiveWorkers(ctx, store.LeaseTimeout)
	return each(rows, func(row store.WorkersRow) connectors.Worker {
		w := row.Worker
		return connectors.Worker{
			ID: w.ID, Host: w.Host, Version: w.Version, Live: slices.Contains(live, w.ID), Connectors: row.Connectors, Tenants: row.Tenants,
			StartedAt: w.StartedAt.UTC(), SeenAt: w.SeenAt.UTC(),
		}
	}), cmp.Or(rowsErr, liveErr)
}

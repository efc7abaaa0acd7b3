package controlplane

import (
	"slices"
	"testing"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// smallFleet has a healthy tenant, one with a stale table, and one with four blocked connectors.
func smallFleet() connectors.Fleet {
	rows := fleetRows{connectors: map[tenants.ID][]*store.FleetConnectorsRow{}, workers: liveWorkers{"w1"}}
	add := func(tenant string, count int, state connectors.State, tables ...connectors.TableStatus) {
		id := tenants.ID(tenant)
		owner := store.Tenant{ID: id, Name: tenant, State: tenants.Active}
		rows.tenants = append(rows.tenants, store.FleetTenantsRow{Tenant: owner})
		row := &store.FleetConnectorsRow{
			Name:        "shop",
			Desired:     store.Running,
			State:       state,
			WorkerID:    new("w1"),
			ReportedAt:  time.Now(),
			CurrentAsOf: time.Now(),
			Tables:      tables,
		}
		rows.connectors[id] = slices.Repeat([]*store.FleetConnectorsRow{row}, count)
	}
	add("a-healthy", 1, connectors.Streaming)
	add("b-stale", 1, connectors.Streaming, connectors.TableStatus{Stale: "It was rewritten."})
	add("c-blocked", 4, connectors.Blocked)
	return rows.rank()
}

func tenantNames(fleet connectors.Fleet) []string {
	return convertAll(fleet.Items, func(s connectors.Standing) string { return s.Tenant })
}

func TestFleetListsTroubledTenantsFirst(t *testing.T) {
	fleet := smallFleet()
	if got := tenantNames(fleet); got[2] != "a-healthy" {
		t.Errorf("the order is %q", got)
	}
	if fleet.Connectors != 6 || fleet.Troubled != 5 {
		t.Errorf("%d of %d connectors are troubled", fleet.Troubled, fleet.Connectors)
	}
	blocked := fleetPage(fleet, "blocked", 0, 1).Items[0]
	if blocked.Troubled != 4 || len(blocked.Troubles) != maxListedTroubles {
		t.Errorf("it lists %d of %d troubles", len(blocked.Troubles), blocked.Troubled)
	}
	if stale := fleetPage(fleet, "stale", 0, 1).Items[0]; stale.Troubles[0].State != connectors.NeedsCopy {
		t.Errorf("a stale table shows as %s", stale.Troubles[0].State)
	}
}

func TestFleetPagesLeaveTheSharedRankingAlone(t *testing.T) {
	fleet := smallFleet()
	all := tenantNames(fleet)
	if found := fleetPage(fleet, "HEALTHY", 0, 10); len(found.Items) != 1 || found.Tenants != 3 {
		t.Errorf("the search finds %q, of %d tenants", tenantNames(found), found.Tenants)
	}
	first := fleetPage(fleet, "", 0, 2)
	second := fleetPage(fleet, "", 2, 2)
	if first.Next != "2" || second.Next != "" {
		t.Errorf("the cursors are %q and %q", first.Next, second.Next)
	}
	if got := append(tenantNames(first), tenantNames(second)...); !slices.Equal(got, all) {
		t.Errorf("the pages have %q, of %q", got, all)
	}
}

package controlplane

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/headgate-cdc/headgate/connectors"
)

func tenantMetric(name, help string) *prometheus.Desc {
	return prometheus.NewDesc("headgate_tenant_"+name, help, []string{"tenant"}, nil)
}

func connectorMetric(name, help string, more ...string) *prometheus.Desc {
	return prometheus.NewDesc("headgate_connector_"+name, help, append([]string{"tenant", "connector"}, more...), nil)
}

// No label names a table, a topic or a reason, so the series are bounded by the tenants' maxConnectors.
var (
	liveWorkers    = prometheus.NewDesc("headgate_workers", "Workers that have been heard of lately.", nil, nil)
	unleased       = prometheus.NewDesc("headgate_unleased_connectors", "Connectors that should run, and that no live worker holds.", nil, nil)
	storageBytes   = tenantMetric("storage_bytes", "The tenant's topics on disk, for one replica.")
	storageLimit   = tenantMetric("storage_limit_bytes", "Its storageBytes.")
	tenantHeldUp   = tenantMetric("held_up", "1 while a change to the tenant cannot be carried out.")
	connectorState = connectorMetric("state", "1, for the state that the connector is in.", "state")
	lagSeconds     = connectorMetric("lag_seconds", "How far the topics may be behind the tables.")
	retainedWAL    = connectorMetric("retained_wal_bytes", "WAL that the source keeps for the slot.")
	slotBudget     = connectorMetric("slot_budget_ratio", "How much of maxWalBytes or maxSlotIdle is used. At 1 the slot is dropped.")
	staleTables    = connectorMetric("tables_needing_copy", "Tables that wait for a copy to be asked for.")
	copyRowsDone   = connectorMetric("copy_done_rows", "Rows of the copy under way that are in Kafka.")
	copyRowsLeft   = connectorMetric("copy_left_rows", "Rows that it has left, by the source's statistics.")
)

// Figures reads every tenant's and connector's from the control database, so it tells also of connectors that
// no worker runs. All servers give the same, and none while that is down.
func (s *Service) Figures(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 6*time.Second)
	defer cancel()
	fleet, err := s.readFleet(ctx)
	if err != nil {
		s.Log.WarnContext(ctx, "the fleet's metrics are left out", "error", err)
		return
	}
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	waiting := 0
	for _, owner := range fleet.owners {
		t := owner.Tenant
		gauge(storageBytes, float64(owner.Stored), t.Name)
		gauge(storageLimit, float64(t.Limits().StorageBytes), t.Name)
		gauge(tenantHeldUp, float64(min(len(t.Reason), 1)), t.Name)
		for _, row := range fleet.rowsOf[t.ID] {
			if row.Runnable && !fleet.hasWorker(row) {
				waiting++
			}
			status, stale := fleet.statusOf(t, row), 0
			for _, table := range row.Tables {
				if table.NeedsCopy() {
					stale++
				}
			}
			gauge(connectorState, 1, t.Name, row.Name, string(status.State))
			gauge(lagSeconds, status.LagSeconds, t.Name, row.Name)
			gauge(retainedWAL, float64(status.RetainedWALBytes), t.Name, row.Name)
			gauge(slotBudget, float64(status.Budget.Percent(status.WAL))/100, t.Name, row.Name)
			gauge(staleTables, float64(stale), t.Name, row.Name)
			if status.Copy != nil && status.State != connectors.Deleting {
				gauge(copyRowsDone, float64(status.Copy.RowsDone), t.Name, row.Name)
				gauge(copyRowsLeft, float64(status.Copy.RowsLeft), t.Name, row.Name)
			}
		}
	}
	gauge(liveWorkers, float64(len(fleet.workers)))
	gauge(unleased, float64(waiting))
}

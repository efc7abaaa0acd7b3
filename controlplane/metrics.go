package controlplane

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/store"
)

const collectTimeout = 6 * time.Second

func tenantMetric(name, help string) *prometheus.Desc {
	return prometheus.NewDesc("headgate_tenant_"+name, help, []string{"tenant"}, nil)
}

func connectorMetric(name, help string, moreLabels ...string) *prometheus.Desc {
	labels := append([]string{"tenant", "connector"}, moreLabels...)
	return prometheus.NewDesc("headgate_connector_"+name, help, labels, nil)
}

// No label names a table, a topic or a reason, so the series are bounded by the tenants' maxConnectors.
var (
	workersMetric  = prometheus.NewDesc("headgate_workers", "Workers that have been heard of lately.", nil, nil)
	unleasedMetric = prometheus.NewDesc("headgate_unleased_connectors",
		"Connectors that should run, and that no live worker holds.", nil, nil)

	storageMetric      = tenantMetric("storage_bytes", "The tenant's topics on disk, for one replica.")
	storageLimitMetric = tenantMetric("storage_limit_bytes", "The tenant's storageBytes limit.")
	heldUpMetric       = tenantMetric("held_up", "1 while a change to the tenant cannot be carried out.")

	stateMetric       = connectorMetric("state", "1, for the state that the connector is in.", "state")
	lagMetric         = connectorMetric("lag_seconds", "How far the topics may be behind the tables.")
	retainedWALMetric = connectorMetric("retained_wal_bytes", "WAL that the source keeps for the slot.")
	slotBudgetMetric  = connectorMetric("slot_budget_ratio",
		"How much of maxWalBytes or maxSlotIdle is used. At 1 the slot is dropped.")
	retentionLeftMetric = connectorMetric("retention_left_seconds",
		"Time until the source may delete log that the connector has not read.")
	retentionUsedMetric = connectorMetric("retention_used_ratio",
		"The lag, as a share of the time for which the source keeps its log. At 1 changes may be lost.")
	staleTablesMetric = connectorMetric("tables_needing_copy", "Tables that wait for a snapshot to be requested.")
	rowsDoneMetric    = connectorMetric("copy_done_rows", "Rows of the running snapshot that are in Kafka.")
	rowsLeftMetric    = connectorMetric("copy_left_rows",
		"Rows that the running snapshot has left, by the source's statistics.")
)

// Collect sends the metrics of every tenant and connector. It reads them from the control database, so they cover
// connectors that no worker runs. All servers report the same values, and none while that database is down.
func (s *Fleet) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), collectTimeout)
	defer cancel()
	rows, err := s.read(ctx)
	if err != nil {
		s.log.WarnContext(ctx, "the fleet's metrics are left out", "error", err)
		return
	}
	rows.collect(out)
}

// gauges sends gauges to a scrape.
type gauges chan<- prometheus.Metric

func (g gauges) send(desc *prometheus.Desc, value float64, labels ...string) {
	g <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
}

func (f fleetRows) collect(out gauges) {
	unleased := 0
	for _, owner := range f.tenants {
		t := owner.Tenant
		heldUp := 0.0
		if t.Reason != "" {
			heldUp = 1
		}
		out.send(storageMetric, float64(owner.Stored), t.Name)
		out.send(storageLimitMetric, float64(t.Limits().StorageBytes), t.Name)
		out.send(heldUpMetric, heldUp, t.Name)
		for _, row := range f.connectors[t.ID] {
			f.collectConnector(out, t, row)
			if row.Runnable && !f.workers.has(row.WorkerID) {
				unleased++
			}
		}
	}
	out.send(workersMetric, float64(len(f.workers)))
	out.send(unleasedMetric, float64(unleased))
}

func (f fleetRows) collectConnector(out gauges, t store.Tenant, row *store.FleetConnectorsRow) {
	status := f.statusOf(t, row)
	stale := 0
	for _, table := range row.Tables {
		if table.NeedsCopy() {
			stale++
		}
	}
	out.send(stateMetric, 1, t.Name, row.Name, string(status.State))
	out.send(lagMetric, status.LagSeconds, t.Name, row.Name)
	if status.Slot != "" {
		out.send(retainedWALMetric, float64(status.RetainedWALBytes), t.Name, row.Name)
		out.send(slotBudgetMetric, float64(status.Budget.Percent(status.WAL))/100, t.Name, row.Name)
	}
	if status.Retention != nil {
		out.send(retentionLeftMetric, float64(status.Retention.SecondsLeft), t.Name, row.Name)
		out.send(retentionUsedMetric, float64(status.Retention.Percent())/100, t.Name, row.Name)
	}
	out.send(staleTablesMetric, float64(stale), t.Name, row.Name)
	if status.Copy != nil && status.State != connectors.Deleting {
		out.send(rowsDoneMetric, float64(status.Copy.RowsDone), t.Name, row.Name)
		out.send(rowsLeftMetric, float64(status.Copy.RowsLeft), t.Name, row.Name)
	}
}

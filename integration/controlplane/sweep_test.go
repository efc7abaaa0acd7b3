package controlplane

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"go.temporal.io/api/enums/v1"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/tenants"
)

// awaitLittleRetained has the slot let go of the WAL that setting up the test has written.
func awaitLittleRetained(p *harness.Pipeline) {
	harness.Eventually(p.TB, func() error {
		p.Source.Admin.Exec(`CHECKPOINT`)
		return harness.Unless(harness.Query[bool](p.Source.Admin,
			`SELECT pg_current_wal_lsn() - restart_lsn < 1e6 FROM pg_replication_slots
				WHERE slot_name = $1`, p.Slot), "the slot retains much")
	})
}

func TestAbandonedSlotIsWarnedOfDroppedAndRecoveredFrom(t *testing.T) {
	t.Parallel()
	// The tenant's own limit would never be reached: the spec's counts.
	p := harness.NewPipeline(t, harness.SimpleTable+`; INSERT INTO t VALUES (1), (2), (3)`, harness.WithPartitions(2),
		func(spec *connectors.Spec) { spec.MaxWALBytes = new(40 * tenants.MiB) })
	hooks := p.Tenant.AddWebhook(http.StatusOK)
	p.Source.Exec(`SELECT pg_create_logical_replication_slot('someone_elses', 'pgoutput')`)
	awaitLittleRetained(p)
	p.Pause()
	p.Source.Exec(`DELETE FROM t WHERE id = 1; UPDATE t SET v = 'new' WHERE id = 2; INSERT INTO t VALUES (4)`)
	p.Site.RunWorkflows(harness.SweepSchedule)
	p.Tenant.RequireActivity(tenants.SlotWarning)

	p.Source.WriteWAL(22)
	p.Site.RunWorkflows(harness.SweepSchedule, harness.SweepSchedule)
	p.Tenant.RequireActivity(tenants.SlotWarning, "of maxWalBytes (40 MiB)")
	status := p.Status()
	left := status.Budget.SecondsLeft
	if status.RetainedWALBytes < 20<<20 || status.Budget.WALBytesPerSecond == 0 || left == nil || *left > 600 {
		t.Errorf("the status is %+v", status)
	}
	if len(status.ForeignSlots) != 1 || status.ForeignSlots[0].Name != "someone_elses" ||
		status.ForeignSlots[0].RetainedWALBytes < 20<<20 {
		t.Errorf("the foreign slots are %+v", status.ForeignSlots)
	}

	// Even past the limit, the last warning comes a sweep before the drop.
	p.Source.WriteWAL(22)
	p.Site.RunWorkflows(harness.SweepSchedule)
	p.Tenant.RequireActivity(tenants.SlotWarning, "drops the slot", "drops the slot")
	p.Await(connectors.Paused)
	p.Site.Kafka.Inject(harness.Cut, harness.AnyRequest) // the drop does not wait for Kafka
	p.Site.RunWorkflows(harness.SweepSchedule)
	p.Await(connectors.NeedsCopy, "dropped the slot", "maxWalBytes", "/snapshots")
	harness.AwaitExactly(t, p.Source.Leftovers, "slot someone_elses", "publication "+p.Slot)
	p.Site.Kafka.Heal()
	p.Site.RunWorkflows(harness.SweepSchedule)
	hooks.Await(tenants.ConnectorGap, tenants.SlotDropped, tenants.SlotWarning, tenants.SlotWarning)
	p.Tenant.RequireActivity(tenants.SlotForeign, "someone_elses")

	p.Source.Exec(`DELETE FROM t WHERE id = 3`)
	p.Resnapshot()
	p.Deliver(5)
	p.Source.RequireTable("t", harness.Fold(t, p.Records("t"), false))
	p.Site.RunWorkflows(harness.SweepSchedule)
	if p.Status().State != connectors.Streaming {
		t.Errorf("after the next sweep: %+v", p.Status())
	}
}

func TestOldSlotGoesEvenIfTheNewCopyMustWait(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.SimpleTable)
	p.Source.Exec(`ALTER PUBLICATION ` + p.Slot + ` SET (publish = 'insert')`)
	p.Await(connectors.NeedsCopy)
	p.Tenant.Change(tenants.Change{State: tenants.Suspended})
	harness.Must(p.Site.Operator.Snapshot(t.Context(), p.Tenant.Name, p.Name, connectors.SnapshotRequest{}))(t)
	harness.AwaitExactly(t, p.Source.Leftovers, "publication "+p.Slot)
	p.Tenant.Change(tenants.Change{State: tenants.Active})
	p.Await(connectors.Streaming)
}

func TestSlotThatHasGoneSinceItWasSeenIsNotCalledForeign(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.SimpleTable)
	p.Worker.Kill()
	p.Site.Control.Exec(`UPDATE connector_status SET slot = slot || jsonb_build_object('measuredAt', now(), 'inactive',
		'[{"name": "headgate_dropped"}]'::jsonb)`)
	p.Site.RunWorkflows(harness.SweepSchedule)
	p.Tenant.RequireActivity(tenants.SlotForeign)
}

// This test leaves the sweep to its schedule.
func TestIdleSlotIsDroppedAndOneThatIsDrainedIsNot(t *testing.T) {
	t.Parallel()
	site := harness.NewSite(t, "HEADGATE_SCHEDULE_INTERVAL=1s")
	source := harness.NewSource(t, harness.SimpleTable)
	site.StartWorker()
	tenant := site.NewTenant()
	spec := harness.SpecFor(source.URL, "t")
	idle := tenant.CreateConnector(spec)
	spec.Name = "drained"
	drained := tenant.CreateConnector(spec)
	idle.Await(connectors.Streaming)
	drained.Await(connectors.Streaming)
	idle.Pause()

	tenant.SetLimits(tenants.Overrides{MaxSlotIdle: new(tenants.Duration(10 * time.Second))})
	idle.Await(connectors.NeedsCopy, "Nobody has drained", "maxSlotIdle (10s)")
	status := drained.Status()
	if status.State != connectors.Streaming || status.Budget.SecondsLeft != nil || len(status.ForeignSlots) > 0 {
		t.Errorf("the drained one is %+v", status)
	}
	tenant.RequireActivity(tenants.DriftFound)
}

func TestSlotHeldBackByAnOpenTransactionIsNamedAndSpared(t *testing.T) {
	t.Parallel()
	p := harness.NewLimitedPipeline(t, tenants.Overrides{MaxWALBytes: new(32 * tenants.MiB)}, harness.SimpleTable)
	open := p.Source.Begin(`SET application_name = 'nightly-import'; INSERT INTO t VALUES (1)`)
	p.Source.WriteWAL(100)
	p.Source.AwaitConfirmed(p.Slot)
	harness.Eventually(t, func() error {
		status := p.Status()
		return harness.Unless(status.RetainedWALBytes > 100e6 && status.LagBytes < 1<<20, "the status is %+v", status)
	})
	p.Site.RunWorkflows(harness.SweepSchedule, harness.SweepSchedule, harness.SweepSchedule)
	p.Pause()
	// Not even once it has long been idle.
	p.Site.RunWorkflows(harness.SweepSchedule)
	p.Site.Control.Exec(fmt.Sprintf(`UPDATE connector_status SET watch = watch || '{"idle": %d}'`, time.Hour))
	p.Site.RunWorkflows(harness.SweepSchedule, harness.SweepSchedule)
	p.Tenant.RequireActivity(tenants.SlotWarning, `application "nightly-import"). End that transaction`)

	p.Resume()
	harness.Check(t, open.Commit(t.Context()))
	harness.RequireChanges(t, p.SettledRecords("t"), "c1")
}

func TestSlotThatTheServerInvalidatesIsAGapEvenWhilePaused(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.SimpleTable+`; INSERT INTO t VALUES (1), (2)`)
	p.Pause()
	p.Source.Server.Stop()
	p.Source.Server.Settings = append(p.Source.Server.Settings, "max_slot_wal_keep_size=1MB")
	p.Source.Start()
	p.Source.Exec(`DELETE FROM t WHERE id = 1`)
	harness.Eventually(t, func() error {
		p.Source.Admin.Exec(`SELECT pg_logical_emit_message(false, '', '')`, `SELECT pg_switch_wal()`, `CHECKPOINT`)
		return harness.Unless(harness.Query[bool](p.Source.Admin, `SELECT wal_status = 'lost' FROM pg_replication_slots`),
			"the slot is not lost")
	})
	p.Site.RunWorkflows(harness.SweepSchedule, harness.SweepSchedule)
	p.Await(connectors.NeedsCopy, "max_slot_wal_keep_size")
	p.Tenant.RequireActivity(tenants.ConnectorGap, "invalidated")
	p.Source.Admin.Await(`SELECT wal_status = 'lost' FROM pg_replication_slots`) // not quietly made anew

	p.Resnapshot()
	harness.RequireChanges(t, p.Records("t"), "r1 r2 d1 -1")
	p.Worker.RequireUninterrupted(t)
}

func TestHangingSourceDelaysNoOtherTenantsSweep(t *testing.T) {
	t.Parallel()
	hanging := harness.NewPipeline(t, harness.SimpleTable)
	site, healthy := hanging.Site, addNeighbour(hanging.Site)
	hanging.Pause()
	healthy.Pause()
	hanging.Source.Server.Stop()
	silent := harness.Must(new(net.ListenConfig).Listen(t.Context(), "tcp",
		fmt.Sprint("127.0.0.1:", hanging.Source.Server.Port)))(t)
	defer silent.Close()

	temporal := harness.DialTemporal(t)
	defer temporal.Close()
	stuck := harness.Must(site.StartWorkflow(t.Context(), temporal, harness.SweepSchedule))(t)
	held := harness.Must(silent.Accept())(t)
	defer held.Close()
	site.Control.Await(`SELECT sweep_claim < now() FROM tenants WHERE name = $1`, healthy.Tenant.Name)
	first := healthy.Status().MeasuredAt
	site.RunWorkflows(harness.SweepSchedule)
	if !healthy.Status().MeasuredAt.After(first) {
		t.Error("the second sweep passed the healthy source over")
	}
	state := harness.Must(temporal.DescribeWorkflow(t.Context(), stuck.GetID(), ""))(t).Status
	if state != enums.WORKFLOW_EXECUTION_STATUS_RUNNING {
		t.Errorf("the first sweep is %s, so the second may have waited for it", state)
	}
	overlap := harness.Must(temporal.ScheduleClient().GetHandle(t.Context(),
		site.ID+"/Sweep").Describe(t.Context()))(t).Schedule.Policy.Overlap
	if overlap != enums.SCHEDULE_OVERLAP_POLICY_ALLOW_ALL {
		t.Errorf("the schedule would not start the second: %s", overlap)
	}
}

// historyOf returns the events of a workflow's latest run, as text.
func historyOf(s *harness.Site, workflowID, runID string) (events []string) {
	temporal := harness.DialTemporal(s.TB)
	defer temporal.Close()
	for list := temporal.GetWorkflowHistory(s.TB.Context(), workflowID, runID, false,
		enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); list.HasNext(); {
		events = append(events, harness.Must(list.Next())(s.TB).String())
	}
	return events
}

func TestSweepOfTenThousandConnectorsHasTheHistoryOfAnEmptyOne(t *testing.T) {
	t.Parallel()
	site := harness.NewSite(t)
	empty := historyOf(site, site.RunWorkflows(harness.SweepSchedule), "")
	// The rows stand for streams whose worker has just reported that their slots keep 6 GB.
	site.Control.Exec(`
		INSERT INTO workers VALUES ('w', 'host', 'version');
		INSERT INTO tenants (id, name, state, plan, plan_limits, overrides, reached_generation)
		SELECT n, 't' || n, 'active', 'default', '{}', '{}', 1 FROM generate_series(1, 1000) n;
		INSERT INTO connectors (id, tenant_id, name, namespace, spec, source, provisioned, reached_generation, phase)
		SELECT n, 1 + n % 1000, 'c' || n, '{}', '{}', '', true, 1, 'running' FROM generate_series(1, 10000) n;
		INSERT INTO connector_status (connector_id, state) SELECT id, 'streaming' FROM connectors;
		INSERT INTO leases (kind, id, tenant_id, worker_id, runnable, claimable)
		SELECT 'connector', id, tenant_id, 'w', true, true FROM connectors;
		INSERT INTO source_objects SELECT id, 'slot', id FROM connectors;
		ANALYZE`,
		`UPDATE connector_status SET slot = json_build_object('retainedWalBytes', 6e9::int8, 'measuredAt', now() + '9s')`)
	began := time.Now()
	full := historyOf(site, site.RunWorkflows(harness.SweepSchedule), "")
	t.Logf("%d events, in %s", len(full), time.Since(began))
	if len(full) != len(empty) || len(strings.Join(full, "")) > 2*len(strings.Join(empty, "")) {
		t.Errorf("%d events, against %d", len(full), len(empty))
	}
	warned := harness.Query[int](site.Control, `SELECT count(*) FROM activity WHERE kind = 'slot.warning'`)
	if warned != 10_000 {
		t.Errorf("%d connectors were warned", warned)
	}
}

package integration

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"go.temporal.io/api/enums/v1"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

// awaitLittleRetained has the slot let go of the WAL that setting up the test has written.
func (p *pipeline) awaitLittleRetained() {
	eventually(p.tb, func() error {
		p.source.admin.exec(`CHECKPOINT`)
		return unless(query[bool](p.source.admin, `SELECT pg_current_wal_lsn() - restart_lsn < 1e6 FROM pg_replication_slots WHERE slot_name = $1`, p.slot), "the slot retains much")
	})
}

func TestAbandonedSlotIsWarnedOfDroppedAndRecoveredFrom(t *testing.T) {
	t.Parallel()
	// The tenant's own limit would never be reached: the spec's counts.
	p := newPipeline(t, simpleTable+`; INSERT INTO t VALUES (1), (2), (3)`, partitions(2), func(spec *connectors.Spec) { spec.MaxWALBytes = new(40 * tenants.MiB) })
	hooks := p.tenant.listen(http.StatusOK)
	p.source.exec(`SELECT pg_create_logical_replication_slot('someone_elses', 'pgoutput')`)
	p.awaitLittleRetained()
	p.pause()
	p.source.exec(`DELETE FROM t WHERE id = 1; UPDATE t SET v = 'new' WHERE id = 2; INSERT INTO t VALUES (4)`)
	p.site.run(sweep)
	p.tenant.requireTold(tenants.SlotWarning)

	p.source.writeWAL(22)
	p.site.run(sweep, sweep)
	p.tenant.requireTold(tenants.SlotWarning, "of maxWalBytes (40 MiB)")
	status := p.status()
	if left := status.Budget.SecondsLeft; status.RetainedWALBytes < 20<<20 || status.Budget.WALBytesPerSecond == 0 || left == nil || *left > 600 {
		t.Errorf("the status is %+v", status)
	}
	if len(status.ForeignSlots) != 1 || status.ForeignSlots[0].Name != "someone_elses" || status.ForeignSlots[0].RetainedWALBytes < 20<<20 {
		t.Errorf("the foreign slots are %+v", status.ForeignSlots)
	}

	// Even past the limit, the last warning comes a sweep before the drop.
	p.source.writeWAL(22)
	p.site.run(sweep)
	p.tenant.requireTold(tenants.SlotWarning, "drops the slot", "drops the slot")
	p.await(connectors.Paused)
	p.site.kafka.inject(cut, everything) // the drop does not wait for Kafka
	p.site.run(sweep)
	p.await(connectors.NeedsCopy, "dropped the slot", "maxWalBytes", "/snapshots")
	awaitExactly(t, p.source.leftovers, "slot someone_elses", "publication "+p.slot)
	p.site.kafka.heal()
	p.site.run(sweep)
	hooks.await(tenants.ConnectorGap, tenants.SlotDropped, tenants.SlotWarning, tenants.SlotWarning)
	p.tenant.requireTold(tenants.SlotForeign, "someone_elses")

	p.source.exec(`DELETE FROM t WHERE id = 3`)
	p.copyAnew()
	p.deliver(5)
	p.source.requireTable("t", fold(t, p.records("t"), false))
	if p.site.run(sweep); p.status().State != connectors.Streaming {
		t.Errorf("after the next sweep: %+v", p.status())
	}
}

func TestOldSlotGoesEvenIfTheNewCopyMustWait(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, simpleTable)
	p.source.exec(`ALTER PUBLICATION ` + p.slot + ` SET (publish = 'insert')`)
	p.await(connectors.NeedsCopy)
	p.tenant.change(tenants.Change{State: tenants.Suspended})
	must(p.site.operator.Snapshot(t.Context(), p.tenant.Name, p.name, connectors.SnapshotRequest{}))(t)
	awaitExactly(t, p.source.leftovers, "publication "+p.slot)
	p.tenant.change(tenants.Change{State: tenants.Active})
	p.await(connectors.Streaming)
}

func TestSlotThatHasGoneSinceItWasSeenIsNotCalledForeign(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, simpleTable)
	p.worker.kill()
	p.site.control.exec(`UPDATE connectors SET slot = slot || jsonb_build_object('measuredAt', now(), 'inactive', '[{"name": "headgate_dropped"}]'::jsonb)`)
	p.site.run(sweep)
	p.tenant.requireTold(tenants.SlotForeign)
}

// This test leaves the sweep to its schedule.
func TestIdleSlotIsDroppedAndOneThatIsDrainedIsNot(t *testing.T) {
	t.Parallel()
	site, source := newSite(t, "HEADGATE_SCHEDULE_INTERVAL=1s"), newSource(t, simpleTable)
	site.startWorker()
	tenant := site.newTenant()
	spec := specFor(source.url, "t")
	idle := tenant.connect(spec)
	spec.Name = "drained"
	drained := tenant.connect(spec)
	idle.await(connectors.Streaming)
	drained.await(connectors.Streaming)
	idle.pause()

	tenant.setLimits(tenants.Overrides{MaxSlotIdle: new(tenants.Duration(10 * time.Second))})
	idle.await(connectors.NeedsCopy, "Nobody has drained", "maxSlotIdle (10s)")
	if status := drained.status(); status.State != connectors.Streaming || status.Budget.SecondsLeft != nil || len(status.ForeignSlots) > 0 {
		t.Errorf("the drained one is %+v", status)
	}
	tenant.requireTold(tenants.DriftFound)
}

func TestSlotHeldBackByAnOpenTransactionIsNamedAndSpared(t *testing.T) {
	t.Parallel()
	p := newLimitedPipeline(t, tenants.Overrides{MaxWALBytes: new(32 * tenants.MiB)}, simpleTable)
	open := p.source.begin(`SET application_name = 'nightly-import'; INSERT INTO t VALUES (1)`)
	p.source.writeWAL(100)
	p.source.awaitConfirmed(p.slot)
	eventually(t, func() error {
		status := p.status()
		return unless(status.RetainedWALBytes > 100e6 && status.LagBytes < 1<<20, "the status is %+v", status)
	})
	p.site.run(sweep, sweep, sweep)
	p.pause()
	// Not even once it has long been idle.
	p.site.run(sweep)
	p.site.control.exec(fmt.Sprintf(`UPDATE connectors SET watch = watch || '{"idle": %d}'`, time.Hour))
	p.site.run(sweep, sweep)
	p.tenant.requireTold(tenants.SlotWarning, `application "nightly-import"). End that transaction`)

	p.resume()
	check(t, open.Commit(t.Context()))
	requireStory(t, p.settled("t"), "c1")
}

func TestSlotThatTheServerInvalidatesIsAGapEvenWhilePaused(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, simpleTable+`; INSERT INTO t VALUES (1), (2)`)
	p.pause()
	p.source.server.Stop()
	p.source.server.Settings = append(p.source.server.Settings, "max_slot_wal_keep_size=1MB")
	p.source.start()
	p.source.exec(`DELETE FROM t WHERE id = 1`)
	eventually(t, func() error {
		p.source.admin.exec(`SELECT pg_logical_emit_message(false, '', '')`, `SELECT pg_switch_wal()`, `CHECKPOINT`)
		return unless(query[bool](p.source.admin, `SELECT wal_status = 'lost' FROM pg_replication_slots`), "the slot is not lost")
	})
	p.site.run(sweep, sweep)
	p.await(connectors.NeedsCopy, "max_slot_wal_keep_size")
	p.tenant.requireTold(tenants.ConnectorGap, "invalidated")
	p.source.admin.await(`SELECT wal_status = 'lost' FROM pg_replication_slots`) // not quietly made anew

	p.copyAnew()
	requireStory(t, p.records("t"), "r1 r2 d1 -1")
	p.worker.requireUninterrupted(t)
}

func TestHangingSourceDelaysNoOtherTenantsSweep(t *testing.T) {
	t.Parallel()
	hanging := newPipeline(t, simpleTable)
	site, healthy := hanging.site, hanging.site.addNeighbour()
	hanging.pause()
	healthy.pause()
	hanging.source.server.Stop()
	silent := must(new(net.ListenConfig).Listen(t.Context(), "tcp", fmt.Sprint("127.0.0.1:", hanging.source.server.Port)))(t)
	defer silent.Close()

	temporal := dialTemporal(t)
	defer temporal.Close()
	stuck := must(site.begin(t.Context(), temporal, sweep))(t)
	held := must(silent.Accept())(t)
	defer held.Close()
	site.control.await(`SELECT sweep_claim < now() FROM tenants WHERE name = $1`, healthy.tenant.Name)
	first := healthy.status().MeasuredAt
	if site.run(sweep); !healthy.status().MeasuredAt.After(first) {
		t.Error("the second sweep passed the healthy source over")
	}
	if state := must(temporal.DescribeWorkflow(t.Context(), stuck.GetID(), ""))(t).Status; state != enums.WORKFLOW_EXECUTION_STATUS_RUNNING {
		t.Errorf("the first sweep is %s, so the second may have waited for it", state)
	}
	if overlap := must(temporal.ScheduleClient().GetHandle(t.Context(), site.id+"/Sweep").Describe(t.Context()))(t).Schedule.Policy.Overlap; overlap != enums.SCHEDULE_OVERLAP_POLICY_ALLOW_ALL {
		t.Errorf("the schedule would not start the second: %s", overlap)
	}
}

// history returns the events of a workflow's latest run, as text.
func (s *site) history(workflowID, runID string) (events []string) {
	temporal := dialTemporal(s.tb)
	defer temporal.Close()
	for list := temporal.GetWorkflowHistory(s.tb.Context(), workflowID, runID, false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); list.HasNext(); {
		events = append(events, must(list.Next())(s.tb).String())
	}
	return events
}

func TestSweepOfTenThousandConnectorsHasTheHistoryOfAnEmptyOne(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	empty := site.history(site.run(sweep), "")
	// The rows stand for streams whose worker has just reported that their slots keep 6 GB.
	site.control.exec(`
		INSERT INTO workers VALUES ('w', 'host', 'version');
		INSERT INTO tenants (id, name, state, plan, plan_limits, overrides, reached_generation) SELECT n, 't' || n, 'active', 'default', '{}', '{}', 1 FROM generate_series(1, 1000) n;
		INSERT INTO connectors (id, tenant_id, name, namespace, spec, source, provisioned, reached_generation, worker_id, state)
		SELECT n, 1 + n % 1000, 'c' || n, '{}', '{}', '', true, 1, 'w', 'streaming' FROM generate_series(1, 10000) n;
		INSERT INTO source_objects SELECT id, 'slot', id FROM connectors;
		ANALYZE`,
		`UPDATE connectors SET slot = json_build_object('retainedWalBytes', 6e9::int8, 'measuredAt', now() + '9s')`)
	began := time.Now()
	full := site.history(site.run(sweep), "")
	t.Logf("%d events, in %s", len(full), time.Since(began))
	if len(full) != len(empty) || len(strings.Join(full, "")) > 2*len(strings.Join(empty, "")) {
		t.Errorf("%d events, against %d", len(full), len(empty))
	}
	if warned := query[int](site.control, `SELECT count(*) FROM activity WHERE kind = 'slot.warning'`); warned != 10_000 {
		t.Errorf("%d connectors were warned", warned)
	}
}

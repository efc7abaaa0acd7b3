package store

import (
	"errors"
	"testing"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/lib/retry"
)

const (
	shop   connectors.ID = "shop"
	worker string        = "worker"
)

// leasedConnector returns a store in which a worker holds the provisioned connector shop.
func leasedConnector(t *testing.T) (*Store, Tenant) {
	t.Helper()
	ctx := t.Context()
	s := emptyStore(t)
	check(t, s.Migrate(ctx))
	tenant, err := s.InsertTenant(ctx, InsertTenantParams{ID: "acme", Name: "acme", Plan: "default"})
	check(t, err)
	c, err := s.InsertConnector(ctx, InsertConnectorParams{
		ID:       shop,
		TenantID: tenant.ID,
		Name:     "shop",
		Spec:     connectors.Spec{Snapshot: connectors.SnapshotOptions{Mode: connectors.SnapshotInitial}},
		Source:   []byte{},
		Desired:  Running,
	})
	check(t, err)

	check(t, s.Heartbeat(ctx, worker, "host", "version"))
	check(t, s.ClaimLeases(ctx, worker, 1))
	if read(t, s).WorkerID != nil {
		t.Fatal("a connector was leased before it was provisioned")
	}
	check(t, s.SaveResolvedSpec(ctx, shop, connectors.ResolvedSpec{}))
	check(t, s.FinishConnector(ctx, shop, c.Generation, connectors.Provisioning, ""))
	check(t, s.ClaimLeases(ctx, worker, 1))
	return s, tenant
}

// read returns the connector shop, and checks that its stored phase and its lease agree with its flags.
func read(t *testing.T, s *Store) Connector {
	t.Helper()
	c, err := s.connectorByID(t.Context(), shop)
	check(t, err)
	if c.StoredPhase != c.Phase() || c.Runnable != c.Phase().Runnable() {
		t.Errorf("it is stored as %s, with runnable %t, and its flags say %s", c.StoredPhase, c.Runnable, c.Phase())
	}
	return c
}

var streamingReport = ReportStatusParams{ID: shop, WorkerID: worker, State: connectors.Streaming}

// race makes a change, starts a write that has to wait for it, and commits the change only then.
func race(t *testing.T, s *Store, change func(*Queries) error, write func() error) {
	t.Helper()
	written := make(chan error, 1)
	check(t, s.InTransaction(t.Context(), func(q *Queries) error {
		if err := change(q); err != nil {
			return err
		}
		go func() { written <- write() }()
		return retry.Policy{Pause: time.Millisecond, For: 5 * time.Second}.Do(t.Context(), func() error {
			if !query[bool](t, s, `SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted)`) {
				return errors.New("the write does not wait for the change")
			}
			return nil
		})
	}))
	check(t, <-written)
}

func TestReportCountsOnlyFromTheHolderOfTheLease(t *testing.T) {
	s, _ := leasedConnector(t)
	stranger := streamingReport
	stranger.WorkerID = "another"
	check(t, s.ReportStatus(t.Context(), stranger))
	if state := read(t, s).State; state != connectors.Provisioning {
		t.Errorf("another worker has set the state %s", state)
	}

	rowVersion := query[string](t, s, `SELECT ctid::text FROM connectors`)
	check(t, s.ReportStatus(t.Context(), streamingReport))
	if state := read(t, s).State; state != connectors.Streaming {
		t.Errorf("the holder has left the state %s", state)
	}
	if query[string](t, s, `SELECT ctid::text FROM connectors`) != rowVersion {
		t.Error("a report has rewritten the row that holds the spec")
	}
}

func TestReportThatWaitedIsJudgedByWhatItWaitedFor(t *testing.T) {
	for name, change := range map[string]func(*testing.T, *Queries) error{
		"a deletion": func(t *testing.T, q *Queries) error {
			_, err := q.RequestConnectorDeletion(t.Context(), false, false, "acme", nil)
			return err
		},
		"the end of the lease": func(t *testing.T, q *Queries) error { return q.DeleteWorker(t.Context(), worker) },
	} {
		t.Run(name, func(t *testing.T) {
			s, _ := leasedConnector(t)
			race(t, s,
				func(q *Queries) error { return change(t, q) },
				func() error { return s.ReportStatus(t.Context(), streamingReport) })
			if read(t, s).State == connectors.Streaming {
				t.Error("the report was stored")
			}
		})
	}
}

func TestEventThatWaitedKeepsTheStatusThatItWaitedFor(t *testing.T) {
	s, _ := leasedConnector(t)
	race(t, s,
		func(q *Queries) error { return q.ReportStatus(t.Context(), streamingReport) },
		func() error {
			_, err := s.SetDesired(t.Context(), shop, Paused)
			return err
		})
	if c := read(t, s); c.State != connectors.Streaming || c.Phase() != PhasePaused {
		t.Errorf("the state is %s, in the phase %s", c.State, c.Phase())
	}
}

func TestUsageIsCountedOnceAndOutlivesTheConnector(t *testing.T) {
	ctx := t.Context()
	s, tenant := leasedConnector(t)
	race(t, s,
		func(q *Queries) error { return q.RecordWritten(ctx, shop, 100, 10) },
		func() error { return s.RecordWritten(ctx, shop, 150, 15) })
	deleting, err := s.RequestConnectorDeletion(ctx, false, false, tenant.ID, new("shop"))
	check(t, err)
	race(t, s,
		func(q *Queries) error { return q.RecordWritten(ctx, shop, 200, 20) },
		func() error { return s.DeleteConnector(ctx, shop, deleting[0].Generation) })

	got := query[string](t, s, `SELECT concat_ws(' ',
		(SELECT sum(events_written) FROM hourly_usage), (SELECT events_written FROM deleted_usage),
		(SELECT count(*) FROM connectors), (SELECT count(*) FROM connector_status), (SELECT count(*) FROM leases))`)
	if got != "20 20 0 0 0" {
		t.Errorf("hourly and deleted usage, and the rows that are left: %s", got)
	}
}

func TestStoppedConnectorIsLeasedAgainOnlyOnceItsWorkflowAgrees(t *testing.T) {
	ctx := t.Context()
	s, tenant := leasedConnector(t)
	_, err := s.SuspendConnectors(ctx, tenant.ID, true)
	check(t, err)
	leases, err := s.ConnectorLeases(ctx, worker)
	check(t, err)
	if len(leases) != 1 || leases[0].StoredPhase != PhaseSuspended {
		t.Fatalf("the worker sees %+v", leases)
	}
	check(t, s.ReleaseLease(ctx, ConnectorLease, string(shop), worker))

	reinstated, err := s.SuspendConnectors(ctx, tenant.ID, false)
	check(t, err)
	check(t, s.ClaimLeases(ctx, worker, 1))
	if read(t, s).WorkerID != nil {
		t.Error("it was leased while its workflow may still be stopping it")
	}
	check(t, s.FinishResume(ctx, shop, reinstated[0].Generation))
	check(t, s.ClaimLeases(ctx, worker, 1))
	if read(t, s).WorkerID == nil {
		t.Error("it was not leased again")
	}
}

func TestUnroutedTablesAreLookedAtOnlyWhenTheyChange(t *testing.T) {
	ctx := t.Context()
	s, _ := leasedConnector(t)
	for _, step := range []struct {
		fingerprint string
		want        Phase
	}{{"a", PhaseUpdating}, {"a", PhaseRunning}, {"b", PhaseUpdating}} {
		check(t, s.NoteUnrouted(ctx, shop, read(t, s).ResolvedRevision, step.fingerprint))
		c := read(t, s)
		if c.Phase() != step.want {
			t.Errorf("%s led to %s, not %s", step.fingerprint, c.Phase(), step.want)
		}
		check(t, s.FinishReselection(ctx, false, shop))
		check(t, s.FinishResume(ctx, shop, c.Generation))
	}
}

func TestGapIsDeclaredOnceAndANewEpochForgetsTheStatus(t *testing.T) {
	ctx := t.Context()
	s, tenant := leasedConnector(t)
	report := streamingReport
	report.TablesChanged = true
	report.Tables = []connectors.TableStatus{{Topic: "t"}}
	check(t, s.ReportStatus(ctx, report))
	for range 2 {
		_, err := s.DeclareGap(ctx, tenant, shop, 0, "The slot is gone.")
		check(t, err)
	}
	if entries := query[int](t, s, `SELECT count(*) FROM activity`); entries != 1 || read(t, s).Phase() != PhaseGap {
		t.Errorf("%d entries, in the phase %s", entries, read(t, s).Phase())
	}

	_, err := s.QueueCommand(ctx, shop, connectors.Command{Type: connectors.ExecuteSnapshot})
	check(t, err)
	check(t, s.CancelCommands(ctx, string(shop)))
	c, err := s.BeginEpoch(ctx, shop, false, connectors.Spec{})
	check(t, err)
	if c.Phase() != PhaseClearing || c.Tables != nil || c.LastCommand == 0 || c.AppliedCommand != c.LastCommand {
		t.Errorf("the new epoch begins as %+v", c)
	}
}

func TestBlockageAndRecoveryAreEachAnnouncedOnce(t *testing.T) {
	s, _ := leasedConnector(t)
	for _, step := range []struct {
		state connectors.State
		want  int
	}{
		{connectors.Streaming, 0},
		{connectors.Blocked, 1},
		{connectors.Blocked, 0},
		{connectors.Streaming, 1},
		{connectors.Streaming, 0},
	} {
		check(t, s.ReportStatus(t.Context(), ReportStatusParams{ID: shop, WorkerID: worker, State: step.state}))
		due, err := s.TakeUnannounced(t.Context())
		check(t, err)
		if len(due) != step.want {
			t.Errorf("%s: %+v", step.state, due)
		}
	}
}

func TestRepeatedNotificationsAreRecordedOnce(t *testing.T) {
	s, tenant := leasedConnector(t)
	all := []connectors.Notification{{Serial: 1, Message: "a"}, {Serial: 2, Message: "b"}, {Serial: 3, Message: "c"}}
	batch := NotificationBatch{
		ID:      shop,
		Subject: tenant.About("shop"),
		Admit:   func(n connectors.Notification) bool { return n.Message != "b" },
	}
	for _, count := range []int{2, 1, 3, 3} {
		batch.Notifications = all[:count]
		check(t, s.RecordNotifications(t.Context(), batch))
	}
	if got := query[string](t, s, `SELECT string_agg(message, '' ORDER BY id) FROM activity`); got != "ac" {
		t.Errorf("the activity has %q", got)
	}
}

package dataplane

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/managed"
	"github.com/headgate-cdc/headgate/dataplane/pipeline"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// memoryDatabase is a control database with one tenant, as one worker sees it. Its other methods panic.
type memoryDatabase struct {
	controlDatabase

	tenant     store.Tenant
	writer     store.KafkaUser
	connectors []*store.Connector
	commands   []connectors.Command
	// others is the loads of the other workers.
	others []store.WorkerLoadsRow
	// outage fails heartbeats, and writeFailure fails what streams report.
	outage, writeFailure error

	mu      sync.Mutex
	writes  []string
	reports []store.ReportStatusParams
}

func (d *memoryDatabase) write(format string, args ...any) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.writeFailure == nil {
		d.writes = append(d.writes, fmt.Sprintf(format, args...))
	}
	return d.writeFailure
}

func (d *memoryDatabase) find(id connectors.ID) *store.Connector {
	return d.connectors[slices.IndexFunc(d.connectors, func(c *store.Connector) bool { return c.ID == id })]
}

func (d *memoryDatabase) Heartbeat(context.Context, string, string, string) error { return d.outage }

func (d *memoryDatabase) ExpireWorkers(context.Context, time.Duration) error {
	d.others = nil
	return nil
}

func (d *memoryDatabase) WorkerLoads(ctx context.Context) ([]store.WorkerLoadsRow, error) {
	held, err := d.ConnectorLeases(ctx, workerID)
	return append(slices.Clone(d.others), store.WorkerLoadsRow{ID: workerID, Leases: int64(len(held))}), err
}

func (d *memoryDatabase) CountRunnable(context.Context) (int64, error) {
	var count int64
	for _, c := range d.connectors {
		if c.Phase().Runnable() {
			count++
		}
	}
	return count, nil
}

func (d *memoryDatabase) ClaimLeases(_ context.Context, worker string, count int32) error {
	for _, c := range d.connectors {
		if count > 0 && c.WorkerID == nil && c.Phase().Runnable() {
			c.WorkerID = &worker
			count--
		}
	}
	return nil
}

func (d *memoryDatabase) ConnectorLeases(_ context.Context, worker string) ([]store.ConnectorLeasesRow, error) {
	var leases []store.ConnectorLeasesRow
	for _, c := range d.connectors {
		if c.WorkerID != nil && *c.WorkerID == worker {
			leases = append(leases, store.ConnectorLeasesRow{
				ID:               c.ID,
				StoredPhase:      c.Phase(),
				Epoch:            c.Epoch,
				ResolvedRevision: c.ResolvedRevision,
				LastCommand:      c.LastCommand,
				TenantVersion:    d.tenant.Generation,
			})
		}
	}
	return leases, nil
}

func (d *memoryDatabase) ReleaseLease(_ context.Context, _ store.LeaseKind, id, worker string) error {
	c := d.find(connectors.ID(id))
	if c.WorkerID != nil && *c.WorkerID == worker {
		c.WorkerID = nil
	}
	return nil
}

func (d *memoryDatabase) Tenant(context.Context, tenants.ID) (store.Tenant, error) {
	return d.tenant, nil
}

func (d *memoryDatabase) Writer(context.Context, tenants.ID) (store.KafkaUser, error) {
	return d.writer, nil
}

func (d *memoryDatabase) ConnectorWithTenant(
	_ context.Context, id connectors.ID,
) (store.ConnectorWithTenantRow, error) {
	return store.ConnectorWithTenantRow{Connector: *d.find(id), Tenant: d.tenant}, nil
}

func (d *memoryDatabase) ResolvedSpec(_ context.Context, id connectors.ID) (connectors.ResolvedSpec, error) {
	return connectors.ResolvedSpec{Revision: d.find(id).ResolvedRevision}, nil
}

func (d *memoryDatabase) Commands(context.Context, connectors.ID) ([]connectors.Command, error) {
	return d.commands, nil
}

func (d *memoryDatabase) ReportStatus(_ context.Context, report store.ReportStatusParams) error {
	d.mu.Lock()
	d.reports = append(d.reports, report)
	d.mu.Unlock()
	return d.write("status %s", report.State)
}

func (d *memoryDatabase) RecordWritten(_ context.Context, _ connectors.ID, _, events int64) error {
	return d.write("written %d", events)
}

func (d *memoryDatabase) RecordNotifications(_ context.Context, batch store.NotificationBatch) error {
	admitted := 0
	for _, notification := range batch.Notifications {
		if batch.Admit(notification) {
			admitted++
		}
	}
	return d.write("notifications %d", admitted)
}

func (d *memoryDatabase) DeleteAppliedCommands(_ context.Context, _ connectors.ID, serial int64) error {
	return d.write("applied %d", serial)
}

func (d *memoryDatabase) DeclareGap(
	_ context.Context, _ store.Tenant, id connectors.ID, _ int64, gap string,
) (int64, error) {
	d.find(id).Gap = gap
	return 0, d.write("gap %s", gap)
}

func (d *memoryDatabase) WantTopics(_ context.Context, _ connectors.ID, _ int64, topics []string) error {
	return d.write("wanted %s", topics)
}

func (d *memoryDatabase) NoteUnrouted(_ context.Context, _ connectors.ID, _ int64, fingerprint string) error {
	return d.write("unrouted %s", fingerprint)
}

func (d *memoryDatabase) ForgetSkipped(context.Context, connectors.ID, int64) error {
	return d.write("none skipped")
}

func (d *memoryDatabase) OverrideStop(_ context.Context, _ connectors.ID, generation int64, _ store.Entry) error {
	return d.write("override stop at %d", generation)
}

func (d *memoryDatabase) FinishStream(
	_ context.Context, id connectors.ID, _ int64, _ []connectors.TableStatus, _ tenants.Written,
) error {
	d.find(id).Finished = true
	return d.write("finished")
}

// fakePipeline runs until it is cancelled, or until a test sends it an outcome.
type fakePipeline struct {
	config  pipeline.Config
	outcome chan error
	status  pipeline.Status

	running                       bool
	lastCommand, lastAcknowledged int64
}

func (p *fakePipeline) Run(ctx context.Context) error {
	p.running = true
	defer func() { p.running = false }()
	select {
	case <-ctx.Done():
		return nil
	case err := <-p.outcome:
		return err
	}
}

func (p *fakePipeline) Status() pipeline.Status  { return p.status }
func (p *fakePipeline) Acknowledge(serial int64) { p.lastAcknowledged = serial }

func (p *fakePipeline) Submit(commands ...connectors.Command) {
	p.lastCommand = commands[len(commands)-1].Serial
}

const workerID = "this"

// rig is a worker whose passes a test makes by hand, on a fake clock.
type rig struct {
	t      *testing.T
	worker *Worker
	db     *memoryDatabase
	// started has every pipeline that the worker has made, in order.
	started []*fakePipeline
}

// withRig runs a test on a worker that has made no pass, and a database with that many runnable connectors.
func withRig(t *testing.T, connectorCount int, test func(*testing.T, *rig)) {
	t.Helper()
	keys, err := secret.NewKeyring(secret.NewEncryptionKey())
	if err != nil {
		t.Fatal(err)
	}
	db := &memoryDatabase{
		tenant: store.Tenant{Name: "acme"},
		writer: store.KafkaUser{Username: "writer", Password: store.SealPassword(keys, "writer", "password")},
	}
	for i := range connectorCount {
		id := connectors.ID(fmt.Sprint("c", i))
		sealed, err := store.SealSecrets(keys, id, connectors.Spec{})
		if err != nil {
			t.Fatal(err)
		}
		db.connectors = append(db.connectors, &store.Connector{
			ID: id, Source: sealed, Desired: store.Running, Provisioned: true, Generation: 4, ReachedGeneration: 4,
		})
	}
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, db: db}
		r.worker = NewWorker(nil, managed.Access{Keys: keys}, UsualBufferMemory, slog.New(slog.DiscardHandler))
		r.worker.id = workerID
		r.worker.store = db
		r.worker.newPipeline = func(config pipeline.Config) runner {
			p := &fakePipeline{config: config, outcome: make(chan error)}
			r.started = append(r.started, p)
			return p
		}
		test(t, r)
	})
}

// pass makes one pass a second after the last, and waits until the streams have done what it asked of them.
func (r *rig) pass() {
	<-time.After(passInterval)
	r.worker.runPass(r.t.Context())
	synctest.Wait()
}

func (r *rig) requireRunning(want int) {
	r.t.Helper()
	running := 0
	for _, p := range r.started {
		if p.running {
			running++
		}
	}
	if running != want {
		r.t.Fatalf("%d pipelines run, not %d", running, want)
	}
}

// requirePassWrites makes a pass, and checks what its reports write.
func (r *rig) requirePassWrites(want ...string) {
	r.t.Helper()
	r.db.writes = nil
	r.pass()
	if !slices.Equal(r.db.writes, want) {
		r.t.Fatalf("the pass wrote %q, not %q", r.db.writes, want)
	}
}

package chaos

import (
	"time"

	"github.com/headgate-cdc/headgate/integration/harness"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/chaos/checker"
	"github.com/headgate-cdc/headgate/integration/link"
	"github.com/headgate-cdc/headgate/tenants"
)

// phase is something that the subject is in the middle of when a fault comes.
type phase struct {
	name string
	// onboards says that the phase makes a new subject, and nothingToLose that no fault causes a gap in it.
	onboards, nothingToLose bool
	// enter returns once the phase has begun. It lasts until release is called.
	enter func(r *round) (release func())
}

const (
	// bulkRows make a transaction that outgrows the pipeline's buffer, and take a minute at slowRate.
	bulkRows  = 15_000
	slowRate  = 32 * tenants.KiB
	streaming = "streaming"
	teardown  = "teardown"
)

var slow = tenants.Overrides{WriteBytesPerSecond: new(slowRate)}

var phases = []phase{
	{name: "provisioning", onboards: true, nothingToLose: true, enter: (*round).beginProvisioning},
	{name: "first copy", onboards: true, enter: func(r *round) func() {
		// A slot can reach a standby only while the primary's transactions are not ahead of it.
		r.source.atRest(func() {
			r.subject = r.source.onboard("subject", slow)
			r.subject.awaitProgress(func(p checker.Progress) bool { return p.BulkCopied > 0 })
			r.onSlot()
		})
		r.dawdle(time.Second)
		return r.liftLimits
	}},
	{name: streaming, enter: func(r *round) func() {
		r.dawdle(time.Second)
		return func() {}
	}},
	{name: "huge transaction", enter: func(r *round) func() {
		r.limit(slow)
		before := r.subject.checker.Progress().BulkUpdated
		r.source.atRest(func() { r.source.db.exec(checker.HugeTransaction) })
		r.subject.awaitProgress(func(p checker.Progress) bool { return p.BulkUpdated > before+50 })
		r.dawdle(time.Second)
		return r.liftLimits
	}},
	{name: "incremental snapshot", enter: func(r *round) func() {
		r.limit(slow)
		before := r.subject.checker.Progress().BulkCopied
		r.subject.checker.AllowCopy(checker.Bulk)
		r.subject.snapshot(checker.Bulk)
		r.subject.awaitProgress(func(p checker.Progress) bool { return p.BulkCopied > before })
		r.dawdle(time.Second)
		return r.liftLimits
	}},
	{name: "throttled", enter: func(r *round) func() {
		r.limit(tenants.Overrides{StorageBytes: new(tenants.MiB)})
		r.subject.awaitState(connectors.Throttled)
		return r.liftLimits
	}},
	{name: teardown, nothingToLose: true, enter: func(r *round) func() {
		// A source that goes back in time would bring back a slot that had been dropped.
		if r.fault.rewinds {
			set(r.source.links, link.Condition{Refuse: true})
		}
		r.subject.delete()
		r.dawdle(200 * time.Millisecond)
		return r.source.reconnect
	}},
}

func (r *round) beginProvisioning() (release func()) {
	if onPostgres(r.source.kind) {
		// No slot can be made while a transaction is open.
		conn := r.source.postgres().app().Session()
		harness.Must(conn.Exec(r.t.Context(), `BEGIN; SELECT pg_current_xact_id()`))(r.t)
		r.subject = r.source.onboard("subject", tenants.Overrides{})
		r.dawdle(1500 * time.Millisecond)
		return func() { _ = conn.Close(r.t.Context()) }
	}
	// Nothing is made on MySQL, so only the network can hold provisioning up. That matters before a fault which would
	// be a gap for a connector that has its first position.
	r.subject = r.source.onboard("subject", tenants.Overrides{})
	if r.fault.gap {
		r.source.isolate()
	}
	r.dawdle(time.Second)
	return r.source.reconnect
}

// dawdle moves the fault to another moment of the phase.
func (r *round) dawdle(most time.Duration) { time.Sleep(time.Duration(r.random.Int64N(int64(most)))) }

// limit returns once the workers have heard of it.
func (r *round) limit(limits tenants.Overrides) {
	r.subject.setLimits(limits)
	awaitTrue(r.t, r.controlDatabase(), `SELECT reached_generation = generation FROM tenants WHERE name = $1`,
		r.subject.name)
}

func (r *round) liftLimits() {
	r.subject.setLimits(tenants.Overrides{}, "writeBytesPerSecond", "storageBytes")
}

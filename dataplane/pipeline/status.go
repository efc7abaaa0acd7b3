package pipeline

import (
	"cmp"
	"context"
	"strings"
	"sync"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/checkpoint"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/internal/lib/retry"
	"github.com/headgate-cdc/headgate/tenants"
)

// Status is what a pipeline knows of its connector. Nothing that it points to is ever changed.
type Status struct {
	// State is empty until the pipeline has first committed or failed. NeedsCopy says that it has stopped.
	State  connectors.State
	Reason string
	// RowData goes with Reason, as in connectors.StatusError.
	RowData string
	// CurrentAsOf is a time before which every change is committed, or zero if none is known.
	CurrentAsOf time.Time
	Slot        connectors.SlotReading
	// Copy is nil unless a snapshot is due or under way.
	Copy *connectors.CopyProgress
	// Tables has those of which there is anything to say. It is nil until a checkpoint has been read.
	Tables []connectors.TableStatus
	// Revision is that of the resolved spec that the checkpoint has.
	Revision int64
	// Once CatalogPolled, Unrouted is empty unless the spec selects tables that the resolved spec lacks.
	// It changes when they do.
	CatalogPolled bool
	Unrouted      string
	// WantedTopics names the routed topics that the pipeline waits for. It goes on only under a new resolved spec.
	WantedTopics []string

	// Written is all that the connector has ever committed.
	Written tenants.Written
	// LastEvent is when this pipeline last committed a record.
	LastEvent time.Time
	// Interruptions counts how often an error has had this pipeline start again.
	Interruptions int64
	// LastCommand is the serial of the last one carried out.
	LastCommand int64
	// Notifications are those that have not been acknowledged.
	Notifications []connectors.Notification
}

// monitor keeps a pipeline's status and its committed checkpoint, for any goroutine.
type monitor struct {
	mu         sync.Mutex
	status     Status
	checkpoint checkpoint.Checkpoint
	snapshots  snapshotProgress
	// repairing says that a comparison stands in for a snapshot that a person has asked for.
	repairing bool

	// caughtUp says that every change that the source has sent is committed. It may still have log to work through.
	caughtUp bool
	unread   unreadLog
}

func (m *monitor) get() Status {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.advanceCurrentAsOf()
	status := m.status
	status.Copy = m.snapshots.report(&m.checkpoint)
	if status.State != connectors.Streaming {
		return status
	}

	setup := m.checkpoint.Setup()
	switch {
	case (status.Copy != nil || m.repairing) && !setup.SnapshotsPaused:
		status.State = connectors.Snapshotting
	case setup.Drain != nil:
		const draining = "It is being drained, once its snapshots and verifications have ended. "
		status.Reason = strings.TrimSpace(draining + status.Reason)
	}
	return status
}

// update changes the status under the lock.
func (m *monitor) update(change func(*Status)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change(&m.status)
}

// setError shows why the pipeline is not advancing, until its next commit.
func (m *monitor) setError(err error) {
	m.update(func(s *Status) {
		m.advanceCurrentAsOf()
		m.caughtUp = false
		s.State, s.Reason = connectors.Explain(err)
		s.RowData = connectors.RowData(err)
	})
}

func (m *monitor) setRunning(slowed bool) {
	m.update(func(s *Status) {
		s.State = connectors.Streaming
		s.Reason = ""
		s.RowData = ""
		if slowed {
			s.Reason = "The tenant's writeBytesPerSecond is slowing it."
		}
	})
}

func (m *monitor) countInterruption() { m.update(func(s *Status) { s.Interruptions++ }) }

func (m *monitor) setWantedTopics(topics []string) {
	m.update(func(s *Status) { s.WantedTopics = topics })
}

func (m *monitor) setPolled(unrouted string) {
	m.update(func(s *Status) {
		s.CatalogPolled = true
		s.Unrouted = unrouted
	})
}

// setOldestUncommitted takes the time of the oldest change that is not committed yet, or zero if there is none.
func (m *monitor) setOldestUncommitted(oldest time.Time) {
	m.update(func(s *Status) {
		m.caughtUp = oldest.IsZero() && s.State == connectors.Streaming && !m.snapshots.holdsStream()
		if !oldest.IsZero() {
			s.CurrentAsOf = oldest
		}
	})
}

// setMeasured takes a measurement of the log, and about how many rows the tables have that await a snapshot.
func (m *monitor) setMeasured(backlog source.Backlog, estimates map[event.TableID]int64) {
	m.update(func(s *Status) {
		s.Slot = backlog.Reading
		m.snapshots.estimates = estimates
		m.advanceCurrentAsOf()
		m.unread.add(backlog.End, backlog.Reading.MeasuredAt)
	})
}

// follow takes the ReadUpTo of a stream that has just been opened.
func (m *monitor) follow(readUpTo func() event.Position) {
	m.update(func(*Status) { m.unread.readUpTo = readUpTo })
}

// advanceCurrentAsOf needs the lock.
func (m *monitor) advanceCurrentAsOf() {
	read := m.unread.readAsOf(time.Now())
	if m.caughtUp && read.After(m.status.CurrentAsOf) {
		m.status.CurrentAsOf = read
	}
}

// setCommitted takes a checkpoint that the destination holds.
func (m *monitor) setCommitted(cp checkpoint.Checkpoint) {
	m.update(func(s *Status) {
		before := m.checkpoint
		m.checkpoint = cp
		m.snapshots.noteCommit(&before, &cp)
		if before.Setup() != nil && cp.Written.Events > before.Written.Events {
			s.LastEvent = time.Now()
		}
		if cp.TablesVersion() != before.TablesVersion() {
			s.Tables = tableStatuses(&cp)
			m.repairing = cp.Any(func(t *checkpoint.Table) bool { return t.Check != nil && t.Check.Requested })
		}
		s.Written = cp.Written
		s.Revision = cp.Setup().Revision
		s.LastCommand = cp.Setup().LastCommand
		s.Notifications = cp.Setup().Notifications
	})
}

func (m *monitor) committed() checkpoint.Checkpoint {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.checkpoint
}

// awaitCommit waits until all the records that a marked checkpoint stands for are committed.
func (m *monitor) awaitCommit(ctx context.Context, marked checkpoint.Checkpoint) error {
	for {
		if committed := m.committed(); committed.Includes(&marked) {
			return nil
		}
		if !retry.Sleep(ctx, 5*time.Millisecond) {
			return ctx.Err()
		}
	}
}

// tableStatuses leaves out the tables of which there is nothing to say. It never returns nil.
func tableStatuses(cp *checkpoint.Checkpoint) []connectors.TableStatus {
	statuses := []connectors.TableStatus{}
	for _, t := range cp.Tables() {
		if status := tableStatus(t); !status.Equal(connectors.TableStatus{Topic: t.Topic, Name: t.RoutedName}) {
			statuses = append(statuses, status)
		}
	}
	return statuses
}

func tableStatus(t *checkpoint.Table) connectors.TableStatus {
	status := connectors.TableStatus{
		Topic:           t.Topic,
		Name:            t.Name,
		Copying:         t.Snapshot != nil,
		Dropped:         t.Divergence == source.Dropped,
		RenamedColumns:  t.RenamedColumns(),
		HeldColumns:     t.HeldColumns(),
		SnapshotCommand: t.SnapshotCommand,
	}
	if !t.RequiresSnapshot() {
		status.Stale = t.DivergenceReason
	}
	if t.Check != nil {
		status.Checking = t.Check.Reason
	}
	// Such a table is most likely about to be compared, and not to be sent whole.
	if t.IsAt(checkpoint.Describing) && t.Snapshot.Remedy != checkpoint.FullSnapshot {
		status.Copying = false
		status.Checking = cmp.Or(t.DivergenceReason, "It is being described afresh.")
	}
	return status
}

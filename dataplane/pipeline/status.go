package pipeline

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

// Status is what an engine knows of its connector. Nothing that it points to is ever changed.
type Status struct {
	// State is empty until the engine has first committed or failed. NeedsCopy says that it has stopped.
	State  connectors.State
	Reason string
	// RowData goes with Reason, as in connectors.Halt.
	RowData string
	// CurrentAsOf is a time before which every change is in Kafka, or zero if none is known.
	CurrentAsOf time.Time
	Slot        connectors.SlotReading
	Copy        *connectors.CopyProgress
	// Tables is nil until a checkpoint has been read.
	Tables []connectors.TableStatus
	// Revision is that of the layout that the checkpoint has.
	Revision int64
	// Once Surveyed, Unrouted is empty unless the spec matches tables that the layout lacks. It changes when they do.
	CatalogPolled bool
	Unrouted      string
	// WantedTopics names the outlets that the engine waits for. It goes on only under a new layout.
	WantedTopics []string

	// Written is all that the connector has ever committed.
	Written tenants.Written
	// LastEvent is when this engine last committed a record, and Interruptions how often an error has had it start again.
	LastEvent     time.Time
	Interruptions int64
	// LastCommand is the serial of the last one taken, and Notices those that have not been acknowledged.
	LastCommand   int64
	Notifications []connectors.Notification
}

type monitor struct {
	mu     sync.Mutex
	status Status
	// caughtUp says that Kafka has every change that the source has sent. The source may still have WAL to work through.
	caughtUp bool
	unread   unreadWAL

	cp checkpoint
	// healing says that a comparison stands in for a copy that a person has asked for.
	healing bool
	// due is the tables of cp that have a copy planned, and estimates their rows.
	due       []*table
	estimates map[uint32]int64
	// The rate of copying is measured from when Serial was serialAtStart.
	copyStart     time.Time
	serialAtStart uint64
}

func (m *monitor) get() Status {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.advanceCurrentAsOf()
	status := m.status
	if status.Copy = m.copyProgress(); status.State == connectors.Streaming && status.Copy != nil && !status.Copy.Paused {
		status.State = connectors.Snapshotting
	}
	if status.State == connectors.Streaming && m.healing && !m.cp.setup.Paused {
		status.State = connectors.Snapshotting
	}
	if status.State == connectors.Streaming && m.cp.setup.Drain != nil {
		status.Reason = strings.TrimSpace("It is being drained, once its copies and verifications have ended. " + status.Reason)
	}
	return status
}

func (m *monitor) halt(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.advanceCurrentAsOf()
	m.caughtUp = false
	m.status.State, m.status.Reason = connectors.Explain(err)
	m.status.RowData = connectors.RowData(err)
}

func (m *monitor) interrupted() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.status.Interruptions++
}

func (m *monitor) want(topics []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.status.WantedTopics = topics
}

// behind takes the time of the oldest change that is not yet in Kafka, or zero if there is none.
func (m *monitor) behind(oldest time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.caughtUp = oldest.IsZero() && m.status.State == connectors.Streaming && !slices.ContainsFunc(m.due, (*table).awaitsSnapshot)
	if !oldest.IsZero() {
		m.status.CurrentAsOf = oldest
	}
}

func (m *monitor) running(slowed bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.status.State, m.status.Reason, m.status.RowData = connectors.Streaming, "", ""
	if slowed {
		m.status.Reason = slowedReason
	}
}

// commit takes a checkpoint that Kafka holds.
func (m *monitor) commit(cp checkpoint) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.due) == 0 || m.cp.setup.Paused {
		m.copyStart, m.serialAtStart = time.Now(), cp.Serial
	}
	if m.cp.tables != nil && cp.Written.Events > m.cp.Written.Events {
		m.status.LastEvent = time.Now()
	}
	if cp.tables != m.cp.tables {
		m.due, m.healing, m.status.Tables = nil, false, []connectors.TableStatus{}
		for _, t := range *cp.tables {
			status := connectors.TableStatus{Topic: t.Topic, Name: t.Name, Copying: t.Copy != nil, Dropped: t.Damage == dropped}
			status.RenamedColumns = t.renamedColumns()
			status.SnapshotCommand = t.CopiedOrder
			if t.Copy != nil {
				m.due = append(m.due, t)
			}
			status.HeldColumns = t.heldColumns()
			if t.Copy == nil || !t.Copy.Owed {
				status.Stale = t.Stale
			}
			if t.Check != nil {
				status.Checking = t.Check.Reason
				m.healing = m.healing || t.Check.Requested
			}
			if t.at(describing) && t.Copy.Remedy != copyWhole {
				status.Copying, status.Checking = false, cmp.Or(t.Stale, "It is being described afresh.")
			}
			if !status.Equal(connectors.TableStatus{Topic: t.Topic, Name: t.Table}) {
				m.status.Tables = append(m.status.Tables, status)
			}
		}
	}
	m.cp, m.status.Written, m.status.Revision = cp, cp.Written, cp.setup.Revision
	m.status.LastCommand, m.status.Notifications = cp.setup.Order, cp.setup.Notices
}

func (m *monitor) committed() checkpoint {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.cp
}

// holds reports whether Kafka has all the records that a checkpoint stands for.
func (m *monitor) holds(cp checkpoint) bool {
	committed := m.committed()
	return committed.LSN >= cp.LSN && committed.Serial >= cp.Serial
}

// copyProgress returns nil if there is nothing to copy.
func (m *monitor) copyProgress() *connectors.CopyProgress {
	if len(m.due) == 0 {
		return nil
	}
	done := m.cp.setup.CopiesDone
	progress := &connectors.CopyProgress{Tables: done + len(m.due), TablesDone: done, RowsDone: m.cp.setup.RowsDone, Type: "incremental", Paused: m.cp.setup.Paused}
	for _, t := range m.due {
		rows := t.Copy.Saved.Rows
		if t.Topic == m.cp.Copy.Topic {
			rows, progress.Table, progress.Rows = m.cp.Copy.Rows, t.Name.String(), m.cp.Copy.Rows
		}
		if t.awaitsSnapshot() {
			progress.Type = "consistent"
		}
		if t.at(describing) || t.at(copying) {
			progress.RowsDone, progress.RowsLeft = progress.RowsDone+rows, progress.RowsLeft+max(m.estimates[t.OID]-rows, 0)
		}
	}
	if sent := m.cp.Serial - m.serialAtStart; sent > 0 && m.estimates != nil && !progress.Paused {
		progress.SecondsLeft = new(int64(time.Since(m.copyStart).Seconds() / float64(sent) * float64(progress.RowsLeft)))
	}
	return progress
}

func (m *monitor) measured(slot connectors.SlotReading, estimates map[uint32]int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.status.Slot, m.estimates = slot, estimates
	m.advanceCurrentAsOf()
	m.unread.add(pglogrepl.LSN(slot.Confirmed+uint64(slot.LagBytes)), slot.MeasuredAt)
}

func (m *monitor) surveyed(unrouted string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.status.CatalogPolled, m.status.Unrouted = true, unrouted
}

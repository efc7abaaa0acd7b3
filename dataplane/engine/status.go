package engine

import (
	"sync"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

// Status is what an engine knows of its connector.
type Status struct {
	// State is empty until the engine has first committed or failed.
	State  connectors.State
	Reason string
	// RowData goes with Reason, as in connectors.Halt.
	RowData string
	// CurrentAsOf is a time before which every change is in Kafka, or zero if none is known.
	CurrentAsOf time.Time
	Slot        connectors.SlotReading
	Copy        *connectors.CopyProgress
	// Written is all that the connector has ever committed.
	Written tenants.Written
}

type monitor struct {
	mu     sync.Mutex
	status Status
	// caughtUp says that no change is known to be on its way, so CurrentAsOf is the present.
	caughtUp bool
}

func (m *monitor) get() Status {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.caughtUp {
		m.status.CurrentAsOf = time.Now()
	}
	return m.status
}

func (m *monitor) halt(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.caughtUp {
		m.status.CurrentAsOf, m.caughtUp = time.Now(), false
	}
	m.status.State, m.status.Reason = connectors.Explain(err)
	m.status.RowData = connectors.RowData(err)
}

// behind takes the time of the oldest change that is not yet in Kafka, or zero if there is none.
func (m *monitor) behind(oldest time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.caughtUp = oldest.IsZero() && m.status.State == connectors.Streaming
	if !oldest.IsZero() {
		m.status.CurrentAsOf = oldest
	}
}

func (m *monitor) running(cp checkpoint, slowed bool) {
	progress := cp.copyProgress()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.status.State, m.status.Reason, m.status.RowData, m.status.Copy = connectors.Streaming, "", "", progress
	if slowed {
		m.status.Reason = slowedReason
	}
	if progress != nil {
		m.status.State = connectors.Snapshotting
	}
}

func (m *monitor) measured(slot connectors.SlotReading) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.status.Slot = slot
}

func (m *monitor) wrote(total tenants.Written) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.status.Written = total
}

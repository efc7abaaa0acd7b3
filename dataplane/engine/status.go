package engine

import (
	"sync"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
)

// Status is what an engine knows of its connector.
type Status struct {
	// State is empty until the engine has first committed or failed.
	State  connectors.State
	Reason string
	// CurrentAsOf is a time before which every change is in Kafka, or zero if none is known.
	CurrentAsOf time.Time
	WAL         connectors.WAL
	Copy        *connectors.CopyProgress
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

func (m *monitor) running(cp checkpoint) {
	progress := cp.copyProgress()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.status.State, m.status.Reason, m.status.Copy = connectors.Streaming, "", progress
	if progress != nil {
		m.status.State = connectors.Snapshotting
	}
}

func (m *monitor) measured(wal connectors.WAL) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.status.WAL = wal
}

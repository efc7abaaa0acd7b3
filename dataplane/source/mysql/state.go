package mysql

import (
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/gtid"
)

// state is the source.State. The checkpoint's position has the transactions that have been dealt with whole.
type state struct {
	// Last is the latest of them, of whichever tables. It is zero if none is known.
	Last identified `json:"last,omitzero"`
	// Split is nil unless a further transaction has been sent in part.
	Split *split `json:"split,omitempty"`
	// Prepared has the first phases of the XA transactions that are undecided. A new stream reads them again.
	Prepared []gtid.ID `json:"prepared,omitempty"`
	// Predecessor is set from a takeover until the first transaction has been dealt with.
	Predecessor *predecessor `json:"predecessor,omitempty"`
	// Applied is what MariaDB had applied as a replica when the epoch began, if it leaves that out of its binlog.
	Applied *gtid.Set `json:"applied,omitempty"`

	// streamed is the checkpoint's position, once a stream has been opened.
	streamed *position
}

// identified is a transaction, with what tells it from another that has got its GTID after a restore.
type identified struct {
	ID gtid.ID `json:"gtid"`
	// Fingerprint is 0 until the transaction has been read.
	Fingerprint uint64 `json:"fingerprint,omitempty"`
}

// split counts the changes that have been sent of a transaction. It counts rows and not events, which a replica
// divides in its own way, and it counts by table, since the connector may have other tables when it goes on.
type split struct {
	identified
	Sent map[event.TableID]int64 `json:"sent"`
}

// stateOf returns a copy of a state, or the zero state for nil.
func stateOf(s source.State) state {
	if s == nil {
		return state{}
	}
	return *s.(*state)
}

// SentUpTo implements source.State.
func (s *state) SentUpTo(at event.Position) event.Position {
	if s.Split == nil {
		return at
	}
	return positionOf(nativeOf(at).set.With(s.Split.ID))
}

// streamedSet returns the transactions that had been streamed as of a state, even in part. The state may be nil.
func streamedSet(from source.State) gtid.Set {
	s := stateOf(from)
	if s.streamed == nil {
		return gtid.Set{}
	}
	return nativeOf(s.SentUpTo(event.PositionAt(s.streamed))).set
}

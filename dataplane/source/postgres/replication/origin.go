package replication

import (
	"github.com/jackc/pglogrepl"

	"github.com/headgate-cdc/headgate/dataplane/event"
)

// lsnPosition is PostgreSQL's event.NativePosition. The transactions that precede it are those whose commit records
// begin before it.
type lsnPosition pglogrepl.LSN

func (p lsnPosition) Covers(other event.NativePosition) bool { return p >= other.(lsnPosition) }

func (p lsnPosition) String() string { return pglogrepl.LSN(p).String() }

// Position returns the position of an LSN. That of the LSN 0 is the zero position.
func Position(lsn pglogrepl.LSN) event.Position {
	if lsn == 0 {
		return event.Position{}
	}
	return event.PositionAt(lsnPosition(lsn))
}

// LSN is the reverse of Position.
func LSN(position event.Position) pglogrepl.LSN {
	lsn, _ := position.Native().(lsnPosition)
	return pglogrepl.LSN(lsn)
}

// Origin is the event.Origin of PostgreSQL's changes.
type Origin struct {
	// Commit is where the transaction's commit record begins.
	Commit pglogrepl.LSN
	// Place names the change within its transaction.
	Place Place
	// XID is 0 for a message that is not transactional.
	XID uint32
	// Previous is the stream's position when the transaction began to arrive.
	Previous pglogrepl.LSN
	// Upstream is nil unless the transaction was replicated into the source from another server.
	Upstream *Upstream
}

// Place is where a change stands in the WAL, which is the same on every replay. A count of changes would not be,
// since it depends on what the publication sends.
type Place struct {
	LSN pglogrepl.LSN `json:"lsn"`
	// Index tells apart the changes at one LSN.
	Index uint64 `json:"index"`
}

// IsAfter compares two places in one transaction.
func (p Place) IsAfter(other Place) bool {
	if p.LSN != other.LSN {
		return p.LSN > other.LSN
	}
	return p.Index > other.Index
}

// Upstream says where a replicated transaction was first committed.
type Upstream struct {
	// Name is the replication origin's, and LSN is the commit's position on that server.
	Name string
	LSN  pglogrepl.LSN
}

// At implements event.Origin.
func (o *Origin) At() event.Position { return Position(o.Place.LSN) }

// OriginOf returns the origin of a change, or nil if it was not streamed.
func OriginOf(change *event.Change) *Origin {
	origin, _ := change.Origin.(*Origin)
	return origin
}

package mysql

import (
	"cmp"
	"context"
	"strconv"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/gtid"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/mydb"
)

// noTransactions is the text of the position on a server that has never committed anything.
const noTransactions = "none"

// position is the event.NativePosition: a set of transactions, which means the same on every replica.
//
// MySQL cannot tell in GTIDs all that a snapshot sees, since gtid_executed lags behind its commits. But the binlog's
// end does follow them all. So a position may also have a coordinate, which the stream must have passed to cover it.
// That holds only for one server, as an attempt does, and is never stored.
type position struct {
	set gtid.Set
	at  mydb.Coordinate
	// file is the name of the file that at is in.
	file string
}

func positionOf(set gtid.Set) event.Position { return event.PositionAt(&position{set: set}) }

// nativeOf returns the empty position for the zero one.
func nativeOf(p event.Position) *position {
	if native, isSet := p.Native().(*position); isSet {
		return native
	}
	return &position{}
}

func (p *position) Covers(other event.NativePosition) bool {
	if count, isOrdinal := other.(ordinal); isOrdinal {
		return p.set.Count() >= uint64(count)
	}
	then := other.(*position)
	return !p.at.Before(then.at) && p.set.Covers(&then.set)
}

func (p *position) String() string { return cmp.Or(p.set.String(), noTransactions) }

// readEnd returns a position that covers all that any session has seen so far.
func readEnd(ctx context.Context, conn *mydb.Conn) (*position, error) {
	executed, err := mydb.ReadExecuted(ctx, conn)
	if err != nil {
		return nil, err
	}
	status, err := mydb.ReadLogStatus(ctx, conn)
	return &position{set: executed, at: status.End, file: status.File}, err
}

// ordinal is a position as a record's id has it: how many transactions the stream had passed, with the record's own.
// A whole set would make every record long, and one stream's positions are in order by their counts.
type ordinal uint64

func (o ordinal) Covers(other event.NativePosition) bool {
	count, isOrdinal := other.(ordinal)
	return isOrdinal && o >= count
}

func (o ordinal) String() string { return strconv.FormatUint(uint64(o), 10) }

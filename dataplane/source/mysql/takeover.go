package mysql

import (
	"context"
	"fmt"
	"math"
	"regexp"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/binlog"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/gtid"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/mydb"
)

// predecessor says how much Debezium has sent of the first transaction that its GTIDs lack. That is usually the last
// one that it sent anything of, because it stores an offset only with a record, and adds a GTID only after the commit.
//
// Debezium numbers a transaction's events from 0, which is MySQL's BEGIN or XA START, or MariaDB's GTID. Every event
// that the server sends is counted, also within a compressed transaction. MariaDB sends no annotations, neither to
// Debezium nor to us.
type predecessor struct {
	// File and Pos are where event 0 begins, or the compressed transaction. For one of MySQL's that is a single
	// statement, such as a TRUNCATE, they are where that ends, once it has been dealt with.
	File string `json:"file"`
	Pos  uint64 `json:"pos"`
	// Event is the number of the event that gave the last record, and Row is how many of its rows have been sent.
	// Row is 0 after a heartbeat or a transaction's record, and all of that event has then been dealt with.
	Event uint64 `json:"event,omitempty"`
	Row   uint64 `json:"row,omitempty"`
}

// allRows stands for however many changes an event has.
const allRows = math.MaxUint32

// startAfter returns the offset that follows Debezium's.
func startAfter(ctx context.Context, db *mydb.DB, offset connectors.Offset) (source.Offset, error) {
	sent, err := gtid.Parse(offset.GTIDs)
	if err != nil {
		return source.Offset{}, connectors.Block("source.offset.gtids is not a set of GTIDs.").Because(err)
	}
	// Debezium never stores an empty set, so a server's first transaction is in the set before all of it has been sent.
	if sent.Count() == 0 || sent.Count() == 1 && offset.File != "" {
		sent, err = mydb.Read(ctx, db, func(ctx context.Context, conn *mydb.Conn) (gtid.Set, error) {
			return readSetBefore(ctx, conn, offset.File, offset.Pos)
		})
		if err != nil {
			return source.Offset{}, err
		}
	}
	first := &state{Predecessor: &predecessor{File: offset.File, Pos: offset.Pos, Event: offset.Event, Row: offset.Row}}
	return source.Offset{Position: positionOf(sent), State: first}, nil
}

// readSetBefore returns the transactions that end at or before a place in the binlog.
func readSetBefore(ctx context.Context, conn *mydb.Conn, file string, pos uint64) (gtid.Set, error) {
	const typeField, endField, infoField = 2, 4, 5
	const eventsInPage = 2000
	var scan fileScan
	for from := int64(0); ; {
		events, err := conn.Query(ctx,
			fmt.Sprintf("SHOW BINLOG EVENTS IN %s FROM %d LIMIT %d", mydb.QuoteString(file), from, eventsInPage))
		if err != nil {
			return gtid.Set{}, fmt.Errorf("list binlog events: %w", err)
		}
		for _, e := range events {
			from = e.Int(endField)
			isDone, err := scan.take(e.Text(typeField), e.Text(infoField), uint64(from) > pos)
			if isDone || err != nil {
				return scan.ended, err
			}
		}
		if len(events) < eventsInPage {
			return scan.ended.Union(scan.open), nil
		}
	}
}

// fileScan follows the GTIDs in a listing of one file's events.
type fileScan struct {
	// ended has the transactions that have ended, and open the one that has begun since, if any.
	ended, open gtid.Set
	// hasList says that the GTIDs of the earlier files have been read, which a file lists near its start.
	hasList bool
}

// take reads one event, which may end beyond the place that is looked for. It reports whether ended is final.
func (s *fileScan) take(kind, info string, isBeyond bool) (isDone bool, err error) {
	switch kind {
	case "Previous_gtids", "Gtid_list":
		s.hasList = true
		s.ended, err = gtid.Parse(strings.Trim(info, "[]"))
	case "Anonymous_Gtid":
		err = connectors.Block("The binlog at source.offset has transactions without GTIDs. " +
			"Turn GTIDs on, restart Debezium, and take its offset once it has sent another change.")
	case "Gtid", "Gtid_tagged_log_event":
		s.ended = s.ended.Union(s.open)
		s.open, err = gtid.Parse(listedGTID.FindString(info))
	case "Rotate", "Stop", "Binlog_checkpoint":
		s.ended = s.ended.Union(s.open)
	}
	return isBeyond && s.hasList, err
}

// listedGTID finds the id at the end of SET @@SESSION.GTID_NEXT= '...', or in MariaDB's BEGIN GTID 0-1-5 cid=9.
var listedGTID = regexp.MustCompile(`[-[:xdigit:]]{36}(?::\w+)?:\d+|\b\d+-\d+-\d+\b`)

// takeover finds the changes that Debezium has sent among the events of one transaction.
type takeover struct {
	// offset is nil unless the transaction is the first after Debezium's GTIDs, and is in the offset's file.
	offset *predecessor
	// isAtOffset says that the transaction begins at the offset. If none does, the source is not the server that
	// Debezium read, or Debezium had not begun another. Then nothing is skipped, which can only repeat changes.
	isAtOffset bool
	// next is the number of the next event.
	next uint64
}

// takeoverOf takes the event that has a transaction's GTID, and the name of its file.
func takeoverOf(offset *predecessor, start *binlog.Event, file string) takeover {
	switch {
	case offset == nil || offset.File != file:
		return takeover{}
	case start.Type == binlog.MariaDBGTID:
		return takeover{offset: offset, isAtOffset: uint64(start.Start) == offset.Pos, next: 1}
	default:
		return takeover{offset: offset, isAtOffset: uint64(start.End) == offset.Pos}
	}
}

// sentRows takes each further event of the transaction, and returns how many of its changes Debezium has sent.
func (t *takeover) sentRows(e *binlog.Event) uint32 {
	if t.offset == nil {
		return 0
	}
	number := t.next
	t.next++
	switch {
	case number == 0:
		// An offset at the start of a lone statement is a heartbeat's from before it.
		if uint64(e.End) == t.offset.Pos {
			return allRows
		}
		return 0
	case !t.isAtOffset || number > t.offset.Event:
		return 0
	case number < t.offset.Event || t.offset.Row == 0:
		return allRows
	default:
		return uint32(min(t.offset.Row, allRows))
	}
}

// wasSentByPredecessor reports whether Debezium has sent the change at hand.
func (d *delivery) wasSentByPredecessor() bool {
	number := uint32(d.origin.row) + 1
	if number != d.sentRows {
		return number < d.sentRows
	}
	// A change of key is several records, and Debezium's offset does not say how many of them went out.
	return !d.consumer.Checkpoint.Table(d.table.id).ChangesKey(&d.change)
}

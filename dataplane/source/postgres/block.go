package postgres

import (
	"fmt"
	"strconv"

	"github.com/jackc/pglogrepl"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/dataplane/schema"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/replication"
	"github.com/headgate-cdc/headgate/internal/lib/build"
	"github.com/headgate-cdc/headgate/internal/lib/jsontext"
)

var blockSchema = schema.StructOf(
	schema.Field("version", schema.String),
	schema.Field("connector", schema.String),
	schema.Field("name", schema.String),
	schema.Field("ts_ms", schema.Int64),
	schema.Field("snapshot", format.SnapshotSchema),
	schema.Field("db", schema.String),
	schema.Field("sequence", schema.String.OrNull()),
	schema.Field("ts_us", schema.Int64.OrNull()),
	schema.Field("ts_ns", schema.Int64.OrNull()),
	schema.Field("schema", schema.String),
	schema.Field("table", schema.String),
	schema.Field("txId", schema.Int64.OrNull()),
	schema.Field("lsn", schema.Int64.OrNull()),
	schema.Field("xmin", schema.Int64.OrNull()),
	schema.Field("origin", schema.String.OrNull()),
	schema.Field("origin_lsn", schema.Int64.OrNull()),
).Debezium("connector.postgresql.Source")

func (dialect) BlockSchema() schema.Schema { return blockSchema }

func (d dialect) NewBlock(name string, table *event.Table) format.SourceBlock {
	quote := jsontext.Quote
	return &block{
		head:     fmt.Sprintf(`{"version":%s,"connector":%q,"name":%s`, quote(build.Version), d.Connector(), quote(name)),
		database: `,"db":` + quote(d.database),
		table:    `,"schema":` + quote(table.Schema) + `,"table":` + quote(table.Name),
	}
}

// block writes the source block of Debezium's PostgreSQL connector, for one table.
//
// A change's own LSN stands in two places of it, and all else is the same for a whole transaction or snapshot.
// So the text before each of the two is written once, and kept until a change comes that has another.
type block struct {
	head, database, table string

	shared               shared
	beforeFirst, between []byte
}

// shared is all that the kept texts depend on.
type shared struct {
	commit, previous pglogrepl.LSN
	xid              uint32
	mode             event.Mode
	place            event.Place
	micros           int64
}

func (b *block) Append(dst []byte, change *event.Change) []byte {
	now := shared{mode: change.Mode, place: change.Place, micros: change.Time.UnixMicro()}
	var lsn pglogrepl.LSN
	var upstream *replication.Upstream
	if origin := replication.OriginOf(change); origin != nil {
		now.commit = origin.Commit
		now.previous = origin.Previous
		now.xid = origin.XID
		lsn = origin.Place.LSN
		upstream = origin.Upstream
	} else {
		lsn = replication.LSN(change.Position)
	}
	if now != b.shared || b.beforeFirst == nil {
		b.shared = now
		b.beforeFirst = b.appendBeforeFirst(b.beforeFirst[:0], change)
		b.between = b.appendBetween(b.between[:0], change)
	}

	dst = append(dst, b.beforeFirst...)
	start := len(dst)
	dst = appendLSN(dst, lsn)
	digits := dst[start:]
	dst = append(dst, b.between...)
	dst = append(dst, digits...)
	if upstream == nil {
		return append(dst, `,"xmin":null,"origin":null,"origin_lsn":null}`...)
	}
	dst = jsontext.AppendString(append(dst, `,"xmin":null,"origin":`...), []byte(upstream.Name))
	dst = appendLSN(append(dst, `,"origin_lsn":`...), upstream.LSN)
	return append(dst, '}')
}

// appendBeforeFirst appends all that precedes the first place of the LSN.
func (b *block) appendBeforeFirst(text []byte, change *event.Change) []byte {
	text = append(text, b.head...)
	text = strconv.AppendInt(append(text, `,"ts_ms":`...), change.Time.UnixMilli(), 10)
	text = append(append(text, `,"snapshot":"`...), format.SnapshotWord(change)...)
	text = append(append(text, '"'), b.database...)
	// The sequence is a JSON array within a string: the position before the transaction, and the change's LSN.
	if change.Mode != event.Streamed {
		return append(text, `,"sequence":"[null,\"`...)
	}
	text = appendLSN(append(text, `,"sequence":"[\"`...), b.shared.previous)
	return append(text, `\",\"`...)
}

// appendBetween appends all that stands between the two places of the LSN.
func (b *block) appendBetween(text []byte, change *event.Change) []byte {
	text = strconv.AppendInt(append(text, `\"]","ts_us":`...), change.Time.UnixMicro(), 10)
	text = strconv.AppendInt(append(text, `,"ts_ns":`...), change.Time.UnixNano(), 10)
	text = append(append(text, b.table...), `,"txId":`...)
	if b.shared.xid == 0 {
		text = append(text, "null"...)
	} else {
		text = strconv.AppendUint(text, uint64(b.shared.xid), 10)
	}
	return append(text, `,"lsn":`...)
}

package mysql

import (
	"fmt"
	"strconv"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/dataplane/schema"
	"github.com/headgate-cdc/headgate/internal/lib/build"
	"github.com/headgate-cdc/headgate/internal/lib/jsontext"
)

func (d dialect) BlockSchema() schema.Schema {
	return schema.StructOf(
		schema.Field("version", schema.String),
		schema.Field("connector", schema.String),
		schema.Field("name", schema.String),
		schema.Field("ts_ms", schema.Int64),
		schema.Field("snapshot", format.SnapshotSchema),
		schema.Field("db", schema.String),
		schema.Field("sequence", schema.String.OrNull()),
		schema.Field("ts_us", schema.Int64.OrNull()),
		schema.Field("ts_ns", schema.Int64.OrNull()),
		schema.Field("table", schema.String.OrNull()),
		schema.Field("server_id", schema.Int64),
		schema.Field("gtid", schema.String.OrNull()),
		schema.Field("file", schema.String),
		schema.Field("pos", schema.Int64),
		schema.Field("row", schema.Int32),
		schema.Field("thread", schema.Int64.OrNull()),
		schema.Field("query", schema.String.OrNull()),
	).Debezium("connector." + d.Connector() + ".Source")
}

func (d dialect) NewBlock(name string, table *event.Table) format.SourceBlock {
	quote := jsontext.Quote
	return &block{
		head:     fmt.Sprintf(`{"version":%s,"connector":%q,"name":%s`, quote(build.Version), d.Connector(), quote(name)),
		database: `,"db":` + quote(table.Schema) + `,"sequence":null`,
		table:    `,"table":` + quote(table.Name),
	}
}

// block writes the source block of Debezium's MySQL and MariaDB connectors, for one table.
//
// All up to the file's name is the same for a whole transaction or chunk, so it is written once and kept.
type block struct {
	head, database, table string

	shared shared
	// beginning ends before the offset, and ending follows the row's number.
	beginning, ending []byte
}

// shared is all that the kept texts depend on.
type shared struct {
	position event.Position
	mode     event.Mode
	place    event.Place
	micros   int64
}

func (b *block) Append(dst []byte, change *event.Change) []byte {
	o := originOf(change)
	now := shared{position: change.Position, mode: change.Mode, place: change.Place, micros: change.Time.UnixMicro()}
	if now != b.shared || b.beginning == nil {
		b.shared = now
		b.beginning = b.appendBeginning(b.beginning[:0], change)
		b.ending = appendEnding(b.ending[:0], change)
	}

	dst = append(dst, b.beginning...)
	if o == nil {
		dst = strconv.AppendUint(dst, nativeOf(change.Position).at.Offset, 10)
		dst = append(dst, `,"row":0`...)
	} else {
		dst = strconv.AppendUint(dst, uint64(o.offset), 10)
		dst = strconv.AppendInt(append(dst, `,"row":`...), int64(o.row), 10)
	}
	return append(dst, b.ending...)
}

func (b *block) appendBeginning(text []byte, change *event.Change) []byte {
	var serverID uint32
	file := nativeOf(change.Position).file
	if o := originOf(change); o != nil {
		serverID = o.serverID
		file = o.file
	}
	text = append(text, b.head...)
	text = strconv.AppendInt(append(text, `,"ts_ms":`...), change.Time.UnixMilli(), 10)
	text = append(append(text, `,"snapshot":"`...), format.SnapshotWord(change)...)
	text = append(append(text, '"'), b.database...)
	text = strconv.AppendInt(append(text, `,"ts_us":`...), change.Time.UnixMicro(), 10)
	text = strconv.AppendInt(append(text, `,"ts_ns":`...), change.Time.UnixNano(), 10)
	text = append(append(text, b.table...), `,"server_id":`...)
	text = strconv.AppendUint(text, uint64(serverID), 10)
	text = dialect{}.AppendTxID(append(text, `,"gtid":`...), change)
	text = jsontext.AppendString(append(text, `,"file":`...), []byte(file))
	return append(text, `,"pos":`...)
}

// appendEnding gives a thread only where Debezium does, which takes it from a transaction's BEGIN.
func appendEnding(text []byte, change *event.Change) []byte {
	o := originOf(change)
	if o == nil || o.thread == 0 || change.Op == event.Truncate {
		return append(text, `,"thread":null,"query":null}`...)
	}
	text = strconv.AppendUint(append(text, `,"thread":`...), uint64(o.thread), 10)
	return append(text, `,"query":null}`...)
}

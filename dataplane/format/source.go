package format

import (
	"bytes"
	"cmp"
	"strconv"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/schema"
)

// Source writes and reads the parts of a record that differ between kinds of database. It is safe for concurrent use.
type Source interface {
	// Connector returns Debezium's name for the kind of database, such as "postgresql".
	Connector() string
	// BlockSchema returns the schema of the envelope's source block.
	BlockSchema() schema.Schema
	// NewBlock returns a writer of the source blocks of one table. name is the connector's source.name.
	NewBlock(name string, table *event.Table) SourceBlock

	// AppendID appends a text that no other change of the epoch has, and that is the same when the log is replayed.
	// It contains no '@'.
	AppendID(dst []byte, change *event.Change) []byte
	// ParseID returns the Position of the change whose id begins a text.
	ParseID(text []byte) (position event.Position, ok bool)
	// Position returns a position as a member of a JSON object, such as lsn and 24023128.
	Position(position event.Position) (name, value string)

	// TransactionID returns the id by which Debezium's transaction metadata names a streamed change's transaction.
	TransactionID(change *event.Change) string
	// AppendTxID appends the source's own id of a change's transaction, as the source block's member TxIDField has it.
	AppendTxID(dst []byte, change *event.Change) []byte
	TxIDField() string
}

// SourceBlock writes the source blocks of one table. It is not safe for concurrent use, so it may cache what a
// transaction's changes share.
type SourceBlock interface {
	// Append appends the block, which is a JSON object.
	Append(dst []byte, change *event.Change) []byte
}

// SnapshotSchema is that of the member "snapshot", which every source block has.
var SnapshotSchema = schema.Schema{Kind: "string", Optional: true, Default: `"false"`}.Debezium("data.Enum").
	With("allowed", "true,first,first_in_data_collection,last_in_data_collection,last,false,incremental")

// SnapshotWord returns that member's value.
func SnapshotWord(change *event.Change) string {
	return cmp.Or(placeWords[change.Place], modeWords[change.Mode])
}

var (
	modeWords = [...]string{
		event.Streamed:            "false",
		event.ConsistentSnapshot:  "true",
		event.IncrementalSnapshot: "incremental",
	}
	placeWords = [...]string{
		event.First:        "first",
		event.FirstOfTable: "first_in_data_collection",
		event.LastOfTable:  "last_in_data_collection",
		event.Last:         "last",
	}
)

// A record's id is the adapter's id of its change, a colon, and the record's number within the change.
// It begins with snapshotPrefix unless the change was streamed, and ends with the epoch unless that is 0.
const (
	snapshotPrefix = "r"
	epochSeparator = "@"
	epochBase      = 36
)

// RecordID is what the id of a table's record says.
type RecordID struct {
	Position event.Position
	Streamed bool
}

// ParseRecordID reads a record's id. It is not ok if Headgate did not write the record in that epoch.
func ParseRecordID(source Source, id []byte, epoch int64) (parsed RecordID, ok bool) {
	id, fromSnapshot := bytes.CutPrefix(id, []byte(snapshotPrefix))
	_, suffix, _ := bytes.Cut(id, []byte(epochSeparator))
	var itsEpoch int64
	if len(suffix) > 0 {
		itsEpoch, _ = strconv.ParseInt(string(suffix), epochBase, 64)
	}
	position, ok := source.ParseID(id)
	return RecordID{Position: position, Streamed: !fromSnapshot}, ok && itsEpoch == epoch
}

func appendEpoch(id []byte, epoch int64) []byte {
	if epoch == 0 {
		return id
	}
	return strconv.AppendInt(append(id, epochSeparator...), epoch, epochBase)
}

// id returns the header with the id of the change's next record.
func (w *writer) id() Header {
	b := w.out
	start := len(b.data)
	if w.change.Mode != event.Streamed {
		b.data = append(b.data, snapshotPrefix...)
	}
	b.data = w.encoder.options.Source.AppendID(b.data, w.change)
	b.data = strconv.AppendInt(append(b.data, ':'), w.records, 10)
	b.data = appendEpoch(b.data, w.encoder.options.Epoch)
	w.records++
	return Header{HeaderID, b.since(start)}
}

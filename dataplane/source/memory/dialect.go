package memory

import (
	"bytes"
	"fmt"
	"strconv"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/dataplane/schema"
	"github.com/headgate-cdc/headgate/dataplane/source"
)

// Dialect is the source.Dialect.
type Dialect struct{}

// Connector implements format.Source.
func (Dialect) Connector() string { return "memory" }

// BlockSchema implements format.Source.
func (Dialect) BlockSchema() schema.Schema {
	return schema.StructOf(
		schema.Field("snapshot", format.SnapshotSchema),
		schema.Field("table", schema.String),
		schema.Field("entry", schema.Int64),
	).Debezium("connector.memory.Source")
}

// NewBlock implements format.Source.
func (Dialect) NewBlock(_ string, table *event.Table) format.SourceBlock { return block{table.Name} }

type block struct {
	table string
}

func (b block) Append(dst []byte, change *event.Change) []byte {
	return fmt.Appendf(dst, `{"snapshot":%q,"table":%q,"entry":%d}`,
		format.SnapshotWord(change), b.table, entriesBefore(change.Position))
}

// AppendID implements format.Source.
func (Dialect) AppendID(dst []byte, change *event.Change) []byte {
	if at, isStreamed := change.Origin.(*origin); isStreamed {
		return fmt.Appendf(dst, "%d:%d", at.entry, at.index)
	}
	return fmt.Appendf(dst, "%d:%d", entriesBefore(change.Position), change.Serial)
}

// ParseID implements format.Source.
func (Dialect) ParseID(text []byte) (position event.Position, ok bool) {
	digits, _, _ := bytes.Cut(text, []byte(":"))
	entries, err := strconv.Atoi(string(digits))
	return positionAt(entries), err == nil
}

// Position implements format.Source.
func (Dialect) Position(position event.Position) (name, value string) {
	return "entry", strconv.Itoa(entriesBefore(position))
}

// TransactionID implements format.Source.
func (Dialect) TransactionID(change *event.Change) string { return change.Position.String() }

// AppendTxID implements format.Source.
func (Dialect) AppendTxID(dst []byte, change *event.Change) []byte {
	return append(dst, change.Position.String()...)
}

// TxIDField implements format.Source.
func (Dialect) TxIDField() string { return "entry" }

// Explain implements source.Dialect. This database always logs every change with its key, so it is never asked.
func (Dialect) Explain(_ source.Problem, table connectors.TableName) string {
	return fmt.Sprintf("The changes of %s are not logged whole.", table)
}

// KeepsText implements source.Dialect.
func (Dialect) KeepsText(oldType, newType string) bool { return oldType == newType }

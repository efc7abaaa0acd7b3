package source

import (
	"encoding/json"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/transform"
)

// Table is a captured table as a checkpoint has it. It is immutable.
type Table struct {
	ID event.TableID
	// Name and Columns are the shape last announced, which holds from ShapeSince on. ShapeVersion counts its changes.
	Name         connectors.TableName
	Columns      []Column
	ShapeSince   event.Position
	ShapeVersion int
	// Rules say which of its columns and rows are sent, and which columns tell its rows apart. They have no salt.
	Rules transform.Rules
	// Defaults has, by column id, the announced value that records from before the column was added stand for.
	Defaults map[int16]json.RawMessage
	Capture  Capture
	// Unfit says that the tenant has been told that the table's changes cannot be matched to its rows.
	Unfit bool
	// State is nil until the table has been described.
	State TableState
}

// IsKey reports whether a column is in the key of the table's records.
func (t *Table) IsKey(column string) bool { return slices.Contains(t.key(), column) }

// ChangesKey reports whether a change is an update that gives its row another key.
// The table is nil if it has no topic, and then it has no key.
func (t *Table) ChangesKey(change *event.Change) bool {
	return t != nil && change.ChangesAny(t.IsKey)
}

// HasKey reports whether the table's records have a key.
func (t *Table) HasKey() bool { return len(t.key()) > 0 }

func (t *Table) key() []string { return KeyColumns(t.Rules.Choice, t.Rules.Identity) }

// KeyColumns names the columns of the key of a table's records: those that the spec chooses, or else its identity.
func KeyColumns(choice connectors.Choice, identity []string) []string {
	if len(choice.Key) > 0 {
		return choice.Key
	}
	return identity
}

// Column is what a checkpoint keeps of an event.Column.
type Column struct {
	ID     int16   `json:"id"`
	MayBe  []int16 `json:"mayBe,omitempty"`
	Name   string  `json:"name"`
	Type   string  `json:"type"`
	TypeID string  `json:"typeId,omitempty"`
}

// ColumnsOf returns the columns of a shape.
func ColumnsOf(shape *event.Table) []Column {
	columns := make([]Column, len(shape.Columns))
	for i, c := range shape.Columns {
		columns[i] = Column{ID: c.ID, MayBe: c.MayBe, Name: c.Name, Type: c.Type, TypeID: c.TypeID}
	}
	return columns
}

// Event returns as much of the event.Column as rules need.
func (c Column) Event() event.Column {
	return event.Column{ID: c.ID, MayBe: c.MayBe, Name: c.Name, Type: c.Type}
}

// Equal reports whether two columns have the same id, name and type.
func (c Column) Equal(other Column) bool {
	return c.ID == other.ID && c.Name == other.Name && c.Type == other.Type
}

// Capture identifies the arrangement by which a source logs a table's changes, such as its entry in a publication.
type Capture struct {
	// ID is empty if the changes are not logged. It differs once they have stopped being logged, even for a moment.
	ID string `json:"id"`
	// Revision differs once something has happened that may have kept changes from being logged, but usually does not.
	// It is empty if it is not known.
	Revision string `json:"revision,omitempty"`
}

// TableState is the adapter's own part of a table in a checkpoint: whatever it needs to notice that rows may have
// changed without events. It is immutable, and is stored as JSON whenever the table is.
type TableState interface {
	// Fingerprint differs between two states if the catalog did.
	Fingerprint() string
	// IsPartlyCaptured reports whether some rows are in a part of the table whose changes are not logged.
	IsPartlyCaptured() bool
}

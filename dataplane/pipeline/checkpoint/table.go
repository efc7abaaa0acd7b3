package checkpoint

import (
	"encoding/json"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/dataplane/source"
)

// Table is a captured table, as of the checkpoint's position.
type Table struct {
	// These come from the table's connectors.Route. RoutedName is the name that the topic was made for.
	Topic      string               `json:"topic"`
	Partitions int32                `json:"partitions"`
	Compact    bool                 `json:"compact,omitempty"`
	ID         event.TableID        `json:"id"`
	RoutedName connectors.TableName `json:"routedName"`
	Choice     connectors.Choice    `json:"choice,omitzero"`
	Discovered bool                 `json:"discovered,omitempty"`
	// TopicID is Kafka's, by which a topic that was deleted and made again is noticed.
	TopicID string `json:"topicId"`

	// Identity names the columns that tell the table's rows apart, if any do.
	Identity []string          `json:"identity,omitempty"`
	Capture  source.Capture    `json:"capture"`
	Source   source.TableState `json:"source,omitempty"`

	// Name and Columns are the shape last announced, which holds from ShapeSince on. ShapeVersion counts its changes.
	Name         connectors.TableName `json:"name"`
	Columns      []source.Column      `json:"columns"`
	ShapeSince   event.Position       `json:"shapeSince,omitzero"`
	ShapeVersion int                  `json:"shapeVersion,omitempty"`
	// Defaults has, by column id, the announced value that records from before the column was added stand for.
	Defaults  map[int16]json.RawMessage `json:"defaults,omitempty"`
	KeySchema format.KeySchema          `json:"keySchema,omitzero"`

	// These tie the names in Choice to columns. transform.Rules explains them.
	Bound        map[string]int16   `json:"bound,omitempty"`
	NewestColumn int16              `json:"newestColumn,omitempty"`
	Aliases      map[string][]int16 `json:"aliases,omitempty"`
	Former       map[string]int16   `json:"former,omitempty"`
	Approved     []int16            `json:"approved,omitzero"`
	// HeldReported names the held columns that the tenant has been told of.
	HeldReported []string `json:"heldReported,omitempty"`
	// RulesSince is where Choice last changed. Earlier records may show what is masked now.
	RulesSince event.Position `json:"rulesSince,omitzero"`
	// Refiltered says that the topic may still have rows that a new row filter hides.
	Refiltered bool `json:"refiltered,omitempty"`

	// StreamFrom is where the table's changes begin to be sent. A snapshot stands for the earlier ones.
	StreamFrom event.Position `json:"streamFrom,omitzero"`
	// Snapshot is nil unless one is due or under way.
	Snapshot *Snapshot `json:"snapshot,omitempty"`
	// SnapshotCommand is the command of the last snapshot of every row that has run to its end. A purge waits for it.
	SnapshotCommand int64 `json:"snapshotCommand,omitempty"`

	// Divergence says how the topic is known to differ from the table, and DivergenceReason why.
	Divergence       source.Divergence `json:"divergence,omitempty"`
	DivergenceReason string            `json:"divergenceReason,omitempty"`
	// Unfit says that the tenant has been told that the source cannot match the table's changes to its rows.
	// It stays set after the table has been mended, until its healing begins.
	Unfit bool `json:"unfit,omitempty"`
	// Check is nil unless the table is to be compared with its topic.
	Check *Check `json:"check,omitempty"`
	// CheckAfterSnapshot says that rows may also have vanished from a table that needs a snapshot, which would not
	// delete them.
	CheckAfterSnapshot bool `json:"checkAfterSnapshot,omitempty"`
	// ExtraKeys is a hash of the keys that the last check found only in the topic, and KeptKeys of those that are to stay.
	ExtraKeys  uint64         `json:"extraKeys,omitempty"`
	KeptKeys   uint64         `json:"keptKeys,omitempty"`
	Incomplete IncompleteKeys `json:"incomplete,omitzero"`

	// Checksum is set by a drain, unless the topic had diverged.
	Checksum string `json:"checksum,omitempty"`
}

// IncompleteKeys lists the rows whose last record lacks an unchanged large value. Most often that is because a later
// change has written the value or deleted the row, and that change takes the row off the list.
// Any row that stays on it calls for a check.
type IncompleteKeys struct {
	// Hashes are salted, since a key may be masked. More says that not all are listed.
	Hashes []uint32 `json:"hashes,omitempty"`
	More   bool     `json:"more,omitempty"`
	// Until covers those later changes. It is zero if nothing is listed.
	Until event.Position `json:"until"`
}

// SetRoute gives the table the topic and the options of a route.
func (t *Table) SetRoute(route connectors.Route) {
	t.Topic = route.Topic
	t.Partitions = route.Partitions
	t.Compact = route.Compact
	t.ID = route.ID
	t.RoutedName = route.Table
	t.Choice = route.Choice
	t.Discovered = route.Discovered
}

// ForSource returns the table as an adapter sees it.
func (t *Table) ForSource() *source.Table {
	return &source.Table{
		ID:           t.ID,
		Name:         t.Name,
		Columns:      t.Columns,
		ShapeSince:   t.ShapeSince,
		ShapeVersion: t.ShapeVersion,
		Rules:        t.Rules(nil),
		Defaults:     t.Defaults,
		Capture:      t.Capture,
		Unfit:        t.Unfit,
		State:        t.Source,
	}
}

// ForSource returns some tables as an adapter sees them.
func ForSource(tables []*Table) []*source.Table {
	seen := make([]*source.Table, len(tables))
	for i, t := range tables {
		seen[i] = t.ForSource()
	}
	return seen
}

// Sends reports whether the table's changes at a position go to its topic.
func (t *Table) Sends(position event.Position) bool {
	suppressed := t.Snapshot != nil && t.Snapshot.StreamSuppressed
	return t.Divergence < source.Unsendable && !suppressed && position.Covers(t.StreamFrom)
}

// Key names the columns of the key of the table's records.
func (t *Table) Key() []string { return source.KeyColumns(t.Choice, t.Identity) }

// IsKey reports whether a column is among them.
func (t *Table) IsKey(column string) bool { return slices.Contains(t.Key(), column) }

// HasKey reports whether the table's records have a key.
func (t *Table) HasKey() bool { return len(t.Key()) > 0 }

// HasIdentity reports whether the table's rows can be told apart, and so be read in chunks.
func (t *Table) HasIdentity() bool { return len(t.Identity) > 0 }

// HasUniqueKey reports whether no two rows can share a record's key.
func (t *Table) HasUniqueKey() bool {
	outsideKey := func(column string) bool { return !t.IsKey(column) }
	return t.HasIdentity() && !slices.ContainsFunc(t.Identity, outsideKey)
}

// Fingerprint differs between two versions of a table if the catalog did.
func (t *Table) Fingerprint() string {
	if t.Source == nil {
		return ""
	}
	return t.Source.Fingerprint()
}

// TakeDescription makes a description with a shape the state that the topic will be brought to, from a position on.
func (t *Table) TakeDescription(d source.Description, position event.Position) {
	t.Identity = d.Identity
	t.Capture = d.Capture
	t.Source = d.Details.Accept(t.Source)
	t.TakeShape(d.Name, source.ColumnsOf(d.Shape), position)
}

// TakeShape gives the table a name and columns, from a position on.
func (t *Table) TakeShape(name connectors.TableName, columns []source.Column, position event.Position) {
	t.Name = name
	t.Columns = columns
	t.ShapeSince = position
	t.ShapeVersion++
	t.noteAliases()
}

// IsAltered reports whether a reading of the catalog shows anything about the table that the checkpoint lacks,
// apart from a new name.
func (t *Table) IsAltered(reading source.CatalogReading) bool {
	now, exists := reading.Tables[t.ID]
	switch {
	case !exists:
		return t.Divergence < source.Dropped
	case now.Shape != nil || now.UnfitReason != "":
		return true
	case t.Divergence >= source.Unsendable:
		return false
	default:
		return now.Capture != t.Capture || !slices.Equal(now.Identity, t.Identity)
	}
}

// WithAnnouncedTypeNames returns a shape whose types, where they are the same, have the names that were last announced.
//
// A source need not describe a table again when one of its types is renamed. So the stream's shape can have an older
// name than a poll of the catalog has announced, and only polls announce such a change.
func (t *Table) WithAnnouncedTypeNames(shape *event.Table) *event.Table {
	renamed := *shape
	renamed.Columns = slices.Clone(shape.Columns)
	for i, now := range shape.Columns {
		at := slices.IndexFunc(t.Columns, func(c source.Column) bool { return c.ID == now.ID && c.TypeID == now.TypeID })
		if at >= 0 && now.TypeID != "" {
			renamed.Columns[i].Type = t.Columns[at].Type
		}
	}
	return &renamed
}

// NewEncoder returns an encoder of the table's records, for a shape that its rules have been applied to.
func (t *Table) NewEncoder(options format.Options, naming connectors.Naming, shape *event.Table) *format.Encoder {
	topic := &format.Topic{Name: t.Topic, Partitions: t.Partitions, Compact: t.Compact, Label: naming.Unconfined(t.Topic)}
	return format.NewEncoder(options, shape, topic)
}

// Package checkpoint holds all that a connector must remember, and its stored form.
package checkpoint

import (
	"fmt"
	"slices"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/tenants"
)

// Checkpoint says exactly what consumers can see of a connector, since it is committed in the same Kafka transaction
// as the records. A worker that starts from it needs nothing else.
//
// A Checkpoint is a value, and copying it is cheap. What it points to is never changed: Edit and EditSetup replace a
// part by a changed copy. Three things follow from that.
//
//   - A copy can be handed to another goroutine, as to the one that commits it, while the original moves on.
//   - Two checkpoints share a part exactly if they have the same pointer, so a commit writes only what has changed.
//   - Background work can keep the pointer to a table, a snapshot or a check. If the checkpoint has another pointer
//     by the time that the work ends, its result is out of date.
type Checkpoint struct {
	// Epoch rises whenever the connector begins anew after a gap.
	Epoch int64 `json:"epoch,omitempty"`
	// Position is preceded by all the transactions that have been dealt with whole.
	Position event.Position `json:"position"`
	Source   source.State   `json:"source"`
	// Serial counts the records that have no place in the source's log, for their ids.
	Serial uint64 `json:"serial,omitempty"`
	// Progress is that of the snapshot that is being read.
	Progress Progress `json:"snapshot,omitzero"`
	// Gap, unless it is empty, says why the connector must begin anew.
	Gap string `json:"gap,omitempty"`
	// Written counts every record ever committed, so that usage is as exact as delivery.
	Written tenants.Written `json:"written"`

	setup *Setup
	// tables is sorted by topic.
	tables *[]*Table
	// outdated says that the checkpoint was read from an earlier format, so that all of it must be written again.
	outdated bool
}

// Setup is what seldom changes and belongs to no one table.
type Setup struct {
	// Revision and SpecRevision are those of the resolved spec that the checkpoint has been brought to.
	Revision     int64 `json:"revision"`
	SpecRevision int64 `json:"specRevision,omitempty"`
	// TopicIDs gives Kafka's ids of the metadata topics and the routed topics, by name.
	TopicIDs map[string]string `json:"topicIds"`
	// Salt is the secret of the hash masks. It lasts through all epochs.
	Salt []byte `json:"salt"`

	// LastCommand is the serial of the last command that was carried out.
	LastCommand int64 `json:"lastCommand,omitempty"`
	// Drain is a request that is due, and Drained says that it has been carried out.
	Drain   *connectors.DrainRequest `json:"drain,omitempty"`
	Drained bool                     `json:"drained,omitempty"`
	// Verifications are those that have been asked for and have not ended.
	Verifications []connectors.Command `json:"verifications,omitempty"`

	SnapshotsPaused bool `json:"snapshotsPaused,omitempty"`
	// SnapshotsDone and RowsDone count the snapshots that have ended since there last was none to do.
	SnapshotsDone int   `json:"snapshotsDone,omitempty"`
	RowsDone      int64 `json:"rowsDone,omitempty"`
	// UncommittedRows says that a destination without transactions may have been given rows of a snapshot
	// of which the checkpoint knows nothing.
	UncommittedRows bool `json:"uncommittedRows,omitempty"`

	// Notifications are those that nobody has acknowledged. LastNotification is the serial of the last one ever made.
	Notifications    []connectors.Notification `json:"notifications,omitempty"`
	LastNotification int64                     `json:"lastNotification,omitempty"`
	// Pending and Checked have yet to become notifications.
	Pending []PendingNotification `json:"pending,omitempty"`
	Checked CheckSummary          `json:"checked,omitzero"`

	// RemovedTables has, by topic, the approved columns of the tables that held new columns back and have left the
	// spec. If such a table returns, it holds the same columns back.
	RemovedTables map[string][]string `json:"removedTables,omitempty"`
}

// New returns a checkpoint without tables.
func New(setup Setup) Checkpoint {
	return Checkpoint{setup: &setup, tables: &[]*Table{}}
}

// Offset returns where a stream resumes.
func (c *Checkpoint) Offset() source.Offset {
	return source.Offset{Position: c.Position, State: c.Source}
}

// SentUpTo returns a position that covers that of every record, even of a transaction that was sent only in part.
func (c *Checkpoint) SentUpTo() event.Position { return c.Source.SentUpTo(c.Position) }

// Setup returns the setup, which must not be changed. It is nil if none has been stored.
func (c *Checkpoint) Setup() *Setup { return c.setup }

// EditSetup replaces the setup by a changed copy. change may append to its lists, but not alter their elements.
func (c *Checkpoint) EditSetup(change func(*Setup)) {
	setup := *c.setup
	setup.Notifications = slices.Clip(setup.Notifications)
	setup.Verifications = slices.Clip(setup.Verifications)
	change(&setup)
	c.setup = &setup
}

// Tables returns the tables in the order of their topics. Neither the slice nor the tables may be changed.
func (c *Checkpoint) Tables() []*Table {
	if c.tables == nil {
		return nil
	}
	return *c.tables
}

// SetTables replaces all tables, and takes over the slice.
func (c *Checkpoint) SetTables(tables []*Table) {
	slices.SortFunc(tables, func(a, b *Table) int { return strings.Compare(a.Topic, b.Topic) })
	c.tables = &tables
}

// TablesVersion is equal for two checkpoints only if they have the same tables.
type TablesVersion struct {
	tables *[]*Table
}

// TablesVersion takes no time, so it can be compared at every change.
func (c *Checkpoint) TablesVersion() TablesVersion { return TablesVersion{c.tables} }

func (c *Checkpoint) find(topic string) (index int, found bool) {
	return slices.BinarySearchFunc(c.Tables(), topic, func(t *Table, topic string) int {
		return strings.Compare(t.Topic, topic)
	})
}

// Table returns the table that has a topic, or nil.
func (c *Checkpoint) Table(topic string) *Table {
	if i, found := c.find(topic); found {
		return c.Tables()[i]
	}
	return nil
}

// Select returns, in a new slice, the tables of which something is true.
func (c *Checkpoint) Select(matches func(*Table) bool) []*Table {
	return slices.DeleteFunc(slices.Clone(c.Tables()), func(t *Table) bool { return !matches(t) })
}

// Any reports whether something is true of some table.
func (c *Checkpoint) Any(matches func(*Table) bool) bool {
	return slices.ContainsFunc(c.Tables(), matches)
}

// Edit replaces a table by a changed copy, and returns that. The table must exist.
// change must replace any map or slice of the table's that it wants to alter.
func (c *Checkpoint) Edit(topic string, change func(*Table)) *Table {
	i, found := c.find(topic)
	if !found {
		panic(fmt.Sprintf("the checkpoint has no table with the topic %q", topic))
	}
	tables := slices.Clone(c.Tables())
	table := *tables[i]
	change(&table)
	tables[i] = &table
	c.tables = &tables
	return &table
}

// HasSnapshots reports whether any snapshot is due or under way.
func (c *Checkpoint) HasSnapshots() bool {
	return c.Any(func(t *Table) bool { return t.Snapshot != nil })
}

// IsConsistentSnapshotDue reports whether the stream must stop for one.
func (c *Checkpoint) IsConsistentSnapshotDue() bool {
	return !c.setup.SnapshotsPaused && c.Any((*Table).AwaitsConsistentSnapshot)
}

// HasChecks reports whether any table is in doubt.
func (c *Checkpoint) HasChecks() bool {
	return c.Any(func(t *Table) bool { return t.Check != nil })
}

// HasComparisons reports whether a check or a verification is due or under way.
func (c *Checkpoint) HasComparisons() bool { return c.HasChecks() || len(c.setup.Verifications) > 0 }

// DiffersBeyondOffset reports whether anything but the source's offset is not as in an earlier checkpoint.
func (c *Checkpoint) DiffersBeyondOffset(earlier *Checkpoint) bool {
	return c.tables != earlier.tables || c.setup != earlier.setup ||
		c.Serial != earlier.Serial || c.Progress != earlier.Progress
}

// Includes reports whether every record that another checkpoint stands for is among those that this one stands for.
func (c *Checkpoint) Includes(other *Checkpoint) bool {
	return c.Position.Covers(other.Position) && c.Serial >= other.Serial
}

package checkpoint

import "fmt"

// Snapshot is a table's snapshot that is due or under way. It is immutable, and Next is the only way to advance it.
//
//	Describing ──(a poll of the catalog replaces the snapshot)
//	     ↑ Interrupted, if nothing has been sent
//	  Reading ──RowsRead──> Confirming ──Confirmed──> Pruning ──Pruned──> done
//
// A consistent snapshot skips Confirming, and one without PruneAfter skips Pruning.
// Restarted leads back to Reading from any later stage.
type Snapshot struct {
	Stage Stage `json:"stage"`
	// Remedy says what follows the stage Describing.
	Remedy Remedy `json:"remedy,omitempty"`

	// Consistent asks for all rows as of one position, for which the stream waits. Otherwise they are read in chunks.
	Consistent bool `json:"consistent,omitempty"`
	// StreamSuppressed says that the table's changes are not sent until the snapshot begins, which stands for them.
	StreamSuppressed bool `json:"streamSuppressed,omitempty"`
	// Required marks a first snapshot or a healing one. The topic is not the table until it has ended.
	// It may empty the topic, and start over by itself.
	Required bool `json:"required,omitempty"`
	// Requested marks a first snapshot, or one by a request that names the table. No other sends an outbox's rows.
	Requested bool `json:"requested,omitempty"`
	// Command is the serial of the command that asked for it, or 0.
	Command int64 `json:"command,omitempty"`

	// Where narrows the rows by a condition. SkipRows leaves out all of them.
	Where    string `json:"where,omitempty"`
	SkipRows bool   `json:"skipRows,omitempty"`
	// TruncateFirst says that a truncate has yet to precede the rows.
	TruncateFirst bool `json:"truncateFirst,omitempty"`
	// PruneAfter says that the rows must be followed by deletes for the keys that the table lacks.
	PruneAfter bool `json:"pruneAfter,omitempty"`
	// ExpectedChecksum, unless it is empty, has no row sent: the table is only compared with it.
	ExpectedChecksum string `json:"expectedChecksum,omitempty"`

	// Saved is its progress while another table is being read.
	Saved Progress `json:"saved,omitzero"`
}

// Progress is how far a snapshot has come.
type Progress struct {
	Topic string `json:"topic,omitempty"`
	// Cursor is the last row that was sent. It is nil if the snapshot would have to start over.
	Cursor *Cursor `json:"cursor,omitempty"`
	// UpTo is the greatest key when an incremental snapshot began. The stream brings the rows beyond it.
	UpTo *Cursor `json:"upTo,omitempty"`
	Rows int64   `json:"rows,omitempty"`
}

// Cursor is a stored source.Cursor. It has its key in just one of three forms.
type Cursor struct {
	Order string   `json:"order"`
	Key   []string `json:"key,omitempty"`
	// Bytes is for a key that is not UTF-8, which a JSON string cannot hold.
	Bytes [][]byte `json:"bytes,omitempty"`
	// Sealed is Bytes, encrypted, for a key that the spec hides.
	Sealed []byte `json:"sealed,omitempty"`
}

// Stage is what a snapshot is waiting for or doing.
type Stage string

// The stages.
const (
	// Describing waits for a poll of the catalog, so that all that has happened to the table is healed at once.
	Describing Stage = "describing"
	// Reading sends the rows.
	Reading Stage = "reading"
	// Confirming waits for a poll of the catalog, in case the table was altered while its chunks were read.
	Confirming Stage = "confirming"
	// Pruning deletes from the topic the keys that the table lacks.
	Pruning Stage = "pruning"
)

// Remedy is how a topic is healed.
type Remedy string

// The remedies. Both kinds of repair compare the table with its topic where that can be done, and else take a snapshot.
const (
	FullSnapshot Remedy = ""
	// AutomaticRepair deletes rows only as onDrop allows.
	AutomaticRepair Remedy = "automatic-repair"
	// RequestedRepair may delete rows, since a person has asked for it.
	RequestedRepair Remedy = "requested-repair"
	// AutomaticSnapshot is AutomaticRepair for a table that has turned out not to be comparable.
	AutomaticSnapshot Remedy = "automatic-snapshot"
	// AcceptAsItIs sends nothing.
	AcceptAsItIs Remedy = "accept"
)

// SnapshotEvent is something that happens to a snapshot.
type SnapshotEvent string

// The events.
const (
	// Begun says that a consistent snapshot has come to the table.
	Begun SnapshotEvent = "begun"
	// TruncateSent says that an incremental snapshot has emptied the topic.
	TruncateSent SnapshotEvent = "truncate sent"
	// RowsRead says that the last row has been sent.
	RowsRead SnapshotEvent = "rows read"
	// Confirmed says that a poll has found the table unaltered.
	Confirmed SnapshotEvent = "confirmed"
	// Pruned says that the extra keys have been deleted.
	Pruned SnapshotEvent = "pruned"
	// RowsLeaked says that consumers may have rows of a consistent snapshot of which the checkpoint knows nothing.
	RowsLeaked SnapshotEvent = "rows leaked"
	// Interrupted says that a consistent snapshot has ended early, and cannot be taken up again.
	Interrupted SnapshotEvent = "interrupted"
	// Restarted says that a person has asked for a required snapshot again.
	Restarted SnapshotEvent = "restarted"
)

// Next returns the table's snapshot after an event, or nil if that ends it. It panics at an event that cannot
// happen in the snapshot's stage.
func (t *Table) Next(event SnapshotEvent) *Snapshot {
	next := *t.Snapshot
	switch at := (step{next.Stage, event}); at {
	case step{Reading, Begun}:
		next.StreamSuppressed = false
		next.TruncateFirst = false
		next.Saved = Progress{}
	case step{Reading, TruncateSent}:
		next.TruncateFirst = false
	case step{Reading, RowsRead}:
		// Nothing can alter a table that a consistent snapshot holds.
		if next.Consistent {
			return next.confirmed()
		}
		next.Stage = Confirming
	case step{Confirming, Confirmed}:
		return next.confirmed()
	case step{Pruning, Pruned}:
		return nil
	case step{Reading, RowsLeaked}:
		// The deletes of those rows since then would never be sent.
		next.TruncateFirst = true
	case step{Reading, Interrupted}:
		next.interrupt(t)
	case step{Reading, Restarted}, step{Confirming, Restarted}, step{Pruning, Restarted}:
		next.Stage = Reading
		next.Saved = Progress{}
		next.Consistent = !t.HasIdentity()
		next.TruncateFirst = next.TruncateFirst || !t.HasKey()
	default:
		panic(fmt.Sprintf("the snapshot of %s cannot be %s while it is %s", t.Topic, event, at.stage))
	}
	return &next
}

type step struct {
	stage Stage
	event SnapshotEvent
}

func (s Snapshot) confirmed() *Snapshot {
	if !s.PruneAfter {
		return nil
	}
	s.Stage = Pruning
	return &s
}

// interrupt has the remaining rows read in chunks. A table without an identity has no order, and must start over.
func (s *Snapshot) interrupt(t *Table) {
	if !t.HasIdentity() {
		mustEmpty := s.Required || !t.HasKey()
		s.StreamSuppressed = mustEmpty
		s.TruncateFirst = mustEmpty
		return
	}
	s.Consistent = false
	// Nothing of the table has been sent, so it can simply be taken as it is now.
	if s.StreamSuppressed {
		s.Stage = Describing
	}
}

// IsAt reports whether the table has a snapshot in some stage.
func (t *Table) IsAt(stage Stage) bool { return t.Snapshot != nil && t.Snapshot.Stage == stage }

// AwaitsConsistentSnapshot reports whether the table is to be read while the stream waits.
func (t *Table) AwaitsConsistentSnapshot() bool { return t.IsAt(Reading) && t.Snapshot.Consistent }

// AwaitsChunks reports whether the table is to be read beside the stream.
func (t *Table) AwaitsChunks() bool { return t.IsAt(Reading) && !t.Snapshot.Consistent }

// AwaitsChecksum reports whether the table is to be compared with what it was at a drain.
func (t *Table) AwaitsChecksum() bool { return t.Snapshot != nil && t.Snapshot.ExpectedChecksum != "" }

// RequiresSnapshot reports whether the topic is not the table until its snapshot has ended.
func (t *Table) RequiresSnapshot() bool { return t.Snapshot != nil && t.Snapshot.Required }

// WillBeEmptied reports whether a snapshot is planned that takes out of the topic all that it does not send.
func (t *Table) WillBeEmptied() bool {
	return t.Snapshot != nil && (t.Snapshot.TruncateFirst || t.Snapshot.PruneAfter)
}

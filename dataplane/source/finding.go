package source

// Finding is a reason to doubt that a topic still adds up to its table.
type Finding struct {
	Cause Cause
	// Divergence is the worst that the cause can have done.
	Divergence Divergence
	// Reason is a whole sentence for the tenant, which names the table.
	Reason string
	// Lasting says that somebody must mend the table before healing its topic is of any use.
	Lasting bool
}

// Divergence is how far a topic differs from its table. Each level includes the ones before it.
// Checkpoints store the numbers.
type Divergence int

// The levels of divergence.
const (
	// InSync means that the topic adds up to the table.
	InSync Divergence = iota
	// ValuesDiffer is mended by sending every row again.
	ValuesDiffer
	// RowsDiffer means that the topic may also hold rows that the table lacks.
	RowsDiffer
	// Unsendable means that the table's changes cannot be matched to its rows, and are not sent.
	Unsendable
	// Dropped means that the table is gone.
	Dropped
)

// Cause is the kind of a finding. It decides how much a comparison must do, and what is done where there can be none.
type Cause string

// The causes.
const (
	// LostEvents means that any row may differ, be missing or have gone.
	LostEvents Cause = "lost-events"
	// ColumnAdded and ColumnChanged leave the same rows, with other values.
	ColumnAdded   Cause = "column-added"
	ColumnChanged Cause = "column-changed"

	PartitionAttached Cause = "partition-attached"
	PartitionChanged  Cause = "partition-changed"
	PartitionGone     Cause = "partition-gone"

	// Cascade is a change to another table that a foreign key may have passed on. The spec has asked for such changes
	// to be found by comparison, so the rows that have gone are deleted unasked.
	Cascade Cause = "cascade"

	// Maintenance is most often harmless, like a repack, but leaves the same traces as something that is not.
	Maintenance Cause = "maintenance"
	// Truncation is a truncate that the stream has brought. Its transaction may have done more.
	Truncation Cause = "truncation"
	// IncompleteRecords means that some key's last record lacks an unchanged large value.
	IncompleteRecords Cause = "incomplete-records"
)

// IsCertain reports whether the rows count as changed even before a comparison, under onGap: wait and recopy.
func (c Cause) IsCertain() bool { return c == LostEvents || c == ColumnAdded || c == ColumnChanged }

// IsSuspicion reports whether nothing but caution speaks for a change.
func (c Cause) IsSuspicion() bool { return c == Maintenance || c == Truncation }

// RemovesRows reports whether rows may have left the table.
func (c Cause) RemovesRows() bool {
	return c == LostEvents || c == PartitionChanged || c == PartitionGone || c == Cascade
}

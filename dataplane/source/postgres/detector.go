package postgres

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
)

// details is the source.TableDetails: a table as the catalog has it now.
type details struct {
	capture  pgdb.Capture
	metadata pgdb.TableMetadata
	// probes has what was found in each leaf that is new or has a new file.
	probes map[uint32]pgdb.Probe
}

func (d *details) Accept(current source.TableState) source.TableState {
	return &tableState{
		Partitioned: d.capture.Partitioned,
		Metadata:    d.metadata,
		TruncatedBy: tableStateOf(current).TruncatedBy,
	}
}

func (*details) IsOvertaken(requested, current source.TableState) bool {
	return !maps.Equal(tableStateOf(requested).FirstWriters, tableStateOf(current).FirstWriters)
}

func (d *details) Compare(table *source.Table) []source.Finding {
	found := detector{table: table, last: tableStateOf(table.State), now: d}
	for _, leaf := range d.metadata.Leaves {
		found.compareLeaf(leaf)
	}
	found.findGonePartitions()
	found.compareColumns()

	weight := func(f source.Finding) source.Divergence {
		if f.Cause.IsSuspicion() {
			return source.InSync
		}
		return f.Divergence
	}
	slices.SortStableFunc(found.findings, func(a, b source.Finding) int { return cmp.Compare(weight(b), weight(a)) })
	return found.findings
}

// detector finds the ways in which a table's rows may have changed without events. PostgreSQL sends nothing when a
// table is rewritten or unlogged, or when a leaf (a partition that holds rows) comes, goes or is truncated.
//
// It does not try to tell what has happened: whatever can have changed a row is a finding, and a comparison with the
// topic finds out the rest. It goes by what no later statement can undo. For example, after SET UNLOGGED, some writes
// and SET LOGGED, the table looks as before in all but one thing: its rows are in a new file.
type detector struct {
	table *source.Table
	last  tableState
	now   *details

	findings []source.Finding
	// hasNewFile says that some leaf which has rows has a new file.
	hasNewFile bool
	// isRewritten says that the rows in such a file may not be those of the old one.
	isRewritten bool
}

// note adds a finding, unless there is one of the same cause that is as bad.
func (d *detector) note(cause source.Cause, worst source.Divergence, format string, args ...any) {
	if slices.ContainsFunc(d.findings, func(f source.Finding) bool { return f.Cause == cause && f.Divergence >= worst }) {
		return
	}
	verb := "changed"
	if cause.IsSuspicion() {
		verb = "may have changed"
	}
	reason := fmt.Sprintf("%s %s without events: %s.", d.now.capture.Name, verb, fmt.Sprintf(format, args...))
	d.findings = append(d.findings, source.Finding{Cause: cause, Divergence: worst, Reason: reason})
}

func (d *detector) compareLeaf(leaf pgdb.Leaf) {
	old, isKnown := findLeaf(d.last.Metadata, leaf.OID)
	firstWriter, wasStreamed := d.last.FirstWriters[leaf.OID]
	switch {
	case leaf.Unfit && !old.Unfit:
		d.findings = slices.Insert(d.findings, 0, source.Finding{
			Cause:      source.LostEvents,
			Divergence: source.RowsDiffer,
			Lasting:    true,
			Reason: fmt.Sprintf("A partition of %s is unlogged, or its replica identity is not its primary key, "+
				"so its changes cannot be sent.", d.now.capture.Name),
		})
	case old.Unfit && !leaf.Unfit:
		d.note(source.LostEvents, source.RowsDiffer, "a partition was unlogged, or without its replica identity")
	case isKnown && old.Attached != leaf.Attached:
		d.note(source.PartitionChanged, source.RowsDiffer, "a partition was detached and attached again")
	case isKnown:
	case !wasStreamed && d.now.probes[leaf.OID] == pgdb.Empty:
		return
	case !leaf.Native:
		d.note(source.PartitionAttached, source.ValuesDiffer, "a partition was attached with its rows")
	// A transaction truncates a table of its own making in place, with no new file.
	case wasStreamed && int32(leaf.Attached-firstWriter) >= 0:
		d.note(source.Maintenance, source.RowsDiffer,
			"a partition was written to, and may have been truncated, by the transaction that made it")
	}

	// A table's first file is named for its OID.
	if leaf.File != cmp.Or(old.File, leaf.OID) {
		d.judgeNewFile(leaf, isKnown)
	}
}

func (d *detector) judgeNewFile(leaf pgdb.Leaf, isKnown bool) {
	probe := d.now.probes[leaf.OID]
	hasRows := probe != pgdb.Empty
	d.hasNewFile = d.hasNewFile || hasRows
	// VACUUM FULL and CLUSTER keep each row's transaction id. Every other way to a new file gives all rows a new one.
	if isKnown && probe == pgdb.HasOldRow {
		return
	}
	d.isRewritten = d.isRewritten || hasRows
	switch {
	case leaf.Version == d.last.TruncatedBy:
		d.note(source.Truncation, source.RowsDiffer, "it was truncated, and that transaction may have done more")
	case !d.last.Partitioned:
		d.note(source.Maintenance, source.RowsDiffer, "it was rewritten, or unlogged for a while")
	case hasRows:
		d.note(source.Maintenance, source.RowsDiffer, "a partition was truncated or rewritten")
	default:
		d.note(source.PartitionChanged, source.RowsDiffer, "a partition was truncated or rewritten")
	}
}

func (d *detector) findGonePartitions() {
	had := slices.Collect(maps.Keys(d.last.FirstWriters))
	for _, leaf := range d.last.Metadata.Leaves {
		had = append(had, leaf.OID)
	}
	for _, oid := range had {
		if _, stays := findLeaf(d.now.metadata, oid); !stays {
			d.note(source.PartitionGone, source.RowsDiffer, "a partition was detached or dropped")
		}
	}
}

func (d *detector) compareColumns() {
	columns, allAltered := d.now.metadata.Columns, true
	for _, column := range columns {
		old, isKnown := findAttribute(d.last.Metadata.Columns, column.ID)
		if isKnown && old.Version == column.Version {
			allAltered = false
		}
		if !column.Sent || !d.table.Rules.Keeps(event.Column{ID: column.ID, Name: column.Name}) {
			continue
		}
		// Under another key, or without one, a row with other values is another row.
		harm := source.ValuesDiffer
		if d.table.IsKey(column.Name) || !d.table.HasKey() {
			harm = source.RowsDiffer
		}
		if isKnown {
			d.compareColumn(old, column, harm)
		} else {
			d.judgeNewColumn(column, harm)
		}
	}
	// Becoming a partition alters every column. Meanwhile the table's changes may have been sent as another's.
	if allAltered && len(columns) > 1 {
		d.note(source.Maintenance, source.RowsDiffer, "it may have been a partition for a while")
	}
}

func (d *detector) judgeNewColumn(column pgdb.Attribute, harm source.Divergence) {
	const filled = "the column %q was added with a value for every row"
	switch {
	case d.table.Defaults[column.ID] != nil:
		d.note(source.ColumnAdded, harm, filled, column.Name)
	case column.Filled || d.hasNewFile:
		d.note(source.ColumnChanged, harm, filled, column.Name)
	}
}

func (d *detector) compareColumn(old, now pgdb.Attribute, harm source.Divergence) {
	// Giving a column a type, even its own, always remakes its default, if it has one.
	mayBeRetyped := old.Version != now.Version && (old.Default == 0 || old.Default != now.Default)
	hasOtherText := old.TypeOID != now.TypeOID && (!isText(old) || !isText(now))
	switch {
	case !old.Sent:
		d.note(source.ColumnChanged, harm, "the column %q has begun to be sent", now.Name)
	case d.isRewritten && mayBeRetyped, hasOtherText:
		d.note(source.ColumnChanged, harm, "the column %q was retyped or rewritten", now.Name)
	case !containsAll(now.Labels, old.Labels):
		d.note(source.ColumnChanged, harm, "the type of the column %q was altered", now.Name)
	case !containsAll(now.LabelVersions, old.LabelVersions):
		d.note(source.Maintenance, harm, "the type of the column %q was altered for a while", now.Name)
	}
}

func containsAll(all, some []int32) bool {
	return !slices.ContainsFunc(some, func(one int32) bool { return !slices.Contains(all, one) })
}

func isText(a pgdb.Attribute) bool {
	return a.TypeOID == pgtype.TextOID || a.TypeOID == pgtype.VarcharOID
}

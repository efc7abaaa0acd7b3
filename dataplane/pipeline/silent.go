package pipeline

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
)

// finding is a reason to doubt that a topic is its table.
type finding struct {
	cause cause
	// damage is the worst that it can have done.
	damage damage
	// reason is a whole sentence that names the table.
	reason string
	// lasting says that the table must be mended before healing its topic is of any use.
	lasting bool
	// compared says that a comparison has been tried for it, and is of no use.
	compared bool
}

// cause is the kind of a finding. It decides how much a comparison must do, and what is done where there can be none.
type cause string

const (
	// lostEvents means that any row may differ, be missing or have gone.
	lostEvents cause = "lost-events"
	// columnAdded and columnChanged leave the same rows, with other values.
	columnAdded   cause = "column-added"
	columnChanged cause = "column-changed"

	partitionAttached cause = "partition-attached"
	partitionChanged  cause = "partition-changed"
	partitionGone     cause = "partition-gone"

	// maintenance is most often harmless, like pg_repack, but the catalog looks the same after SET UNLOGGED and SET LOGGED.
	maintenance cause = "maintenance"
	// truncation is a truncate that the stream has brought. Its transaction may have done more.
	truncation cause = "truncation"
	// incompleteRecords means that some key's last record lacks an unchanged large value.
	incompleteRecords cause = "incomplete-records"
)

// isCertain reports whether a table's rows count as changed even before a comparison, under onGap: wait and recopy.
func (c cause) isCertain() bool { return c == lostEvents || c == columnAdded || c == columnChanged }

// isSuspicion reports whether nothing but caution speaks for a change.
func (c cause) isSuspicion() bool { return c == maintenance || c == truncation }

func (c cause) removesRows() bool {
	return c == lostEvents || c == partitionChanged || c == partitionGone
}

// detector compares a table, as the checkpoint has it, with what the catalog shows now.
//
// It does not try to tell what has happened: whatever can have changed a row without an event is a finding, and a
// comparison with the topic finds out the rest. It goes by what no later statement can undo, such as a table's file.
type detector struct {
	table  *table
	now    description
	probes map[uint32]pgdb.Probe

	findings []finding
	// newFile says that some leaf which has rows has a new file, and rewritten that its rows may not be those of the old one.
	newFile, rewritten bool
}

// silentChanges returns the findings on a table, the worst first and mere suspicions last.
func silentChanges(t *table, now description, probes map[uint32]pgdb.Probe) []finding {
	d := detector{table: t, now: now, probes: probes}
	for _, leaf := range now.traits.Leaves {
		d.compareLeaf(leaf)
	}
	d.findGonePartitions()
	d.compareColumns()
	weight := func(f finding) damage {
		if f.cause.isSuspicion() {
			return intact
		}
		return f.damage
	}
	slices.SortStableFunc(d.findings, func(a, b finding) int { return cmp.Compare(weight(b), weight(a)) })
	return d.findings
}

func (d *detector) note(c cause, worst damage, format string, args ...any) {
	if slices.ContainsFunc(d.findings, func(f finding) bool { return f.cause == c && f.damage >= worst }) {
		return
	}
	verb := "changed"
	if c.isSuspicion() {
		verb = "may have changed"
	}
	d.findings = append(d.findings, finding{cause: c, damage: worst, reason: fmt.Sprintf("%s %s without events: %s.", d.now.Name, verb, fmt.Sprintf(format, args...))})
}

func (d *detector) compareLeaf(leaf pgdb.Leaf) {
	old, known := findLeaf(d.table.Traits, leaf.OID)
	probe := d.probes[leaf.OID]
	firstWriter, streamed := d.table.Begun[leaf.OID]
	switch {
	case leaf.Odd && !old.Odd:
		reason := fmt.Sprintf("A partition of %s is unlogged, or its replica identity is not its primary key, so its changes cannot be sent.", d.now.Name)
		d.findings = slices.Insert(d.findings, 0, finding{cause: lostEvents, damage: rowsLost, reason: reason, lasting: true})
	case old.Odd && !leaf.Odd:
		d.note(lostEvents, rowsLost, "a partition was unlogged, or without its replica identity")
	case known && old.Attached != leaf.Attached:
		d.note(partitionChanged, rowsLost, "a partition was detached and attached again")
	case !known && !streamed && probe == pgdb.Empty:
		return
	case !known && !leaf.Native:
		d.note(partitionAttached, valuesChanged, "a partition was attached with its rows")
	case !known && streamed && int32(leaf.Attached-firstWriter) >= 0: // A transaction truncates a table of its own making in place.
		d.note(maintenance, rowsLost, "a partition was written to, and may have been truncated, by the transaction that made it")
	}

	if leaf.File == cmp.Or(old.File, leaf.OID) { // A table's first file is named for it.
		return
	}
	d.newFile = d.newFile || probe != pgdb.Empty
	// VACUUM FULL and CLUSTER keep each row's transaction id. Every other way to a new file gives all rows a new one.
	if known && probe == pgdb.HasOldRow {
		return
	}
	d.rewritten = d.rewritten || probe != pgdb.Empty
	switch {
	case leaf.Version == d.table.TruncatedBy:
		d.note(truncation, rowsLost, "it was truncated, and that transaction may have done more")
	case !d.table.Partitioned:
		d.note(maintenance, rowsLost, "it was rewritten, or unlogged for a while")
	case probe == pgdb.Empty:
		d.note(partitionChanged, rowsLost, "a partition was truncated or rewritten")
	default:
		d.note(maintenance, rowsLost, "a partition was truncated or rewritten")
	}
}

func (d *detector) findGonePartitions() {
	had := slices.Collect(maps.Keys(d.table.Begun))
	for _, leaf := range d.table.Traits.Leaves {
		had = append(had, leaf.OID)
	}
	for _, oid := range had {
		if _, stays := findLeaf(d.now.traits, oid); !stays {
			d.note(partitionGone, rowsLost, "a partition was detached or dropped")
		}
	}
}

func (d *detector) compareColumns() {
	rules, allAltered := d.table.rules(nil), true
	for _, column := range d.now.traits.Columns {
		old, known := findAttribute(d.table.Traits, column.ID)
		allAltered = allAltered && (!known || old.Version != column.Version)
		if column.Sent && rules.Keeps(event.Column{ID: column.ID, Name: column.Name}) {
			d.compareColumn(old, column)
		}
	}
	// Becoming a partition alters every column. Meanwhile the table's changes may have been sent as another's.
	if allAltered && len(d.now.traits.Columns) > 1 {
		d.note(maintenance, rowsLost, "it may have been a partition for a while")
	}
}

// compareColumn takes the zero Attribute as the old state of a column that is new.
func (d *detector) compareColumn(old, now pgdb.Attribute) {
	harm := valuesChanged
	if d.table.isKey(now.Name) || !d.table.keyed() {
		harm = rowsLost
	}
	switch {
	case old.ID == 0 && d.table.Defaults[now.ID] != nil:
		d.note(columnAdded, harm, "the column %q was added with a value for every row", now.Name)
	case old.ID == 0 && (now.Filled || d.newFile):
		d.note(columnChanged, harm, "the column %q was added with a value for every row", now.Name)
	case old.ID == 0:
	case !old.Sent:
		d.note(columnChanged, harm, "the column %q has begun to be sent", now.Name)
	case d.rewritten && touched(old, now), old.TypeOID != now.TypeOID && (!isText(old) || !isText(now)):
		d.note(columnChanged, harm, "the column %q was retyped or rewritten", now.Name)
	case !containsAll(now.Labels, old.Labels):
		d.note(columnChanged, harm, "the type of the column %q was altered", now.Name)
	case !containsAll(now.LabelVersions, old.LabelVersions):
		d.note(maintenance, harm, "the type of the column %q was altered for a while", now.Name)
	}
}

func containsAll(all, some []int32) bool {
	return !slices.ContainsFunc(some, func(one int32) bool { return !slices.Contains(all, one) })
}

func findAttribute(traits pgdb.TableMetadata, id int16) (pgdb.Attribute, bool) {
	if i := slices.IndexFunc(traits.Columns, func(a pgdb.Attribute) bool { return a.ID == id }); i >= 0 {
		return traits.Columns[i], true
	}
	return pgdb.Attribute{}, false
}

// touched reports whether a column may have been given a type, even its own. That always remakes its default, if it has one.
func touched(old, now pgdb.Attribute) bool {
	return old.Version != now.Version && (old.Default == 0 || old.Default != now.Default)
}

func isText(a pgdb.Attribute) bool {
	return a.TypeOID == pgtype.TextOID || a.TypeOID == pgtype.VarcharOID
}

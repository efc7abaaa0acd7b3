package engine

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/internal/source"
)

// finding is a way in which a table's rows have changed without events.
type finding struct {
	damage damage
	how    string
	// lasting says that a copy would not mend it for good.
	lasting bool
}

func findLeaf(traits source.Traits, oid uint32) (source.Leaf, bool) {
	i, found := slices.BinarySearchFunc(traits.Leaves, oid, func(leaf source.Leaf, oid uint32) int { return cmp.Compare(leaf.OID, oid) })
	if !found {
		return source.Leaf{}, false
	}
	return traits.Leaves[i], true
}

// silentChange compares a table's traits with newer ones. Where the catalog cannot tell, it finds damage.
func silentChange(t *table, now source.Traits, probes map[uint32]source.Probe) (worst finding) {
	note := func(d damage, format string, args ...any) {
		if d > worst.damage {
			worst.damage, worst.how = d, fmt.Sprintf(format, args...)
		}
	}

	rewritten := false
	for _, leaf := range now.Leaves {
		old, known := findLeaf(t.Traits, leaf.OID)
		switch probe := probes[leaf.OID]; {
		case leaf.Odd && !old.Odd:
			return finding{rowsLost, "a partition is unlogged, or its replica identity is not its primary key, which can also make the application's own updates fail", true}
		case known && old.Attached != leaf.Attached:
			note(rowsLost, "a partition was detached and attached again")
		case !known && (probe == source.OlderRows || probe == source.Unreadable && leaf.Born != leaf.Attached):
			note(valuesChanged, "a partition was attached with its rows")
		case !known || old.File == leaf.File || leaf.Version == t.TruncatedBy: // the stream has told of that truncate
		default:
			// VACUUM FULL and CLUSTER make a new file too, but keep each row's transaction.
			if rewritten = true; t.Partitioned && probe != source.OlderRows {
				note(rowsLost, "a partition was truncated or rewritten")
			}
		}
	}
	if slices.ContainsFunc(t.Traits.Leaves, func(old source.Leaf) bool { _, found := findLeaf(now, old.OID); return !found }) {
		note(rowsLost, "a partition was detached or dropped")
	}

	rules := t.rules(nil)
	for _, column := range now.Columns {
		if !column.Sent || !rules.Keeps(event.Column{ID: column.ID, Name: column.Name}) {
			continue
		}
		harm := valuesChanged
		if t.isKey(column.Name) || !t.keyed() {
			harm = rowsLost
		}
		switch old, known := findAttribute(t.Traits, column.ID); {
		case !known && (column.Filled || rewritten):
			note(harm, "the column %q was added with a value for every row", column.Name)
		case !known:
		case !old.Sent:
			note(harm, "the column %q has begun to be sent", column.Name)
		case rewritten && touched(old, column) || old.TypeOID != column.TypeOID && !(isText(old) && isText(column)):
			note(harm, "the column %q was retyped or rewritten", column.Name)
		case slices.ContainsFunc(old.Labels, func(label int32) bool { return !slices.Contains(column.Labels, label) }):
			note(harm, "the type of the column %q was altered", column.Name)
		}
	}
	return worst
}

func findAttribute(traits source.Traits, id int16) (source.Attribute, bool) {
	if i := slices.IndexFunc(traits.Columns, func(a source.Attribute) bool { return a.ID == id }); i >= 0 {
		return traits.Columns[i], true
	}
	return source.Attribute{}, false
}

// touched reports whether a column may have been given a type, even its own. That always remakes its default, if it has one.
func touched(old, now source.Attribute) bool {
	return old.Version != now.Version && (old.Default == 0 || old.Default != now.Default)
}

func isText(a source.Attribute) bool {
	return a.TypeOID == pgtype.TextOID || a.TypeOID == pgtype.VarcharOID
}

package relay

import (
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

// silentChange compares a table's traits with newer ones. Where the catalog cannot tell, it finds damage.
func silentChange(t *table, now source.Traits, probes map[uint32]source.Probe) (worst finding) {
	note := func(d damage, format string, args ...any) {
		if d > worst.damage {
			worst.damage, worst.how = d, fmt.Sprintf(format, args...)
		}
	}
	if t.Partitioned {
		worst = t.comparePartitions(now, probes)
	}

	// VACUUM FULL and CLUSTER make a new file too, but keep each row's transaction.
	var refiled, rewritten, hasRows bool
	for _, leaf := range now.Leaves {
		if t.isRefiled(leaf) {
			refiled, rewritten, hasRows = true, rewritten || probes[leaf.OID] != source.Found && !t.Partitioned, hasRows || probes[leaf.OID] != source.Empty
		}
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
		case !known && (column.Filled || refiled && hasRows):
			note(harm, "the column %q was added with a value for every row", column.Name)
		case !known:
		case !old.Sent:
			note(harm, "the column %q has begun to be sent", column.Name)
		case rewritten && (hasRows || harm == rowsLost) && touched(old, column) || old.TypeOID != column.TypeOID && (!isText(old) || !isText(column)):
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

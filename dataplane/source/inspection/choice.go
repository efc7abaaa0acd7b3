package inspection

import (
	"fmt"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/internal/lib/field"
	"github.com/headgate-cdc/headgate/internal/lib/sets"
)

// Table is what the checks of an entry need to know of its table.
type Table struct {
	ID      connectors.TableID
	Name    connectors.TableName
	Columns []string
	// Key names the columns by which the database tells its rows apart. It is empty if there are none.
	Key     []string
	Uniques []UniqueIndex
}

// UniqueIndex is an index or a constraint by which no two rows of a table share some columns.
type UniqueIndex struct {
	Name    string
	Columns []string
	// Deferrable says that rows can share them until a statement or a transaction ends.
	Deferrable bool
	// Nullable lists the columns in which any number of rows can have null.
	Nullable []string
}

// IsKeyedUnder reports whether the table's records have a key under a choice.
func (t Table) IsKeyedUnder(choice connectors.Choice) bool {
	return len(source.KeyColumns(choice, t.Key)) > 0
}

// CheckColumnsExist fails each column that a choice names and the table lacks.
func (in *Inspection) CheckColumnsExist(t Table, choice connectors.Choice) {
	for _, column := range sets.Without(choice.Named(), t.Columns) {
		fix := "Correct its entry in tables."
		if near, ok := field.Nearest(column, t.Columns); ok {
			fix = fmt.Sprintf("Did you mean %q? %s", near, fix)
		}
		in.Fail("columns", fix, "%s has no column %q.", t.Name, column)
	}
}

// CheckKey fails a choice that would keep the table's records from identifying its rows.
func (in *Inspection) CheckKey(t Table, choice connectors.Choice) {
	key := source.KeyColumns(choice, t.Key)
	for _, column := range key {
		mask := choice.Mask[column]
		maskMergesValues := mask != "" && mask != connectors.Hash
		if !choice.Keeps(column) || maskMergesValues {
			in.Fail("columns", "Send it, mask it with hash, or choose another key.",
				"The column %q is in the key of %s, so without it rows could not be told apart.", column, t.Name)
		}
	}
	if len(key) == 0 && in.Spec.Truncates == connectors.SkipTruncates {
		in.Fail("columns", "Give it a primary key, or set truncates to emit.",
			"%s has no key, so a snapshot of it can start over only after a truncate record.", t.Name)
	}
}

// WarnOfNoKey tells, under the name of a check, what it means that a table's records have no key.
func (in *Inspection) WarnOfNoKey(check, fix string, table connectors.TableName) {
	in.Warn(check, fix, "%s has no key, so its records have none, and its topic has one partition.", table)
}

// CheckKeyIsUnique checks a key that the spec gives in place of the table's own. It only warns of one that rows can
// share, since that may be meant to group them in partitions. It fails the key if a row would be lost: to compaction,
// or when two rows swap their keys.
func (in *Inspection) CheckKeyIsUnique(dialect Dialect, t Table, key []string) {
	var deferrable, nullable []UniqueIndex
	for _, index := range t.Uniques {
		switch {
		case len(sets.Without(index.Columns, key)) > 0: // It has other columns too, so it says nothing of the key.
		case index.Deferrable:
			deferrable = append(deferrable, index)
		case len(index.Nullable) > 0:
			nullable = append(nullable, index)
		default:
			return
		}
	}
	subject := fmt.Sprintf("key (%s) of %s", strings.Join(key, ", "), t.Name)
	problem := fmt.Sprintf("Nothing keeps the %s unique.", subject)
	fix := dialect.CreateUniqueIndex(t.Name, key)
	if len(nullable) > 0 {
		columns := nullable[0].Nullable
		problem = fmt.Sprintf("The %s is not unique where %s is null.", subject, strings.Join(columns, ", "))
		fix = dialect.SetNotNull(t.Name, columns)
	}
	switch {
	case len(nullable) == 0 && len(deferrable) > 0:
		in.Fail("key", fix, "The %s is kept unique only by %s, which is DEFERRABLE. When two rows swap it, the records "+
			"would delete one of them. Add an index that is checked at once, or choose no key.", subject, deferrable[0].Name)
	case in.Spec.Topics.Compact:
		in.Fail("key", fix, "%s A compacted topic would keep only one of the rows that share a key.", problem)
	default:
		in.Warn("key", fix, "%s Rows that share a key would replace each other for a consumer.", problem)
	}
}

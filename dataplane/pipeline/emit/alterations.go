package emit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/checkpoint"
	"github.com/headgate-cdc/headgate/dataplane/source"
)

// alterations returns the differences between two lists of a table's columns.
func alterations(before, after []source.Column) (changes []format.Alteration) {
	add := func(kind format.AlterationKind, column, from, to string) {
		changes = append(changes, format.Alteration{Kind: kind, Column: column, From: from, To: to})
	}
	for _, old := range before {
		if !slices.ContainsFunc(after, func(now source.Column) bool { return checkpoint.SameColumn(old, now) }) {
			add(format.ColumnDropped, old.Name, "", "")
		}
	}
	for _, now := range after {
		i := slices.IndexFunc(before, func(old source.Column) bool { return checkpoint.SameColumn(old, now) })
		if i < 0 {
			add(format.ColumnAdded, now.Name, "", now.Type)
			continue
		}
		if before[i].Name != now.Name {
			add(format.ColumnRenamed, now.Name, before[i].Name, now.Name)
		}
		if before[i].Type != now.Type {
			add(format.ColumnRetyped, now.Name, before[i].Type, now.Type)
		}
	}
	return changes
}

// describeAlterations puts them in words for the tenant.
func describeAlterations(changes []format.Alteration) string {
	words := make([]string, len(changes))
	for i, change := range changes {
		switch change.Kind {
		case format.ColumnDropped:
			words[i] = fmt.Sprintf("dropped the column %q", change.Column)
		case format.ColumnAdded:
			words[i] = fmt.Sprintf("added the column %q of type %s", change.Column, change.To)
		case format.ColumnRetyped:
			words[i] = fmt.Sprintf("retyped the column %q from %s to %s", change.Column, change.From, change.To)
		case format.ColumnRenamed:
			words[i] = fmt.Sprintf("renamed the column from %q to %q", change.From, change.To)
		case format.TableRenamed:
			words[i] = fmt.Sprintf("renamed the table from %q to %q", change.From, change.To)
		case format.TableDropped:
			words[i] = "dropped the table"
		}
	}
	return strings.Join(words, "; ")
}

package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
)

// fewTables is how many tables `status` lists, so that it fits a screen.
const fewTables = 20

var tableList = listing[connectors.Topic]{"TABLE,TOPIC,PARTITIONS,STATE,REASON", "", func(t connectors.Topic) []string {
	return []string{t.Table, t.Name, count(t.Partitions), string(t.State), t.Reason}
}}

// printTables lists a connector's tables. Of more than most, it gives their count by state, and lists only those that need attention.
func (s *session) printTables(at path, status connectors.Status, most int) {
	tables := slices.Clone(status.Topics)
	isCut := len(tables) > most
	if isCut {
		s.out.printf("%s tables: %s\n", count(len(tables)), countByState(status))
		tables = slices.DeleteFunc(tables, func(t connectors.Topic) bool { return urgency(t) == 0 })
		slices.SortStableFunc(tables, func(a, b connectors.Topic) int { return cmp.Compare(urgency(b), urgency(a)) })
		tables = tables[:min(len(tables), most)]
	}
	for i, table := range tables {
		tables[i].State = status.StateOf(table)
	}
	if len(tables) > 0 {
		tableList.print(s, tables)
	}
	var notes []string
	for _, held := range status.HeldColumns {
		notes = append(notes, fmt.Sprintf("%s has new columns that are held back until they are accepted, masked or excluded: %s", held.Table, strings.Join(held.Columns, ", ")))
	}
	for _, table := range status.Topics {
		switch {
		case table.Purging:
			notes = append(notes, table.Table+" is being purged: its older records are deleted once a new copy is complete.")
		case table.OldValues:
			notes = append(notes, fmt.Sprintf("Older records of %s still show what is now hidden. To delete them, run: headgate connector purge %s", table.Table, at))
		}
	}
	for _, skipped := range status.Skipped {
		notes = append(notes, fmt.Sprintf("%s is left out. %s", skipped.Table, skipped.Reason))
	}
	for _, text := range notes[:min(len(notes), most)] {
		s.out.marked("!", "%s", text)
	}
	if len(notes) > most {
		s.out.marked("!", "%s more tables are left out, have columns held back, or have older records to purge.", count(len(notes)-most))
	}
	if isCut || len(notes) > most {
		s.out.printf("\nTo list every table, run: headgate connector get %s\n", at)
	}
}

// urgency is 0 for a table that simply streams, or waits for its first copy.
func urgency(table connectors.Topic) int {
	switch {
	case table.State.NeedsPerson():
		return 2
	case table.State == connectors.Checking || table.Reason != "":
		return 1
	default:
		return 0
	}
}

// countByState gives a text like "2 needs-copy, 600 streaming".
func countByState(status connectors.Status) string {
	counts := map[connectors.State]int{}
	for _, table := range status.Topics {
		counts[status.StateOf(table)]++
	}
	var parts []string
	for _, state := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprint(count(counts[state]), " ", state))
	}
	return strings.Join(parts, ", ")
}

// tableNotes says in a line what is amiss with a connector's tables, which its own state does not tell.
func tableNotes(status connectors.Status) string {
	var stale, checking, holding []string
	for _, table := range status.Topics {
		switch table.State {
		case connectors.NeedsCopy:
			stale = append(stale, table.Table)
		case connectors.Checking:
			checking = append(checking, table.Table)
		}
	}
	for _, held := range status.HeldColumns {
		holding = append(holding, held.Table)
	}
	return strings.TrimSpace(note("Needs a copy", stale) + note("Checking", checking) + note("New columns held back", holding))
}

// note gives a label with the first few of its names, or nothing if it has none.
func note(label string, names []string) string {
	const most = 3
	switch {
	case len(names) == 0:
		return ""
	case len(names) > most:
		return fmt.Sprintf("%s: %s and %s more. ", label, strings.Join(names[:most], ", "), count(len(names)-most))
	default:
		return fmt.Sprintf("%s: %s. ", label, strings.Join(names, ", "))
	}
}

package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

// showConnector shows a connector. People see at most maxTables of its tables.
func showConnector(console *console, ref connectorRef, c connectors.Connector, maxTables int) error {
	return show(console, c, func() {
		status := c.Status
		snapshot := ""
		if status.Copy != nil {
			snapshot = status.Copy.String()
		}
		retained := ""
		slot := status.Slot
		if slot != "" {
			retained = outOf(tenants.Size(status.RetainedWALBytes), status.Budget.MaxWALBytes)
		}
		if status.Budget.SecondsLeft != nil {
			slot += ", dropped in " + tenants.Roughly(float64(*status.Budget.SecondsLeft)) + " at this rate"
		}
		console.out.headline(ref.String(), string(status.State))
		console.out.properties([]property{
			{"Reason", status.Reason},
			{"Pending", status.Pending},
			{"Snapshot", snapshot},
			{"Source", c.Source.URL},
			{"Lag", tenants.Roughly(status.LagSeconds)},
			{"Log retention", status.Retention.String()},
			{"Retained WAL", retained},
			{"Slot", slot},
		})
		console.out.printf("\n")
		printTables(console, ref, status, maxTables)
	})
}

var tableList = listing[connectors.Topic]{
	header: []string{"TABLE", "TOPIC", "PARTITIONS", "STATE", "REASON"},
	row: func(t connectors.Topic) []string {
		return []string{t.Table, t.Name, count(t.Partitions), string(t.State), t.Reason}
	},
}

// printTables lists a connector's tables and the warnings about them. If there are more tables than limit, it counts
// them by state, and lists only those that need attention.
func printTables(console *console, ref connectorRef, status connectors.Status, limit int) {
	out := console.out
	tables := slices.Clone(status.Topics)
	tooManyTables := len(tables) > limit
	if tooManyTables {
		out.printf("%s tables: %s\n", count(len(tables)), countByState(status))
		tables = slices.DeleteFunc(tables, func(t connectors.Topic) bool { return urgency(t) == 0 })
		slices.SortStableFunc(tables, func(a, b connectors.Topic) int { return cmp.Compare(urgency(b), urgency(a)) })
		tables = tables[:min(len(tables), limit)]
	}
	for i, table := range tables {
		tables[i].State = status.StateOf(table)
	}
	if len(tables) > 0 {
		tableList.print(console, tables)
	}

	warnings := tableWarnings(ref, status)
	for _, warning := range warnings[:min(len(warnings), limit)] {
		out.marked("!", "%s", warning)
	}
	if len(warnings) > limit {
		out.marked("!", "%s more tables are left out, have columns held back, or have older records to purge.",
			count(len(warnings)-limit))
	}
	if tooManyTables || len(warnings) > limit {
		out.printf("\nTo list every table, run: headgate connector get %s\n", ref)
	}
}

func tableWarnings(ref connectorRef, status connectors.Status) []string {
	var warnings []string
	warn := func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) }
	for _, held := range status.HeldColumns {
		warn("%s has new columns that are held back until they are accepted, masked or excluded: %s",
			held.Table, strings.Join(held.Columns, ", "))
	}
	for _, table := range status.Topics {
		switch {
		case table.Purging:
			warn("%s is being purged: its older records are deleted once a new snapshot is complete.", table.Table)
		case table.OldValues:
			warn("Older records of %s still show what is now hidden. To delete them, run: headgate connector purge %s",
				table.Table, ref)
		}
	}
	for _, skipped := range status.Skipped {
		warn("%s is left out. %s", skipped.Table, skipped.Reason)
	}
	return warnings
}

// urgency is 0 for a table that simply streams, or waits for its first snapshot.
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

// summarizeTables says in one line what is wrong with a connector's tables. Its own state does not show that.
func summarizeTables(status connectors.Status) string {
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
	summary := labelled("Needs a copy", stale) + labelled("Checking", checking) +
		labelled("New columns held back", holding)
	return strings.TrimSpace(summary)
}

// labelled returns a label with the first few of its names, or "" if there are none.
func labelled(label string, names []string) string {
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

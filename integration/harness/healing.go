package harness

import (
	"slices"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
)

func SortedSummary(records []Record) string {
	return strings.Join(slices.Sorted(strings.FieldsSeq(Summarize(records))), " ")
}

func (c *Connector) AwaitHealthy() {
	c.TB.Helper()
	c.AwaitStatus(func(s connectors.Status) bool {
		return s.State == connectors.Streaming && s.Pending == "" && !slices.ContainsFunc(s.Topics, func(t connectors.Topic) bool { return t.State != "" })
	})
}

// AwaitChanges waits until a table's topic tells a story, in any order.
func (c *Connector) AwaitChanges(table, want string) {
	c.TB.Helper()
	want = strings.Join(slices.Sorted(strings.FieldsSeq(want)), " ")
	Eventually(c.TB, func() error {
		got := SortedSummary(c.Records(table))
		return Unless(got == want, "the topic of %s tells %q, not %q", table, got, want)
	})
}

// AwaitEntry waits until the spec, as the API shows it, has an entry that reads so.
func (c *Connector) AwaitEntry(described string) {
	c.TB.Helper()
	Eventually(c.TB, func() error {
		entries := c.Read().Tables
		return Unless(slices.ContainsFunc(entries, func(e connectors.TableEntry) bool { return e.Describe() == described }), "the tables are %s, without %s", entries, described)
	})
}

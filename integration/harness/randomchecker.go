package harness

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
)

// RandomTable is what a source knows of one table of a random workload.
//
// The table has the columns id, n, big, email and secret, and further ones whose names begin with "c". Every write
// gives a row a higher n, which no other row has had. A column keeps the part of its name before "_", whatever it is
// renamed to. A value of big is long, and may be given here as its SHA-256 in hexadecimal.
type RandomTable struct {
	Name string
	// History has every state that a row has had, and Rows those that the table has now.
	History []RowState
	Rows    []Row
	Columns []string
	// IsChained says that each record must follow from the last one of its key.
	IsChained bool
}

// RowState is a row at one moment.
type RowState struct {
	// IsChange says that a write has left the row so. Any other state may be the result of DDL.
	IsChange bool
	Row      Row
}

// RandomKeyless is the name of the random workload's table without a key.
const RandomKeyless = "keyless"

// RandomFilter is the only row filter that a table of a random workload may have.
const RandomFilter = "id % 5 <> 0"

// randomChecker judges one topic of a random workload by the source's own history of its rows.
type randomChecker struct {
	*Standalone
	tb      testing.TB
	table   string
	choice  connectors.Choice
	records []Record
	// changes has the state that each write left, and states also those after DDL, both by the row's n.
	changes map[string]values
	states  map[string][]values
	// emails gives the address that each hash has been seen to stand for.
	emails map[string]string
}

// values is a row's JSON by column, under the part of each name before "_", and with a digest in place of the large
// value.
type values map[string]string

func valuesOf(r Row) values {
	const digestBytes = len(`""`) + 2*sha256.Size
	v := values{}
	for name, value := range r {
		name, _, _ = strings.Cut(name, "_")
		v[name] = string(value)
		if name == "big" && len(value) > digestBytes {
			v[name] = fmt.Sprintf(`"%x"`, sha256.Sum256(value[1:len(value)-1]))
		}
	}
	return v
}

// RequireTrueTo checks a table's topic: each record has a state that its row had then, none shows what the spec hides,
// and together they give the table.
func (s *Standalone) RequireTrueTo(table RandomTable) {
	s.TB.Helper()
	c := &randomChecker{
		Standalone: s, tb: s.TB, table: table.Name, records: s.Records(table.Name), changes: map[string]values{},
		states: map[string][]values{}, emails: map[string]string{},
	}
	c.choice = s.Spec.Tables[slices.IndexFunc(s.Spec.Tables,
		func(e connectors.TableEntry) bool { return e.Name == table.Name })].Choice
	for _, past := range table.History {
		state := valuesOf(past.Row)
		c.states[state["n"]] = append(c.states[state["n"]], state)
		if past.IsChange {
			c.changes[state["n"]] = state
		}
	}

	c.requireEveryRecordTrue()
	if c.table != RandomKeyless {
		requireNoKeyGoesBack(c.tb, c.records)
	}
	if table.IsChained {
		c.requireChained()
	}
	c.requireFolded(table.Rows, table.Columns)
}

func (c *randomChecker) isFilteredOut(r Row) bool {
	return c.choice.Where != "" && Must(strconv.Atoi(string(r["id"])))(c.tb)%5 == 0
}

// requireEveryRecordTrue compares a change with the state that its write left, and a copied or corrected row with those
// that it has had since.
func (c *randomChecker) requireEveryRecordTrue() {
	c.tb.Helper()
	streamed, incomplete := map[string]bool{}, 0
	for i, r := range c.records {
		if strings.Contains(r.Value, "secret") || strings.Contains(r.Value, "@mail") {
			c.tb.Fatalf("record %d of %s shows what is hidden: %s", i, c.table, Short(r.Value))
		}
		if r.After == nil {
			continue
		}
		after := valuesOf(r.After)
		if c.isFilteredOut(r.After) {
			c.tb.Fatalf("record %d of %s has passed the row filter: %s", i, c.table, Short(r.Value))
		}
		candidates := c.states[after["n"]]
		if r.Source.Snapshot == "false" {
			if streamed[after["n"]] {
				c.tb.Fatalf("record %d of %s repeats a change: %s", i, c.table, Short(r.Value))
			}
			streamed[after["n"]] = true
			candidates = []values{c.changes[after["n"]]}
		}
		if _, has := after["big"]; !has {
			incomplete++
			if !strings.Contains(r.Headers["headgate.unchanged"], `"big"`) {
				c.tb.Fatalf("record %d of %s lacks its large value and does not say so: %s", i, c.table, Short(r.Value))
			}
		}
		if !slices.ContainsFunc(candidates, func(state values) bool { return c.isPartOf(after, state) }) {
			c.tb.Fatalf("record %d of %s has %v, and the row had %v: %s %v", i, c.table, after, candidates,
				Short(r.Value), r.Headers)
		}
	}
	c.tb.Logf("%s: %d records, of which %d are changes, %d lack a large value and %d are truncates", c.table,
		len(c.records), len(streamed), incomplete, Count(c.records, "t"))
}

func (c *randomChecker) isPartOf(sent, state values) bool {
	for name, value := range sent {
		if name != "email" && state[name] != value {
			return false
		}
	}
	hash, has := sent["email"]
	if known, seen := c.emails[hash]; seen || !has {
		return !has || known == state["email"]
	}
	c.emails[hash] = state["email"]
	return true
}

// requireChained requires what a consumer needs that counts and sums: each record takes back just what the last one of
// its key gave.
func (c *randomChecker) requireChained() {
	c.tb.Helper()
	last := map[string]values{}
	for i, r := range c.records {
		old, before := last[r.Key], valuesOf(r.Before)
		follows := (old != nil) == (r.Op == "u" || r.Op == "d") && old["n"] == before["n"] && old["big"] == before["big"]
		for name, value := range before {
			if was, had := old[name]; had && was != value {
				follows = false
			}
		}
		if !follows {
			c.tb.Fatalf("record %d of %s does not follow from %v: %s", i, c.table, old, Short(r.Value))
		}
		delete(last, r.Key)
		if r.After != nil {
			last[r.Key] = valuesOf(r.After)
		}
	}
}

// requireFolded applies the records as a consumer would that follows the schema changes, and compares the result with
// the table.
func (c *randomChecker) requireFolded(rows []Row, columns []string) {
	c.tb.Helper()
	whenAbsent := c.announcedColumns(columns)
	text := func(r Row, isSent bool) string {
		v := maps.Clone(whenAbsent)
		for name, value := range valuesOf(r) {
			if _, sent := whenAbsent[name]; sent {
				v[name] = value
			}
		}
		if isSent {
			v["email"] = c.emails[v["email"]]
		}
		return fmt.Sprint(v)
	}

	surplus := c.countFolded(func(r Row) string { return text(r, true) })
	for _, r := range rows {
		if !c.isFilteredOut(r) {
			surplus[text(r, false)]--
		}
	}
	for text, n := range surplus {
		if n != 0 {
			c.tb.Fatalf("the topic of %s has %+d of the row %s", c.table, n, text)
		}
	}
}

// countFolded applies the records, and counts the rows that are left by their text.
func (c *randomChecker) countFolded(text func(Row) string) map[string]int {
	counts := map[string]int{}
	if c.table != RandomKeyless {
		for _, r := range Fold(c.tb, c.records, false) {
			counts[text(r)]++
		}
		return counts
	}
	for _, r := range c.records {
		if r.Op == "t" {
			clear(counts)
		}
		if r.Before != nil {
			counts[text(r.Before)]--
		}
		if r.After != nil {
			counts[text(r.After)]++
		}
	}
	return counts
}

// announcedColumns returns the columns that the table's records are to have now, each with what its absence stands for.
func (c *randomChecker) announcedColumns(names []string) values {
	columns := values{}
	for _, name := range names {
		name, _, _ = strings.Cut(name, "_")
		if held := c.choice.HoldsNewColumns() && name[0] == 'c'; name != "secret" && !held {
			columns[name] = "null"
		}
	}
	var last struct {
		Columns []struct {
			Name    string
			Default json.RawMessage
		}
	}
	for _, r := range c.MetadataRecords(connectors.SchemaChanges) {
		if strings.Contains(r.Key, `.`+c.table+`"`) {
			last.Columns = nil
			Check(c.tb, json.Unmarshal([]byte(r.Value), &last))
		}
	}
	for _, column := range last.Columns {
		if name, _, _ := strings.Cut(column.Name, "_"); column.Default != nil {
			columns[name] = string(column.Default)
		}
	}
	return columns
}

// requireNoKeyGoesBack also refuses a row that comes back unchanged after its delete.
func requireNoKeyGoesBack(tb testing.TB, records []Record) {
	tb.Helper()
	least := map[string]int{}
	for i, r := range records {
		if r.Op == "d" && r.Source.Snapshot == "false" {
			least[r.Key]++
		}
		if r.After == nil {
			continue
		}
		n := Must(strconv.Atoi(string(r.After["n"])))(tb)
		if n < least[r.Key] {
			tb.Fatalf("record %d takes %s back from %d: %s", i, r.Key, least[r.Key], Short(r.Value))
		}
		least[r.Key] = n
	}
}

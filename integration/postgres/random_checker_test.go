package postgres

import (
	"crypto/md5"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/harness"
)

// randomChecker judges one topic of the random workload by the source's own history of its rows.
type randomChecker struct {
	*harness.Standalone
	tb      testing.TB
	table   string
	choice  connectors.Choice
	records []harness.Record
	// changes has the state that each write left, and states also those after DDL, both by the row's n.
	changes map[string]values
	states  map[string][]values
	// emails gives the address that each hash has been seen to stand for.
	emails map[string]string
}

// values is a row's JSON by column, under the part of each name before "_", and with a digest in place of the large
// value.
type values map[string]string

func valuesOf(r harness.Row, digested bool) values {
	v := values{}
	for name, value := range r {
		name, _, _ = strings.Cut(name, "_")
		v[name] = string(value)
		if name == "big" && !digested && value[0] == '"' {
			v[name] = fmt.Sprintf(`"%x"`, md5.Sum(value[1:len(value)-1]))
		}
	}
	return v
}

func newRandomChecker(s *harness.Standalone, table string) *randomChecker {
	c := &randomChecker{
		Standalone: s, tb: s.TB, table: table, records: s.Records(table), changes: map[string]values{},
		states: map[string][]values{}, emails: map[string]string{},
	}
	c.choice = s.Spec.Tables[slices.IndexFunc(s.Spec.Tables,
		func(e connectors.TableEntry) bool { return e.Name == table })].Choice
	type entry struct {
		Changed bool
		State   harness.Row
	}
	for _, e := range harness.Query[[]entry](s.Source.Database,
		`SELECT json_agg(h) FROM (SELECT DISTINCT changed, state FROM side.history WHERE name = $1) h`, table) {
		state := valuesOf(e.State, true)
		c.states[state["n"]] = append(c.states[state["n"]], state)
		if e.Changed {
			c.changes[state["n"]] = state
		}
	}
	return c
}

func (c *randomChecker) check(chained bool) {
	c.tb.Helper()
	c.requireEveryRecordTrue()
	if c.table != "keyless" {
		requireNoKeyGoesBack(c.tb, c.records)
	}
	if chained {
		c.requireChained()
	}
	c.requireFolded()
}

// requireEveryRecordTrue compares a change with the state that its write left, and a copied or corrected row with those
// that it has had since.
func (c *randomChecker) requireEveryRecordTrue() {
	c.tb.Helper()
	streamed, incomplete := map[string]bool{}, 0
	for i, r := range c.records {
		if strings.Contains(r.Value, "secret") || strings.Contains(r.Value, "@mail") {
			c.tb.Fatalf("record %d of %s shows what is hidden: %s", i, c.table, harness.Short(r.Value))
		}
		if r.After == nil {
			continue
		}
		after := valuesOf(r.After, false)
		if id := harness.Must(strconv.Atoi(after["id"]))(c.tb); c.choice.Where != "" && id%5 == 0 {
			c.tb.Fatalf("record %d of %s has passed the row filter: %s", i, c.table, harness.Short(r.Value))
		}
		candidates := c.states[after["n"]]
		if r.Source.Snapshot == "false" {
			if streamed[after["n"]] {
				c.tb.Fatalf("record %d of %s repeats a change: %s", i, c.table, harness.Short(r.Value))
			}
			streamed[after["n"]] = true
			candidates = []values{c.changes[after["n"]]}
		}
		if _, has := after["big"]; !has {
			incomplete++
			if !strings.Contains(r.Headers["headgate.unchanged"], `"big"`) {
				c.tb.Fatalf("record %d of %s lacks its large value and does not say so: %s", i, c.table, harness.Short(r.Value))
			}
		}
		if !slices.ContainsFunc(candidates, func(state values) bool { return c.isPartOf(after, state) }) {
			c.tb.Fatalf("record %d of %s has %v, and the row had %v: %s %v", i, c.table, after, candidates,
				harness.Short(r.Value), r.Headers)
		}
	}
	c.tb.Logf("%s: %d records, of which %d are changes, %d lack a large value and %d are truncates", c.table,
		len(c.records), len(streamed), incomplete, harness.Count(c.records, "t"))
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
		old, before := last[r.Key], valuesOf(r.Before, false)
		follows := (old != nil) == (r.Op == "u" || r.Op == "d") && old["n"] == before["n"] && old["big"] == before["big"]
		for name, value := range before {
			if was, had := old[name]; had && was != value {
				follows = false
			}
		}
		if !follows {
			c.tb.Fatalf("record %d of %s does not follow from %v: %s", i, c.table, old, harness.Short(r.Value))
		}
		delete(last, r.Key)
		if r.After != nil {
			last[r.Key] = valuesOf(r.After, false)
		}
	}
}

// requireFolded applies the records as a consumer would that follows the schema changes, and compares the result with
// the table.
func (c *randomChecker) requireFolded() {
	c.tb.Helper()
	whenAbsent := c.announcedColumns()
	text := func(r harness.Row, digested bool) string {
		v := maps.Clone(whenAbsent)
		for name, value := range valuesOf(r, digested) {
			if _, sent := whenAbsent[name]; sent {
				v[name] = value
			}
		}
		if !digested {
			v["email"] = c.emails[v["email"]]
		}
		return fmt.Sprint(v)
	}

	surplus := map[string]int{}
	if c.table == "keyless" {
		for _, r := range c.records {
			if r.Op == "t" {
				clear(surplus)
			}
			if r.Before != nil {
				surplus[text(r.Before, false)]--
			}
			if r.After != nil {
				surplus[text(r.After, false)]++
			}
		}
	} else {
		for _, r := range harness.Fold(c.tb, c.records, false) {
			surplus[text(r, false)]++
		}
	}
	where := "true"
	if c.choice.Where != "" {
		where = c.choice.Where
	}
	for _, r := range harness.Query[[]harness.Row](c.Source.Database,
		`SELECT coalesce(json_agg(side.state(to_jsonb(r))), '[]') FROM `+c.table+` r WHERE `+where) {
		surplus[text(r, true)]--
	}
	for text, n := range surplus {
		if n != 0 {
			c.tb.Fatalf("the topic of %s has %+d of the row %s", c.table, n, text)
		}
	}
}

// announcedColumns returns the columns that the table's records are to have now, each with what its absence stands for.
func (c *randomChecker) announcedColumns() values {
	columns := values{}
	for _, name := range harness.Query[[]string](c.Source.Database,
		`SELECT array_agg(split_part(attname, '_', 1)) FROM pg_attribute
			WHERE attrelid = $1::text::regclass AND attnum > 0 AND NOT attisdropped`, c.table) {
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
			harness.Check(c.tb, json.Unmarshal([]byte(r.Value), &last))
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
func requireNoKeyGoesBack(tb testing.TB, records []harness.Record) {
	tb.Helper()
	least := map[string]int{}
	for i, r := range records {
		if r.Op == "d" && r.Source.Snapshot == "false" {
			least[r.Key]++
		}
		if r.After == nil {
			continue
		}
		n := harness.Must(strconv.Atoi(string(r.After["n"])))(tb)
		if n < least[r.Key] {
			tb.Fatalf("record %d takes %s back from %d: %s", i, r.Key, least[r.Key], harness.Short(r.Value))
		}
		least[r.Key] = n
	}
}

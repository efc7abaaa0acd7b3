package harness

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// Row holds each column's JSON text.
type Row map[string]json.RawMessage

// Record is a change record, with those parts of its value that tests look at.
type Record struct {
	Partition int32             `json:"-"`
	Key       string            `json:"-"`
	Value     string            `json:"-"`
	Headers   map[string]string `json:"-"`
	// Op is "-" for a tombstone.
	Op            string
	Before, After Row
	Source        struct {
		LSN                 uint64
		Snapshot, Table, DB string
	}
}

// Summarize returns a word for each record, made of its op and its key's id: "c1 u1 d1 -1". A tombstone's op is "-".
func Summarize(records []Record) string {
	words := make([]string, len(records))
	for i, r := range records {
		words[i] = r.Op + strings.TrimSuffix(strings.TrimPrefix(r.Key, `{"id":`), "}")
	}
	return strings.Join(words, " ")
}

// SortedSummary is Summarize in alphabetical order, for records whose order is not fixed.
func SortedSummary(records []Record) string {
	return strings.Join(slices.Sorted(strings.FieldsSeq(Summarize(records))), " ")
}

// Count returns the number of records that have an op.
func Count(records []Record, op string) int {
	return len(slices.DeleteFunc(slices.Clone(records), func(r Record) bool { return r.Op != op }))
}

// RequireChanges checks the records' summary, as Summarize gives it.
func RequireChanges(tb testing.TB, records []Record, want string) {
	tb.Helper()
	if got := Summarize(records); got != want {
		tb.Fatalf("the records are\n\t%.500s\nwant\n\t%s", got, want)
	}
}

// RequireValues checks that there is one record for each text, whose value holds it.
func RequireValues(tb testing.TB, records []Record, texts ...string) {
	tb.Helper()
	values := make([]string, len(records))
	for i, r := range records {
		values[i] = r.Value
	}
	if !slices.EqualFunc(values, texts, strings.Contains) {
		tb.Fatalf("the values are\n%.5000s\nwant\n%s", strings.Join(values, "\n"), strings.Join(texts, "\n"))
	}
}

// RequireNoneHolds checks that no record has text in its key or its value.
func RequireNoneHolds(tb testing.TB, records []Record, text string) {
	tb.Helper()
	for _, r := range records {
		if strings.Contains(r.Key+r.Value, text) {
			tb.Fatalf("a record shows %q: %s", text, Short(r.Value))
		}
	}
}

var longNumber = regexp.MustCompile(`(\d{8})\d{99,}`)

// Short abbreviates very long numbers in a text, for a failure's message.
func Short(text string) string { return longNumber.ReplaceAllString(text, "$1...") }

// Fold applies records by key. If strict, each must follow from the ones before it: no row is made
// twice or changed before it exists, and an old row, where a whole one is sent, is the one we have.
func Fold(tb testing.TB, records []Record, strict bool) []Row {
	tb.Helper()
	state := map[int32]map[string]Row{}
	for i, r := range records {
		if state[r.Partition] == nil || r.Op == "t" {
			state[r.Partition] = map[string]Row{}
		}
		rows := state[r.Partition]
		old, exists := rows[r.Key]
		shouldExist := r.Op == "u" || r.Op == "d"
		beforeDiffers := len(r.Before) > 1 && !cmp.Equal(old, r.Before)
		follows := exists == shouldExist && !beforeDiffers
		if strict && r.Op != "t" && !follows {
			tb.Fatalf("record %d (%s of %s, before %s) does not follow from %s", i, r.Op, r.Key, r.Before, old)
		}
		delete(rows, r.Key)
		if r.After != nil {
			rows[r.Key] = r.After
		}
	}
	var all []Row
	for _, rows := range state {
		for _, r := range rows {
			all = append(all, r)
		}
	}
	return all
}

// RequireTable compares rows with a table whose columns are integers and text.
func (s *Source) RequireTable(table string, rows []Row) {
	s.TB.Helper()
	Check(s.TB, compareRows(Query[[]Row](s.Admin, `SELECT coalesce(json_agg(whole), '[]') FROM `+table+` whole`), rows))
}

// compareRows returns an error that shows how a table's rows differ from a topic's, in any order.
func compareRows(table, topic []Row) error {
	sorted := func(rows []Row) []string {
		texts := make([]string, len(rows))
		for i, r := range rows {
			texts[i] = fmt.Sprintf("%s", r)
		}
		slices.Sort(texts)
		return texts
	}
	want, got := sorted(table), sorted(topic)
	if slices.Equal(want, got) {
		return nil
	}
	return fmt.Errorf("the topic has %d rows and the table %d (-table +topic):\n%.3000s",
		len(got), len(want), cmp.Diff(want, got))
}

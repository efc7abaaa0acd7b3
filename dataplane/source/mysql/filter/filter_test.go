package filter

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/charset"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/column"
)

var columns = []column.Column{
	{Name: "n", Type: column.Int},
	{Name: "price", Type: column.Decimal, Length: 10, Scale: 2},
	{Name: "at", Type: column.DateTime, Scale: 1},
	{Name: "status", Type: column.VarChar, Charset: charset.UTF8MB4, CollationID: 255},
	{Name: "odd`name", Type: column.Float},
	{Name: "doc", Type: column.JSON},
	{Name: "y", Type: column.Year},
	{Name: "t", Type: column.Time},
}

func indexOf(name string) int {
	return slices.IndexFunc(columns, func(c column.Column) bool { return strings.EqualFold(c.Name, name) })
}

func bind(where string) (*Bound, error) {
	f, err := Parse(where)
	if err != nil {
		return nil, err
	}
	return f.Bind(columns, indexOf)
}

func mustBind(t *testing.T, where string) *Bound {
	t.Helper()
	b, err := bind(where)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

// rowWith returns a row that has some status, and null in doc.
func rowWith(status string) event.Row {
	row := make(event.Row, len(columns))
	for i, text := range []string{"-7", "12.50", "2024-03-04T05:06:07.5", status, "0.1", "", "2024", "-100:00:00"} {
		column.SetScalar(&row[i], []byte(text))
	}
	column.SetNull(&row[indexOf("doc")])
	return row
}

// server says yes to every predicate, and keeps the queries.
type server struct{ queries []string }

func (s *server) ask(query string) (string, error) {
	s.queries = append(s.queries, query)
	if strings.Contains(query, "information_schema") {
		return "utf8mb4_0900_ai_ci", nil
	}
	return "1", nil
}

func TestSQLIsRenderedFromTheTree(t *testing.T) {
	for where, want := range map[string]string{
		`NOT N = 1 OR n AND price != -.5`: "((NOT (`n` = 1)) OR ((`n` <> 0) AND (`price` <> -.5)))",
		`status = 'a\') OR 1'`:            "(`status` = _utf8mb4 X'612729204f522031')",
		"`odd``name` IS NOT NULL":         "(NOT (`odd``name` <=> NULL))",
		`(n % 2) NOT IN (1, NULL)`:        "(NOT ((`n` % 2 = 1) OR (`n` % 2 = NULL)))",
		`at >= "2024-03-04" IS NOT TRUE`:  "(NOT ((`at` >= '2024-03-04 00:00:00') IS TRUE))",
	} {
		if got := mustBind(t, where).SQL(); got != want {
			t.Errorf("%s\n got %s\nwant %s", where, got, want)
		}
	}
}

func TestWhatCannotBeJudgedExactlyIsRefused(t *testing.T) {
	for where, want := range map[string]string{
		``:                              "ends too early",
		`n = 1) OR (1`:                  `from ") OR (1" on`,
		`n = 1; SELECT 1`:               `from "; SELECT 1" on`,
		`n IN (SELECT 1)`:               "A filter may have",
		`at > NOW()`:                    `from "NOW()" on`,
		`at > current_timestamp`:        "not supported",
		`n = @x`:                        "not supported",
		`t.n = 1`:                       "not supported",
		`n = 1 || n = 2`:                "not supported",
		`status = 'a' 'b'`:              "not supported",
		`status LIKE 'a' ESCAPE '!'`:    "not supported",
		`n = 1 /*!99999 OR 1 */`:        "remove the comments",
		`n = 1 -- why`:                  "remove the comments",
		`status = 'a`:                   "not closed",
		`n = 1e3`:                       "without an exponent",
		`n % 0 = 1`:                     "at least 1",
		`missing = 1`:                   `no column "missing"`,
		`n = '1'`:                       "compare n with a number",
		`status = 0`:                    "compare status with a string",
		`status`:                        "compare status with a string",
		`status = status`:               "two columns must",
		`n LIKE '1%'`:                   "use LIKE only",
		`'a' = 'A'`:                     "compare a constant with a number",
		`LOWER(n) = 1`:                  "only on text",
		`price % 2 = 0`:                 "only on an integer",
		`at > '2024-02-30'`:             "compare at with a time",
		`at > '2024-03-04 05:06:07.25'`: "no more fractional digits",
		`t BETWEEN '01:00:00' AND NULL`: "compare a TIME as text",
		`y = 24`:                        "four digits",
		`doc = '{}'`:                    "IS NULL",

		strings.Repeat("(", 10_000):      "at most 32 deep",
		strings.Repeat("NOT ", 40) + "n": "at most 32 deep",
		strings.Repeat(" ", 70_000):      "at most 65536 bytes",
	} {
		if _, err := bind(where); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s gives %v, and not %s", where, err, want)
		}
	}
}

func TestColumnsAreListedOnce(t *testing.T) {
	f, err := Parse("Status = 'n' AND (`n` > 1 OR lower(STATUS) = 'b')")
	if err != nil || !slices.Equal(f.Columns(), []string{"Status", "n"}) {
		t.Errorf("got %v, %v", f, err)
	}
}

func TestServerIsAskedOnceForEachTextAndNothingElseAllocates(t *testing.T) {
	b := mustBind(t, "n % 2 = -1 AND price = 12.5 AND at > '2024-03-04 05:06:07' AND `odd``name` > 0.1 "+
		"AND doc IS NULL AND status <> 'draft'")
	s := &server{}
	row, ask := rowWith("é"), s.ask
	allocations := testing.AllocsPerRun(100, func() {
		if matches, err := b.Matches(row, ask); !matches || err != nil {
			t.Fatalf("got %v, %v", matches, err)
		}
	})
	const want = "SELECT (_utf8mb4 X'c3a9' COLLATE utf8mb4_0900_ai_ci <> _utf8mb4 X'6472616674')"
	if allocations > 0 || len(s.queries) != 2 || s.queries[1] != want {
		t.Errorf("a row takes %v allocations, and the queries are %q", allocations, s.queries)
	}
}

func TestVerdictsAreForgottenWhenThereAreTooMany(t *testing.T) {
	const texts = 20_000
	b, s := mustBind(t, "status = 'a'"), &server{}
	for i := range texts + 1 {
		if _, err := b.Matches(rowWith(fmt.Sprint(i%texts)), s.ask); err != nil {
			t.Fatal(err)
		}
	}
	if asked := len(s.queries) - 1; asked != texts+1 {
		t.Errorf("the server was asked %d times", asked)
	}
}

func TestRowThatCannotBeJudgedIsAnErrorAndNoMatch(t *testing.T) {
	b := mustBind(t, "NOT status = 'a'")
	partial := rowWith("a")
	partial[indexOf("status")] = event.Value{}
	for name, test := range map[string]struct {
		row event.Row
		ask Oracle
	}{
		"the server fails":       {rowWith("a"), func(string) (string, error) { return "0", errors.New("gone") }},
		"it gives no verdict":    {rowWith("a"), func(string) (string, error) { return "maybe", nil }},
		"the row lacks the text": {partial, new(server).ask},
	} {
		if matches, err := b.Matches(test.row, test.ask); matches || err == nil {
			t.Errorf("%s: got %v, %v", name, matches, err)
		}
	}
}

// renderedSQL matches all that SQL may return for the columns above.
var renderedSQL = regexp.MustCompile("^(?:`(?:n|price|at|status|odd``name|doc|y|t)`|_utf8mb4 X'[0-9a-f]*'|" +
	`'[-0-9 :.]+'|AND|OR|NOT|IS|TRUE|FALSE|NULL|IN|LIKE|LOWER|UPPER|TIME|[-0-9.,%<=>() ])+$`)

func FuzzParse(f *testing.F) {
	f.Add("NOT (n % 3 IN (1, -2) OR price BETWEEN 1.5 AND n) IS TRUE AND doc IS NULL")
	f.Add(`lower(status) NOT LIKE 'a\%''' AND at <=> "2024-03-04 05:06:07.5" OR y = x'00'`)
	f.Fuzz(func(t *testing.T, where string) {
		b, err := bind(where)
		if err != nil {
			return
		}
		if !renderedSQL.MatchString(b.SQL()) {
			t.Fatalf("%q becomes %s", where, b.SQL())
		}
		if _, err := b.Matches(rowWith("a"), new(server).ask); err != nil {
			t.Fatal(err)
		}
	})
}

package sources

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/rows"
	"github.com/headgate-cdc/headgate/integration/harness"
)

// TestMySQLValues reads values both as a copy does and from the binlog, with the server as the oracle.
// Its parts run in turn, since each reads the binlog's file.
func TestMySQLValues(t *testing.T) {
	t.Parallel()
	seed := harness.Must(strconv.ParseUint(cmp.Or(os.Getenv("RAPID_SEED"), "1"), 10, 64))(t)
	harness.EachMySQL(t, func(t *testing.T, flavor harness.MySQLFlavor) {
		source := harness.NewMySQL(t, flavor, "", "--default-time-zone=+05:30")
		m := valueMaker{rand.New(rand.NewPCG(seed, 0))}
		types := m.types(flavor)
		m.Shuffle(len(types), func(i, j int) { types[i], types[j] = types[j], types[i] })
		for i, some := range slices.Collect(slices.Chunk(types, 12)) {
			name := fmt.Sprint("random", i)
			t.Run(name, func(t *testing.T) { checkRandomValues(t, source, name, m, some) })
		}
		t.Run("special columns", func(t *testing.T) { checkSpecialColumns(t, source) })
		t.Run("defaults", func(t *testing.T) { checkDefaults(t, source) })
		t.Run("backfills", func(t *testing.T) { checkBackfills(t, source) })
		t.Run("refusals", func(t *testing.T) { checkRefusals(t, source) })
		t.Run("character sets", func(t *testing.T) { checkCharsets(t, source) })
		if !flavor.IsMariaDB() {
			t.Run("partial JSON", func(t *testing.T) { checkPartialJSON(t, source, m) })
		}
	})
}

func checkRandomValues(t *testing.T, source *harness.MySQL, name string, m valueMaker, types []mysqlType) {
	const rowCount = 40
	var definitions, indexes []string
	for i, c := range types {
		definitions = append(definitions, fmt.Sprintf("c%d %s NULL", i, c.declaration))
		if !c.isUnordered {
			indexes = append(indexes, fmt.Sprintf("KEY (c%d)", i))
		}
	}
	table := newValueTable(t, source, name, strings.Join(append(definitions, indexes...), ", "))

	want := make([][]string, rowCount)
	table.Exec("BEGIN")
	for id := range rowCount {
		values := []string{strconv.Itoa(-1 - id)}
		for _, c := range types {
			sql, text := c.next()
			if m.IntN(10) == 0 {
				sql, text = "NULL", nullText
			}
			values = append(values, sql)
			want[id] = append(want[id], text)
		}
		table.Exec(fmt.Sprintf("INSERT INTO %s VALUES (%s)", name, strings.Join(values, ", ")))
	}
	table.Exec("UPDATE "+name+" SET id = -1 - id", fmt.Sprintf("DELETE FROM %s WHERE id = %d", name, rowCount-1), "COMMIT")

	printed := table.Query("SELECT * FROM " + name + " ORDER BY id")
	for id, row := range table.agreed() {
		for i, c := range types {
			got, want := textOfValue(row[i+1]), want[id][i]
			if want == asServerPrints {
				want = printed[id][i+1]
			}
			if got != want && (c.check == nil || !c.check(got, want)) {
				t.Errorf("%.80s, row %d: got %.300q, want %.300q", c.declaration, id, got, want)
			}
		}
	}
	for i, c := range types {
		if !c.isUnordered {
			checkLiterals(table, i+1)
		}
	}
}

// checkLiterals checks that a copy which resumes after any row, in the order of a column's index, finds just the
// rows that follow it.
func checkLiterals(table *valueTable, at int) {
	c := harness.Must(table.catalog())(table.TB)[at]
	if !c.IsComparable() {
		return
	}
	ordered := table.copied(fmt.Sprintf("FORCE INDEX (%s) WHERE %[1]s IS NOT NULL ORDER BY %[1]s, id", c.Name))
	var queries []string
	for _, row := range ordered {
		queries = append(queries, fmt.Sprintf(
			"(SELECT COUNT(*) FROM %s FORCE INDEX (%s) WHERE %[2]s > %[3]s OR %[2]s = %[3]s AND id > %[4]s)",
			table.name, c.Name, harness.Must(c.AppendLiteral(nil, row[at].Raw))(table.TB), row[0].Text))
	}
	for i, count := range table.reader.Query("SELECT " + strings.Join(queries, ", "))[0] {
		if want := strconv.Itoa(len(ordered) - 1 - i); count != want {
			table.TB.Errorf("%.80s: %.300s is %s, want %s", c.Event().Type, queries[i], count, want)
			return
		}
	}
}

func requireTexts(t *testing.T, row event.Row, want ...string) {
	t.Helper()
	var got []string
	for _, value := range row {
		got = append(got, textOfValue(value))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func checkSpecialColumns(t *testing.T, source *harness.MySQL) {
	hiddenColumn := "KEY ((n + 1))"
	if source.Flavor.IsMariaDB() {
		hiddenColumn = "UNIQUE (t)"
	}
	table := newValueTable(t, source, "generated_columns", "n INT NOT NULL, t TEXT, `a``b` INT INVISIBLE DEFAULT 7, "+
		"v VARCHAR(9) AS (CONCAT(n, '!')) VIRTUAL, s INT AS (n * 2) STORED, "+
		"l LONGTEXT AS (CONCAT(t, n)) VIRTUAL, j JSON AS (JSON_ARRAY(n)) VIRTUAL, "+hiddenColumn)
	table.Exec("INSERT INTO generated_columns (id, n, t) VALUES (1, 2, 'x'), (2, 2, 'y')",
		"UPDATE generated_columns SET n = 3", "UPDATE generated_columns SET t = 'z' WHERE id = 1",
		"DELETE FROM generated_columns WHERE id = 2")
	requireTexts(t, table.agreed()[0], "1", "3", "z", "7", "3!", "6", "z3", "[3]")

	table = newValueTable(t, source, "odd_values", `f FLOAT,
		w CHAR(9) CHARACTER SET ucs2, c TEXT CHARACTER SET cp1251, p CHAR(9), d DATE, e ENUM('on', 'off'), z DOUBLE,
		empty_char CHAR(0), s SET('', 'a', 'b'), b ENUM(X'ff', 'a') CHARACTER SET binary`)
	table.Exec("SET sql_mode = 'ALLOW_INVALID_DATES,PAD_CHAR_TO_FULL_LENGTH'",
		`INSERT INTO odd_values VALUES (1, -1e-60, X'd800', X'98', 'a', '2024-02-31', 'neither', -1e-300 * 1e-300, '', 7, 1)`)
	row := table.agreed()[0]
	requireTexts(t, row[:7], "1", "0", unfitText, unfitText, "a", "2024-02-31", "")
	requireTexts(t, row[7:], "0", "", "a,b", unfitText)

	table = newValueTable(t, source, "odd_days", "d DATE, t DATETIME, KEY (d), KEY (t)")
	table.Exec(`INSERT INTO odd_days VALUES (1, '2024-02-29', '2024-02-29'), (2, '2024-02-31', '2024-02-31'),
		(3, '2024-03-01', '2024-03-01')`)
	checkLiterals(table, 1)
	checkLiterals(table, 2)

	if source.Flavor.IsMariaDB() {
		table = newValueTable(t, source, "wrapped", "t MEDIUMTEXT COMPRESSED")
		table.Exec("SET column_compression_zlib_wrap = ON", "INSERT INTO wrapped VALUES (1, REPEAT('é', 100000))")
		requireTexts(t, table.agreed()[0], "1", strings.Repeat("é", 100000))
	} else {
		table = newValueTable(t, source, "empty_json", "j JSON NOT NULL")
		table.Exec("INSERT INTO empty_json (id) VALUES (1)")
		requireTexts(t, table.agreed()[0], "1", "null")
	}
}

// checkDefaults compares the defaults in the catalog with the values that a row gets.
func checkDefaults(t *testing.T, source *harness.MySQL) {
	table := newValueTable(t, source, "defaults", `
		none INT, nothing VARCHAR(9) DEFAULT NULL, now DATETIME DEFAULT CURRENT_TIMESTAMP, sum INT DEFAULT (id + 1),
		i INT(5) ZEROFILL DEFAULT 7, d DECIMAL(5,2) DEFAULT -1.5, f DOUBLE DEFAULT 1e20, b BIT(9) DEFAULT 5,
		y YEAR DEFAULT 0, v VARCHAR(20) DEFAULT 'it''s \\ é\n', n CHAR(4) DEFAULT 'NULL', e ENUM('a', 'b') DEFAULT 'b',
		s SET('a', 'b') DEFAULT 'b,a', blank VARCHAR(1) DEFAULT '', day DATE DEFAULT '0000-00-00',
		t TIME(2) DEFAULT '-100:00:00.5', at TIMESTAMP(3) NULL DEFAULT '2024-03-04 05:06:07.5'`)
	table.Exec("INSERT INTO defaults (id) VALUES (1)")
	row := table.agreed()[0]
	for i, c := range harness.Must(table.catalog())(t) {
		const firstConstant = 5
		e := c.Event()
		if e.Computed != (c.Name == "now" || c.Name == "sum") || (e.Default != nil) != (i >= firstConstant) ||
			e.Default != nil && string(e.Default) != string(row[i].Text) {
			t.Errorf("%s has the default %q (computed: %t), and the value %q", c.Name, e.Default, e.Computed, row[i].Text)
		}
	}
}

func checkBackfills(t *testing.T, source *harness.MySQL) {
	cases := []struct {
		declaration, sql string
		isCertain        bool
	}{
		{"INT", "-007", true},
		{"BIGINT UNSIGNED", "'18446744073709551615'", true},
		{"INT", "1.5", false},
		{"DECIMAL(5,2)", "01.5", true},
		{"DECIMAL(2,2)", "-0.0", true},
		{"DECIMAL(5,0)", "100", true},
		{"DECIMAL(5,2)", "1.555", false},
		{"CHAR(5)", "'a '", true},
		{"VARCHAR(5)", "'a '", true},
		{"VARCHAR(5)", "007", false},
		{"VARCHAR(5)", "''", true},
		{"VARCHAR(5) CHARACTER SET utf16", "'a'", false},
		{"ENUM('a', 'b')", "'b'", true},
		{"ENUM('a', 'b')", "'B'", false},
		{"YEAR", "24", false},
	}
	table := newValueTable(t, source, "backfills", "n INT")
	var additions []string
	for i, c := range cases {
		additions = append(additions, fmt.Sprintf("ADD c%d %s DEFAULT %s", i, c.declaration, c.sql))
	}
	table.Exec("INSERT INTO backfills VALUES (1, 1)", "ALTER TABLE backfills "+strings.Join(additions, ", "))
	columns, row := harness.Must(table.catalog())(t)[2:], table.copied("")[0][2:]
	for i, c := range cases {
		got := columns[i].Backfill(strings.Trim(c.sql, "'"))
		if (got != nil) != c.isCertain ||
			got != nil && (string(got.Text) != string(row[i].Text) || string(got.Raw) != string(row[i].Raw)) {
			t.Errorf("%s DEFAULT %s: got %v, and the row has %q", c.declaration, c.sql, got, row[i].Text)
		}
	}
}

func checkRefusals(t *testing.T, source *harness.MySQL) {
	requireRefusal := func(table *valueTable, reason string) {
		t.Helper()
		table.Exec("INSERT INTO " + table.name + " (id) VALUES (1)")
		_, inCatalog := table.catalog()
		_, inLog := table.tableMap(table.logged()[0].body).Columns(func(string) string { return "" })
		for _, err := range []error{inCatalog, inLog} {
			if err == nil || !strings.Contains(err.Error(), reason) {
				t.Errorf("got the error %v, want one about %s", err, reason)
			}
		}
	}
	requireRefusal(newValueTable(t, source, "swedish", "t TEXT CHARACTER SET swe7"), "character set swe7")
	if source.Flavor.IsMariaDB() {
		source.Exec("SET GLOBAL mysql56_temporal_format = OFF")
		requireRefusal(newValueTable(t, source, "old_datetime", "d DATETIME(6)"), "is a datetime in the format")
		requireRefusal(newValueTable(t, source, "old_time", "t TIME"), "is a time in the format")
		source.Exec("SET GLOBAL mysql56_temporal_format = ON")
	}

	table := newValueTable(t, source, "minimal", "n INT")
	table.Exec("INSERT INTO minimal VALUES (1, 1)", "SET binlog_row_image = MINIMAL", "UPDATE minimal SET n = 2",
		"SET GLOBAL binlog_row_metadata = MINIMAL", "DELETE FROM minimal", "SET GLOBAL binlog_row_metadata = FULL")
	events := table.logged()
	update := harness.Must(rows.ParseEvent(events[3].eventType, events[3].body))(t)
	if err := table.decoder(events[2].body).Decode(update, nil); !errors.Is(err, rows.ErrPartialImage) {
		t.Errorf("a minimal image gives %v", err)
	}
	if _, err := rows.ParseTableMap(events[4].body, rows.Server{}); !errors.Is(err, rows.ErrNoMetadata) {
		t.Errorf("a table map without names gives %v", err)
	}
}

// checkPartialJSON makes random changes to documents. The old row of each update shows what the last one made of them.
func checkPartialJSON(t *testing.T, source *harness.MySQL, m valueMaker) {
	const documents, updates = 20, 15
	table := newValueTable(t, source, "documents", "whole JSON, a JSON, n INT, b JSON")
	table.Exec("SET binlog_row_value_options = PARTIAL_JSON", "BEGIN")
	for id := range documents {
		// The server logs the changes only if they are shorter than the document.
		document := fmt.Sprintf("JSON_OBJECT('a', %s, 'b', %s, 'padding', REPEAT('x', 3000))", m.json(3), m.json(2))
		table.Exec(fmt.Sprintf("INSERT INTO documents VALUES (%d, '1', %s, 0, %[2]s)", id, document))
		for range updates {
			var parsed any
			text := table.Value(fmt.Sprint("SELECT a FROM documents WHERE id = ", id))
			harness.Check(t, json.Unmarshal([]byte(text), &parsed))
			change := oneOf(m, "JSON_SET", "JSON_REPLACE", "JSON_REMOVE") + "(%s"
			for range 1 + m.IntN(3) {
				change += ", " + quoteInSQL("$"+m.jsonPath(parsed))
				if !strings.HasPrefix(change, "JSON_REMOVE") {
					change += ", " + m.json(1)
				}
			}
			table.Exec(fmt.Sprintf("UPDATE documents SET whole = '2', a = %s), b = %s), n = n + 1 WHERE id = %d",
				strings.Replace(change, "%s", "a", 1), strings.Replace(change, "%s", "b", 1), id))
		}
	}
	table.Exec("COMMIT")
	table.agreed()

	const partialUpdateEvent = 39
	partial := slices.DeleteFunc(table.logged(), func(e loggedEvent) bool { return e.eventType != partialUpdateEvent })
	if len(partial) < documents {
		t.Errorf("only %d updates were partial", len(partial))
	}
}

// jsonPath returns the legs of a path that leads into a document, or just beyond what it has.
func (m valueMaker) jsonPath(document any) string {
	var leg string
	var child any
	switch d := document.(type) {
	case map[string]any:
		delete(d, "padding")
		existing := slices.Sorted(maps.Keys(d))
		key := oneOf(m, append(existing, oneOf(m, jsonKeys...))...)
		quoted, _ := json.Marshal(key)
		leg, child = "."+string(quoted), d[key]
	case []any:
		i := m.IntN(len(d) + 2)
		leg = oneOf(m, fmt.Sprintf("[%d]", i), fmt.Sprintf("[last - %d]", (len(d)-1-i+99)%99))
		if i < len(d) {
			child = d[i]
		}
	default:
		return oneOf(m, "", "", "", "[0]", "[last]", "[1]")
	}
	if m.IntN(5) == 0 {
		return leg
	}
	return leg + m.jsonPath(child)
}

package column

import (
	"errors"
	"regexp"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/dataplane/event"
)

// The integration tests compare values, defaults and literals with real servers. These need none.

func columnsOf(tb testing.TB, types ...string) (columns []Column) {
	tb.Helper()
	for _, text := range types {
		c, isKnown := parseType(text)
		if !isKnown || c.typeText() != text {
			tb.Fatalf("%s is read as %s", text, c.typeText())
		}
		columns = append(columns, c)
	}
	return columns
}

const inLatin1, inUTF8 = " character set latin1", " character set utf8mb4"

var everyKind = []string{
	"int", "decimal(5,2)", "float", "double", "bit(3)", "year", "date", "time", "datetime", "timestamp",
	"varchar(9)" + inLatin1, "binary(2)", "enum('a')" + inUTF8, "json", "point", "vector(2)", "uuid", "inet6",
}

func TestKeepsText(t *testing.T) {
	for _, c := range []struct {
		old, now string
		keeps    bool
	}{
		{"int", "bigint", true},
		{"int unsigned", "bigint", true},
		{"int unsigned", "int", false},
		{"int", "bigint unsigned", false},
		{"bigint", "int", false},
		{"decimal(5,2)", "decimal(9,2)", true},
		{"decimal(5,2)", "decimal(9,3)", false},
		{"float", "double", false},
		{"datetime", "timestamp", false},
		{"binary(4)", "binary(8)", false},
		{"varbinary(256)", "tinyblob", false},
		{"varbinary(256)", "blob", true},
		{"varchar(9)" + inLatin1, "varchar(9)" + inUTF8, true},
		{"varchar(9)" + inUTF8, "varchar(9)" + inLatin1, false},
		{"varchar(9)" + inUTF8, "varchar(8)" + inUTF8, false},
		{"varchar(9)" + inUTF8, "char(9)" + inUTF8, false},
		{"char(9)" + inUTF8, "text" + inUTF8, true},
		{"varchar(64)" + inUTF8, "tinytext" + inUTF8, false},
		{"text" + inLatin1, "text" + inUTF8, false},
		{"text" + inLatin1, "mediumtext" + inUTF8, true},
		{"enum('a','it''s')" + inUTF8, "enum('a','it''s','c')" + inUTF8, true},
		{"enum('a','b')" + inUTF8, "enum('A','b')" + inUTF8, false},
		{"set('a','b')" + inUTF8, "set('b','a')" + inUTF8, false},
		{"varchar(9)" + inUTF8, "enum('a')" + inUTF8, false},
		{"new", "newer", false},
	} {
		if got := KeepsText(c.old, c.now); got != c.keeps {
			t.Errorf("from %s to %s: got %t", c.old, c.now, got)
		}
	}
}

func TestRefusalsNameTheirCause(t *testing.T) {
	for want, row := range map[string]CatalogRow{
		"type xmltype":       {DataType: "xmltype", ColumnType: "xmltype"},
		"type year(2)":       {DataType: "year", ColumnType: "year(2)"},
		"type enum('a":       {DataType: "enum", ColumnType: "enum('a"},
		"character set big5": {DataType: "text", ColumnType: "text", Charset: "big5"},
		"rename it":          {Name: "DB_ROW_HASH_1", DataType: "bigint", ColumnType: "bigint(20) unsigned"},
	} {
		if _, err := FromCatalog(row, true); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func packet(fields ...string) (payload []byte) {
	for _, field := range fields {
		payload = append(append(payload, byte(len(field))), field...)
	}
	return payload
}

func TestLastTwoRowsOutliveTheirPackets(t *testing.T) {
	columns := columnsOf(t, "int", "json", "timestamp", "varchar(9)"+inLatin1)
	reader := NewTextReader(columns, func(i int) bool { return i != 1 })
	var rows []event.Row
	for _, id := range []string{"1", "2", "3"} {
		payload := packet("00"+id, "2024-03-04 05:06:07."+id+"00", "\x80"+id)
		row, err := reader.Row(payload)
		if err != nil {
			t.Fatal(err)
		}
		clear(payload)
		rows = append(rows, row)
	}
	for i, want := range map[int]string{1: "2 2024-03-04T05:06:07.2Z €2", 2: "3 2024-03-04T05:06:07.3Z €3"} {
		row := rows[i]
		got := string(row[0].Text) + " " + string(row[2].Text) + " " + string(row[3].Text)
		if got != want || row[1].Form != event.Null {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	payload := packet("1", "2024-03-04 05:06:07", "\x80")
	if allocations := testing.AllocsPerRun(10, func() { _, _ = reader.Row(payload) }); allocations > 0 {
		t.Errorf("%v allocations for a row", allocations)
	}
	if _, err := reader.Row(payload[:len(payload)-1]); !errors.Is(err, ErrMalformedRow) {
		t.Errorf("a short packet gives %v", err)
	}
}

// FuzzField gives any bytes to each type, both as the server's text and as a cursor's value.
func FuzzField(f *testing.F) {
	for _, seed := range []string{
		"", "-1.50", "1e300", "NaN", "2024-03-04 05:06:07.50", "2024-03-04T05:06:07Z", "-838:59:59", "1:a", "::1",
		"1 OR 1", "1\n", "' OR '", `\`, `2024-03-04"`, "2024-03-04' -- ", "1,\"admin\":true",
	} {
		f.Add([]byte(seed))
	}
	columns := columnsOf(f, everyKind...)
	oneLiteral := regexp.MustCompile(`^(-?[\d.]+(e[-+]\d+)?|(TIME|X|_latin1 X)?'[-:. \da-f]*')$`)
	unescaped := regexp.MustCompile(`^([-\d:.eTZ]+|NaN|-?Infinity)$`)
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, c := range columns {
			if literal, err := c.AppendLiteral(nil, data); err == nil && !oneLiteral.Match(literal) {
				t.Errorf("%s: %q became the literal %s", c.typeText(), data, literal)
			}
			var value event.Value
			isValid := c.readField(&value, []byte(string(data)), new(Scratch))
			if isValid && c.Type <= Timestamp && !unescaped.Match(value.Text) {
				t.Errorf("%s: %q would go into a record unescaped", c.typeText(), value.Text)
			}
		}
	})
}

package sources

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/column"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/filter"
	"github.com/headgate-cdc/headgate/integration/harness"
)

// filteredColumn is a column with the constants that its rows and its filters are made of, separated by |.
// The server cuts a constant to fit when it stores it, so the filters also have values that no row can hold.
type filteredColumn struct{ name, declaration, constants string }

const (
	integers = "0|1|-1|2|7|-7|255|300|1.0|1.5|-0.0|TRUE|9223372036854775807|-9223372036854775808|18446744073709551615"
	floats   = "0|0.1|-0.1|1.5|16777217|0.10000000149011612|123456789012345678901234567890"
	instants = "'0000-00-00 00:00:00'|'2024-03-04'|'2024-03-04 05:06:07'|'2024-03-04T05:06:08'|'2037-12-31 23:59:59'"
	words    = `'draft'|'Draft'|'draft '|'dräft'|''|' '|'ß'|'ss'|'z'|'1'|'a\\b'|'it''s'|"a%"|'d%'|'%T'|'_r_ft'|'a\%'|'a\t'`
	binaries = `'a'|'A'|'a '|x'6100'|0x610000|x'ff'|''|'é'`
)

var filteredColumns = []filteredColumn{
	{"tiny", "tinyint unsigned", integers},
	{"big", "bigint", integers},
	{"huge", "bigint unsigned", integers},
	{"price", "decimal(30,2)", integers + "|12.50|12.505|.5"},
	{"bits", "bit(9)", "0|1|5|511|512|1.5|-1"},
	{"f", "float", floats},
	{"d", "double", floats},
	{"y", "year", "0|1901|2024|2155|1000"},
	{"day", "date NOT NULL", "'0000-00-00'|'2024-03-04'|'2024-02-29'|'1000-01-01'|'9999-12-31'"},
	{"dt", "datetime(3)", instants + "|'2024-03-04 05:06:07.5'|'2024-03-04 05:06:07.05'|'9999-12-31 23:59:59.999'"},
	{"ts", "timestamp NULL", instants},
	{"t", "time(1)", "'00:00:00'|'-00:00:00.5'|'05:06:07'|'05:06:07.5'|'100:00:00'|'-100:00:00'|'99:59:59'"},
	{"usual", "varchar(9) CHARACTER SET utf8mb4", words + "|'😀'|'😎'"},
	{"fixed", "char(9) CHARACTER SET utf8mb4", words},
	{"exact", "varchar(9) COLLATE utf8mb4_bin", words},
	{"german", "text COLLATE latin1_german2_ci", words + "|'€'"},
	{"wide", "varchar(9) COLLATE utf16_unicode_ci", words},
	{"e", "enum('z','draft','1','ß') CHARACTER SET latin1", words},
	{"s", "set('z','draft') CHARACTER SET utf8mb4", "''|'z'|'Z'|'z,draft'|'draft,z'|'%draft%'"},
	{"padded", "binary(3)", binaries},
	{"bytes", "varbinary(3)", binaries},
}

var mariaDBFilteredColumns = []filteredColumn{
	{"uca", "varchar(9) COLLATE utf8mb4_uca1400_nopad_as_ci", words},
	{"u", "uuid", "'123e4567-e89b-12d3-a456-426655440000'|'023E4567E89B12D3B456426655440001'"},
	{"ip", "inet6", "'1::'|'0001::0'|'::ffff:1.2.3.4'|'ff::1'"},
}

func (c filteredColumn) constant() *rapid.Generator[string] {
	return rapid.SampledFrom(append(strings.Split(c.constants, "|"), "NULL"))
}

func (c filteredColumn) isText() bool { return strings.Contains(c.constants, "'z'") }

func drawPredicate(t *rapid.T, c filteredColumn) string {
	pick := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "choice") }
	subjects := []string{c.name, "`" + strings.ToUpper(c.name) + "`"}
	forms := []string{"C op K", "C op K", "K op C"}
	if c.declaration != "time(1)" {
		forms = append(forms, "C not IN (K, K, K)", "C not BETWEEN K AND K")
	}
	if !strings.Contains(c.declaration, "NOT NULL") { // The server's IS NULL would match a zero date there.
		forms = append(forms, "C IS not NULL")
	}
	switch {
	case c.constants == integers:
		subjects = append(subjects, c.name+" % 3", "("+c.name+" MOD 2)")
		forms = append(forms, "C", "C op big", "price op C")
	case c.isText():
		subjects = append(subjects, "LOWER("+c.name+")", "upper("+c.name+")")
		forms = append(forms, "C not LIKE K", "C not LIKE K")
	}
	var text strings.Builder
	for word := range strings.FieldsSeq(strings.NewReplacer("(", "( ", ",", " ,", ")", " )").Replace(pick(forms...))) {
		switch word {
		case "C":
			word = pick(subjects...)
		case "K":
			word = c.constant().Draw(t, "constant")
		case "op":
			word = pick("=", "<>", "!=", "<", "<=", ">", ">=", "<=>")
		case "not":
			word = pick("", "NOT")
		}
		text.WriteString(word + " ")
	}
	return text.String()
}

// drawCondition returns a condition whose first predicate is about a given column.
func drawCondition(t *rapid.T, first filteredColumn, columns []filteredColumn, depth int) string {
	forms := []string{"", "", "# AND #", "# OR #", "NOT #", "(#)", "(#) IS NOT TRUE", "(#) IS FALSE"}
	form := rapid.SampledFrom(forms).Draw(t, "form")
	if form == "" || depth == 0 {
		return drawPredicate(t, first)
	}
	for strings.Contains(form, "#") {
		form = strings.Replace(form, "#", drawCondition(t, first, columns, depth-1), 1)
		first = rapid.SampledFrom(columns).Draw(t, "column")
	}
	return form
}

// createFiltered makes the table t, in which each column has each of its constants, and id counts from 0.
func createFiltered(session *harness.MySQLSession, columns []filteredColumn) {
	const rowCount = 60
	definitions := []string{"id int PRIMARY KEY"}
	for _, c := range columns {
		definitions = append(definitions, c.name+" "+c.declaration)
	}
	var rows []string
	for id := range rowCount {
		values := []string{strconv.Itoa(id)}
		for i, c := range columns {
			constants := append(strings.Split(c.constants, "|"), "NULL")
			values = append(values, constants[(id+id/len(constants)*i)%len(constants)])
		}
		rows = append(rows, "("+strings.Join(values, ", ")+")")
	}
	session.Exec("CREATE TABLE t ("+strings.Join(definitions, ", ")+")",
		"INSERT IGNORE INTO t VALUES "+strings.Join(rows, ", "))
}

// describeFiltered returns t's columns as a table map has them: with the id of a collation, and not its name.
func describeFiltered(m *harness.MySQL) (columns []column.Column) {
	collations := "information_schema.COLLATIONS l ON l.COLLATION_NAME"
	if m.Flavor.IsMariaDB() {
		collations = "information_schema.COLLATION_CHARACTER_SET_APPLICABILITY l ON l.FULL_COLLATION_NAME"
	}
	for _, row := range m.Query(`SELECT COLUMN_NAME, DATA_TYPE, COLUMN_TYPE, c.CHARACTER_SET_NAME, NUMERIC_PRECISION,
		NUMERIC_SCALE, DATETIME_PRECISION, l.ID FROM information_schema.COLUMNS c LEFT JOIN ` + collations + `
		= c.COLLATION_NAME WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME = 't' ORDER BY ORDINAL_POSITION`) {
		number := func(i int) int64 {
			n, _ := strconv.ParseInt(row[i], 10, 64) // NULL is 0.
			return n
		}
		c := harness.Must(column.FromCatalog(column.CatalogRow{
			Name: row[0], DataType: row[1], ColumnType: row[2], Charset: row[3],
			Precision: number(4), Scale: number(5), TimePrecision: number(6),
		}, m.Flavor.IsMariaDB()))(m.TB)
		c.CollationID = uint64(number(7))
		columns = append(columns, c)
	}
	return columns
}

func readFiltered(session *harness.MySQLSession, columns []column.Column) (rows []event.Row) {
	var selected []string
	for _, c := range columns {
		selected = append(selected, c.Select())
	}
	reader := column.NewTextReader(columns, nil)
	for _, fields := range session.Query("SELECT " + strings.Join(selected, ", ") + " FROM t ORDER BY id") {
		var packet []byte
		for _, field := range fields {
			if field == harness.MySQLNull {
				packet = append(packet, 0xfb)
			} else {
				packet = append(append(packet, byte(len(field))), field...)
			}
		}
		row, _ := harness.Must(reader.Row(packet))(session.TB).Clone()
		rows = append(rows, row)
	}
	return rows
}

// misjudgedList matches an IN for a BIGINT with a decimal in its list. MySQL then takes 18446744073709551615 for -1.
var misjudgedList = regexp.MustCompile(`(?i)(big|huge)\W+(NOT )?IN \([^)]*\.`)

func TestMySQLFilterSelectsWhatTheServerDoes(t *testing.T) {
	t.Parallel()
	harness.EachMySQL(t, func(t *testing.T, flavor harness.MySQLFlavor) {
		m := harness.SharedMySQL(t, flavor, "")
		session := m.Connect()
		session.Exec("SET NAMES utf8mb4", "SET sql_mode = '', time_zone = '+00:00', character_set_results = binary")
		declared := filteredColumns
		if flavor.IsMariaDB() {
			declared = slices.Concat(declared, mariaDBFilteredColumns)
		}
		createFiltered(session, declared)
		columns := describeFiltered(m)
		rows := readFiltered(session, columns)
		indexOf := func(name string) int {
			return slices.IndexFunc(columns, func(c column.Column) bool { return strings.EqualFold(c.Name, name) })
		}
		ask := func(query string) (string, error) { //nolint:unparam // It is a filter.Oracle, and a failure ends the test.
			return strings.TrimPrefix(session.Value(query), harness.MySQLNull), nil
		}

		rapid.Check(t, func(t *rapid.T) {
			for _, c := range rapid.Permutation(declared).Draw(t, "columns")[:6] {
				where := drawCondition(t, c, declared, 2)
				parsed, err := filter.Parse(where)
				if err != nil {
					t.Fatalf("%s: %v", where, err)
				}
				bound, err := parsed.Bind(columns, indexOf)
				if err != nil {
					t.Fatalf("%s: %v", where, err)
				}
				var matched [][]string
				for id, row := range rows {
					matches, err := bound.Matches(row, ask)
					if err != nil {
						t.Fatalf("%s: %v", where, err)
					}
					if matches {
						matched = append(matched, []string{strconv.Itoa(id)})
					}
				}
				texts := []string{bound.SQL(), where}
				if misjudgedList.MatchString(where) {
					texts = texts[:1]
				}
				for _, sql := range texts {
					selected := session.Query("SELECT id FROM t WHERE " + sql + " ORDER BY id")
					if fmt.Sprint(selected) != fmt.Sprint(matched) {
						t.Fatalf("%s\nselects %v,\nbut the filter %v", sql, selected, matched)
					}
				}
			}
		})
	})
}

func TestMySQLFilterHidesTheSameRowsInSnapshotAndStream(t *testing.T) {
	t.Parallel()
	harness.EachMySQL(t, func(t *testing.T, flavor harness.MySQLFlavor) {
		const where = `loose <> 'draft' AND exact <> 'x'`
		const rows = `INSERT INTO t VALUES (%[1]d1, 'Dräft ', 'a'), (%[1]d2, 'live', 'X'), (%[1]d3, 'live', 'x'),
			(%[1]d4, NULL, 'a')`
		m := harness.SharedMySQL(t, flavor, `CREATE TABLE t (id int PRIMARY KEY, loose varchar(9) COLLATE latin1_german1_ci,
			exact varchar(9) COLLATE utf8mb4_bin);`+fmt.Sprintf(rows, 1))
		s := harness.NewMySQLStandalone(t, m,
			harness.WithTables(connectors.TableEntry{Name: "t", Partitions: 1, Choice: connectors.Choice{Where: where}}))
		s.CatchUp()
		m.Exec(fmt.Sprintf(rows, 2), `UPDATE t SET loose = IF(id = 11, 'live', 'DRAFT') WHERE id IN (11, 12)`)
		s.CatchUp()

		var got []string
		for _, r := range s.Records("t") {
			got = append(got, r.Op+r.Key)
		}
		want := []string{`r{"id":12}`, `c{"id":22}`, `c{"id":11}`, `d{"id":12}`, `-{"id":12}`}
		if !slices.Equal(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	})
}

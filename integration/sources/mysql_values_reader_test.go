package sources

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/column"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/rows"
	"github.com/headgate-cdc/headgate/integration/harness"
)

// valueTable is a table that a test reads both by SELECT and from the binlog. Its first column is its key, id.
type valueTable struct {
	*harness.MySQLSession
	source *harness.MySQL
	name   string
	// reader has the session settings of a copy.
	reader *harness.MySQLSession
}

// newValueTable creates a table, and returns it with a session that is not in strict mode.
func newValueTable(t *testing.T, source *harness.MySQL, name, definition string) *valueTable {
	t.Helper()
	source = source.For(t)
	table := &valueTable{MySQLSession: source.Connect(), source: source, name: name, reader: source.Connect()}
	table.reader.Exec("SET character_set_results = binary, time_zone = '+00:00', sql_mode = 'ALLOW_INVALID_DATES'")
	table.Exec("SET time_zone = '+00:00', sql_mode = 'ALLOW_INVALID_DATES'",
		fmt.Sprintf("CREATE TABLE %s (id INT PRIMARY KEY, %s)", name, definition))
	return table
}

func (v *valueTable) catalog() (columns []column.Column, err error) {
	number := func(text string) int64 {
		n, _ := strconv.ParseInt(text, 10, 64)
		return n
	}
	for _, r := range v.Query(`SELECT column_name, data_type, column_type, IFNULL(character_set_name, ''),
			IFNULL(collation_name, ''), extra, is_nullable, ISNULL(column_default), column_default, character_octet_length,
			character_maximum_length, numeric_precision, numeric_scale, datetime_precision
		FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = '` + v.name + `'
		ORDER BY ordinal_position`) {
		row := column.CatalogRow{
			Name: r[0], DataType: r[1], ColumnType: r[2], Charset: r[3], Collation: r[4], Extra: r[5], Nullable: r[6] == "YES",
			OctetLength: number(r[9]), CharLength: number(r[10]),
			Precision: number(r[11]), Scale: number(r[12]), TimePrecision: number(r[13]),
		}
		if r[7] == "0" {
			row.Default = &r[8]
		}
		c, err := column.FromCatalog(row, v.source.Flavor.IsMariaDB())
		if err != nil {
			return nil, err
		}
		columns = append(columns, c)
	}
	return columns, nil
}

// copied reads the rows as a copy does. clauses follow the table's name.
func (v *valueTable) copied(clauses string) (found []event.Row) {
	v.TB.Helper()
	columns := harness.Must(v.catalog())(v.TB)
	var selects []string
	for _, c := range columns {
		selects = append(selects, c.Select())
	}
	query := fmt.Sprintf("SELECT %s FROM %s %s", strings.Join(selects, ", "), v.name, clauses)
	result := harness.Must(v.reader.Conn.Execute(query))(v.TB)
	defer result.Close()
	reader := column.NewTextReader(columns, nil)
	for _, packet := range result.RowDatas {
		row, _ := harness.Must(reader.Row(packet))(v.TB).Clone()
		found = append(found, row)
	}
	return found
}

// loggedEvent is an event of the binlog.
type loggedEvent struct {
	eventType byte
	body      []byte
}

// logged returns the table's table maps and row events.
func (v *valueTable) logged() (events []loggedEvent) {
	const magicBytes, headerBytes, checksumBytes = 4, 19, 4
	files := v.Query("SHOW BINARY LOGS")
	log := harness.Must(os.ReadFile(filepath.Join(v.source.Server.DataDir(), files[len(files)-1][0])))(v.TB)
	isOurs := false
	for log = log[magicBytes:]; len(log) > 0; {
		size := binary.LittleEndian.Uint32(log[9:])
		e := loggedEvent{log[4], log[headerBytes : size-checksumBytes]}
		log = log[size:]
		if e.eventType == tableMapEvent {
			_, _, name, err := rows.TableName(e.body)
			harness.Check(v.TB, err)
			isOurs = string(name) == v.name
		}
		if isOurs && (e.eventType == tableMapEvent || rows.IsRowsEvent(e.eventType)) {
			events = append(events, e)
		}
	}
	return events
}

const tableMapEvent = 19

func (v *valueTable) tableMap(body []byte) *rows.TableMap {
	v.TB.Helper()
	server := rows.Server{IsMariaDB: v.source.Flavor.IsMariaDB(), Charsets: map[uint64]string{}}
	for _, r := range v.Query("SELECT id, character_set_name FROM information_schema.collations WHERE id IS NOT NULL") {
		server.Charsets[harness.Must(strconv.ParseUint(r[0], 10, 64))(v.TB)] = r[1]
	}
	return harness.Must(rows.ParseTableMap(body, server))(v.TB)
}

// decoder checks that a table map describes the columns just as the catalog does.
func (v *valueTable) decoder(tableMap []byte) *rows.Decoder {
	v.TB.Helper()
	catalog := harness.Must(v.catalog())(v.TB)
	m := v.tableMap(tableMap)
	columns := harness.Must(m.Columns(func(name string) string {
		return catalog[slices.IndexFunc(catalog, func(c column.Column) bool { return c.Name == name })].Declared()
	}))(v.TB)
	if len(columns) != len(catalog) {
		v.TB.Fatalf("the table map has the columns %q, and the catalog has %d", m.Names(), len(catalog))
	}
	for i, c := range columns {
		if diff := cmp.Diff(catalog[i].Event(), c.WithDefaultOf(catalog[i]).Event()); diff != "" {
			v.TB.Errorf("a column differs (-catalog +table map):\n%s", diff)
		}
	}
	return rows.NewDecoder(m, columns)
}

// streamed applies the table's changes in the binlog, and returns the rows by their ids.
// It checks that each old row is the last new one.
func (v *valueTable) streamed() map[string]event.Row {
	v.TB.Helper()
	events := v.logged()
	decoder := v.decoder(events[0].body)
	table := map[string]event.Row{}
	apply := func(before, after event.Row) error {
		if before != nil {
			v.requireSame("an old row", table[string(before[0].Text)], before)
			delete(table, string(before[0].Text))
		}
		if after != nil {
			table[string(after[0].Text)], _ = after.Clone()
		}
		return nil
	}
	for _, e := range events {
		if e.eventType != tableMapEvent {
			harness.Check(v.TB, decoder.Decode(harness.Must(rows.ParseEvent(e.eventType, e.body))(v.TB), apply))
		}
	}
	return table
}

// agreed returns the rows in the order of their ids, once it has checked that the copy and the stream agree.
func (v *valueTable) agreed() []event.Row {
	v.TB.Helper()
	copied, streamed := v.copied("ORDER BY id"), v.streamed()
	if len(copied) != len(streamed) {
		v.TB.Fatalf("the copy has %d rows, and the stream %d", len(copied), len(streamed))
	}
	for _, row := range copied {
		v.requireSame("the stream", row, streamed[string(row[0].Text)])
	}
	return copied
}

func (v *valueTable) requireSame(where string, want, got event.Row) {
	v.TB.Helper()
	for i := range want {
		if want[i].Form != got[i].Form || string(want[i].Text) != string(got[i].Text) ||
			string(want[i].Raw) != string(got[i].Raw) {
			v.TB.Fatalf("%s, row %s: %s has\n%.900q (raw %.90q), want\n%.900q (raw %.90q)",
				harness.Must(v.catalog())(v.TB)[i].Event().Type, want[0].Text, where,
				got[i].Text, got[i].Raw, want[i].Text, want[i].Raw)
		}
	}
}

// The texts that stand for a value that has none.
const (
	nullText  = "<null>"
	unfitText = "<unfit>"
)

func textOfValue(v event.Value) string {
	switch v.Form {
	case event.Null:
		return nullText
	case event.Unfit:
		return unfitText
	default:
		return string(v.Text)
	}
}

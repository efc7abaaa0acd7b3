package harness

import (
	"fmt"
	"strings"
)

// TableShape is a table t, and a row for it in terms of a number n.
type TableShape struct{ columns, values string }

// A row of NarrowTable has about 150 bytes in 8 columns, and one of WideTable 1,100 in 50.
var (
	NarrowTable = TableShape{
		`customer integer, total numeric(12, 2), paid boolean, placed_at timestamptz, token uuid, status text, note text`,
		`n % 50000, n % 100000 / 100.0, n % 3 = 0, clock_timestamp(), md5(n::text)::uuid, 'placed', 'note ' || md5(n || 'n')`,
	}
	WideTable = NarrowTable.times(7)
)

func (s TableShape) times(count int) TableShape {
	var columns, values []string
	for i := range count {
		for column := range strings.SplitSeq(strings.ReplaceAll(s.columns, "12, 2", "12,2"), ", ") {
			columns = append(columns, strings.Replace(column, " ", fmt.Sprint("_", i, " "), 1))
		}
		values = append(values, strings.NewReplacer("n %", fmt.Sprintf("(n + %d) %%", 7919*i), "md5(n",
			fmt.Sprintf("md5('%d:' || n", i)).Replace(s.values))
	}
	return TableShape{strings.Join(columns, ", "), strings.Join(values, ", ")}
}

// Table returns the statements that make the table.
func (s TableShape) Table() string {
	return `CREATE SEQUENCE ids; CREATE TABLE t (id bigint PRIMARY KEY, ` + s.columns + `)`
}

// Insert returns a statement that adds so many rows, whose ids follow the last.
func (s TableShape) Insert(rows int) string {
	return fmt.Sprintf(`INSERT INTO t SELECT n, %s FROM (SELECT nextval('ids') n FROM generate_series(1, %d)) numbers`,
		s.values, rows)
}

package integration

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

// shape is a table t, and a row for it in terms of a number n.
type shape struct{ columns, values string }

// narrow has about 150 bytes in 8 columns, and wide 1,100 in 50.
var (
	narrow = shape{
		`customer integer, total numeric(12, 2), paid boolean, placed_at timestamptz, token uuid, status text, note text`,
		`n % 50000, n % 100000 / 100.0, n % 3 = 0, clock_timestamp(), md5(n::text)::uuid, 'placed', 'note ' || md5(n || 'n')`,
	}
	wide = narrow.times(7)
)

func (s shape) times(count int) shape {
	var columns, values []string
	for i := range count {
		for column := range strings.SplitSeq(strings.ReplaceAll(s.columns, "12, 2", "12,2"), ", ") {
			columns = append(columns, strings.Replace(column, " ", fmt.Sprint("_", i, " "), 1))
		}
		values = append(values, strings.NewReplacer("n %", fmt.Sprintf("(n + %d) %%", 7919*i), "md5(n", fmt.Sprintf("md5('%d:' || n", i)).Replace(s.values))
	}
	return shape{strings.Join(columns, ", "), strings.Join(values, ", ")}
}

func (s shape) table() string {
	return `CREATE SEQUENCE ids; CREATE TABLE t (id bigint PRIMARY KEY, ` + s.columns + `)`
}

// insert returns a statement that adds so many rows, whose ids follow the last.
func (s shape) insert(rows int) string {
	return fmt.Sprintf(`INSERT INTO t SELECT n, %s FROM (SELECT nextval('ids') n FROM generate_series(1, %d)) numbers`, s.values, rows)
}

// fill adds rows in transactions of a size.
func (s *sourceServer) fill(of shape, rows, perTransaction int) idRange {
	s.tb.Helper()
	added := s.nextRows(rows)
	s.exec(fmt.Sprintf(`DO $$ BEGIN FOR i IN 1..%d LOOP %s; COMMIT; END LOOP; END $$`, rows/perTransaction, of.insert(perTransaction)))
	return added
}

// pgbench runs a statement a number of times at a rate, on a few connections, until that is done or ctx ends. wait returns then.
func (d *database) pgbench(ctx context.Context, sql string, count, perSecond int) (wait func()) {
	const clients = 4
	cmd := exec.CommandContext(ctx, filepath.Join(programs.PostgresBin, "pgbench"), "--no-vacuum", "--protocol=prepared", "--file=-",
		"--client", strconv.Itoa(clients), "--transactions", strconv.Itoa(count/clients), "--rate", strconv.Itoa(perSecond), d.url)
	var output bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(sql), &output, &output
	check(d.tb, cmd.Start())
	return func() {
		if err := cmd.Wait(); err != nil && ctx.Err() == nil {
			d.tb.Fatalf("pgbench: %v: %s", err, &output)
		}
	}
}

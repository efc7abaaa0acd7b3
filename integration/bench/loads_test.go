package bench

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/headgate-cdc/headgate/integration/harness"
)

// fillTable adds rows in transactions of a size.
func fillTable(s *harness.Source, of harness.TableShape, rows, perTransaction int) idRange {
	s.TB.Helper()
	added := nextRows(s, rows)
	s.Exec(fmt.Sprintf(`DO $$ BEGIN FOR i IN 1..%d LOOP %s; COMMIT; END LOOP; END $$`, rows/perTransaction,
		of.Insert(perTransaction)))
	return added
}

// pgbench runs a statement a number of times at a rate, on a few connections, until that is done or ctx ends. wait
// returns then.
func pgbench(ctx context.Context, d *harness.Database, sql string, count, perSecond int) (wait func()) {
	const clients = 4
	cmd := exec.CommandContext(ctx, filepath.Join(harness.Programs(d.TB).PostgresBin, "pgbench"), "--no-vacuum",
		"--protocol=prepared", "--file=-",
		"--client", strconv.Itoa(clients), "--transactions", strconv.Itoa(count/clients), "--rate", strconv.Itoa(perSecond),
		d.URL)
	var output bytes.Buffer
	cmd.Stdin = strings.NewReader(sql)
	cmd.Stdout = &output
	cmd.Stderr = &output
	harness.Check(d.TB, cmd.Start())
	return func() {
		if err := cmd.Wait(); err != nil && ctx.Err() == nil {
			d.TB.Fatalf("pgbench: %v: %s", err, &output)
		}
	}
}

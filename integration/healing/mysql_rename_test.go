package healing

import (
	"slices"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/harness"
)

// The preflight's own tests have the cases, on each flavor. This one shows that what it remembers is stored.
func TestRenamedMySQLTablesStayHidden(t *testing.T) {
	t.Parallel()
	source := harness.SharedMySQL(t, harness.MySQLFlavors()[0], `
		CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'one');
		CREATE TABLE users (id int PRIMARY KEY, name text, ssn text);
		CREATE TABLE secrets (id int PRIMARY KEY, pin text, card text)`)
	edits := []func(*connectors.Spec){
		harness.WithTables(harness.Excluding("users", "ssn"), connectors.TableEntry{Name: "*"}), excludingTables("secrets"),
	}
	p := harness.NewMySQLPipeline(source, edits...)
	p.Site.KeepRunning(harness.CatchUpSchedule)
	run := harness.NewMySQLStandalone(t, source, edits...)
	run.RequireEqual("t")

	source.Exec(`ALTER TABLE users RENAME COLUMN ssn TO tax_id, RENAME TO people; RENAME TABLE secrets TO plain;
		INSERT INTO t VALUES (2, 'two')`)
	p.AwaitEqual("t")
	p.AwaitStatus(func(s connectors.Status) bool {
		var skipped []string
		for _, table := range s.Skipped {
			skipped = append(skipped, table.Table)
		}
		slices.Sort(skipped)
		return slices.Equal(skipped, []string{source.Database + ".people", source.Database + ".plain"})
	})
	// The run ends in an error, because users has gone.
	_, log, _ := run.Try("--until-caught-up")
	if !harness.ContainsAll(log, ".people has the columns of", "may be that table under") {
		t.Errorf("the run has not skipped both:\n%s", log)
	}
}

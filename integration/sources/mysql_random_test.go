package sources

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/harness"
)

var (
	seeds     = flag.Uint64("seeds", 1, "how many random workloads to run on each flavor of MySQL")
	firstSeed = flag.Uint64("seed", 0, "the first one's seed")
)

// The tables are as harness.RandomTable describes them.
const randomSchema = `CREATE TABLE signals (id int AUTO_INCREMENT PRIMARY KEY, type text, data text);
	CREATE TABLE numbers (g int PRIMARY KEY);
	INSERT INTO numbers WITH RECURSIVE s (g) AS (SELECT 0 UNION ALL SELECT g + 1 FROM s WHERE g < 399) SELECT g FROM s;
	CREATE TABLE t (id int PRIMARY KEY, n bigint NOT NULL, big text, email varchar(80),
		secret varchar(80) DEFAULT 'secret');
	CREATE TABLE whole LIKE t;
	CREATE TABLE p LIKE t;
	ALTER TABLE p PARTITION BY RANGE (id) (PARTITION p0 VALUES LESS THAN (100), PARTITION p1 VALUES LESS THAN (200),
		PARTITION p2 VALUES LESS THAN MAXVALUE);
	CREATE TABLE keyless LIKE t;
	ALTER TABLE keyless DROP PRIMARY KEY, ADD INDEX (id)`

const fillRandomTable = `INSERT INTO $t (id, n, big, email)
	SELECT g, $next, IF(g % 3 = 0, REPEAT(1000 + g, 700), NULL), CONCAT(g, '@mail') FROM numbers`

// randomSetup is what a seed decides of its server and its connector.
type randomSetup struct {
	compact, asks, compresses bool
	// copiesFirst says that the first snapshot ends before the writes begin.
	copiesFirst bool
}

// newRandomSetup varies with the flavor too, so that one seed has the first snapshot both before and under writes.
func newRandomSetup(flavor harness.MySQLFlavor, seed uint64) randomSetup {
	return randomSetup{
		compact: seed%3 == 2, asks: seed%7 < 2, compresses: seed%5 == 1 || seed%5 == 4,
		copiesFirst: (seed%2 == 0) == flavor.IsMariaDB(),
	}
}

func (r randomSetup) tables() []string {
	if r.compact {
		return []string{"t", "p", "whole"}
	}
	return []string{"t", "p", "whole", harness.RandomKeyless}
}

// serverFlags makes the binlog rotate often. Outside strict mode, a change of a column's type can change its values.
func (r randomSetup) serverFlags() []string {
	flags := []string{"--max-binlog-size=512K", "--sql-mode=", "--transaction-isolation=READ-COMMITTED"}
	if r.compresses {
		flags = append(flags, "--loose-binlog-transaction-compression=ON", "--loose-log-bin-compress=ON")
	}
	return flags
}

func (r randomSetup) apply(spec *connectors.Spec) {
	spec.SignalTable = "signals"
	spec.Topics.Compact = r.compact
	spec.Topics.Partitions = 3
	spec.Tables = nil
	for _, table := range r.tables() {
		entry := harness.RandomEntry(table)
		if table != "whole" {
			entry.Where = harness.RandomFilter
		}
		spec.Tables = append(spec.Tables, entry)
	}
	if !r.asks {
		spec.OnDrop = connectors.DeleteOnDrop
	}
}

func TestMySQLRandomWorkloadWithSnapshotsAndRestartsEndsEqual(t *testing.T) {
	t.Parallel()
	harness.EachMySQL(t, func(t *testing.T, flavor harness.MySQLFlavor) {
		for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
				t.Parallel()
				testRandomWorkload(t, flavor, seed)
			})
		}
	})
}

func testRandomWorkload(t *testing.T, flavor harness.MySQLFlavor, seed uint64) {
	setup := newRandomSetup(flavor, seed)
	db := newRandomDatabase(harness.NewMySQL(t, flavor, randomSchema, setup.serverFlags()...), setup.tables())
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the upheavals were:\n%s", strings.Join(db.upheavals, "\n"))
		}
	})
	even, odd := db.newWriter(seed, 0), db.newWriter(seed, 1)
	for _, table := range db.tables {
		harness.Check(t, even.runAlone(table, fillRandomTable))
	}

	s := harness.NewMySQLStandalone(t, db.MySQL, setup.apply)
	if setup.copiesFirst {
		s.CatchUp()
	}
	s.RunAndKillUnderWrites(harness.RandomWorkload{
		Seed: seed, Writers: []harness.RandomWriter{even.write, odd.write}, Starting: &db.starting,
	})

	s.CatchUpAnsweringDeletions()
	for _, table := range db.tables {
		truth := db.truthOf(table)
		// While the first snapshot runs, a key may come first as an update or a delete.
		truth.IsChained = table == "whole" && setup.copiesFirst
		s.RequireTrueTo(truth)
	}
	s.CatchUp("--verify")
}

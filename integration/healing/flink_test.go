//go:build consumers

package healing

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/headgate-cdc/headgate/integration/harness"
)

//go:embed testdata/flink/pom.xml
var flinkPOM []byte

// flinkTotals takes the topic, the broker's address, and a login. Each partition of the topic is
// in order, so once the job has counted the markers, it has read all that came before them.
const flinkTotals = `CREATE TABLE t (id INT, n BIGINT, v STRING) WITH (
	'connector' = 'kafka', 'topic' = '%s', 'scan.startup.mode' = 'earliest-offset',
	'format' = 'debezium-json', 'debezium-json.schema-include' = 'true',
	'properties.bootstrap.servers' = '%s', 'properties.isolation.level' = 'read_committed',
	'properties.security.protocol' = 'SASL_PLAINTEXT', 'properties.sasl.mechanism' = 'SCRAM-SHA-512',
	'properties.sasl.jaas.config' =
	'org.apache.kafka.common.security.scram.ScramLoginModule required username=%q password=%q;')

CREATE TABLE totals (markers BIGINT, total_rows BIGINT, total_n BIGINT) WITH ('connector' = 'print')

INSERT INTO totals SELECT coalesce(sum(id) FILTER (WHERE v = 'marker'), 0), count(*), sum(n) FROM t`

// flinkJob is Flink SQL in a mini cluster of its own. It counts the rows of a connector's table t, and sums their
// column n.
type flinkJob struct {
	tb      testing.TB
	process *harness.Process
}

// totals is a table's count(*) and sum(n).
type totals struct{ Rows, Sum int64 }

func startFlink(tb testing.TB, from *harness.Connector) *flinkJob {
	tb.Helper()
	dir, login := tb.TempDir(), from.Tenant.Kafka
	statements := filepath.Join(dir, "totals.sql")
	harness.Check(tb,
		os.WriteFile(statements, fmt.Appendf(nil, flinkTotals, from.Topic("t"), harness.Stack(tb).Kafka.Address(),
			login.Username, login.Password), 0o600))
	jvm := append(slices.Clone(harness.QuickJVM), "-Djava.io.tmpdir="+dir, "--add-opens=java.base/java.util=ALL-UNNAMED",
		"--add-opens=java.base/java.lang=ALL-UNNAMED")
	return &flinkJob{
		tb, harness.Spawn(tb, harness.Java(context.Background(), tb, jvm, harness.Jars(tb, "flink=1.20.1", flinkPOM),
			"testdata/flink/RunSql.java", statements)),
	}
}

// printedTotals matches the rows that the job inserts or updates to, and not those that it retracts.
var printedTotals = regexp.MustCompile(`(?m)^\+[IU]\[(\d+), (-?\d+), (-?\d+|null)\]$`)

// awaitMarkers returns the latest totals once the ids of the rows whose v is "marker" add up to markers, or an error if
// the job fails.
func (j *flinkJob) awaitMarkers(markers int) (latest totals, failure error) {
	j.tb.Helper()
	harness.Eventually(j.tb, func() error {
		ended := j.process.Ended()
		log := j.process.Log()
		if ended {
			failure = fmt.Errorf("the job has failed: %s", lastCause(log))
			return nil
		}
		printed := printedTotals.FindAllStringSubmatch(log[max(len(log)-4096, 0):], -1)
		if len(printed) == 0 {
			return fmt.Errorf("the job has printed no totals: %.2000s", log)
		}
		last := printed[len(printed)-1]
		var counted int
		_, err := fmt.Sscan(last[1]+" "+last[2]+" "+last[3], &counted, &latest.Rows, &latest.Sum)
		return harness.Unless(err == nil && counted == markers,
			"the job is at %s, and the markers add up to %d", last[0], markers)
	})
	return latest, failure
}

//go:build consumers

package healing

import (
	_ "embed"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-cdc/headgate/integration/harness"
)

//go:embed testdata/jdbc-sink/pom.xml
var jdbcSinkPOM []byte

func startConnectForSinks(tb testing.TB) *harness.KafkaConnect {
	tb.Helper()
	// The sink has jars of its own, since its version of Debezium is not that of the source connector.
	jars := harness.Jars(tb, "debezium-jdbc=3.3.1", jdbcSinkPOM)
	return harness.StartKafkaConnectAs(tb, jars, "ConnectStandalone", harness.QuickJVM,
		"offset.storage.file.filename="+filepath.Join(tb.TempDir(), "offsets"))
}

// jdbcSink is Debezium's JDBC sink. It keeps the table t of a replica from a connector's topic for t.
type jdbcSink struct {
	worker  *harness.KafkaConnect
	from    *harness.Connector
	name    string
	replica *harness.Source
}

// startJDBCSink makes a replica with a schema. evolution is the sink's schema.evolution: none or basic.
func startJDBCSink(c *harness.KafkaConnect, from *harness.Connector, schema, evolution string) *jdbcSink {
	c.TB.Helper()
	s := &jdbcSink{
		worker: c, from: from, name: from.Tenant.Name + "-" + evolution, replica: harness.NewSource(c.TB, schema),
	}
	c.Run(map[string]string{
		"name": s.name, "connector.class": "io.debezium.connector.jdbc.JdbcSinkConnector", "topics": from.Topic("t"),
		"connection.url":      fmt.Sprintf("jdbc:postgresql://127.0.0.1:%d/app", s.replica.Server.Port),
		"connection.username": "app", "connection.password": harness.SourcePassword,
		"insert.mode": "upsert", "primary.key.mode": "record_key", "delete.enabled": "true", "truncate.enabled": "true",
		"collection.name.format": "t", "schema.evolution": evolution, "consumer.override.isolation.level": "read_committed",
	})
	s.awaitTask()
	return s
}

// awaitTask waits until the sink has a task. A standalone worker can deadlock if it is asked for more while it starts
// one.
func (s *jdbcSink) awaitTask() {
	s.worker.TB.Helper()
	harness.Eventually(s.worker.TB, func() error {
		status := s.status()
		return harness.Unless(strings.Contains(status, `"id":0`), "the sink is %s", status)
	})
}

func (s *jdbcSink) status() string {
	status, _ := s.worker.Try(http.MethodGet, "/connectors/"+s.name+"/status", "")
	return status
}

// stop returns once the sink reads no more.
func (s *jdbcSink) stop() {
	s.worker.TB.Helper()
	harness.Must(s.worker.Try(http.MethodPut, "/connectors/"+s.name+"/stop", ""))(s.worker.TB)
	harness.Eventually(s.worker.TB, func() error {
		status := s.status()
		return harness.Unless(harness.ContainsAll(status, "STOPPED", `"tasks":[]`), "the sink is %s", status)
	})
}

func (s *jdbcSink) resume() {
	s.worker.TB.Helper()
	harness.Must(s.worker.Try(http.MethodPut, "/connectors/"+s.name+"/resume", ""))(s.worker.TB)
	s.awaitTask()
}

// catchUp waits until the sink has applied all that the topic holds now. It returns an error if the sink fails.
func (s *jdbcSink) catchUp() (failure error) {
	tb, topic := s.worker.TB, s.from.Topic("t")
	tb.Helper()
	last := map[int32]int64{}
	s.from.Tenant.Scan(topic, func(r *kgo.Record) {
		if r.Value != nil {
			last[r.Partition] = r.Offset
		}
	})
	admin := harness.KafkaAdmin(tb)
	harness.Eventually(tb, func() error {
		if status := s.status(); strings.Contains(status, "FAILED") {
			failure = fmt.Errorf("the sink has failed: %s", lastCause(strings.ReplaceAll(status, `\n`, "\n")))
			return nil
		}
		committed, err := admin.FetchOffsets(tb.Context(), "connect-"+s.name)
		for partition, offset := range last {
			if at, _ := committed.Lookup(topic, partition); at.At <= offset {
				return fmt.Errorf("the sink is at %d of %d in partition %d (%w)", at.At, offset, partition, err)
			}
		}
		return nil
	})
	return failure
}

// lastCause returns the beginning of the innermost exception in a Java stack trace.
func lastCause(trace string) string {
	return fmt.Sprintf("%.1000s", trace[max(strings.LastIndex(trace, "Caused by"), 0):])
}

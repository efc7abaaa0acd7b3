package bench

import (
	"errors"
	"flag"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/internal/debezium"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
	"github.com/headgate-cdc/headgate/internal/localstack"
	"github.com/headgate-cdc/headgate/tenants"
)

var (
	alone   = flag.Bool("alone", false, "leave Debezium out of the benchmarks")
	against = flag.String("against", "", "a commit whose Headgate also runs the benchmarks of throughput")
)

// database is a source with a table t, and all that the benchmarks do differently for each kind of server.
type database interface {
	// schema names the one that t is in.
	schema() string
	// config is Debezium's for t, with some more settings as NAME=VALUE.
	config(name string, settings []string) map[string]string
	// startStreaming starts a feed, and returns once the feed reads the log.
	startStreaming(f *feed)
	// awaitStopped waits until a connector of Debezium's that was asked to stop has done so.
	awaitStopped(c *harness.KafkaConnect, name string)
	// forget removes what a connector of Debezium's has left on the server.
	forget(name string)

	// fill adds rows in transactions of a size.
	fill(rows, perTransaction int) idRange
	// fillAndDrain is fill that also adds the baseline: how fast a client that does nothing else gets those changes.
	fillAndDrain(f *figures, rows, perTransaction int) idRange
	// analyze prepares t to be copied.
	analyze()
	// scan adds the baseline: how fast a client that does nothing else gets all of t, which has so many rows.
	scan(f *figures, rows int)
}

// contender gets the table t of a source into Kafka.
type contender struct {
	name string
	// exact says that it must send no row twice.
	exact bool
	// open makes a connector, and returns once its topic is named. settings are as for the source's config.
	open func(tb testing.TB, source database, settings ...string) *feed
}

// feed is a contender's connector. It is not running until start.
type feed struct {
	*contender
	topic, slot         string
	process             *harness.Process
	start, stop, remove func()
	// profileAddress is empty unless the process serves profiles.
	profileAddress string
}

// sameRecords is what all contenders are given, so that they write the same records.
var sameRecords = []string{
	"topic.creation.default.partitions=1", "extended.headers.enabled=false",
	"key.converter.schemas.enable=false", "value.converter.schemas.enable=false", "snapshot.mode=no_data",
}

var withSchemas = []string{"key.converter.schemas.enable=true", "value.converter.schemas.enable=true"}

// unlimited keeps a tenant's limits from setting the pace.
var unlimited = tenants.Overrides{
	StorageBytes: new(tenants.TiB), WriteBytesPerSecond: new(tenants.GiB), ReadBytesPerSecond: new(tenants.GiB),
}

// benchSite runs the release build, and without the tests' proxy, which would take CPU from the broker.
func benchSite(tb testing.TB) *harness.Site {
	tb.Helper()
	return benchSiteOf(tb, harness.ReleaseBinary(tb))
}

func benchSiteOf(tb testing.TB, program string) *harness.Site {
	tb.Helper()
	// The broker then notes when each record and each commit arrives, so that no consumer need run meanwhile.
	harness.Must(harness.KafkaAdmin(tb).AlterBrokerConfigs(tb.Context(),
		[]kadm.AlterConfig{{Name: "log.message.timestamp.type", Value: new("LogAppendTime")}}))(tb)
	warmBroker.Do(func() { exerciseBroker(tb) })
	site := harness.PlanSite(tb, program, "HEADGATE_KAFKA_BROKERS="+harness.Stack(tb).Kafka.Address())
	site.StartServer()
	return site
}

var warmBroker sync.Once

// exerciseBroker writes many small transactions, so that the broker's JVM is not still compiling during a measurement.
func exerciseBroker(tb testing.TB) {
	var writers sync.WaitGroup
	defer writers.Wait()
	for range 4 {
		topic := "warm-" + secret.NewID()
		harness.Must(harness.KafkaAdmin(tb).CreateTopic(tb.Context(), 1, 1, nil, topic))(tb)
		writer := harness.KafkaClient(tb, localstack.KafkaAdmin, harness.Stack(tb).Kafka.Password, kgo.TransactionalID(topic),
			kgo.DefaultProduceTopic(topic),
			kgo.ProducerBatchCompression(kgo.ZstdCompression()), kgo.ProducerBatchMaxBytes(4<<10))
		writers.Go(func() {
			for end := time.Now().Add(30 * time.Second); time.Now().Before(end); {
				err := writer.BeginTransaction()
				for range 50 {
					writer.Produce(tb.Context(), &kgo.Record{
						Key: []byte(topic), Value: make([]byte, 700), Headers: []kgo.RecordHeader{{Key: topic}},
					}, nil)
				}
				err = errors.Join(err, writer.Flush(tb.Context()), writer.EndTransaction(tb.Context(), kgo.TryCommit))
				if err != nil {
					tb.Error(err)
					return
				}
			}
		})
	}
}

// headgate starts a new worker each time.
func headgate(b *testing.B) *contender { return headgateAt(benchSite(b), "Headgate") }

// earlierHeadgate returns the one that the flag -against names, as a list of one, or of none.
func earlierHeadgate(b *testing.B) []*contender {
	if *against == "" {
		return nil
	}
	return []*contender{headgateAt(benchSiteOf(b, harness.BinaryOfCommit(b, *against)), "Earlier")}
}

func headgateAt(s *harness.Site, name string) *contender {
	owner := s.Onboard("", unlimited)
	c := &contender{name: name, exact: true}
	c.open = func(tb testing.TB, source database, settings ...string) *feed {
		conversion := debezium.Convert(source.config("c"+secret.NewID()[:8], slices.Concat(sameRecords, settings)))
		harness.Check(tb, conversion.Err())
		made := owner.CreateConnector(conversion.Spec)
		made.Schema = source.schema()
		made.AwaitProvisioned()
		f := &feed{contender: c, topic: made.Topic("t"), slot: made.Slot}
		f.start = func() { f.process = s.StartWorker(f.serveProfiles()...) }
		f.stop = func() { f.process.Terminate() }
		f.remove = func() {
			made.Delete(client.DeleteTopics)
			made.AwaitGone()
		}
		return f
	}
	return c
}

// connectJVM is what Kafka's own connect-distributed.sh gives.
var connectJVM = []string{
	"-Xms256M", "-Xmx2G", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20", "-XX:InitiatingHeapOccupancyPercent=35",
	"-XX:+ExplicitGCInvokesConcurrent", "-XX:MaxInlineLevel=15",
}

var (
	sameCompression = []string{"producer.override.compression.type=zstd", "producer.override.compression.zstd.level=1"}

	tunedForThroughput = slices.Concat(sameCompression, []string{
		"max.batch.size=8192", "max.queue.size=32768", "poll.interval.ms=10", "incremental.snapshot.chunk.size=16384",
		"producer.override.batch.size=524288", "producer.override.linger.ms=20",
	})
	tunedForLatency = slices.Concat(sameCompression, []string{"poll.interval.ms=5", "producer.override.linger.ms=0"})
)

// startBenchConnect returns nil if Debezium is left out.
func startBenchConnect(b *testing.B, exactlyOnce bool) *harness.KafkaConnect {
	if *alone {
		return nil
	}
	support := "disabled"
	if exactlyOnce {
		support = "enabled"
	}
	properties := fmt.Sprintf("offset.flush.interval.ms=60000\ngroup.id=%s\nexactly.once.source.support=%s\n",
		secret.NewID(), support)
	for _, store := range []string{"config", "offset", "status"} {
		properties += fmt.Sprintf(
			"%[1]s.storage.topic=%[2]s\n%[1]s.storage.replication.factor=1\n%[1]s.storage.partitions=1\n", store, secret.NewID(),
		)
	}
	return harness.StartKafkaConnectAs(b, harness.DebeziumJars(b), "ConnectDistributed", connectJVM, properties)
}

// debeziumRival returns Debezium with some settings, as a list of one, or of none if c is nil. Its JVM lasts, and so
// stays warm.
func debeziumRival(c *harness.KafkaConnect, name string, tuning ...string) []*contender {
	if c == nil {
		return nil
	}
	rival := &contender{name: name}
	rival.open = func(tb testing.TB, source database, settings ...string) *feed {
		id := "d" + secret.NewID()[:8]
		f := &feed{contender: rival, topic: id + "." + source.schema() + ".t", slot: id, process: c.Process}
		harness.Must(harness.KafkaAdmin(tb).CreateTopic(tb.Context(), 1, 1, nil, f.topic))(tb)
		ask := func(method, action string) {
			harness.Eventually(tb, func() error { // it refuses while it rebalances
				_, err := c.Try(method, "/connectors/"+id+action, "")
				return err
			})
		}
		f.start = func() {
			c.Run(source.config(id, slices.Concat(sameRecords, tuning, settings)))
			f.start = func() { ask(http.MethodPut, "/resume") }
		}
		f.stop = func() {
			ask(http.MethodPut, "/stop")
			source.awaitStopped(c, id)
		}
		f.remove = func() {
			ask(http.MethodDelete, "")
			source.forget(id)
			harness.Must(harness.KafkaAdmin(tb).DeleteTopic(tb.Context(), f.topic))(tb)
		}
		return f
	}
	return []*contender{rival}
}

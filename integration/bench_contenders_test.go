package integration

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
	"github.com/headgate-cdc/headgate/internal/debezium"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
	"github.com/headgate-cdc/headgate/internal/localstack"
	"github.com/headgate-cdc/headgate/tenants"
)

var alone = flag.Bool("alone", false, "leave Debezium out of the benchmarks")

// contender gets the table t of a source into Kafka.
type contender struct {
	name string
	// exact says that it must send no row twice.
	exact bool
	// open makes a connector, and returns once its topic is named. settings are debeziumConfig's.
	open func(tb testing.TB, source *sourceServer, settings ...string) *feed
}

// feed is a contender's connector. It is not running until start.
type feed struct {
	*contender
	topic, slot         string
	process             *process
	start, stop, remove func()
}

// sameRecords is what all contenders are given, so that they write the same records.
var sameRecords = []string{
	"schema.include.list=", "table.include.list=public.t", "topic.creation.default.partitions=1", "extended.headers.enabled=false",
	"key.converter.schemas.enable=false", "value.converter.schemas.enable=false", "snapshot.mode=no_data",
}

var withSchemas = []string{"key.converter.schemas.enable=true", "value.converter.schemas.enable=true"}

// unlimited keeps a tenant's limits from setting the pace.
var unlimited = tenants.Overrides{StorageBytes: new(tenants.TiB), WriteBytesPerSecond: new(tenants.GiB), ReadBytesPerSecond: new(tenants.GiB)}

func benchSource(tb testing.TB, schema string, settings ...string) *sourceServer {
	tb.Helper()
	return newSource(tb, schema, append([]string{"autovacuum=off", "checkpoint_timeout=1h", "max_wal_size=8GB", "shared_buffers=1GB"}, settings...)...)
}

// benchSite runs the release build, and without the tests' proxy, which would take CPU from the broker.
func benchSite(tb testing.TB) *site {
	tb.Helper()
	// The broker then notes when each record and each commit arrives, so that no consumer need run meanwhile.
	must(kafkaAdmin(tb).AlterBrokerConfigs(tb.Context(), []kadm.AlterConfig{{Name: "log.message.timestamp.type", Value: new("LogAppendTime")}}))(tb)
	warmBroker.Do(func() { exerciseBroker(tb) })
	return newReleaseSite(tb, "HEADGATE_KAFKA_BROKERS="+stack.Kafka.Address())
}

var warmBroker sync.Once

// exerciseBroker writes many small transactions, so that the broker's JVM is not still compiling during a measurement.
func exerciseBroker(tb testing.TB) {
	var writers sync.WaitGroup
	defer writers.Wait()
	for range 4 {
		topic := "warm-" + secret.NewID()
		must(kafkaAdmin(tb).CreateTopic(tb.Context(), 1, 1, nil, topic))(tb)
		writer := kafkaClient(tb, localstack.KafkaAdmin, stack.Kafka.Password, kgo.TransactionalID(topic), kgo.DefaultProduceTopic(topic),
			kgo.ProducerBatchCompression(kgo.ZstdCompression()), kgo.ProducerBatchMaxBytes(4<<10))
		writers.Go(func() {
			for end := time.Now().Add(30 * time.Second); time.Now().Before(end); {
				err := writer.BeginTransaction()
				for range 50 {
					writer.Produce(tb.Context(), &kgo.Record{Key: []byte(topic), Value: make([]byte, 700), Headers: []kgo.RecordHeader{{Key: topic}}}, nil)
				}
				if err := errors.Join(err, writer.Flush(tb.Context()), writer.EndTransaction(tb.Context(), kgo.TryCommit)); err != nil {
					tb.Error(err)
					return
				}
			}
		})
	}
}

// headgate starts a new worker each time.
func headgate(b *testing.B) *contender {
	s := benchSite(b)
	owner := s.onboard("", unlimited)
	c := &contender{name: "Headgate", exact: true}
	c.open = func(tb testing.TB, source *sourceServer, settings ...string) *feed {
		conversion := debezium.Convert(debeziumConfig(source, "c"+secret.NewID()[:8], slices.Concat(sameRecords, settings)...))
		check(tb, conversion.Err())
		made := owner.connect(conversion.Spec)
		made.awaitProvisioned()
		f := &feed{contender: c, topic: made.topic("t"), slot: made.slot}
		f.start = func() { f.process = s.startWorker() }
		f.stop = func() { f.process.stop() }
		f.remove = func() {
			made.delete(client.DeleteTopics)
			made.awaitGone()
		}
		return f
	}
	return c
}

// connectJVM is what Kafka's own connect-distributed.sh gives.
var connectJVM = []string{
	"-Xms256M", "-Xmx2G", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20", "-XX:InitiatingHeapOccupancyPercent=35", "-XX:+ExplicitGCInvokesConcurrent", "-XX:MaxInlineLevel=15",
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
func startBenchConnect(b *testing.B, exactlyOnce bool) *connect {
	if *alone {
		return nil
	}
	support := "disabled"
	if exactlyOnce {
		support = "enabled"
	}
	properties := fmt.Sprintf("offset.flush.interval.ms=60000\ngroup.id=%s\nexactly.once.source.support=%s\n", secret.NewID(), support)
	for _, store := range []string{"config", "offset", "status"} {
		properties += fmt.Sprintf("%[1]s.storage.topic=%[2]s\n%[1]s.storage.replication.factor=1\n%[1]s.storage.partitions=1\n", store, secret.NewID())
	}
	return startConnectAs(b, must(debeziumJars())(b), "ConnectDistributed", connectJVM, properties)
}

// rival returns Debezium with some settings, as a list of one, or of none if c is nil. Its JVM lasts, and so stays warm.
func (c *connect) rival(name string, tuning ...string) []*contender {
	if c == nil {
		return nil
	}
	rival := &contender{name: name}
	rival.open = func(tb testing.TB, source *sourceServer, settings ...string) *feed {
		id := "d" + secret.NewID()[:8]
		f := &feed{contender: rival, topic: id + ".public.t", slot: id, process: c.process}
		must(kafkaAdmin(tb).CreateTopic(tb.Context(), 1, 1, nil, f.topic))(tb)
		ask := func(method, action string) {
			eventually(tb, func() error { // it refuses while it rebalances
				_, err := c.try(method, "/connectors/"+id+action, "")
				return err
			})
		}
		f.start = func() {
			c.run(debeziumConfig(source, id, slices.Concat(sameRecords, tuning, settings)...))
			f.start = func() { ask(http.MethodPut, "/resume") }
		}
		f.stop = func() {
			ask(http.MethodPut, "/stop")
			source.await(`SELECT NOT EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = $1 AND active)`, id)
		}
		f.remove = func() {
			ask(http.MethodDelete, "")
			source.exec(`SELECT pg_drop_replication_slot('` + id + `')`)
			must(kafkaAdmin(tb).DeleteTopic(tb.Context(), f.topic))(tb)
		}
		return f
	}
	return []*contender{rival}
}

// startStreaming returns once the source has sent the feed all that it has.
func (f *feed) startStreaming(source *sourceServer) {
	f.start()
	source.admin.await(`SELECT state = 'streaming' FROM pg_replication_slots JOIN pg_stat_replication ON pid = active_pid WHERE slot_name = $1`, f.slot)
}

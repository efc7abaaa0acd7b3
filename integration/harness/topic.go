package harness

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/internal/localstack"
)

// KafkaCluster returns the way to the shared broker as its superuser, past any proxy.
func KafkaCluster(tb testing.TB) kafka.Cluster {
	tb.Helper()
	broker := Stack(tb).Kafka
	return kafka.Cluster{Brokers: []string{broker.Address()}, User: localstack.KafkaAdmin, Password: broker.Password}
}

// KafkaClient returns a client of the shared broker, which is closed when the test ends.
func KafkaClient(tb testing.TB, user, password string, options ...kgo.Opt) *kgo.Client {
	tb.Helper()
	client := Must(KafkaCluster(tb).As(user, password).Client(options...))(tb)
	tb.Cleanup(client.Close)
	return client
}

// KafkaAdmin returns a client of the shared broker as its superuser.
func KafkaAdmin(tb testing.TB) *kadm.Client {
	tb.Helper()
	return kadm.NewClient(KafkaClient(tb, localstack.KafkaAdmin, Stack(tb).Kafka.Password))
}

// KafkaClient returns a client with the tenant's own login.
func (t *Tenant) KafkaClient(options ...kgo.Opt) *kgo.Client {
	return KafkaClient(t.TB, t.Kafka.Username, t.Kafka.Password, options...)
}

// Topic returns the topic of a table in the connector's Schema.
func (c *Connector) Topic(table string) string {
	name := c.qualified(table)
	if i := slices.IndexFunc(c.Topics, func(t connectors.Topic) bool { return t.Table == name }); i >= 0 {
		return c.Topics[i].Name
	}
	return c.Prefix + "." + name
}

// Scan reads a topic to its present end, as the tenant and at read_committed.
func (t *Tenant) Scan(topic string, visit func(*kgo.Record)) {
	t.TB.Helper()
	ctx, cancel := context.WithTimeout(t.TB.Context(), 3*WaitLimit)
	defer cancel()
	reader := t.KafkaClient(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.KeepControlRecords(), kgo.FetchMaxPartitionBytes(256<<10))
	defer reader.Close()
	offsets := Must(kadm.NewClient(reader).ListEndOffsets(ctx, topic))(t.TB)
	Check(t.TB, offsets.Error())
	starts := Must(kadm.NewClient(reader).ListStartOffsets(ctx, topic))(t.TB)
	ends := map[int32]int64{}
	offsets.Each(func(o kadm.ListedOffset) {
		if start, _ := starts.Lookup(topic, o.Partition); o.Offset > start.Offset {
			ends[o.Partition] = o.Offset
		}
	})
	for len(ends) > 0 {
		fetches := reader.PollFetches(ctx)
		Check(t.TB, fetches.Err())
		for r := range fetches.RecordsAll() {
			if !r.Attrs.IsControl() {
				visit(r)
			}
			if r.Offset+1 >= ends[r.Partition] {
				delete(ends, r.Partition)
			}
		}
	}
}

// Poll waits for records.
func Poll(tb testing.TB, reader *kgo.Client) kgo.Fetches {
	tb.Helper()
	ctx, cancel := context.WithTimeout(tb.Context(), WaitLimit)
	defer cancel()
	fetches := reader.PollFetches(ctx)
	Check(tb, fetches.Err())
	return fetches
}

// RequireKeys checks that a table's topic holds the keys first to last, once each and in order.
func (c *Connector) RequireKeys(table string, first, last int) {
	c.TB.Helper()
	next := first
	c.Tenant.Scan(c.Topic(table), func(r *kgo.Record) {
		if string(r.Key) != `{"id":`+strconv.Itoa(next)+`}` {
			c.TB.Fatalf("the key %s stands where %d should", r.Key, next)
		}
		next++
	})
	if next != last+1 {
		c.TB.Fatalf("the keys end at %d, want %d", next-1, last)
	}
}

// Records returns what a table's topic holds now. It fails the test if two records share an id.
func (c *Connector) Records(table string) []Record {
	c.TB.Helper()
	return c.RecordsOf(c.Topic(table))
}

// MetadataRecords returns what one of the connector's metadata topics holds now.
func (c *Connector) MetadataRecords(kind connectors.MetadataKind) []Record {
	c.TB.Helper()
	return c.RecordsOf(c.Prefix + "." + string(kind))
}

// RecordsOf is Records for any topic.
func (c *Connector) RecordsOf(topic string) []Record {
	c.TB.Helper()
	var records []Record
	ids := map[string]bool{}
	c.Tenant.Scan(topic, func(raw *kgo.Record) {
		r := Record{
			Partition: raw.Partition, Key: string(raw.Key), Value: string(raw.Value), Op: "-", Headers: map[string]string{},
		}
		if raw.Value != nil {
			Check(c.TB, json.Unmarshal(raw.Value, &r))
		}
		for _, header := range raw.Headers {
			r.Headers[header.Key] = string(header.Value)
		}
		id := r.Headers["headgate.id"]
		if id == "" || ids[id] {
			c.TB.Fatalf("the id %q is empty or comes twice", id)
		}
		ids[id] = true
		records = append(records, r)
	})
	return records
}

// PlantRecord writes to the topic of t behind Headgate's back. An empty row is a tombstone.
func (c *Connector) PlantRecord(id int, after string) {
	c.TB.Helper()
	r := &kgo.Record{Topic: c.Topic("t"), Key: fmt.Appendf(nil, `{"id":%d}`, id)}
	if after != "" {
		r.Value = fmt.Appendf(nil, `{"before":null,"after":%s,"op":"u"}`, after)
	}
	Check(c.TB, KafkaClient(c.TB, localstack.KafkaAdmin, Stack(c.TB).Kafka.Password).ProduceSync(c.TB.Context(),
		r).FirstErr())
}

// AwaitChanges waits until a table's topic has the records of a summary, in any order.
func (c *Connector) AwaitChanges(table, want string) {
	c.TB.Helper()
	want = strings.Join(slices.Sorted(strings.FieldsSeq(want)), " ")
	Eventually(c.TB, func() error {
		got := SortedSummary(c.Records(table))
		return Unless(got == want, "the topic of %s has %q, not %q", table, got, want)
	})
}

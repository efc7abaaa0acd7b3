package harness

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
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

func KafkaClient(tb testing.TB, user, password string, options ...kgo.Opt) *kgo.Client {
	tb.Helper()
	client := Must(KafkaCluster(tb).As(user, password).Client(options...))(tb)
	tb.Cleanup(client.Close)
	return client
}

func KafkaAdmin(tb testing.TB) *kadm.Client {
	tb.Helper()
	return kadm.NewClient(KafkaClient(tb, localstack.KafkaAdmin, Stack(tb).Kafka.Password))
}

func (t *Tenant) KafkaClient(options ...kgo.Opt) *kgo.Client {
	return KafkaClient(t.TB, t.Kafka.Username, t.Kafka.Password, options...)
}

// Topic returns the topic of a table in public.
func (c *Connector) Topic(table string) string {
	if i := slices.IndexFunc(c.Topics, func(t connectors.Topic) bool { return t.Table == "public."+table }); i >= 0 {
		return c.Topics[i].Name
	}
	return c.Prefix + ".public." + table
}

// Scan reads a topic to its present end, as the tenant and at read_committed.
func (t *Tenant) Scan(topic string, visit func(*kgo.Record)) {
	t.TB.Helper()
	ctx, cancel := context.WithTimeout(t.TB.Context(), 3*WaitLimit)
	defer cancel()
	reader := t.KafkaClient(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.FetchMaxPartitionBytes(256<<10))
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

// Row holds each column's JSON text.
type Row map[string]json.RawMessage

type Record struct {
	Partition int32             `json:"-"`
	Key       string            `json:"-"`
	Value     string            `json:"-"`
	Headers   map[string]string `json:"-"`
	// Op is "-" for a tombstone.
	Op            string
	Before, After Row
	Source        struct {
		LSN                 uint64
		Snapshot, Table, DB string
	}
}

// Records returns what a table's topic holds now. It fails the test if two records share an id.
func (c *Connector) Records(table string) []Record {
	c.TB.Helper()
	return c.RecordsOf(c.Topic(table))
}

// MetadataRecords returns what one of the connector's side topics holds now.
func (c *Connector) MetadataRecords(side connectors.MetadataKind) []Record {
	c.TB.Helper()
	return c.RecordsOf(c.Prefix + "." + string(side))
}

func (c *Connector) RecordsOf(topic string) []Record {
	c.TB.Helper()
	var records []Record
	ids := map[string]bool{}
	c.Tenant.Scan(topic, func(raw *kgo.Record) {
		r := Record{Partition: raw.Partition, Key: string(raw.Key), Value: string(raw.Value), Op: "-", Headers: map[string]string{}}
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

// RequireChanges compares records with a story like "c1 u1 d1 -1": each one's op, and its key's id.
func RequireChanges(tb testing.TB, records []Record, want string) {
	tb.Helper()
	if got := Summarize(records); got != want {
		tb.Fatalf("the topic tells\n\t%.500s\nwant\n\t%s", got, want)
	}
}

func Summarize(records []Record) string {
	words := make([]string, len(records))
	for i, r := range records {
		words[i] = r.Op + strings.TrimSuffix(strings.TrimPrefix(r.Key, `{"id":`), "}")
	}
	return strings.Join(words, " ")
}

// RequireValues checks that there is one record for each text, whose value holds it.
func RequireValues(tb testing.TB, records []Record, texts ...string) {
	tb.Helper()
	values := make([]string, len(records))
	for i, r := range records {
		values[i] = r.Value
	}
	if !slices.EqualFunc(values, texts, strings.Contains) {
		tb.Fatalf("the values are\n%.5000s\nwant\n%s", strings.Join(values, "\n"), strings.Join(texts, "\n"))
	}
}

// Fold applies records by key. If strict, each must follow from the ones before it: no row is made
// twice or changed before it exists, and an old row, where a whole one is sent, is the one we have.
func Fold(tb testing.TB, records []Record, strict bool) []Row {
	tb.Helper()
	state := map[int32]map[string]Row{}
	for i, r := range records {
		if state[r.Partition] == nil || r.Op == "t" {
			state[r.Partition] = map[string]Row{}
		}
		rows := state[r.Partition]
		old, exists := rows[r.Key]
		if strict && r.Op != "t" && (exists != (r.Op == "u" || r.Op == "d") || len(r.Before) > 1 && !cmp.Equal(old, r.Before)) {
			tb.Fatalf("record %d (%s of %s, before %s) does not follow from %s", i, r.Op, r.Key, r.Before, old)
		}
		if delete(rows, r.Key); r.After != nil {
			rows[r.Key] = r.After
		}
	}
	var all []Row
	for _, rows := range state {
		for _, r := range rows {
			all = append(all, r)
		}
	}
	return all
}

// RequireTable compares rows with a table whose columns are integers and text.
func (s *Source) RequireTable(table string, rows []Row) {
	s.TB.Helper()
	sorted := func(rows []Row) []string {
		texts := make([]string, len(rows))
		for i, r := range rows {
			texts[i] = fmt.Sprintf("%s", r)
		}
		slices.Sort(texts)
		return texts
	}
	want := Query[[]Row](s.Admin, `SELECT coalesce(json_agg(whole), '[]') FROM `+table+` whole`)
	if a, b := sorted(want), sorted(rows); !slices.Equal(a, b) {
		s.TB.Fatalf("the topic has %d rows and the table %d (-table +topic):\n%.3000s", len(b), len(a), cmp.Diff(a, b))
	}
}

func Count(records []Record, op string) int {
	return len(slices.DeleteFunc(slices.Clone(records), func(r Record) bool { return r.Op != op }))
}

func RequireNoneHolds(tb testing.TB, records []Record, text string) {
	tb.Helper()
	for _, r := range records {
		if strings.Contains(r.Key+r.Value, text) {
			tb.Fatalf("a record shows %q: %s", text, Short(r.Value))
		}
	}
}

// PlantRecord writes to the topic of t behind Headgate's back. An empty row is a tombstone.
func (c *Connector) PlantRecord(id int, after string) {
	c.TB.Helper()
	r := &kgo.Record{Topic: c.Topic("t"), Key: fmt.Appendf(nil, `{"id":%d}`, id)}
	if after != "" {
		r.Value = fmt.Appendf(nil, `{"before":null,"after":%s,"op":"u"}`, after)
	}
	Check(c.TB, KafkaClient(c.TB, localstack.KafkaAdmin, Stack(c.TB).Kafka.Password).ProduceSync(c.TB.Context(), r).FirstErr())
}

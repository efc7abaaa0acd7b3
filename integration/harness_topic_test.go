package integration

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
	"github.com/headgate-cdc/headgate/internal/localstack"
)

func kafkaClient(tb testing.TB, user, password string, options ...kgo.Opt) *kgo.Client {
	tb.Helper()
	client := must(stack.Kafka.Admin().As(user, password).Client(options...))(tb)
	tb.Cleanup(client.Close)
	return client
}

func kafkaAdmin(tb testing.TB) *kadm.Client {
	tb.Helper()
	return kadm.NewClient(kafkaClient(tb, localstack.KafkaAdmin, stack.Kafka.Password))
}

func (t *tenant) kafkaClient(options ...kgo.Opt) *kgo.Client {
	return kafkaClient(t.tb, t.Kafka.Username, t.Kafka.Password, options...)
}

// topic returns the topic of a table in public.
func (c *connector) topic(table string) string {
	if i := slices.IndexFunc(c.topics, func(t connectors.Topic) bool { return t.Table == "public."+table }); i >= 0 {
		return c.topics[i].Name
	}
	return c.prefix + ".public." + table
}

// scan reads a topic to its present end, as the tenant and at read_committed.
func (t *tenant) scan(topic string, visit func(*kgo.Record)) {
	t.tb.Helper()
	ctx, cancel := context.WithTimeout(t.tb.Context(), 3*patience)
	defer cancel()
	reader := t.kafkaClient(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.FetchMaxPartitionBytes(256<<10))
	defer reader.Close()
	offsets := must(kadm.NewClient(reader).ListEndOffsets(ctx, topic))(t.tb)
	check(t.tb, offsets.Error())
	starts := must(kadm.NewClient(reader).ListStartOffsets(ctx, topic))(t.tb)
	ends := map[int32]int64{}
	offsets.Each(func(o kadm.ListedOffset) {
		if start, _ := starts.Lookup(topic, o.Partition); o.Offset > start.Offset {
			ends[o.Partition] = o.Offset
		}
	})
	for len(ends) > 0 {
		fetches := reader.PollFetches(ctx)
		check(t.tb, fetches.Err())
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

// poll waits for records.
func poll(tb testing.TB, reader *kgo.Client) kgo.Fetches {
	tb.Helper()
	ctx, cancel := context.WithTimeout(tb.Context(), patience)
	defer cancel()
	fetches := reader.PollFetches(ctx)
	check(tb, fetches.Err())
	return fetches
}

// requireKeys checks that a table's topic holds the keys first to last, once each and in order.
func (c *connector) requireKeys(table string, first, last int) {
	c.tb.Helper()
	next := first
	c.tenant.scan(c.topic(table), func(r *kgo.Record) {
		if string(r.Key) != `{"id":`+strconv.Itoa(next)+`}` {
			c.tb.Fatalf("the key %s stands where %d should", r.Key, next)
		}
		next++
	})
	if next != last+1 {
		c.tb.Fatalf("the keys end at %d, want %d", next-1, last)
	}
}

// row holds each column's JSON text.
type row map[string]json.RawMessage

type record struct {
	Partition int32             `json:"-"`
	Key       string            `json:"-"`
	Value     string            `json:"-"`
	Headers   map[string]string `json:"-"`
	// Op is "-" for a tombstone.
	Op            string
	Before, After row
	Source        struct {
		LSN                 uint64
		Snapshot, Table, DB string
	}
}

// records returns what a table's topic holds now. It fails the test if two records share an id.
func (c *connector) records(table string) []record {
	c.tb.Helper()
	return c.recordsOf(c.topic(table))
}

// side returns what one of the connector's side topics holds now.
func (c *connector) side(side connectors.MetadataKind) []record {
	c.tb.Helper()
	return c.recordsOf(c.prefix + "." + string(side))
}

func (c *connector) recordsOf(topic string) []record {
	c.tb.Helper()
	var records []record
	ids := map[string]bool{}
	c.tenant.scan(topic, func(raw *kgo.Record) {
		r := record{Partition: raw.Partition, Key: string(raw.Key), Value: string(raw.Value), Op: "-", Headers: map[string]string{}}
		if raw.Value != nil {
			check(c.tb, json.Unmarshal(raw.Value, &r))
		}
		for _, header := range raw.Headers {
			r.Headers[header.Key] = string(header.Value)
		}
		id := r.Headers["headgate.id"]
		if id == "" || ids[id] {
			c.tb.Fatalf("the id %q is empty or comes twice", id)
		}
		ids[id] = true
		records = append(records, r)
	})
	return records
}

// requireStory compares records with a story like "c1 u1 d1 -1": each one's op, and its key's id.
func requireStory(tb testing.TB, records []record, want string) {
	tb.Helper()
	if got := storyOf(records); got != want {
		tb.Fatalf("the topic tells\n\t%.500s\nwant\n\t%s", got, want)
	}
}

func storyOf(records []record) string {
	words := make([]string, len(records))
	for i, r := range records {
		words[i] = r.Op + strings.TrimSuffix(strings.TrimPrefix(r.Key, `{"id":`), "}")
	}
	return strings.Join(words, " ")
}

// requireValues checks that there is one record for each text, whose value holds it.
func requireValues(tb testing.TB, records []record, texts ...string) {
	tb.Helper()
	values := make([]string, len(records))
	for i, r := range records {
		values[i] = r.Value
	}
	if !slices.EqualFunc(values, texts, strings.Contains) {
		tb.Fatalf("the values are\n%.5000s\nwant\n%s", strings.Join(values, "\n"), strings.Join(texts, "\n"))
	}
}

// fold applies records by key. If strict, each must follow from the ones before it: no row is made
// twice or changed before it exists, and an old row, where a whole one is sent, is the one we have.
func fold(tb testing.TB, records []record, strict bool) []row {
	tb.Helper()
	state := map[int32]map[string]row{}
	for i, r := range records {
		if state[r.Partition] == nil || r.Op == "t" {
			state[r.Partition] = map[string]row{}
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
	var all []row
	for _, rows := range state {
		for _, r := range rows {
			all = append(all, r)
		}
	}
	return all
}

// requireTable compares rows with a table whose columns are integers and text.
func (s *sourceServer) requireTable(table string, rows []row) {
	s.tb.Helper()
	sorted := func(rows []row) []string {
		texts := make([]string, len(rows))
		for i, r := range rows {
			texts[i] = fmt.Sprintf("%s", r)
		}
		slices.Sort(texts)
		return texts
	}
	want := query[[]row](s.admin, `SELECT coalesce(json_agg(whole), '[]') FROM `+table+` whole`)
	if a, b := sorted(want), sorted(rows); !slices.Equal(a, b) {
		s.tb.Fatalf("the topic has %d rows and the table %d (-table +topic):\n%.3000s", len(b), len(a), cmp.Diff(a, b))
	}
}

package controlplane

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/avro"
	"github.com/headgate-cdc/headgate/dataplane/broker"
	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/dataplane/registry"
	"github.com/headgate-cdc/headgate/internal/lib/egress"
	"github.com/headgate-cdc/headgate/internal/lib/retry"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

const (
	// maxTailRate is how many bytes one tail may read in a second, before compression.
	// A tail is also held to its share of the tenant's read rate.
	maxTailRate = 2 * tenants.MiB
	// tailInterval is the longest that a tail goes without flushing, and without checking its caller's rights again.
	tailInterval = 5 * time.Second
)

// Tails opens live views of connectors' records.
type Tails struct {
	store    *store.Store
	broker   *broker.Admin
	keyring  *secret.Keyring
	guard    egress.Guard
	throttle *throttle
	log      *slog.Logger
}

// Tail is a connector's records as they arrive. It is closed when the context that it was opened with ends.
// It is not safe for concurrent use.
type Tail struct {
	// Skim has it skip records rather than fall behind.
	Skim bool

	store   *store.Store
	log     *slog.Logger
	caller  Caller
	path    Path
	request connectors.Tail
	id      connectors.ID

	records *kafka.Tail
	decoder *avro.Decoder
	// unwanted is that of the latest tailSelection.
	unwanted map[string]bool

	bytesPerSecond tenants.Size
	// pause is how long to wait before the next read, to stay within that rate.
	pause     time.Duration
	checkedAt time.Time
}

// Open begins to follow a connector's tables. Every record that is committed after it returns will arrive.
func (s *Tails) Open(ctx context.Context, caller Caller, path Path, request connectors.Tail) (*Tail, error) {
	t, c, err := findConnector(ctx, s.store, caller, ReadRows, path)
	if err != nil {
		return nil, err
	}
	selection, err := selectForTail(ctx, s.store, c, request)
	if err != nil {
		return nil, err
	}
	cluster, err := s.clusterAsWriter(ctx, t)
	if err != nil {
		return nil, err
	}
	if err := auditRowData(ctx, s.store, caller, t.About(c.Name), "Watched the connector's records."); err != nil {
		return nil, err
	}
	end, err := s.throttle.beginTail(t.ID)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, end)

	spec, err := openSpec(c, s.keyring)
	if err != nil {
		return nil, err
	}
	dial := s.guard.With(t.Networks).DialContext
	schemas := registry.Open(spec.Format.Registry, dial, cluster, t.Namespace().SchemaTopic())
	context.AfterFunc(ctx, schemas.Close)
	records, err := cluster.Tail(ctx, selection.partitions, min(max(request.Last, 0), connectors.MostLast))
	if err != nil {
		return nil, kafkaUnavailable(ctx, s.log, err)
	}
	context.AfterFunc(ctx, records.Close)

	return &Tail{
		store:          s.store,
		log:            s.log,
		caller:         caller,
		path:           path,
		request:        request,
		id:             c.ID,
		records:        records,
		decoder:        registry.Decoder(ctx, schemas, spec.Format),
		unwanted:       selection.unwanted,
		bytesPerSecond: min(maxTailRate, t.Limits().ReadBytesPerSecond/maxConcurrentTails),
		checkedAt:      time.Now(),
	}, nil
}

// clusterAsWriter returns the cluster with the login of the tenant's writer, so that Kafka itself keeps a tail to the
// tenant's topics.
func (s *Tails) clusterAsWriter(ctx context.Context, t store.Tenant) (kafka.Cluster, error) {
	writer, err := s.store.Writer(ctx, t.ID)
	if err != nil {
		return kafka.Cluster{}, fmt.Errorf("read writer: %w", err)
	}
	if !writer.Ready {
		return kafka.Cluster{}, refuse(Conflict, "The tenant is still being set up. Try again in a moment.")
	}
	password, err := writer.OpenPassword(s.keyring)
	if err != nil {
		return kafka.Cluster{}, fmt.Errorf("decrypt password: %w", err)
	}
	return s.broker.Cluster().As(writer.Username, password), nil
}

// tailSelection is what a tail reads for the tables that were asked for.
type tailSelection struct {
	// partitions has the number of partitions of each topic to read.
	partitions map[string]int32
	// unwanted marks the routes of the other tables, whose records may be in the same topics.
	unwanted map[string]bool
}

func selectForTail(
	ctx context.Context, db *store.Store, c store.Connector, request connectors.Tail,
) (tailSelection, error) {
	wanted, err := selectRoutes(ctx, db, c, request.Tables, "table")
	if err != nil {
		return tailSelection{}, err
	}
	topics, err := topicsOf(ctx, db.Queries, c)
	if err != nil {
		return tailSelection{}, err
	}
	selection := tailSelection{partitions: map[string]int32{}, unwanted: map[string]bool{}}
	for _, route := range store.Routes(topics) {
		selection.unwanted[route.Topic] = true
	}
	routingOf := c.Naming().Routings()
	wantedTopics := map[string]bool{}
	for _, route := range wanted {
		wantedTopics[routingOf(route).Topic] = true
		delete(selection.unwanted, route.Topic)
	}
	// A table whose transforms choose a topic for each record has the empty name, and may write to any routed topic.
	wantsRouted := wantedTopics[""]
	for _, topic := range topics {
		mayHoldWanted := wantsRouted && topic.Kind == store.RoutedTopic
		if wantedTopics[topic.Name] || mayHoldWanted {
			selection.partitions[topic.Name] = topic.Partitions
		}
	}
	return selection, nil
}

// Each calls send for every event, and flush after each batch of them and at least every few seconds.
// It returns why it has ended: ctx has, flush has failed, or the caller's key or the connector is gone.
func (t *Tail) Each(ctx context.Context, flush func() error, send func(connectors.Event)) error {
	for {
		if err := flush(); err != nil {
			return err
		}
		records, err := t.next(ctx)
		if err != nil {
			return err
		}
		for _, record := range records {
			event := t.eventOf(record)
			if !t.unwanted[event.Headers[format.HeaderTable]] {
				send(event)
			}
		}
	}
}

// next returns the next batch of records, which is empty if none has come within tailInterval.
func (t *Tail) next(ctx context.Context) ([]*kgo.Record, error) {
	if time.Since(t.checkedAt) > tailInterval {
		t.checkedAt = time.Now()
		// A tenant that is merely over its request rate keeps its tail.
		if err := t.recheck(ctx); err != nil && !TooMany.Is(err) {
			return nil, err
		}
	}
	interval, cancel := context.WithTimeout(ctx, tailInterval)
	defer cancel()
	if !retry.Sleep(interval, t.pause) {
		t.pause -= tailInterval
		return nil, ctx.Err()
	}
	records, bytes, err := t.records.Next(interval, t.Skim)
	t.pause = time.Duration(bytes) * time.Second / time.Duration(t.bytesPerSecond)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return records, kafkaUnavailable(ctx, t.log, err)
}

// recheck makes sure that the caller may still read the connector's rows, and takes up the topics that it has gained.
func (t *Tail) recheck(ctx context.Context) error {
	caller := t.caller
	if caller.reauthenticate != nil {
		var err error
		caller, err = caller.reauthenticate(ctx)
		if err != nil {
			return err
		}
	}
	_, c, err := findConnector(ctx, t.store, caller, ReadRows, t.path)
	if err != nil {
		return err
	}
	if c.ID != t.id { // It was deleted, and another has its name.
		return t.path.notFound()
	}
	selection, err := selectForTail(ctx, t.store, c, t.request)
	if err != nil {
		return err
	}
	t.unwanted = selection.unwanted
	t.records.Add(selection.partitions)
	return nil
}

func (t *Tail) eventOf(record *kgo.Record) connectors.Event {
	headers := map[string]string{}
	for _, header := range record.Headers {
		headers[header.Key] = string(header.Value)
	}
	return connectors.Event{
		Topic:     record.Topic,
		Partition: record.Partition,
		Offset:    record.Offset,
		Time:      record.Timestamp.UTC(),
		Key:       t.asJSON(record.Key),
		Value:     t.asJSON(record.Value),
		Headers:   headers,
	}
}

// asJSON decodes a key or a value if it is Avro, and quotes it as a string if it is not JSON either.
func (t *Tail) asJSON(data []byte) json.RawMessage {
	if decoded, err := t.decoder.JSON(data); err == nil {
		data = decoded
	}
	if data != nil && !json.Valid(data) {
		data, _ = json.Marshal(string(data))
	}
	return data
}

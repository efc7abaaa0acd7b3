package controlplane

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/avro"
	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/dataplane/registry"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

const (
	// tailRate bounds the bytes that one tail reads a second, before compression. So does its part of the tenant's read rate.
	tailRate = 2 * tenants.MiB
	// tailPatience is how long a tail goes without a sign of life, and without a new look at its caller's rights.
	tailPatience = 5 * time.Second
)

// Tail is a connector's records as they come. It ends with the context that it was opened under.
type Tail struct {
	// Skim leaves records out rather than fall behind.
	Skim bool

	service   *Service
	caller    Caller
	path      Path
	request   connectors.Tail
	id        connectors.ID
	records   *kafka.Tail
	unwanted  map[string]bool
	decoder   *avro.Decoder
	rate      tenants.Size
	checkedAt time.Time
	pause     time.Duration
}

// OpenTail begins to follow a connector's tables. Whatever is committed after it returns will come.
func (s *Service) OpenTail(ctx context.Context, caller Caller, path Path, request connectors.Tail) (*Tail, error) {
	t, c, err := s.connector(ctx, caller, SeeRows, path)
	if err != nil {
		return nil, err
	}
	topics, unwanted, err := s.tailedTopics(ctx, c, request)
	if err != nil {
		return nil, err
	}
	// As the tenant's writer, so that Kafka itself keeps it to the tenant's topics.
	writer, err := s.Store.Writer(ctx, t.ID)
	if err != nil {
		return nil, err
	}
	if !writer.Ready {
		return nil, refuse(Conflict, "The tenant is still being set up. Try again in a moment.")
	}
	password, err := writer.OpenPassword(s.Keys)
	if err == nil {
		err = s.auditRowData(ctx, caller, t.About(c.Name), "Watched the connector's records.")
	}
	if err != nil {
		return nil, err
	}
	end, err := s.Throttle.beginTail(t.ID)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, end)
	spec, err := c.OpenSpec(s.Keys)
	if err != nil {
		return nil, err
	}
	cluster := s.Broker.Cluster().As(writer.Username, password)
	schemas := registry.Open(spec.Format.Registry, s.Guard.With(t.Networks).DialContext, cluster, t.Namespace().SchemaTopic())
	context.AfterFunc(ctx, schemas.Close)
	records, err := cluster.Tail(ctx, topics, min(max(request.Last, 0), connectors.MostLast))
	if err != nil {
		return nil, s.unavailable(ctx, err)
	}
	context.AfterFunc(ctx, records.Close)
	return &Tail{
		service: s, caller: caller, path: path, request: request, id: c.ID, records: records, unwanted: unwanted, decoder: registry.Decoder(ctx, schemas, spec.Format),
		rate: min(tailRate, t.Limits().ReadBytesPerSecond/tailsAtOnce), checkedAt: time.Now(),
	}, nil
}

// tailedTopics also returns the routes that were not asked for, whose records may share those topics.
func (s *Service) tailedTopics(ctx context.Context, c store.Connector, request connectors.Tail) (topics map[string]int32, unwanted map[string]bool, err error) {
	routes, err := s.selectRoutes(ctx, c, request.Tables, "table")
	if err != nil {
		return nil, nil, err
	}
	rows, err := s.Store.TopicsOf(ctx, c.ID)
	topics, unwanted = map[string]int32{}, map[string]bool{}
	for _, route := range store.Routes(rows) {
		unwanted[route.Topic] = true
	}
	chosen, course := map[string]bool{}, c.Naming().Routings()
	for _, route := range routes {
		chosen[course(route).Topic], unwanted[route.Topic] = true, false
	}
	for _, row := range rows {
		if chosen[row.Name] || chosen[""] && row.Side == connectors.RoutedKind {
			topics[row.Name] = row.Partitions
		}
	}
	return topics, unwanted, err
}

// Each passes on the events, and calls flush after each run of them and at least every few seconds.
// It returns why it has ended: flush has failed, or the caller's key or the connector is gone.
func (t *Tail) Each(ctx context.Context, flush func() error, visit func(connectors.Event)) error {
	for {
		if err := flush(); err != nil {
			return err
		}
		records, err := t.next(ctx)
		if err != nil {
			return err
		}
		for _, record := range records {
			if event := t.showEvent(record); !t.unwanted[event.Headers[format.HeaderTable]] {
				visit(event)
			}
		}
	}
}

func (t *Tail) next(ctx context.Context) ([]*kgo.Record, error) {
	if time.Since(t.checkedAt) > tailPatience {
		if err := t.recheck(ctx); err != nil && !TooMany.Is(err) {
			return nil, err
		}
	}
	waiting, cancel := context.WithTimeout(ctx, tailPatience)
	defer cancel()
	select {
	case <-time.After(t.pause):
	case <-waiting.Done():
		t.pause -= tailPatience
		return nil, ctx.Err()
	}
	records, bytes, err := t.records.Next(waiting, t.Skim)
	t.pause = time.Duration(bytes) * time.Second / time.Duration(t.rate)
	return records, cmp.Or(ctx.Err(), t.service.unavailable(ctx, err))
}

func (t *Tail) recheck(ctx context.Context) (err error) {
	caller := t.caller
	if t.checkedAt = time.Now(); caller.again != nil {
		if caller, err = caller.again(ctx); err != nil {
			return err
		}
	}
	_, c, err := t.service.connector(ctx, caller, SeeRows, t.path)
	if err != nil || c.ID != t.id {
		return cmp.Or(err, t.path.notFound())
	}
	topics, unwanted, err := t.service.tailedTopics(ctx, c, t.request)
	if err == nil {
		t.unwanted = unwanted
		t.records.Add(topics)
	}
	return err
}

func (t *Tail) showEvent(r *kgo.Record) connectors.Event {
	asJSON := func(text []byte) json.RawMessage {
		if decoded, err := t.decoder.JSON(text); err == nil {
			text = decoded
		}
		if text != nil && !json.Valid(text) {
			text, _ = json.Marshal(string(text))
		}
		return text
	}
	event := connectors.Event{Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, Time: r.Timestamp.UTC(), Key: asJSON(r.Key), Value: asJSON(r.Value), Headers: map[string]string{}}
	for _, header := range r.Headers {
		event.Headers[header.Key] = string(header.Value)
	}
	return event
}

package format

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/schema"
	"github.com/headgate-cdc/headgate/internal/lib/jsontext"
)

// MetadataRecord is a record that belongs to no table, such as a heartbeat.
// These are few, so encoding/json is fast enough to write them.
type MetadataRecord struct {
	Key, Value []byte
	ID         string
}

// MetadataEncoder encodes the records of one metadata topic. It is not safe for concurrent use.
type MetadataEncoder struct {
	Topic   *Topic
	options Options
	// key and value are nil for a kind of record that Debezium lacks, which is JSON under any encoding.
	key, value *schema.Type
}

// NewMetadataEncoder registers the topic's schemas, if they are Avro.
func NewMetadataEncoder(options Options, kind connectors.MetadataKind, topic string) (*MetadataEncoder, error) {
	e := &MetadataEncoder{Topic: &Topic{Name: topic, Partitions: 1}, options: options}
	key, value, known := metadataSchemas(options, kind)
	if !known {
		return e, nil
	}
	e.key, e.value = key.Type(), value.Type()
	for isKey, t := range map[bool]*schema.Type{true: e.key, false: e.value} {
		if options.encoding(isKey) != connectors.Avro {
			continue
		}
		if _, err := options.schemaID(t, topic, isKey); err != nil {
			return nil, err
		}
	}
	return e, nil
}

// Encode takes a record in JSON, and returns it in the topic's encoding. What that has no form for stays JSON.
func (e *MetadataEncoder) Encode(r MetadataRecord) MetadataRecord {
	return MetadataRecord{
		Key:   e.encode(e.key, r.Key, true),
		Value: e.encode(e.value, r.Value, false),
		ID:    string(appendEpoch([]byte(r.ID), e.options.Epoch)),
	}
}

func (e *MetadataEncoder) encode(t *schema.Type, payload []byte, isKey bool) []byte {
	if payload == nil {
		return nil
	}
	if t != nil {
		encoded, _, err := e.options.appendDatum(nil, schema.Datum{Type: t, JSON: string(payload)}, e.Topic.Name, isKey)
		if err == nil {
			return encoded
		}
	}
	return schemaless.onlyIf(e.options.embedsSchema(isKey)).append(nil, payload)
}

// metadataSchemas knows the kinds of record that Debezium has too.
func metadataSchemas(options Options, kind connectors.MetadataKind) (key, value schema.Schema, known bool) {
	const common = "connector.common."
	switch kind {
	case connectors.Heartbeats:
		key = schema.StructOf(schema.Field("serverName", schema.String)).Debezium(common + "ServerNameKey")
		value = schema.StructOf(schema.Field("ts_ms", schema.Int64)).Debezium(common + "Heartbeat")
	case connectors.Transactions:
		table := schema.StructOf(
			schema.Field("data_collection", schema.String),
			schema.Field("event_count", schema.Int64),
		).OrNull().Named("event.collection", 1)
		key = schema.StructOf(schema.Field("id", schema.String)).Debezium(common + "TransactionMetadataKey")
		value = schema.StructOf(
			schema.Field("status", schema.String),
			schema.Field("id", schema.String),
			schema.Field("event_count", schema.Int64.OrNull()),
			schema.Field("data_collections", schema.ArrayOf(table).OrNull()),
			schema.Field("ts_ms", schema.Int64),
		).Debezium(common + "TransactionMetadataValue")
	case connectors.Messages:
		own := "connector." + options.Source.Connector() + "."
		prefix := schema.Field("prefix", schema.String.OrNull())
		content := schema.Field("content", forms(options.Format).binary().OrNull())
		key = schema.StructOf(prefix).Debezium(own + "MessageKey")
		value = schema.StructOf(
			schema.Field("op", schema.String),
			schema.Field("ts_ms", schema.Int64.OrNull()),
			schema.Field("source", options.Source.BlockSchema()),
			schema.Field("transaction", transactionSchema),
			schema.Field("message", schema.StructOf(prefix, content).Debezium(own+"Message")),
		).Debezium(own + "MessageValue")
	default:
		return key, value, false
	}
	return key, value, true
}

// AppendMetadata adds an encoded record to a topic of one partition.
func (b *Batch) AppendMetadata(topic *Topic, r MetadataRecord) {
	b.headers = append(b.headers, Header{HeaderID, b.keep([]byte(r.ID))})
	b.Records = append(b.Records, Record{
		Topic:       topic,
		Key:         b.keep(r.Key),
		Value:       b.keep(r.Value),
		firstHeader: uint32(len(b.headers) - 1),
		endHeader:   uint32(len(b.headers)),
	})
}

func toJSON[T any](value T) []byte {
	text, _ := json.Marshal(value) // None of these types can fail.
	return text
}

// withPositionAndTime ends a JSON object with a position, under the source's own name for one, and a time.
func (o Options) withPositionAndTime(object []byte, position event.Position, at time.Time) []byte {
	name, value := o.Source.Position(position)
	return fmt.Appendf(object[:len(object)-1], `,%q:%s,"ts_ms":%d}`, name, value, at.UnixMilli())
}

// Heartbeat returns Debezium's heartbeat record.
func (o Options) Heartbeat(serial uint64, now time.Time) MetadataRecord {
	return MetadataRecord{
		Key:   fmt.Appendf(nil, `{"serverName":%s}`, jsontext.Quote(o.Name)),
		Value: fmt.Appendf(nil, `{"ts_ms":%d}`, now.UnixMilli()),
		ID:    fmt.Sprint("h", serial),
	}
}

// Transaction names a source transaction in the transaction topic.
type Transaction struct {
	id, position string
	time         time.Time
}

// Transaction returns the transaction of a streamed change.
func (o Options) Transaction(c *event.Change) Transaction {
	_, position := o.Source.Position(c.Position)
	return Transaction{id: o.Source.TransactionID(c), position: position, time: c.Time}
}

// TableCount is how many of a transaction's events are one table's.
type TableCount struct {
	Table  string `json:"data_collection"`
	Events int64  `json:"event_count"`
}

// Begin returns Debezium's BEGIN record.
func (t Transaction) Begin() MetadataRecord { return t.boundary("BEGIN", nil, nil) }

// End returns Debezium's END record.
func (t Transaction) End(counts []TableCount) MetadataRecord {
	var events int64
	for _, count := range counts {
		events += count.Events
	}
	return t.boundary("END", &events, counts)
}

func (t Transaction) boundary(status string, events *int64, counts []TableCount) MetadataRecord {
	value := struct {
		Status string       `json:"status"`
		ID     string       `json:"id"`
		Events *int64       `json:"event_count"`
		Tables []TableCount `json:"data_collections"`
		Millis int64        `json:"ts_ms"`
	}{status, t.id, events, counts, t.time.UnixMilli()}
	return MetadataRecord{Key: fmt.Appendf(nil, `{"id":%q}`, t.id), Value: toJSON(value), ID: t.position + ":" + status}
}

// Message returns Debezium's record of a message that an application has written to the log.
func (o Options) Message(m *event.Message, now time.Time) MetadataRecord {
	prefix := jsontext.Quote(strings.ToValidUTF8(m.Prefix, "\uFFFD"))
	value := fmt.Appendf(nil, `{"op":"m","ts_ms":%d,"source":`, now.UnixMilli())
	value = o.Source.NewBlock(o.Name, &event.Table{}).Append(value, &m.Change)
	value = fmt.Appendf(value, `,"transaction":null,"message":{"prefix":%s,"content":`, prefix)
	value, _ = forms(o.Format).binary().write(value, m.Content)
	return MetadataRecord{
		Key:   fmt.Appendf(nil, `{"prefix":%s}`, prefix),
		Value: append(value, "}}"...),
		ID:    string(o.Source.AppendID([]byte("m"), &m.Change)),
	}
}

// DeadLetter returns the record that stands for a change that could not be sent. It holds no value but the key.
func (o Options) DeadLetter(c *event.Change, topic string, refusal *Refusal) MetadataRecord {
	letter := toJSON(struct {
		Schema string          `json:"schema"`
		Table  string          `json:"table"`
		Topic  string          `json:"topic"`
		Op     string          `json:"op"`
		Key    json.RawMessage `json:"key"`
		Reason string          `json:"reason"`
	}{c.Table.Schema, c.Table.Name, topic, string(c.Op), refusal.Key, refusal.Reason})
	return MetadataRecord{
		Key:   refusal.Key,
		Value: o.withPositionAndTime(letter, c.At(), c.Time),
		ID:    string(o.Source.AppendID([]byte("x"), c)),
	}
}

// SchemaColumn is a column as the topic of schema changes shows it.
type SchemaColumn struct {
	Name string `json:"name"`
	Type string `json:"type"`
	// Default is what a record from before the column was added stands for. Without one, that is null.
	Default json.RawMessage `json:"default,omitempty"`
}

// AlterationKind says how two shapes of a table differ.
type AlterationKind string

// The kinds of alteration.
const (
	ColumnAdded   AlterationKind = "column-added"
	ColumnDropped AlterationKind = "column-dropped"
	ColumnRenamed AlterationKind = "column-renamed"
	ColumnRetyped AlterationKind = "column-retyped"
	TableRenamed  AlterationKind = "table-renamed"
	TableDropped  AlterationKind = "table-dropped"
)

// Alteration is one difference between two shapes of a table.
type Alteration struct {
	Kind   AlterationKind `json:"kind"`
	Column string         `json:"column,omitempty"`
	From   string         `json:"from,omitempty"`
	To     string         `json:"to,omitempty"`
	// Default is as in SchemaColumn, for a column that is added.
	Default json.RawMessage `json:"default,omitempty"`
}

// SchemaChange says what a table is like from some position on.
type SchemaChange struct {
	connectors.TableName
	Topic   string         `json:"topic"`
	Changes []Alteration   `json:"changes"`
	Columns []SchemaColumn `json:"columns"`
	Key     []string       `json:"key"`
}

// SchemaChange returns the record of a schema change, keyed by its table's topic.
func (o Options) SchemaChange(change SchemaChange, at event.Position, serial uint64, now time.Time) MetadataRecord {
	return MetadataRecord{
		Key:   fmt.Appendf(nil, `{"topic":%q}`, change.Topic),
		Value: o.withPositionAndTime(toJSON(change), at, now),
		ID:    fmt.Sprint("s", serial),
	}
}

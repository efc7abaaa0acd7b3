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

// SideRecord is a record that belongs to no table. These are few, so encoding/json writes them.
type SideRecord struct {
	Key, Value []byte
	ID         string
}

// Side encodes the records of one side's topic. It is not safe for concurrent use.
type Side struct {
	Topic   *Topic
	options Options
	// key and value are nil for a side that Debezium lacks, which is JSON under any encoding.
	key, value *schema.Type
}

// NewSide registers the side's schemas, if they are Avro.
func NewSide(options Options, side connectors.MetadataKind, topic string) (s *Side, err error) {
	s = &Side{Topic: &Topic{Name: topic, Partitions: 1}, options: options}
	key, value, known := sideSchemas(forms(options.Format), side)
	if !known {
		return s, nil
	}
	s.key, s.value = key.Type(), value.Type()
	for isKey, t := range map[bool]*schema.Type{true: s.key, false: s.value} {
		if options.encoding(isKey) == connectors.Avro && err == nil {
			_, err = options.idOf(t, topic, isKey)
		}
	}
	return s, err
}

// Encode takes a record in JSON. What the encoding has no form for stays so.
func (s *Side) Encode(r SideRecord) SideRecord {
	encode := func(t *schema.Type, payload []byte, isKey bool) []byte {
		if payload == nil {
			return nil
		}
		if t != nil {
			if encoded, _, err := s.options.appendDatum(nil, schema.Datum{Type: t, JSON: string(payload)}, s.Topic.Name, isKey); err == nil {
				return encoded
			}
		}
		return schemaless.onlyIf(s.options.wraps(isKey)).append(nil, payload)
	}
	return SideRecord{encode(s.key, r.Key, true), encode(s.value, r.Value, false), string(appendEpoch([]byte(r.ID), s.options.Epoch))}
}

// sideSchemas knows the sides that Debezium has too.
func sideSchemas(f forms, side connectors.MetadataKind) (key, value schema.Schema, known bool) {
	const common, postgres = "connector.common.", "connector.postgresql."
	switch prefix := schema.Field("prefix", schema.String.OrNull()); side {
	case connectors.Heartbeats:
		return schema.StructOf(schema.Field("serverName", schema.String)).Debezium(common + "ServerNameKey"), schema.StructOf(schema.Field("ts_ms", schema.Int64)).Debezium(common + "Heartbeat"), true
	case connectors.Transactions:
		table := schema.StructOf(schema.Field("data_collection", schema.String), schema.Field("event_count", schema.Int64)).OrNull().Named("event.collection", 1)
		return schema.StructOf(schema.Field("id", schema.String)).Debezium(common + "TransactionMetadataKey"), schema.StructOf(
			schema.Field("status", schema.String), schema.Field("id", schema.String), schema.Field("event_count", schema.Int64.OrNull()), schema.Field("data_collections", schema.ArrayOf(table).OrNull()), schema.Field("ts_ms", schema.Int64),
		).Debezium(common + "TransactionMetadataValue"), true
	case connectors.Messages:
		message := schema.StructOf(prefix, schema.Field("content", f.binary().OrNull())).Debezium(postgres + "Message")
		return schema.StructOf(prefix).Debezium(postgres + "MessageKey"), schema.StructOf(
			schema.Field("op", schema.String), schema.Field("ts_ms", schema.Int64.OrNull()), schema.Field("source", sourceSchema), schema.Field("transaction", transactionSchema), schema.Field("message", message),
		).Debezium(postgres + "MessageValue"), true
	}
	return key, value, false
}

// AppendSide adds a record to a topic of one partition.
func (b *Batch) AppendSide(topic *Topic, r SideRecord) {
	b.headers = append(b.headers, Header{HeaderID, b.keep([]byte(r.ID))})
	b.Records = append(b.Records, Record{topic, 0, b.keep(r.Key), b.keep(r.Value), 0, uint32(len(b.headers) - 1), uint32(len(b.headers))})
}

func toJSON[T any](value T) []byte {
	text, _ := json.Marshal(value) // none of these types can fail
	return text
}

// Heartbeat is Debezium's.
func Heartbeat(options Options, serial uint64, now time.Time) SideRecord {
	return SideRecord{fmt.Appendf(nil, `{"serverName":%s}`, jsontext.Quote(options.Name)), fmt.Appendf(nil, `{"ts_ms":%d}`, now.UnixMilli()), fmt.Sprint("h", serial)}
}

// TableCount is how many of a transaction's events are one table's.
type TableCount struct {
	Table  string `json:"data_collection"`
	Events int64  `json:"event_count"`
}

// Boundary is Debezium's BEGIN of the change's transaction, or, given its counts, its END.
func Boundary(c *event.Change, counts []TableCount) SideRecord {
	value := struct {
		Status string       `json:"status"`
		ID     string       `json:"id"`
		Events *int64       `json:"event_count"`
		Tables []TableCount `json:"data_collections"`
		Millis int64        `json:"ts_ms"`
	}{"BEGIN", transactionID(c), nil, counts, c.Time.UnixMilli()}
	if counts != nil {
		value.Status, value.Events = "END", new(int64)
		for _, count := range counts {
			*value.Events += count.Events
		}
	}
	return SideRecord{fmt.Appendf(nil, `{"id":%q}`, value.ID), toJSON(value), fmt.Sprint(c.Position.Commit, ":", value.Status)}
}

// Message is Debezium's record of pg_logical_emit_message.
func Message(options Options, m *event.Message, now time.Time) SideRecord {
	e := newEnvelope(Options{Name: options.Name, Database: options.Database}, &event.Table{}, "")
	value := e.appendSource(fmt.Appendf(nil, `{"op":"m","ts_ms":%d`, now.UnixMilli()), &m.Change)
	prefix := jsontext.Quote(strings.ToValidUTF8(m.Prefix, "\uFFFD"))
	value, _ = forms(options.Format).binary().write(fmt.Appendf(value, `,"transaction":null,"message":{"prefix":%s,"content":`, prefix), m.Content)
	return SideRecord{fmt.Appendf(nil, `{"prefix":%s}`, prefix), append(value, "}}"...), "m" + positionID(m.Position)}
}

// DeadLetter stands for a change that could not be sent. It holds no value but the key.
func DeadLetter(c *event.Change, topic string, refusal *Refusal) SideRecord {
	return SideRecord{refusal.Key, toJSON(struct {
		Schema string          `json:"schema"`
		Table  string          `json:"table"`
		Topic  string          `json:"topic"`
		Op     string          `json:"op"`
		Key    json.RawMessage `json:"key"`
		Reason string          `json:"reason"`
		LSN    uint64          `json:"lsn"`
		Millis int64           `json:"ts_ms"`
	}{c.Table.Schema, c.Table.Name, topic, string(c.Op), refusal.Key, refusal.Reason, c.Position.LSN, c.Time.UnixMilli()}), "x" + positionID(c.Position)}
}

// SchemaColumn is a column as the topic of schema changes shows it.
type SchemaColumn struct {
	Name string `json:"name"`
	Type string `json:"type"`
	// Default is what a record from before the column was added stands for. Without one, that is null.
	Default json.RawMessage `json:"default,omitempty"`
}

// Alteration is one difference between two shapes of a table.
type Alteration struct {
	Kind   string `json:"kind"`
	Column string `json:"column,omitempty"`
	From   string `json:"from,omitempty"`
	To     string `json:"to,omitempty"`
	// Default is as in SchemaColumn, for a column that is added.
	Default json.RawMessage `json:"default,omitempty"`
}

// SchemaChange says what a table is like from Position on.
type SchemaChange struct {
	connectors.TableName
	Topic    string         `json:"topic"`
	Changes  []Alteration   `json:"changes"`
	Columns  []SchemaColumn `json:"columns"`
	Key      []string       `json:"key"`
	Position uint64         `json:"lsn"`
	Millis   int64          `json:"ts_ms"`
}

// Record returns the change keyed by its table's topic.
func (s SchemaChange) Record(serial uint64) SideRecord {
	return SideRecord{fmt.Appendf(nil, `{"topic":%q}`, s.Topic), toJSON(s), fmt.Sprint("s", serial)}
}

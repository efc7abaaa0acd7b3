package format

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
)

// SideRecord is a record that belongs to no table. These are few, so encoding/json writes them.
type SideRecord struct {
	Key, Value []byte
	ID         string
}

// AppendSide adds a record to a topic of one partition.
func (b *Batch) AppendSide(topic *Topic, r SideRecord) {
	span := func(text []byte) Span {
		if text == nil {
			return Span{}
		}
		start := len(b.data)
		b.data = append(b.data, text...)
		return b.since(start)
	}
	b.headers = append(b.headers, Header{HeaderID, span([]byte(r.ID))})
	b.Records = append(b.Records, Record{topic, 0, span(r.Key), span(r.Value), uint32(len(b.headers) - 1), uint32(len(b.headers))})
}

func toJSON[T any](value T) []byte {
	text, _ := json.Marshal(value) // none of these types can fail
	return text
}

// Heartbeat is Debezium's.
func Heartbeat(options Options, serial uint64, now time.Time) SideRecord {
	return SideRecord{fmt.Appendf(nil, `{"serverName":%s}`, quote(options.Name)), fmt.Appendf(nil, `{"ts_ms":%d}`, now.UnixMilli()), fmt.Sprint("h", serial)}
}

// TableCount is how many of a transaction's events are one table's.
type TableCount struct {
	Table  string `json:"data_collection"`
	Events int64  `json:"event_count"`
}

func transactionID(c *event.Change) string { return fmt.Sprintf("%d:%d", c.TxID, c.Position.Commit) }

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
	e := newEnvelope(options, &event.Table{})
	value := e.appendSource(fmt.Appendf(nil, `{"op":"m","ts_ms":%d`, now.UnixMilli()), &m.Change)
	value = append(append(value, `,"transaction":null,"message":`...), toJSON(struct {
		Prefix  string `json:"prefix"`
		Content []byte `json:"content"`
	}{m.Prefix, m.Content})...)
	return SideRecord{fmt.Appendf(nil, `{"prefix":%s}`, toJSON(m.Prefix)), append(value, '}'), "m" + positionID(m.Position)}
}

func positionID(p event.Position) string { return fmt.Sprintf("%d:%d:%d", p.Commit, p.LSN, p.Index) }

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
}

// Alteration is one difference between two shapes of a table.
type Alteration struct {
	Kind   string `json:"kind"`
	Column string `json:"column,omitempty"`
	From   string `json:"from,omitempty"`
	To     string `json:"to,omitempty"`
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

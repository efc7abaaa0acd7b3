package format

import (
	"bytes"
	"cmp"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/avro"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/schema"
	"github.com/headgate-cdc/headgate/dataplane/transform"
	"github.com/headgate-cdc/headgate/internal/lib/jsontext"
)

// The headers.
const (
	HeaderID        = "headgate.id"
	HeaderUnchanged = "headgate.unchanged"
	HeaderLookedUp  = "headgate.looked-up"
	// Transformed records may no longer say where they come from, so these two do.
	HeaderTable  = "headgate.table"
	HeaderTxID   = "headgate.txid"
	HeaderOldKey = "__debezium.oldkey"
	HeaderNewKey = "__debezium.newkey"
)

// Options is what all of a connector's records share.
type Options struct {
	// Name is the records' source.name.
	Name           string
	Source         Source
	MaxRecordBytes int
	Format         connectors.FormatOptions
	// Epoch ends every id unless it is 0, since another server's log can repeat a position.
	Epoch int64

	// Transforms is nil if there are no transforms, and Outlet unless they choose the topics. Outlet's error may be a Refusal.
	Transforms  *transform.Chain
	RoutedTopic func(name string) (*Topic, error)
	// Register is for Avro.
	Register func(subject, schema string) (int32, error)
}

// runID is in the context headers of all that this process writes.
var runID = uuid.NewString()

// Encoder encodes the changes of one shape of one table. It is not safe for concurrent use.
type Encoder struct {
	table    *event.Table
	topic    *Topic
	options  Options
	envelope envelope
	// drafted is nil unless records are first written there, and then transformed or encoded anew.
	drafted  *Batch
	rereader *avro.Decoder

	// keyType is nil if nothing needs it.
	keyType *schema.Type
	// narrowerKeyTypes are those of KeySchema.Narrower, the widest first.
	narrowerKeyTypes []*schema.Type
	keySchema        KeySchema
	keyWrapper       wrapper
	tombstones       bool
	// context has the names and values of the headers that every record gets.
	context [][2]string
}

// NewEncoder works out once all that the table's records share.
func NewEncoder(options Options, table *event.Table, topic *Topic) *Encoder {
	e := &Encoder{table: table, topic: topic, options: options, envelope: newEnvelope(options, table, topic.label()), tombstones: topic.Compact || !options.Format.NoTombstones}
	if options.drafts() {
		e.drafted = &Batch{}
	}
	if options.drafts() || options.Format.HasKeySchemas() {
		e.setKeySchema(e.newKeySchema())
	}
	if options.Format.ContextHeaders {
		const prefix = "__debezium.context."
		e.context = [][2]string{{prefix + "connectorLogicalName", options.Name}, {prefix + "taskId", "0"}, {prefix + "connectorName", options.Source.Connector()}, {prefix + "runId", runID}}
	}
	return e
}

// MayWait reports whether Append can have to wait for a schema registry.
func (e *Encoder) MayWait() bool { return e.drafted != nil && e.options.Format.UsesAvro() }

// Append adds all the records of a change to b, or none and returns an error, which is a Refusal if the change is at fault.
func (e *Encoder) Append(b *Batch, c *event.Change, now time.Time) error {
	w := e.writer(b, c, now)
	// Encoding can multiply a value's size, so what is too large already is not encoded.
	w.largest = max(w.measure(c.After), w.measure(c.Before))
	if err := w.end(); err != nil {
		return err
	}
	switch e.envelope.unfit = nil; c.Op {
	case event.Read, event.Create:
		w.add(ByKey, w.key(c.After), w.value(c.Op, nil, c.After), w.unchanged(), w.lookedUp())
	case event.Update:
		w.update()
	case event.Delete:
		w.delete(w.key(c.Before), Header{})
	case event.Truncate:
		w.truncate()
	}
	if unfit := e.envelope.unfit; unfit != nil {
		w.unfit = fmt.Sprintf("its column %q holds a value for which the spec's format has no form", unfit.Field)
	}
	return w.end()
}

// measure returns the size of a row's texts, and notes a value that is unfit or was not sent.
func (w *writer) measure(row event.Row) int {
	for i := range row {
		switch v := &row[i]; {
		case v.Form == event.Unfit:
			w.unfit = fmt.Sprintf("its column %q %s", w.table.Columns[i].Name, v.Text)
		case v.Form == event.NotSent || v.LookedUp:
			w.incomplete = true
		}
	}
	return textSize(row)
}

func textSize(values []event.Value) (size int) {
	for i := range values {
		size += len(values[i].Text)
		if values[i].Elements != nil {
			size += textSize(values[i].Elements)
		}
	}
	return size
}

// writer writes the records of one change.
type writer struct {
	*Encoder
	// batch is where spans are, which is out unless the encoder drafts.
	batch, out *Batch
	change     *event.Change
	now        time.Time
	start      Mark
	// op and valueType are of the value last written.
	op        event.Op
	valueType *schema.Type
	records   int64

	largest int
	// incomplete says that some value was not sent, or was looked up.
	incomplete bool
	unfit      string
	failure    error
}

func (e *Encoder) writer(b *Batch, c *event.Change, now time.Time) writer {
	if e.drafted != nil {
		e.drafted.Truncate(Mark{})
	}
	return writer{Encoder: e, batch: cmp.Or(e.drafted, b), out: b, change: c, now: now, start: b.End()}
}

// update becomes a delete and a create if it changes the key, since the two keys may be in different partitions.
func (w *writer) update() {
	c := w.change
	key := w.key(c.After)
	if c.Before != nil {
		if old := w.key(c.Before); !bytes.Equal(w.batch.Bytes(old), w.batch.Bytes(key)) {
			w.delete(old, w.keyHeader(HeaderNewKey, c.After))
			w.add(ByKey, key, w.value(event.Create, nil, c.After), w.keyHeader(HeaderOldKey, c.Before), w.unchanged(), w.lookedUp())
			return
		}
	}
	var before event.Row
	if c.WholeBefore {
		before = c.Before
	}
	w.add(ByKey, key, w.value(event.Update, before, c.After), w.unchanged(), w.lookedUp())
}

func (w *writer) delete(key Span, header Header) {
	w.add(ByKey, key, w.value(event.Delete, w.change.Before, nil), header)
	w.addTombstone(ByKey, key, header)
}

func (w *writer) addTombstone(partition int32, key Span, header Header) {
	if key != (Span{}) && w.tombstones {
		w.add(partition, key, Span{}, header)
	}
}

// truncate goes to every partition, so that each orders it among its own rows.
func (w *writer) truncate() {
	value := w.value(event.Truncate, nil, nil)
	if w.drafted != nil {
		w.add(ByKey, Span{}, value)
		return
	}
	key := w.truncateKey(w.topic)
	for partition := range w.topic.Partitions {
		w.add(partition, key, value)
	}
}

// truncateKey is null unless the topic is compacted, and so refuses that.
func (w *writer) truncateKey(topic *Topic) Span {
	if !topic.Compact {
		return Span{}
	}
	return w.out.keep(schemaless.onlyIf(w.options.wraps(true)).append(nil, []byte("{}")))
}

func (w *writer) value(op event.Op, before, after event.Row) Span {
	start := len(w.batch.data)
	w.op, w.valueType = op, w.envelope.typeOf(w.change, before, after)
	w.batch.data = w.envelope.append(w.batch.data, w.valueType, w.change, op, before, after, w.now)
	return w.batch.since(start)
}

func (w *writer) unchanged() Header {
	return w.list(HeaderUnchanged, func(v *event.Value) bool { return v.Form == event.NotSent })
}

func (w *writer) lookedUp() Header {
	return w.list(HeaderLookedUp, func(v *event.Value) bool { return v.LookedUp })
}

// list returns a header that lists some of the new row's columns as JSON, or the zero Header if there are none.
func (w *writer) list(name string, listed func(*event.Value) bool) Header {
	if !w.incomplete || w.change.Mode != event.Streamed {
		return Header{}
	}
	b := w.batch
	start, separator := len(b.data), byte('[')
	for i := range w.change.After {
		if listed(&w.change.After[i]) {
			b.data = jsontext.AppendString(append(b.data, separator), []byte(w.table.Columns[i].Name))
			separator = ','
		}
	}
	if len(b.data) == start {
		return Header{}
	}
	b.data = append(b.data, ']')
	return Header{name, b.since(start)}
}

// add skips zero headers.
func (w *writer) add(partition int32, key, value Span, headers ...Header) {
	b := w.batch
	first := len(b.headers)
	for _, header := range headers {
		if header.Name != "" {
			b.headers = append(b.headers, header)
		}
	}
	for _, header := range w.context {
		b.headers = append(b.headers, Header{header[0], b.keep([]byte(header[1]))})
	}
	record := Record{Topic: w.topic, Partition: partition, Key: key, Value: value, firstHeader: uint32(first)}
	if w.drafted != nil {
		w.finish(w.draft(record), partition, nil)
	} else {
		w.put(record)
	}
}

// put gives a record its id after the headers that it has, which are the batch's last.
func (w *writer) put(record Record) {
	b := w.out
	b.headers = append(b.headers, w.id())
	record.endHeader = uint32(len(b.headers))
	b.Records = append(b.Records, record)
	w.largest = max(w.largest, b.recordSize(&b.Records[len(b.Records)-1]))
}

package format

import (
	"bytes"
	"fmt"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
)

// The headers.
const (
	HeaderID        = "headgate.id"
	HeaderUnchanged = "headgate.unchanged"
	HeaderLookedUp  = "headgate.looked-up"
	HeaderOldKey    = "__debezium.oldkey"
	HeaderNewKey    = "__debezium.newkey"
)

// Options is what all of a connector's records share.
type Options struct {
	Name, Database string
	MaxRecordBytes int
	Format         connectors.FormatOptions
}

// runID is in the context headers of all that this process writes.
var runID = uuid.NewString()

// Encoder encodes the changes of one shape of one table. It is not safe for concurrent use.
type Encoder struct {
	table    *event.Table
	topic    *Topic
	limit    int
	envelope envelope

	keySchema  KeySchema
	tombstones bool
	// context has the names and values of the headers that every record gets.
	context [][2]string
}

// NewEncoder works out once all that the table's records share.
func NewEncoder(options Options, table *event.Table, topic *Topic) *Encoder {
	e := &Encoder{table: table, topic: topic, limit: options.MaxRecordBytes, envelope: newEnvelope(options, table, topic.Name), tombstones: topic.Compact || !options.Format.NoTombstones}
	if options.Format.HasKeySchemas() {
		e.keySchema = e.newKeySchema()
	}
	if options.Format.ContextHeaders {
		const prefix = "__debezium.context."
		e.context = [][2]string{{prefix + "connectorLogicalName", options.Name}, {prefix + "taskId", "0"}, {prefix + "connectorName", "postgresql"}, {prefix + "runId", runID}}
	}
	return e
}

// Table returns the shape that the encoder was made for.
func (e *Encoder) Table() *event.Table { return e.table }

// Append adds all the records of a change to b, or none and returns a Refusal.
func (e *Encoder) Append(b *Batch, c *event.Change, now time.Time) error {
	w := writer{Encoder: e, batch: b, change: c, now: now, start: b.End()}
	// Encoding can multiply a value's size, so what is too large already is not encoded.
	w.largest = max(w.measure(c.After), w.measure(c.Before))
	if w.largest > e.limit || w.unfit != "" {
		return w.refuse()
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
		w.unfit = fmt.Sprintf("its column %q holds a value for which the spec's format has no form", unfit.name)
	}
	if w.largest > e.limit || w.unfit != "" {
		return w.refuse()
	}
	return nil
}

// measure returns the size of a row's texts, and notes a value that is unfit.
func (w *writer) measure(row event.Row) int {
	for i := range row {
		if row[i].Form == event.Unfit {
			w.unfit = fmt.Sprintf("its column %q %s", w.table.Columns[i].Name, row[i].Text)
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
	batch   *Batch
	change  *event.Change
	now     time.Time
	start   Mark
	largest int
	unfit   string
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
	var key Span
	if w.topic.Compact { // which refuses a null key
		key = w.batch.keep(schemalessIf(w.keySchema.Text != "").wrap([]byte("{}")))
	}
	value := w.value(event.Truncate, nil, nil)
	for partition := range w.topic.Partitions {
		w.add(partition, key, value)
	}
}

// AppendRow appends a row as a record's "after" has it.
func (e *Encoder) AppendRow(dst []byte, row event.Row) []byte {
	return e.envelope.appendRow(dst, row, false)
}

func (w *writer) value(op event.Op, before, after event.Row) Span {
	start := len(w.batch.data)
	w.batch.data = w.envelope.append(w.batch.data, w.change, op, before, after, w.now)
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
	if w.change.Origin != event.Streamed {
		return Header{}
	}
	b := w.batch
	start, separator := len(b.data), byte('[')
	for i := range w.change.After {
		if listed(&w.change.After[i]) {
			b.data = appendString(append(b.data, separator), []byte(w.table.Columns[i].Name))
			separator = ','
		}
	}
	if len(b.data) == start {
		return Header{}
	}
	b.data = append(b.data, ']')
	return Header{name, b.since(start)}
}

// ParseID returns where in the log the record of an id stands, and whether it was copied.
func ParseID(id []byte) (position uint64, copied, ok bool) {
	id, copied = bytes.CutPrefix(id, []byte("r"))
	digits, _, _ := bytes.Cut(id, []byte(":"))
	position, err := strconv.ParseUint(string(digits), 10, 64)
	return position, copied, err == nil
}

// id is the change's position and the record's number within the change.
func (w *writer) id() Header {
	b, position := w.batch, w.change.Position
	start := len(b.data)
	if w.change.Origin != event.Streamed {
		b.data = append(b.data, 'r')
		position.LSN = uint64(w.table.ID)
	}
	for _, part := range [...]uint64{position.Commit, position.LSN, position.Index} {
		b.data = append(strconv.AppendUint(b.data, part, 10), ':')
	}
	b.data = strconv.AppendInt(b.data, int64(len(b.Records)-w.start.records), 10)
	return Header{HeaderID, b.since(start)}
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
	b.headers = append(b.headers, w.id())
	b.Records = append(b.Records, Record{w.topic, partition, key, value, uint32(first), uint32(len(b.headers))})
	w.largest = max(w.largest, b.recordSize(&b.Records[len(b.Records)-1]))
}

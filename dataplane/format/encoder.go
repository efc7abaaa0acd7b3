package format

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/tenants"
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
}

// Encoder encodes the changes of one shape of one table. It is not safe for concurrent use.
type Encoder struct {
	table    *event.Table
	topic    *Topic
	limit    int
	envelope envelope
}

// NewEncoder works out once all that the table's records share.
func NewEncoder(options Options, table *event.Table, topic *Topic) *Encoder {
	return &Encoder{table: table, topic: topic, limit: options.MaxRecordBytes, envelope: newEnvelope(options, table)}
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
	switch c.Op {
	case event.Read, event.Create:
		w.add(ByKey, w.key(c.After), w.value(c.Op, nil, c.After), w.unchanged(), w.lookedUp())
	case event.Update:
		w.update()
	case event.Delete:
		w.delete(w.key(c.Before), Header{})
	case event.Truncate:
		w.truncate()
	}
	if w.largest > e.limit {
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
			w.delete(old, Header{HeaderNewKey, key})
			w.add(ByKey, key, w.value(event.Create, nil, c.After), Header{HeaderOldKey, old}, w.unchanged(), w.lookedUp())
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
	if key != (Span{}) {
		w.add(ByKey, key, Span{}, header)
	}
}

// truncate goes to every partition, so that each orders it among its own rows.
func (w *writer) truncate() {
	var key Span
	if w.topic.Compact { // which refuses a null key
		start := len(w.batch.data)
		w.batch.data = append(w.batch.data, "{}"...)
		key = w.batch.since(start)
	}
	value := w.value(event.Truncate, nil, nil)
	for partition := range w.topic.Partitions {
		w.add(partition, key, value)
	}
}

// AppendKey appends the key of a row of a table that has one.
func (e *Encoder) AppendKey(dst []byte, row event.Row) []byte {
	dst = append(dst, '{')
	for _, i := range e.table.Key {
		dst = e.envelope.appendMember(dst, row, i)
	}
	return append(dst, '}')
}

// AppendRow appends a row as a record's "after" has it.
func (e *Encoder) AppendRow(dst []byte, row event.Row) []byte { return e.envelope.appendRow(dst, row) }

// AppendRemoval adds a delete and its tombstone for a key as a record has had it, which may be of another shape.
func (e *Encoder) AppendRemoval(b *Batch, c *event.Change, key []byte, partition int32, now time.Time) {
	w := writer{Encoder: e, batch: b, change: c, now: now, start: b.End()}
	start := len(b.data)
	b.data = append(b.data, key...)
	keySpan := b.since(start)
	if start = len(b.data); !json.Valid(key) {
		key = []byte("null")
	}
	b.data = e.envelope.appendRest(append(append(append(b.data, `{"before":`...), key...), `,"after":null`...), c, event.Delete, now)
	w.add(partition, keySpan, b.since(start))
	w.add(partition, keySpan, Span{})
}

func (w *writer) key(row event.Row) Span {
	if len(w.table.Key) == 0 {
		return Span{}
	}
	start := len(w.batch.data)
	w.batch.data = w.AppendKey(w.batch.data, row)
	return w.batch.since(start)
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
	b.headers = append(b.headers, w.id())
	b.Records = append(b.Records, Record{w.topic, partition, key, value, uint32(first), uint32(len(b.headers))})
	w.largest = max(w.largest, b.recordSize(&b.Records[len(b.Records)-1]))
}

// Refusal says why a change cannot be sent.
type Refusal struct {
	// Reason holds no row data.
	Reason string
	// Key is the row's, or nil if it has none that can be shown.
	Key []byte
}

func (r *Refusal) Error() string { return r.Reason }

// TooLarge returns the refusal of a record of some size.
func TooLarge(size, limit int) *Refusal {
	return &Refusal{Reason: fmt.Sprintf("it makes a record of at least %s, and maxRecordBytes is %s", tenants.Size(size), tenants.Size(limit))}
}

func (w *writer) refuse() error {
	w.batch.Truncate(w.start)
	refusal := &Refusal{Reason: w.unfit}
	if w.unfit == "" {
		refusal = TooLarge(w.largest, w.limit)
	}
	row := w.change.After
	if row == nil {
		row = w.change.Before
	}
	const longestKey = 1 << 10
	if row != nil && len(w.table.Key) > 0 {
		if key := w.AppendKey(nil, row); len(key) <= longestKey {
			refusal.Key = key
		}
	}
	return refusal
}

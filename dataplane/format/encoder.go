package format

import (
	"bytes"
	"fmt"
	"strconv"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/tenants"
)

// The headers.
const (
	HeaderID        = "headgate.id"
	HeaderUnchanged = "headgate.unchanged"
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

// Append adds all the records of a change to b, or none.
func (e *Encoder) Append(b *Batch, c *event.Change, now time.Time) error {
	w := writer{Encoder: e, batch: b, change: c, now: now, start: b.End()}
	// Encoding can multiply a value's size, so what is too large already is not encoded.
	if w.largest = textSize(c.After); c.WholeBefore {
		w.largest = max(w.largest, textSize(c.Before))
	}
	if w.largest > e.limit {
		return w.refuse()
	}
	switch c.Op {
	case event.Read, event.Create:
		w.add(ByKey, w.key(c.After), w.value(c.Op, nil, c.After), w.unchanged())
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
}

// update becomes a delete and a create if it changes the key, since the two keys may be in different partitions.
func (w *writer) update() {
	c := w.change
	key := w.key(c.After)
	if c.Before != nil {
		if old := w.key(c.Before); !bytes.Equal(w.batch.Bytes(old), w.batch.Bytes(key)) {
			w.delete(old, Header{HeaderNewKey, key})
			w.add(ByKey, key, w.value(event.Create, nil, c.After), Header{HeaderOldKey, old}, w.unchanged())
			return
		}
	}
	var before event.Row
	if c.WholeBefore {
		before = c.Before
	}
	w.add(ByKey, key, w.value(event.Update, before, c.After), w.unchanged())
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

func (w *writer) key(row event.Row) Span {
	if len(w.table.Key) == 0 {
		return Span{}
	}
	b := w.batch
	start := len(b.data)
	b.data = append(b.data, '{')
	for _, i := range w.table.Key {
		b.data = w.envelope.appendMember(b.data, row, i)
	}
	b.data = append(b.data, '}')
	return b.since(start)
}

func (w *writer) value(op event.Op, before, after event.Row) Span {
	start := len(w.batch.data)
	w.batch.data = w.envelope.append(w.batch.data, w.change, op, before, after, w.now)
	return w.batch.since(start)
}

// unchanged returns a header that lists, as JSON, the columns that the new row lacks; or the zero Header.
func (w *writer) unchanged() Header {
	b := w.batch
	start, separator := len(b.data), byte('[')
	for i := range w.change.After {
		if w.change.After[i].Form == event.NotSent {
			b.data = appendString(append(b.data, separator), []byte(w.table.Columns[i].Name))
			separator = ','
		}
	}
	if len(b.data) == start {
		return Header{}
	}
	b.data = append(b.data, ']')
	return Header{HeaderUnchanged, b.since(start)}
}

// id is the change's position and the record's number within the change.
func (w *writer) id() Header {
	b, position := w.batch, w.change.Position
	start := len(b.data)
	if w.change.Copied { // the rows of several tables share the snapshot's LSN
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

func (w *writer) refuse() error {
	halt := connectors.Block("A change to %s makes a record of at least %s, and the tenant's maxRecordBytes is %s. "+
		"Ask the operator to raise that limit; the stream then goes on from this change.",
		connectors.TableName{Schema: w.table.Schema, Name: w.table.Name}, tenants.Size(w.largest), tenants.Size(w.limit)).Because(event.ErrTooLarge)
	row := w.change.After
	if row == nil {
		row = w.change.Before
	}
	if row != nil && len(w.table.Key) > 0 {
		halt.RowData = fmt.Sprintf("The row's key is %.200s.", w.batch.Bytes(w.key(row)))
	}
	w.batch.Truncate(w.start)
	return halt
}

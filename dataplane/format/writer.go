package format

import (
	"bytes"
	"cmp"
	"fmt"
	"time"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/schema"
	"github.com/headgate-cdc/headgate/internal/lib/jsontext"
)

// writer writes the records of one change. Its methods note what goes wrong and go on, and end reports it.
type writer struct {
	encoder *Encoder
	// out is the caller's batch. batch is where the JSON is written: the encoder's scratch if it has one, or else out.
	batch, out *Batch
	change     *event.Change
	now        time.Time
	start      Mark
	// op and valueType are of the value last written.
	op        event.Op
	valueType *schema.Type
	// records counts those written so far, for their ids.
	records int64

	// largest is the size of the largest record so far.
	largest int
	// incomplete says that some value was not sent, or was looked up.
	incomplete bool
	// unfit says why some value cannot be written, or is empty.
	unfit   string
	failure error
}

func (e *Encoder) newWriter(b *Batch, c *event.Change, now time.Time) writer {
	if e.scratch != nil {
		e.scratch.Truncate(Mark{})
	}
	return writer{encoder: e, batch: cmp.Or(e.scratch, b), out: b, change: c, now: now, start: b.End()}
}

// measure returns the size of a row's texts, and notes a value that is unfit or was not sent.
func (w *writer) measure(row event.Row) int {
	for i := range row {
		switch v := &row[i]; {
		case v.Form == event.Unfit:
			w.unfit = fmt.Sprintf("its column %q %s", w.encoder.table.Columns[i].Name, v.Text)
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

// update becomes a delete and a create if it changes the key, since the two keys may be in different partitions.
func (w *writer) update() {
	c := w.change
	key := w.key(c.After)
	if c.Before != nil {
		oldKey := w.key(c.Before)
		if !bytes.Equal(w.batch.Bytes(oldKey), w.batch.Bytes(key)) {
			w.delete(oldKey, w.keyHeader(HeaderNewKey, c.After))
			value := w.value(event.Create, nil, c.After)
			w.add(ByKey, key, value, w.keyHeader(HeaderOldKey, c.Before), w.unchanged(), w.lookedUp())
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
	if key != (Span{}) && w.encoder.tombstones {
		w.add(partition, key, Span{}, header)
	}
}

// truncate goes to every partition, so that each orders it among its own rows.
func (w *writer) truncate() {
	value := w.value(event.Truncate, nil, nil)
	if w.encoder.scratch != nil {
		w.add(ByKey, Span{}, value) // The second pass knows the topic, and repeats the record for its partitions.
		return
	}
	key := w.truncateKey(w.encoder.topic)
	for partition := range w.encoder.topic.Partitions {
		w.add(partition, key, value)
	}
}

// truncateKey is null, or an empty object for a compacted topic, which refuses null keys.
func (w *writer) truncateKey(topic *Topic) Span {
	if !topic.Compact {
		return Span{}
	}
	return w.out.keep(schemaless.onlyIf(w.encoder.options.embedsSchema(true)).append(nil, []byte("{}")))
}

func (w *writer) value(op event.Op, before, after event.Row) Span {
	start := len(w.batch.data)
	w.op = op
	w.valueType = w.encoder.envelope.typeOf(w.change, before, after)
	w.batch.data = w.encoder.envelope.append(w.batch.data, w.valueType, w.change, op, before, after, w.now)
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
			b.data = jsontext.AppendString(append(b.data, separator), []byte(w.encoder.table.Columns[i].Name))
			separator = ','
		}
	}
	if len(b.data) == start {
		return Header{}
	}
	b.data = append(b.data, ']')
	return Header{name, b.since(start)}
}

// add adds a record whose key and value are in w.batch. It skips any header that is zero.
func (w *writer) add(partition int32, key, value Span, headers ...Header) {
	b := w.batch
	first := len(b.headers)
	for _, header := range headers {
		if header.Name != "" {
			b.headers = append(b.headers, header)
		}
	}
	for _, header := range w.encoder.contextHeaders {
		b.headers = append(b.headers, Header{header.name, b.keep([]byte(header.value))})
	}
	record := Record{Topic: w.encoder.topic, Partition: partition, Key: key, Value: value, firstHeader: uint32(first)}
	if w.encoder.scratch != nil {
		w.addDraft(w.draft(record), partition, nil)
	} else {
		w.put(record)
	}
}

// put adds a finished record to the caller's batch, with its id as its last header.
// Its other headers must be that batch's last.
func (w *writer) put(record Record) {
	b := w.out
	b.headers = append(b.headers, w.id())
	record.endHeader = uint32(len(b.headers))
	b.Records = append(b.Records, record)
	w.largest = max(w.largest, b.recordSize(&b.Records[len(b.Records)-1]))
}

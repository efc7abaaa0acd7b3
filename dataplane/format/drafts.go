package format

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/schema"
	"github.com/headgate-cdc/headgate/dataplane/transform"
	"github.com/headgate-cdc/headgate/internal/lib/jsontext"
)

// drafts reports whether a record is more than its envelope in JSON.
func (o Options) drafts() bool {
	key, value := o.Format.Encodings()
	return o.Transforms != nil || o.Format.UsesAvro() || key == connectors.Text || value == connectors.Text
}

func (t *Topic) label() string { return cmp.Or(t.Label, t.Name) }

func (e *Encoder) newDraft(op event.Op, key string, value schema.Datum) *transform.Draft {
	return &transform.Draft{Topic: e.topic.label(), Op: op, Key: schema.Datum{Type: e.typeOfKey(key), JSON: key}, Value: value, Partition: ByKey}
}

// draft takes a record whose headers are the last of the writer's batch.
func (w *writer) draft(r Record) *transform.Draft {
	d := w.newDraft(0, string(w.batch.Bytes(r.Key)), schema.Datum{})
	if r.Value != (Span{}) {
		d.Op, d.Value = w.op, schema.Datum{Type: w.valueType, JSON: string(w.batch.Bytes(r.Value))}
	}
	for _, header := range w.batch.headers[r.firstHeader:] {
		d.Headers = append(d.Headers, transform.Header{Name: header.Name, Value: schema.Datum{JSON: string(jsontext.AppendString(nil, w.batch.Bytes(header.Value)))}})
	}
	return d
}

// route transforms a draft and returns its topic, or nil if it is not sent.
func (e *Encoder) route(d *transform.Draft) (*Topic, error) {
	if e.options.Transforms != nil {
		if kept, err := e.options.Transforms.Apply(d); err != nil {
			return nil, &Refusal{Reason: err.Error()}
		} else if !kept {
			return nil, nil
		}
	}
	if e.options.RoutedTopic == nil {
		return e.topic, nil
	}
	return e.options.RoutedTopic(d.Topic)
}

// finish adds the records that a draft becomes. key, unless it is nil, stands for the draft's.
func (w *writer) finish(d *transform.Draft, partition int32, key []byte) {
	if w.failure != nil || w.envelope.unfit != nil {
		return
	}
	topic, err := w.route(d)
	if w.failure = err; topic == nil {
		return
	}
	if d.Partition >= int64(topic.Partitions) {
		w.failure = &Refusal{Reason: fmt.Sprintf("it names a partition beyond the %d of its topic", topic.Partitions)}
	}
	b := w.out
	first := len(b.headers)
	for _, header := range d.Headers {
		var value Span
		if b.data = append(b.data, 0); !header.Value.IsNull() { // the padding keeps an empty value from being null
			value = b.keep(append([]byte{}, header.Value.Text()...))
		}
		b.headers = append(b.headers, Header{header.Name, value})
	}
	if w.options.Transforms != nil {
		b.headers = append(b.headers, Header{HeaderTable, b.keep([]byte(w.topic.Name))}, Header{HeaderTxID, b.keep(w.options.Source.AppendTxID(nil, w.change))})
	}
	record := Record{Topic: topic, Partition: max(partition, int32(d.Partition)), Key: b.keep(key), Value: w.encode(d.Value, topic, false), firstHeader: uint32(first)}
	// Brokers refuse a time that is far ahead.
	if d.Millis > 0 && d.Millis < w.now.Add(time.Minute).UnixMilli() {
		record.Millis = d.Millis
	}
	if d.Op == event.Truncate {
		headers := slices.Clone(b.headers[first:])
		record.Key, b.headers = w.truncateKey(topic), b.headers[:first]
		for record.Partition = range topic.Partitions {
			record.firstHeader, b.headers = uint32(len(b.headers)), append(b.headers, headers...)
			w.put(record)
		}
		return
	}
	if key == nil {
		record.Key = w.encode(d.Key, topic, true)
	}
	if record.Key == (Span{}) && topic.Compact {
		w.failure = cmp.Or(w.failure, error(&Refusal{Reason: "its key is null, which a compacted topic refuses"}))
	}
	w.put(record)
}

func (w *writer) encode(d schema.Datum, topic *Topic, isKey bool) Span {
	start := len(w.out.data)
	data, isNull, err := w.options.appendDatum(w.out.data, d, topic.Name, isKey)
	if w.failure = cmp.Or(w.failure, err); isNull || err != nil {
		return Span{}
	}
	w.out.data = data
	return w.out.since(start)
}

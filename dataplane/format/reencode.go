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

// reencodes reports whether records take a second pass. Every record is first written as an envelope in JSON. With
// transforms, Avro or text, that is only a transform.Draft, which is then transformed and encoded again.
func (o Options) reencodes() bool {
	key, value := o.Format.Encodings()
	return o.Transforms != nil || o.Format.UsesAvro() || key == connectors.Text || value == connectors.Text
}

func (t *Topic) label() string { return cmp.Or(t.Label, t.Name) }

func (e *Encoder) newDraft(op event.Op, key string, value schema.Datum) *transform.Draft {
	return &transform.Draft{
		Topic:     e.topic.label(),
		Op:        op,
		Key:       schema.Datum{Type: e.typeOfKey(key), JSON: key},
		Value:     value,
		Partition: ByKey,
	}
}

// draft makes a draft of a record in the scratch batch. The record's headers must be that batch's last.
func (w *writer) draft(r Record) *transform.Draft {
	d := w.encoder.newDraft(0, string(w.batch.Bytes(r.Key)), schema.Datum{})
	if r.Value != (Span{}) {
		d.Op = w.op
		d.Value = schema.Datum{Type: w.valueType, JSON: string(w.batch.Bytes(r.Value))}
	}
	for _, header := range w.batch.headers[r.firstHeader:] {
		quoted := jsontext.AppendString(nil, w.batch.Bytes(header.Value))
		d.Headers = append(d.Headers, transform.Header{Name: header.Name, Value: schema.Datum{JSON: string(quoted)}})
	}
	return d
}

// route transforms a draft and returns its topic, or nil if it is not sent.
func (e *Encoder) route(d *transform.Draft) (*Topic, error) {
	if e.options.Transforms != nil {
		kept, err := e.options.Transforms.Apply(d)
		if err != nil {
			return nil, &Refusal{Reason: err.Error()}
		}
		if !kept {
			return nil, nil
		}
	}
	if e.options.RoutedTopic == nil {
		return e.topic, nil
	}
	return e.options.RoutedTopic(d.Topic)
}

// addDraft transforms and encodes a draft, and adds the records that result. key, unless it is nil, is already
// encoded and replaces the draft's key.
func (w *writer) addDraft(d *transform.Draft, partition int32, key []byte) {
	if w.failure != nil || w.encoder.envelope.rows.unfit != nil {
		return
	}
	topic, err := w.encoder.route(d)
	w.failure = err
	if topic == nil {
		return
	}
	if d.Partition >= int64(topic.Partitions) {
		w.failure = &Refusal{Reason: fmt.Sprintf("it names a partition beyond the %d of its topic", topic.Partitions)}
	}
	record := Record{
		Topic:       topic,
		Partition:   max(partition, int32(d.Partition)),
		firstHeader: uint32(len(w.out.headers)),
	}
	w.addDraftHeaders(d)
	record.Key = w.out.keep(key)
	record.Value = w.encode(d.Value, topic, false)
	// Brokers refuse a timestamp that is far in the future.
	if d.Millis > 0 && d.Millis < w.now.Add(time.Minute).UnixMilli() {
		record.Millis = d.Millis
	}
	if d.Op == event.Truncate {
		record.Key = w.truncateKey(topic)
		w.putInEveryPartition(record)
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

func (w *writer) addDraftHeaders(d *transform.Draft) {
	b := w.out
	for _, header := range d.Headers {
		// Without this padding, an empty value at the start of the batch would have the zero Span, which is null.
		b.data = append(b.data, 0)
		var value Span
		if !header.Value.IsNull() {
			value = b.keep(append([]byte{}, header.Value.Text()...))
		}
		b.headers = append(b.headers, Header{header.Name, value})
	}
	if w.encoder.options.Transforms != nil {
		table := b.keep([]byte(w.encoder.topic.Name))
		txID := b.keep(w.encoder.options.Source.AppendTxID(nil, w.change))
		b.headers = append(b.headers, Header{HeaderTable, table}, Header{HeaderTxID, txID})
	}
}

// putInEveryPartition is put for each partition of the record's topic.
// Each record gets the same headers, and an id of its own.
func (w *writer) putInEveryPartition(record Record) {
	b := w.out
	headers := slices.Clone(b.headers[record.firstHeader:])
	b.headers = b.headers[:record.firstHeader]
	for partition := range record.Topic.Partitions {
		record.Partition = partition
		record.firstHeader = uint32(len(b.headers))
		b.headers = append(b.headers, headers...)
		w.put(record)
	}
}

func (w *writer) encode(d schema.Datum, topic *Topic, isKey bool) Span {
	start := len(w.out.data)
	data, isNull, err := w.encoder.options.appendDatum(w.out.data, d, topic.Name, isKey)
	w.failure = cmp.Or(w.failure, err)
	if isNull || err != nil {
		return Span{}
	}
	w.out.data = data
	return w.out.since(start)
}

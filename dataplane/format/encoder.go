package format

import (
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/avro"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/schema"
	"github.com/headgate-cdc/headgate/dataplane/transform"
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

	// Transforms is nil if there are none.
	Transforms *transform.Chain
	// RoutedTopic is nil unless the transforms choose the topics. Its error may be a Refusal.
	RoutedTopic func(name string) (*Topic, error)
	// Register returns the schema registry's id for an Avro schema.
	Register func(subject, schema string) (int32, error)
}

// runID is in the context headers of all that this process writes.
var runID = uuid.NewString()

// Encoder encodes the changes of one shape of one table. It is not safe for concurrent use.
//
// All that depends only on the shape is worked out once, so that a change is written as JSON straight into the caller's
// Batch, without allocating. Only transforms and encodings other than JSON take a second pass: see Options.reencodes.
type Encoder struct {
	table    *event.Table
	topic    *Topic
	options  Options
	envelope envelope
	// scratch takes the first pass of records that are encoded again. It is nil if there is no second pass.
	scratch *Batch
	// rowDecoder is made by AppendRow on first use.
	rowDecoder *avro.Decoder

	// keyType is nil if nothing needs it.
	keyType *schema.Type
	// narrowerKeyTypes are those of KeySchema.Narrower, the widest first.
	narrowerKeyTypes []*schema.Type
	keySchema        KeySchema
	keyWrapper       wrapper
	tombstones       bool
	// contextHeaders go on every record.
	contextHeaders []textHeader
}

type textHeader struct {
	name, value string
}

// NewEncoder works out once all that the table's records share.
func NewEncoder(options Options, table *event.Table, topic *Topic) *Encoder {
	e := &Encoder{
		table:      table,
		topic:      topic,
		options:    options,
		envelope:   newEnvelope(options, table, topic.label()),
		tombstones: topic.Compact || !options.Format.NoTombstones,
	}
	if options.reencodes() {
		e.scratch = &Batch{}
	}
	if options.reencodes() || options.Format.HasKeySchemas() {
		e.setKeySchema(e.newKeySchema())
	}
	if options.Format.ContextHeaders {
		const prefix = "__debezium.context."
		e.contextHeaders = []textHeader{
			{prefix + "connectorLogicalName", options.Name},
			{prefix + "taskId", "0"},
			{prefix + "connectorName", options.Source.Connector()},
			{prefix + "runId", runID},
		}
	}
	return e
}

// MayWait reports whether Append can have to wait for a schema registry.
func (e *Encoder) MayWait() bool { return e.scratch != nil && e.options.Format.UsesAvro() }

// Append adds all the records of a change to b, or else adds none and returns an error.
// The error is a Refusal if the change itself is at fault.
func (e *Encoder) Append(b *Batch, c *event.Change, now time.Time) error {
	w := e.newWriter(b, c, now)
	// Encoding can multiply a value's size, so what is too large already is not encoded.
	w.largest = max(w.measure(c.After), w.measure(c.Before))
	if err := w.end(); err != nil {
		return err
	}
	e.envelope.rows.unfit = nil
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
	if unfit := e.envelope.rows.unfit; unfit != nil {
		w.unfit = fmt.Sprintf("its column %q holds a value for which the spec's format has no form", unfit.Field)
	}
	return w.end()
}

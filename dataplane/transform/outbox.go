package transform

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/schema"
)

// outboxRouter turns the rows inserted into an outbox table into events, like Debezium's EventRouter.
type outboxRouter struct {
	index   int
	options connectors.Outbox
	topicOf connectors.Rewriter
}

func newOutboxRouter(index int, options connectors.Outbox) (step, error) {
	topicOf, err := options.Topic.Compile()
	if err != nil {
		return nil, err
	}
	router := &outboxRouter{index: index, options: options, topicOf: topicOf}
	return router.apply, nil
}

// outboxRow reads the columns of a row. It remembers a fault, so that several reads need only one check.
type outboxRow struct {
	value schema.Datum
	err   error
}

func (r *outboxRow) column(name string) schema.Datum {
	value, found := r.value.Get(name)
	if !found {
		r.err = missingColumn(name)
	}
	return value
}

func (o *outboxRouter) apply(d *Draft) (bool, error) {
	switch {
	case d.Bare:
		return !d.Value.IsNull(), nil
	case d.Op == event.Update && o.options.RefuseUpdates:
		return false, errors.New("refuses an update of an outbox row")
	case d.Op != event.Create && d.Op != event.Read:
		return false, nil
	}
	after, _ := d.Value.Get("after")
	row := outboxRow{value: after}
	route := row.column(o.options.RouteBy)
	payload := row.column(o.options.Payload)
	d.Bare = true
	o.setMetadata(d, &row)
	if row.err != nil {
		return false, row.err
	}
	if route.IsNull() {
		return false, fmt.Errorf("finds null in the column %q, which names the topic", o.options.RouteBy)
	}
	d.Topic, _ = o.topicOf(route.Text())

	if o.options.TombstoneOnEmpty && strings.TrimSpace(payload.Text()) == "" {
		d.Value = schema.Datum{}
		return true, nil
	}
	if o.options.ExpandJSON && payload.Type.Kind == schema.String.Kind {
		payload = jsonExpander{dropEmpty: o.options.DropEmpty}.expand(o.options.Payload, payload)
	}
	d.Value = payload
	if len(o.options.Fields) == 0 {
		return true, nil
	}
	value, err := o.withFields(payload, &row, route.Text())
	if err != nil {
		return false, err
	}
	d.Value = value
	return true, nil
}

// setMetadata sets the draft's key, headers, time and partition from the row.
func (o *outboxRouter) setMetadata(d *Draft, row *outboxRow) {
	d.Key = row.column(o.options.Key)
	d.Headers = append(d.Headers, Header{"id", row.column(o.options.ID)})
	for _, header := range o.options.Headers {
		d.Headers = append(d.Headers, Header{cmp.Or(header.As, header.Field), row.column(header.Field)})
	}
	if o.options.Timestamp != "" {
		d.Millis = unixMillis(row.column(o.options.Timestamp))
	}
	if o.options.Partition == "" {
		return
	}
	partition := row.column(o.options.Partition)
	if partition.IsNull() {
		return
	}
	number, err := strconv.ParseUint(partition.JSON, 10, 31)
	if err != nil {
		row.err = fmt.Errorf("finds no partition number in the column %q", o.options.Partition)
		return
	}
	d.Partition = int64(number)
}

// withFields returns an object that holds the payload and the columns that the options put beside it.
func (o *outboxRouter) withFields(payload schema.Datum, row *outboxRow, route string) (schema.Datum, error) {
	object := withMember("{}", "payload", payload.JSON)
	fields := []schema.Member{schema.Field("payload", payload.Type.Schema)}
	for _, field := range o.options.Fields {
		value := row.column(field.Field)
		if row.err != nil {
			return schema.Datum{}, row.err
		}
		name := cmp.Or(field.As, field.Field)
		object = withMember(object, name, value.JSON)
		fields = append(fields, schema.Field(name, value.Type.Schema))
	}
	name := strings.TrimSuffix(row.value.Type.Name, "Value") + route + ".Value"
	objectType := payload.Type.Derive(schema.Derivation{Step: o.index, Name: name}, func(schema.Schema) schema.Schema {
		return schema.StructOf(fields...).Named(name, 0)
	})
	return schema.Datum{Type: objectType, JSON: object}, nil
}

// unixMillis converts a timestamp in any of its encodings. It returns 0 for what is not a timestamp.
func unixMillis(value schema.Datum) int64 {
	if value.IsNull() {
		return 0
	}
	for _, text := range []string{value.Text(), value.Text() + "Z"} { // A time without a zone is taken as UTC.
		if at, err := time.Parse(time.RFC3339Nano, text); err == nil {
			return at.UnixMilli()
		}
	}
	count, _ := strconv.ParseInt(value.JSON, 10, 64)
	switch value.Type.Name {
	case schema.DebeziumTypes + "time.MicroTimestamp":
		return count / 1e3
	case schema.DebeziumTypes + "time.NanoTimestamp":
		return count / 1e6
	default:
		return count
	}
}

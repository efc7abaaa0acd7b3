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

type outbox struct {
	place int
	connectors.Outbox
	rename connectors.Rewriter
}

func newOutbox(place int, options connectors.Outbox) (step, error) {
	rename, err := options.Topic.Compile()
	return outbox{place, options, rename}.apply, err
}

func (o outbox) apply(d *Draft) (_ bool, err error) {
	switch {
	case d.Bare:
		return !d.Value.IsNull(), nil
	case d.Op == event.Update && o.RefuseUpdates:
		return false, errors.New("takes no update of an outbox")
	case d.Op != event.Create && d.Op != event.Read:
		return false, nil
	}
	row, _ := d.Value.Get("after")
	column := func(name string) schema.Datum {
		value, found := row.Get(name)
		if !found {
			err = fmt.Errorf("finds no column %q", name)
		}
		return value
	}
	kind, payload := column(o.RouteBy), column(o.Payload)
	d.Bare, d.Key, d.Headers = true, column(o.Key), append(d.Headers, Header{"id", column(o.ID)})
	for _, header := range o.Headers {
		d.Headers = append(d.Headers, Header{cmp.Or(header.As, header.Field), column(header.Field)})
	}
	if o.Timestamp != "" {
		d.Millis = millis(column(o.Timestamp))
	}
	if o.Partition != "" && !column(o.Partition).IsNull() {
		if d.Partition, _ = strconv.ParseInt(column(o.Partition).JSON, 10, 32); fmt.Sprint(max(d.Partition, 0)) != column(o.Partition).JSON {
			err = fmt.Errorf("finds no partition's number in the column %q", o.Partition)
		}
	}
	if err == nil && kind.IsNull() {
		err = fmt.Errorf("finds null in the column %q, which names the topic", o.RouteBy)
	}
	if err != nil {
		return false, err
	}
	d.Topic, _ = o.rename(kind.Text())
	if o.TombstoneOnEmpty && strings.TrimSpace(payload.Text()) == "" {
		d.Value = schema.Datum{}
		return true, nil
	}
	if d.Value = payload; o.ExpandJSON && payload.Type.Kind == schema.String.Kind {
		d.Value = expansion{o.DropEmpty}.of(o.Payload, payload)
	}
	if len(o.Fields) == 0 {
		return true, nil
	}

	object, fields := withMember("{}", "payload", d.Value.JSON), []schema.Member{schema.Field("payload", d.Value.Type.Schema)}
	for _, field := range o.Fields {
		value, name := column(field.Field), cmp.Or(field.As, field.Field)
		if err != nil {
			return false, err
		}
		object, fields = withMember(object, name, value.JSON), append(fields, schema.Field(name, value.Type.Schema))
	}
	name := strings.TrimSuffix(row.Type.Name, "Value") + kind.Text() + ".Value"
	d.Value = schema.Datum{JSON: object, Type: d.Value.Type.Derive(schema.Derivation{Step: o.place, Name: name}, func(schema.Schema) schema.Schema {
		return schema.StructOf(fields...).Named(name, 0)
	})}
	return true, nil
}

// millis returns a timestamp of any form in milliseconds, or 0.
func millis(value schema.Datum) int64 {
	for _, text := range []string{value.Text(), value.Text() + "Z"} {
		if at, err := time.Parse(time.RFC3339Nano, text); err == nil {
			return at.UnixMilli()
		}
	}
	count, _ := strconv.ParseInt(value.JSON, 10, 64)
	switch {
	case value.IsNull():
		return 0
	case value.Type.Name == schema.DebeziumTypes+"time.MicroTimestamp":
		return count / 1e3
	case value.Type.Name == schema.DebeziumTypes+"time.NanoTimestamp":
		return count / 1e6
	default:
		return count
	}
}

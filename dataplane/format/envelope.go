package format

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/schema"
)

// envelope writes the values of one table's records.
type envelope struct {
	rows rowWriter
	// strict is the type of a record's value, and lenient is for a value whose row lacks something that strict requires.
	// Both are nil if nothing needs them.
	strict, lenient *schema.Type
	wrapped         bool
	source          Source
	block           SourceBlock
}

func newEnvelope(options Options, table *event.Table, topic string) envelope {
	e := envelope{source: options.Source, block: options.Source.NewBlock(options.Name, table)}
	taken := map[string]bool{}
	for i, c := range table.Columns {
		name := schema.Distinct(taken, schema.Adjustment(options.Format.FieldNames).Field(c.Name))
		e.rows.columns = append(e.rows.columns, forms(options.Format).column(c, name, slices.Contains(table.Key, i)))
	}
	e.rows.typed = options.Format.Schemas || options.Format.UsesAvro()
	e.wrapped = options.Format.Schemas && !options.reencodes()
	if e.wrapped || options.reencodes() {
		names := schema.Adjustment(options.Format.SchemaNames).Name
		e.strict = envelopeSchema(options.Source, names, topic, e.rows.members(false)).Type()
		e.lenient = envelopeSchema(options.Source, names, topic, e.rows.members(true)).Type()
	}
	return e
}

// typeOf returns nil if the envelope has no types.
func (e *envelope) typeOf(c *event.Change, before, after event.Row) *schema.Type {
	if e.strict != nil && (e.rows.lacksRequired(before, !c.WholeBefore) || e.rows.lacksRequired(after, false)) {
		return e.lenient
	}
	return e.strict
}

func (e *envelope) wrapperOf(t *schema.Type) wrapper {
	if !e.wrapped {
		return ""
	}
	return wrapper(t.Wrapper())
}

func (e *envelope) append(
	dst []byte, t *schema.Type, c *event.Change, op event.Op, before, after event.Row, now time.Time,
) []byte {
	wrapper := e.wrapperOf(t)
	dst = append(dst, wrapper...)
	dst = append(dst, `{"before":`...)
	dst = e.rows.appendRow(dst, before, !c.WholeBefore)
	dst = append(dst, `,"after":`...)
	dst = e.rows.appendNewRow(dst, after)
	dst = e.appendRest(dst, c, op, now)
	return wrapper.close(dst)
}

// appendRest appends what follows the two rows.
func (e *envelope) appendRest(dst []byte, c *event.Change, op event.Op, now time.Time) []byte {
	dst = append(dst, `,"source":`...)
	dst = e.block.Append(dst, c)
	dst = append(dst, `,"transaction":`...)
	if c.Sequence == 0 {
		dst = append(dst, "null"...)
	} else {
		const block = `{"id":%q,"total_order":%d,"data_collection_order":%d}`
		var later int64
		if c.Op == event.Update && op == event.Create {
			later = 1
		}
		dst = fmt.Appendf(dst, block, e.source.TransactionID(c), c.Sequence+later, c.TableSequence+later)
	}
	dst = append(dst, `,"op":"`...)
	dst = append(dst, byte(op))

	// The time is formatted once. Milliseconds and microseconds are the leading digits of the nanoseconds.
	var digits [20]byte
	nanos := strconv.AppendInt(digits[:0], max(now.UnixNano(), 1e6), 10)
	dst = append(dst, `","ts_ms":`...)
	dst = append(dst, nanos[:len(nanos)-6]...)
	dst = append(dst, `,"ts_us":`...)
	dst = append(dst, nanos[:len(nanos)-3]...)
	dst = append(dst, `,"ts_ns":`...)
	dst = append(dst, nanos...)
	return append(dst, '}')
}

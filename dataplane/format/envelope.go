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
	rows
	// strict is the type of a value, or lenient if its row breaks that. Both are nil if nothing needs them.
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
		e.columns = append(e.columns, forms(options.Format).column(c, name, slices.Contains(table.Key, i)))
	}
	e.typed, e.wrapped = options.Format.Schemas || options.Format.UsesAvro(), options.Format.Schemas && !options.drafts()
	if names := schema.Adjustment(options.Format.SchemaNames).Name; e.wrapped || options.drafts() {
		e.strict, e.lenient = envelopeSchema(options.Source, names, topic, e.members(false)).Type(), envelopeSchema(options.Source, names, topic, e.members(true)).Type()
	}
	return e
}

// typeOf returns nil if the envelope has no types.
func (e *envelope) typeOf(c *event.Change, before, after event.Row) *schema.Type {
	if e.strict != nil && (e.lacksRequired(before, !c.WholeBefore) || e.lacksRequired(after, false)) {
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

func (e *envelope) append(dst []byte, t *schema.Type, c *event.Change, op event.Op, before, after event.Row, now time.Time) []byte {
	wrapper := e.wrapperOf(t)
	dst = e.appendRow(append(append(dst, wrapper...), `{"before":`...), before, !c.WholeBefore)
	return wrapper.close(e.appendRest(e.appendNewRow(append(dst, `,"after":`...), after), c, op, now))
}

// appendRest appends what follows the two rows.
func (e *envelope) appendRest(dst []byte, c *event.Change, op event.Op, now time.Time) []byte {
	dst = e.block.Append(append(dst, `,"source":`...), c)
	dst = append(dst, `,"transaction":`...)
	if c.Sequence == 0 {
		dst = append(dst, "null"...)
	} else {
		dst = fmt.Appendf(dst, `{"id":%q,"total_order":%d,"data_collection_order":%d}`, e.source.TransactionID(c), c.Sequence, c.TableSequence)
	}
	dst = append(dst, `,"op":"`...)
	dst = append(append(dst, byte(op)), `","ts_ms":`...)
	var digits [20]byte
	nanos := strconv.AppendInt(digits[:0], max(now.UnixNano(), 1e6), 10)
	dst = append(append(dst, nanos[:len(nanos)-6]...), `,"ts_us":`...)
	dst = append(append(dst, nanos[:len(nanos)-3]...), `,"ts_ns":`...)
	return append(append(dst, nanos...), '}')
}

package format

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/schema"
	"github.com/headgate-cdc/headgate/internal/lib/build"
	"github.com/headgate-cdc/headgate/internal/lib/jsontext"
)

// envelope writes the values of one table's records.
type envelope struct {
	rows
	// strict is the type of a value, or lenient if its row breaks that. Both are nil if nothing needs them.
	strict, lenient *schema.Type
	wrapped         bool
	// The constant parts of the source block.
	sourceHead, database, table string

	// What a transaction's changes share of the source block is written once, around the two
	// places where a change's own LSN stands.
	shared           origin
	upToSequence     []byte
	sequenceUntilLSN []byte
}

type origin struct {
	commit, previous uint64
	origin           event.Origin
	place            event.Place
	micros           int64
}

func newEnvelope(options Options, table *event.Table, topic string) envelope {
	e := envelope{
		sourceHead: `,"source":{"version":` + jsontext.Quote(build.Version) + `,"connector":"postgresql","name":` + jsontext.Quote(options.Name) + `,"ts_ms":`,
		database:   `,"db":` + jsontext.Quote(options.Database),
		table:      `,"schema":` + jsontext.Quote(table.Schema) + `,"table":` + jsontext.Quote(table.Name),
	}
	taken := map[string]bool{}
	for i, c := range table.Columns {
		name := schema.Distinct(taken, schema.Adjustment(options.Format.FieldNames).Field(c.Name))
		e.columns = append(e.columns, forms(options.Format).column(c, name, slices.Contains(table.Key, i)))
	}
	e.typed, e.wrapped = options.Format.Schemas || options.Format.UsesAvro(), options.Format.Schemas && !options.drafts()
	if names := schema.Adjustment(options.Format.SchemaNames).Name; e.wrapped || options.drafts() {
		e.strict, e.lenient = envelopeSchema(names, topic, e.members(false)).Type(), envelopeSchema(names, topic, e.members(true)).Type()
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
	dst = append(e.appendSource(dst, c), `,"transaction":`...)
	if c.Sequence == 0 {
		dst = append(dst, "null"...)
	} else {
		dst = fmt.Appendf(dst, `{"id":%q,"total_order":%d,"data_collection_order":%d}`, transactionID(c), c.Sequence, c.TableSequence)
	}
	dst = append(dst, `,"op":"`...)
	dst = append(append(dst, byte(op)), `","ts_ms":`...)
	var digits [20]byte
	nanos := strconv.AppendInt(digits[:0], max(now.UnixNano(), 1e6), 10)
	dst = append(append(dst, nanos[:len(nanos)-6]...), `,"ts_us":`...)
	dst = append(append(dst, nanos[:len(nanos)-3]...), `,"ts_ns":`...)
	return append(append(dst, nanos...), '}')
}

func (e *envelope) appendSource(dst []byte, c *event.Change) []byte {
	if from := (origin{c.Position.Commit, c.Previous, c.Origin, c.Place, c.Time.UnixMicro()}); from != e.shared || e.upToSequence == nil {
		e.shared = from
		e.renderSource(c)
	}
	dst = append(dst, e.upToSequence...)
	start := len(dst)
	dst = strconv.AppendUint(dst, c.Position.LSN, 10)
	lsn := dst[start:]
	dst = append(append(dst, e.sequenceUntilLSN...), lsn...)
	if c.Upstream == nil {
		return append(dst, `,"xmin":null,"origin":null,"origin_lsn":null}`...)
	}
	dst = append(dst, `,"xmin":null,"origin":`...)
	dst = jsontext.AppendString(dst, []byte(c.Upstream.Name))
	return fmt.Appendf(dst, `,"origin_lsn":%d}`, c.Upstream.LSN)
}

var (
	snapshotWords = [...]string{event.Streamed: "false", event.Copied: "true", event.CopiedIncrementally: "incremental"}
	placeWords    = [...]string{event.First: "first", event.FirstOfTable: "first_in_data_collection", event.LastOfTable: "last_in_data_collection", event.Last: "last"}
)

func (e *envelope) renderSource(c *event.Change) {
	b := strconv.AppendInt(append(e.upToSequence[:0], e.sourceHead...), c.Time.UnixMilli(), 10)
	b = append(append(b, `,"snapshot":"`...), cmp.Or(placeWords[c.Place], snapshotWords[c.Origin])...)
	b = append(append(append(b, '"'), e.database...), `,"sequence":"[`...)
	if c.Origin != event.Streamed {
		b = append(b, "null"...)
	} else {
		b = append(strconv.AppendUint(append(b, `\"`...), c.Previous, 10), `\"`...)
	}
	b = append(b, `,\"`...)
	e.upToSequence = b

	b = strconv.AppendInt(append(e.sequenceUntilLSN[:0], `\"]","ts_us":`...), c.Time.UnixMicro(), 10)
	b = strconv.AppendInt(append(b, `,"ts_ns":`...), c.Time.UnixNano(), 10)
	b = append(append(b, e.table...), `,"txId":`...)
	if c.Origin != event.Streamed || c.TxID == 0 {
		b = append(b, "null"...)
	} else {
		b = strconv.AppendUint(b, uint64(c.TxID), 10)
	}
	b = append(b, `,"lsn":`...)
	e.sequenceUntilLSN = b
}

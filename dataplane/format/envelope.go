package format

import (
	"fmt"
	"strconv"
	"time"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/internal/build"
)

// envelope writes the values of one table's records.
type envelope struct {
	columns []column
	// The constant parts of the source block.
	sourceHead, database, table string

	// What a transaction's changes share of the source block is written once, around the two
	// places where a change's own LSN stands.
	shared           origin
	upToSequence     []byte
	sequenceUntilLSN []byte
}

type column struct {
	member string // "name":
	scalar appendScalar
}

type origin struct {
	commit, previous uint64
	origin           event.Origin
	micros           int64
}

func newEnvelope(options Options, table *event.Table) envelope {
	e := envelope{
		sourceHead: `,"source":{"version":` + quote(build.Version) + `,"connector":"postgresql","name":` + quote(options.Name) + `,"ts_ms":`,
		database:   `,"db":` + quote(options.Database),
		table:      `,"schema":` + quote(table.Schema) + `,"table":` + quote(table.Name),
	}
	for _, c := range table.Columns {
		e.columns = append(e.columns, column{quote(c.Name) + ":", scalarAppender(c.Kind)})
	}
	return e
}

func (e *envelope) append(dst []byte, c *event.Change, op event.Op, before, after event.Row, now time.Time) []byte {
	dst = e.appendRow(append(dst, `{"before":`...), before)
	return e.appendRest(e.appendRow(append(dst, `,"after":`...), after), c, op, now)
}

// appendRest appends what follows the two rows.
func (e *envelope) appendRest(dst []byte, c *event.Change, op event.Op, now time.Time) []byte {
	dst = append(e.appendSource(dst, c), `,"transaction":`...)
	if c.Order == 0 {
		dst = append(dst, "null"...)
	} else {
		dst = fmt.Appendf(dst, `{"id":%q,"total_order":%d,"data_collection_order":%d}`, transactionID(c), c.Order, c.TableOrder)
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
	if from := (origin{c.Position.Commit, c.Previous, c.Origin, c.Time.UnixMicro()}); from != e.shared || e.upToSequence == nil {
		e.shared = from
		e.renderSource(c)
	}
	dst = append(dst, e.upToSequence...)
	start := len(dst)
	dst = strconv.AppendUint(dst, c.Position.LSN, 10)
	lsn := dst[start:]
	dst = append(append(dst, e.sequenceUntilLSN...), lsn...)
	return append(dst, `,"xmin":null,"origin":null,"origin_lsn":null}`...)
}

var snapshotWords = [...]string{event.Streamed: "false", event.Copied: "true", event.CopiedIncrementally: "incremental"}

func (e *envelope) renderSource(c *event.Change) {
	b := strconv.AppendInt(append(e.upToSequence[:0], e.sourceHead...), c.Time.UnixMilli(), 10)
	b = append(append(b, `,"snapshot":"`...), snapshotWords[c.Origin]...)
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

// appendRow leaves out the columns that the source did not send, rather than call them null.
func (e *envelope) appendRow(dst []byte, row event.Row) []byte {
	if row == nil {
		return append(dst, "null"...)
	}
	dst = append(dst, '{')
	for i := range row {
		if row[i].Form != event.NotSent {
			dst = e.appendMember(dst, row, i)
		}
	}
	return append(dst, '}')
}

// appendMember appends a column to an object that has been opened.
func (e *envelope) appendMember(dst []byte, row event.Row, i int) []byte {
	if dst[len(dst)-1] != '{' {
		dst = append(dst, ',')
	}
	return appendValue(append(dst, e.columns[i].member...), e.columns[i].scalar, &row[i])
}

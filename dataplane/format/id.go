package format

import (
	"bytes"
	"fmt"
	"strconv"

	"github.com/headgate-cdc/headgate/dataplane/event"
)

// ParseID returns where in the log the record of an id stands, and whether it was copied. It is not ok unless it is of that epoch.
func ParseID(id []byte, epoch int64) (position uint64, copied, ok bool) {
	id, copied = bytes.CutPrefix(id, []byte("r"))
	digits, _, _ := bytes.Cut(id, []byte(":"))
	position, err := strconv.ParseUint(string(digits), 10, 64)
	_, suffix, _ := bytes.Cut(id, []byte("@"))
	its, _ := strconv.ParseInt(string(suffix), 36, 64)
	return position, copied, err == nil && its == epoch
}

func appendEpoch(id []byte, epoch int64) []byte {
	if epoch == 0 {
		return id
	}
	return strconv.AppendInt(append(id, '@'), epoch, 36)
}

// id is the change's position and the record's number within the change.
func (w *writer) id() Header {
	b, position := w.out, w.change.Position
	start := len(b.data)
	if w.change.Origin != event.Streamed {
		b.data = append(b.data, 'r')
		position.LSN = uint64(w.table.ID)
	}
	for _, part := range [...]uint64{position.Commit, position.LSN, position.Index} {
		b.data = append(strconv.AppendUint(b.data, part, 10), ':')
	}
	b.data = appendEpoch(strconv.AppendInt(b.data, w.records, 10), w.options.Epoch)
	w.records++
	return Header{HeaderID, b.since(start)}
}

func transactionID(c *event.Change) string { return fmt.Sprintf("%d:%d", c.TxID, c.Position.Commit) }

func positionID(p event.Position) string { return fmt.Sprintf("%d:%d:%d", p.Commit, p.LSN, p.Index) }

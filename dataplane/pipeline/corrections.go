package pipeline

import (
	"maps"
	"time"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/dataplane/verify"
)

// A correction is a record that no change event has caused. It takes a consumer from the row that the topic last gave
// for a key to the row that the table has. So one that counts or sums, and takes back each "before", stays right.

// corrector sends corrections to one table's topic, from the goroutine that fills the outbox. The route must be prepared.
type corrector struct {
	courier *courier
	route   *route
	columns *verify.Columns
}

func (c corrector) change(op event.Op) *event.Change {
	cp := &c.courier.cp
	cp.Serial++
	position := event.Position{Commit: uint64(cp.LSN), LSN: uint64(cp.LSN), Index: cp.Serial}
	return &event.Change{Table: c.route.projection.Table, Op: op, Origin: event.CopiedIncrementally, Position: position, Time: time.Now()}
}

// oldRow returns a key's last row in the table's present shape. It has no column that is hidden now.
func (c corrector) oldRow(last verify.LastRow) event.Row {
	r, values := c.route, c.columns.Values(last.JSON)
	if r.encoder.IsTyped() {
		for id, value := range maps.All(r.Defaults) {
			if _, has := values[id]; !has {
				values[id] = string(value)
			}
		}
	}
	row := r.encoder.OldRow(values)
	for i := range row {
		if last.EarlierRules && r.projection.Masks(i) {
			row[i] = event.Value{}
		}
	}
	return row
}

// sendRow sends a projected row: as an update if the topic has its key, and else as a copied row.
func (c corrector) sendRow(row event.Row, last verify.LastRow) error {
	r := c.route
	if last.JSON == nil {
		read := c.change(event.Read)
		read.After = row
		return c.courier.sendProjected(r, read)
	}
	update := c.change(event.Update)
	update.Before, update.After, update.WholeBefore = c.oldRow(last), row, true
	for _, i := range update.Table.Key {
		update.Before[i] = row[i]
	}
	if err := c.courier.add(r, update); !isRefusal(err) {
		return err
	}
	update.Before, update.WholeBefore = nil, false // The new row may fit in a record by itself.
	return c.courier.sendProjected(r, update)
}

// sendDelete takes a key out of the topic. shownKey is the JSON of its payload. It reports false if no record can be made.
func (c corrector) sendDelete(key []byte, shownKey string, last verify.LastRow) (sent bool, err error) {
	r, deletion := c.route, c.change(event.Delete)
	orphan := format.Orphan{Key: key, JSON: shownKey, Partition: last.Partition}
	rows := []event.Row{c.oldRow(last), nil} // Without a row there is only the key, which may fit where the row does not.
	if r.Refiltered {
		rows = rows[1:]
	}
	for _, orphan.Row = range rows {
		encoded := spareSegments.Get().(*format.Batch)
		err = r.encoder.AppendRemoval(encoded, deletion, orphan, deletion.Time)
		c.courier.full = c.courier.out.put(func(b *format.Batch) { encoded.MoveTail(format.Mark{}, b) })
		recycle(format.Batches{encoded})
		if !isRefusal(err) {
			break
		}
	}
	if err == nil && r.lastRows != nil {
		r.lastRows.index.Remove(key)
	}
	return err == nil, unlessRefused(err)
}

package repair

import (
	"time"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/emit"
	"github.com/headgate-cdc/headgate/dataplane/verify"
)

// corrector sends corrections to one table's topic, in the stream's goroutine. Its route must be prepared.
//
// A correction is a record that no change event has caused. It takes a consumer from the row that the topic last gave
// for a key to the row that the table has. So a consumer that counts or sums by each "before" stays right.
type corrector struct {
	emitter *emit.Emitter
	route   *emit.Route
	columns *verify.Columns
}

func (c corrector) newChange(op event.Op) *event.Change {
	return &event.Change{
		Table:    c.route.Projection.Table,
		Op:       op,
		Mode:     event.IncrementalSnapshot,
		Position: c.emitter.Checkpoint.Position,
		Serial:   c.emitter.NextSerial(),
		Time:     time.Now(),
	}
}

// oldRow returns a key's last row in the table's present shape. It has no value that is hidden now.
func (c corrector) oldRow(last verify.LastRow) event.Row {
	r, values := c.route, c.columns.Values(last.JSON)
	if r.Encoder.IsTyped() {
		for id, value := range r.Table.Defaults {
			if _, has := values[id]; !has {
				values[id] = string(value)
			}
		}
	}
	row := r.Encoder.OldRow(func(column event.Column) (string, bool) {
		id := column.ID
		if id == 0 {
			id = c.columns.ID(c.emitter.Format.ReadName(column.Name))
		}
		text, has := values[id]
		return text, has
	})
	for i := range row {
		if last.EarlierRules && r.Projection.Masks(i) {
			row[i] = event.Value{}
		}
	}
	return row
}

// sendRow sends a projected row: as an update if the topic has its key, and else as a row of a snapshot.
// It reports false if a dead letter has had to stand for it.
func (c corrector) sendRow(row event.Row, last verify.LastRow) (sent bool, err error) {
	e, r := c.emitter, c.route
	change := c.newChange(event.Read)
	change.After = row
	if last.JSON != nil {
		change.Op = event.Update
		change.WholeBefore = true
		change.Before = c.oldRow(last)
		for _, i := range change.Table.Key {
			change.Before[i] = row[i]
		}
		if err := e.TrySend(r, change); !format.IsRefusal(err) {
			return err == nil, err
		}
		// The new row may fit in a record by itself.
		change.WholeBefore = false
		change.Before = nil
	}
	letters := r.DeadLetters
	err = e.SendProjected(r, change)
	return r.DeadLetters == letters, err
}

// sendDelete takes a key out of the topic. keyJSON is its payload. It reports false if no record can be made.
func (c corrector) sendDelete(key []byte, keyJSON string, last verify.LastRow) (sent bool, err error) {
	e, r := c.emitter, c.route
	deletion := c.newChange(event.Delete)
	orphan := format.Orphan{Key: key, JSON: keyJSON, Partition: last.Partition}
	// A row that a new filter hides must not be shown again.
	if !r.Table.Refiltered {
		orphan.Row = c.oldRow(last)
	}
	err = e.TrySendRemoval(r, deletion, orphan)
	// The key alone may fit where the row does not.
	if format.IsRefusal(err) && orphan.Row != nil {
		orphan.Row = nil
		err = e.TrySendRemoval(r, deletion, orphan)
	}
	if format.IsRefusal(err) {
		return false, nil
	}
	return err == nil, err
}

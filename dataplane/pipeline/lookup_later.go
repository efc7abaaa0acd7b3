package pipeline

import (
	"hash/maphash"
	"maps"
	"slices"

	"github.com/headgate-cdc/headgate/dataplane/event"
)

// mostLaterWrites bounds laterWrites, at about 40 bytes each.
const mostLaterWrites = 1 << 18

// laterWrites knows which of the values that queued changes lack have been written by a change further back in the queue.
type laterWrites struct {
	// lacked lists, by table, the ids of the columns that some queued change lacks.
	lacked map[uint32][]int16
	// last gives the serial of the last change that has written to each place.
	last map[valuePlace]uint64
	// forgotten is the serial before which nothing is known.
	forgotten uint64
}

// valuePlace is a column of a row. The column 0 stands for the whole row, and with the row 0, for the whole table.
type valuePlace struct {
	table  uint32
	column int16
	row    uint64
}

var rowSeed = maphash.MakeSeed()

// note takes a change as it joins the queue. oldest is the serial of a change that is no further back than the queue's first.
func (w *laterWrites) note(q *queued, oldest uint64) {
	c, shape, table := q.Change, q.shape, q.Change.Table.ID
	if w.last == nil {
		w.lacked, w.last = map[uint32][]int16{}, map[valuePlace]uint64{}
	}
	for i, column := range c.Table.Columns {
		if q.Lacking && c.After[i].Form == event.NotSent && !slices.Contains(w.lacked[table], column.ID) {
			w.lacked[table] = append(w.lacked[table], column.ID)
		}
	}
	if len(w.lacked[table]) == 0 {
		return
	}
	if c.Op == event.Truncate || !shape.traceable {
		w.last[valuePlace{table: table}] = q.Serial
		return
	}

	old, now := shape.keys(c)
	if old != now && c.Op != event.Create {
		w.last[valuePlace{table, 0, maphash.String(rowSeed, old.identity)}] = q.Serial
	}
	for i := range c.After {
		if id := c.Table.Columns[i].ID; c.After[i].Form != event.NotSent && !c.After[i].LookedUp && slices.Contains(w.lacked[table], id) {
			w.last[valuePlace{table, id, maphash.String(rowSeed, now.identity)}] = q.Serial
		}
	}
	if len(w.last) > mostLaterWrites {
		maps.DeleteFunc(w.last, func(_ valuePlace, serial uint64) bool { return serial < oldest })
		if len(w.last) > mostLaterWrites/2 {
			clear(w.last)
			w.forgotten = q.Serial
		}
	}
}

// isSuperseded reports whether a later change of a queued change's row is known to be in the queue.
func (w *laterWrites) isSuperseded(q *queued) bool {
	if q.Serial == 0 || !q.shape.traceable {
		return false
	}
	_, key := q.shape.keys(q.Change)
	isLater := func(column int16) bool {
		return w.last[valuePlace{key.table, column, maphash.String(rowSeed, key.identity)}] > q.Serial
	}
	return isLater(0) || slices.ContainsFunc(w.lacked[key.table], isLater)
}

// untouched returns the columns that a queued change lacks and that no later one has written, deleted or moved.
func (w *laterWrites) untouched(q *queued) (columns []int) {
	c, table := q.Change, q.Change.Table.ID
	_, key := q.shape.keys(c)
	row := maphash.String(rowSeed, key.identity)
	if max(w.forgotten, w.last[valuePlace{table: table}], w.last[valuePlace{table, 0, row}]) > q.Serial {
		return nil
	}
	for i := range c.After {
		if c.After[i].Form == event.NotSent && q.shape.Needs(i) && w.last[valuePlace{table, c.Table.Columns[i].ID, row}] <= q.Serial {
			columns = append(columns, i)
		}
	}
	return columns
}

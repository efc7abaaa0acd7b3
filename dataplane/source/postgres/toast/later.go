package toast

import (
	"hash/maphash"
	"maps"
	"slices"

	"github.com/headgate-cdc/headgate/dataplane/event"
)

// maxLaterWrites bounds laterWrites, at about 60 bytes each.
const maxLaterWrites = 1 << 18

// laterWrites knows which of the values that queued changes lack have been written by a later queued change.
type laterWrites struct {
	// lacked lists, by table, the ids of the columns that some queued change lacks.
	lacked map[event.TableID][]int16
	// last gives the serial of the last change that has written to each cell.
	last map[cell]uint64
	// forgotten is the serial before which nothing is known.
	forgotten uint64
}

// cell is a column of a row, which is known by a hash. Two rows that share a hash only make a proof fail.
type cell struct {
	table  event.TableID
	row    uint64
	column int16
}

// No column has the id 0, so that stands for all of them.
func wholeTable(table event.TableID) cell { return cell{table: table} }
func wholeRow(key rowKey) cell            { return cellOf(key, 0) }

var rowSeed = maphash.MakeSeed()

func cellOf(key rowKey, column int16) cell {
	return cell{table: key.table, row: maphash.String(rowSeed, key.identity), column: column}
}

// note takes a change as it joins the queue. No change in the queue has a serial below oldest.
func (w *laterWrites) note(c *call, oldest uint64) {
	change, table := c.change, c.change.Table.ID
	if w.last == nil {
		w.lacked = map[event.TableID][]int16{}
		w.last = map[cell]uint64{}
	}
	if c.needsLookUp {
		w.noteLacked(change)
	}
	if len(w.lacked[table]) == 0 {
		return
	}
	if change.Op == event.Truncate || !c.shape.traceable {
		w.last[wholeTable(table)] = c.serial
		return
	}

	old, now := c.shape.keys(change)
	if old != now && change.Op != event.Create {
		w.last[wholeRow(old)] = c.serial
	}
	for i := range change.After {
		isWritten := change.After[i].Form != event.NotSent && !change.After[i].LookedUp
		if id := change.Table.Columns[i].ID; isWritten && slices.Contains(w.lacked[table], id) {
			w.last[cellOf(now, id)] = c.serial
		}
	}
	if len(w.last) > maxLaterWrites {
		w.shrink(oldest, c.serial)
	}
}

func (w *laterWrites) noteLacked(change *event.Change) {
	table := change.Table.ID
	for i, column := range change.Table.Columns {
		if change.After[i].Form == event.NotSent && !slices.Contains(w.lacked[table], column.ID) {
			w.lacked[table] = append(w.lacked[table], column.ID)
		}
	}
}

// shrink forgets the writes that have left the queue, or if those are too few, all of them.
func (w *laterWrites) shrink(oldest, newest uint64) {
	maps.DeleteFunc(w.last, func(_ cell, serial uint64) bool { return serial < oldest })
	if len(w.last) > maxLaterWrites/2 {
		clear(w.last)
		w.forgotten = newest
	}
}

// isSuperseded reports whether a later change of a change's row is known to be in the queue.
func (w *laterWrites) isSuperseded(c *call) bool {
	if c.serial == 0 || !c.shape.traceable {
		return false
	}
	_, key := c.shape.keys(c.change)
	isWrittenLater := func(column int16) bool { return w.last[cellOf(key, column)] > c.serial }
	return w.last[wholeRow(key)] > c.serial || slices.ContainsFunc(w.lacked[key.table], isWrittenLater)
}

// untouched returns the columns that a queued change lacks, and that no later one has written, deleted or moved.
func (w *laterWrites) untouched(c *call) (columns []int) {
	change := c.change
	_, key := c.shape.keys(change)
	if max(w.forgotten, w.last[wholeTable(key.table)], w.last[wholeRow(key)]) > c.serial {
		return nil
	}
	for i := range change.After {
		isLacking := change.After[i].Form == event.NotSent && c.shape.needed[i]
		if isLacking && w.last[cellOf(key, change.Table.Columns[i].ID)] <= c.serial {
			columns = append(columns, i)
		}
	}
	return columns
}

package snapshot

import (
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/checkpoint"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/emit"
)

// maxCreatedBytes bounds the keys that one connector remembers of new rows, for all of its tables.
const maxCreatedBytes = 16 << 20

// createdRows remembers the rows that the stream has inserted while their tables wait for the chunks of a required
// snapshot. The topic has such a row from its beginning, so the snapshot leaves it out.
//
// Nothing is lost by forgetting one, as happens at a restart and beyond maxCreatedBytes: it is then sent once more.
type createdRows struct {
	tables map[event.TableID]*createdInTable
	bytes  int
}

// createdInTable is the emit.Watcher of one table.
type createdInTable struct {
	all *createdRows
	// table is as it was when the watch began. The keys hold only while its snapshot and its shape are the same.
	table   *checkpoint.Table
	keys    map[string]struct{}
	bytes   int
	scratch []byte
}

// watch starts and ends the watches, so that they are those of the tables that now need one.
func (c *createdRows) watch(e *emit.Emitter) {
	for id, created := range c.tables {
		if r := e.Route(id); !created.holdsFor(r.Table) {
			r.Unwatch(created)
			c.bytes -= created.bytes
			delete(c.tables, id)
		}
	}
	for _, t := range e.Checkpoint.Tables() {
		if !t.AwaitsChunks() || !t.RequiresSnapshot() || c.tables[t.ID] != nil {
			continue
		}
		if c.tables == nil {
			c.tables = map[event.TableID]*createdInTable{}
		}
		c.tables[t.ID] = &createdInTable{all: c, table: t, keys: map[string]struct{}{}}
		e.Route(t.ID).Watch(c.tables[t.ID])
	}
}

// has takes a row of the shape that a route is prepared for.
func (c *createdRows) has(r *emit.Route, row event.Row) bool {
	created := c.tables[r.Table.ID]
	if created == nil || len(created.keys) == 0 || !created.holdsFor(r.Table) {
		return false
	}
	created.scratch = row.AppendIdentity(created.scratch[:0], r.Projection.Identity)
	_, has := created.keys[string(created.scratch)]
	return has
}

func (c *createdInTable) holdsFor(now *checkpoint.Table) bool {
	return now.Snapshot == c.table.Snapshot && now.ShapeVersion == c.table.ShapeVersion
}

// NoteChange implements emit.Watcher.
func (c *createdInTable) NoteChange(r *emit.Route, change *event.Change) {
	if change.Op != event.Create || c.all.bytes > maxCreatedBytes {
		return
	}
	c.scratch = change.After.AppendIdentity(c.scratch[:0], r.Projection.Identity)
	c.keys[string(c.scratch)] = struct{}{}
	c.bytes += len(c.scratch) + keyOverhead
	c.all.bytes += len(c.scratch) + keyOverhead
}

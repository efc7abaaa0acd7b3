package snapshot

import (
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/checkpoint"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/emit"
)

const (
	// maxWindowBytes bounds the keys that a window remembers. Beyond it the chunk is read again.
	maxWindowBytes = 16 << 20
	// keyOverhead is about what a map takes for an entry.
	keyOverhead = 32
)

// window notes which rows of a table the stream changes while a chunk is being read.
type window struct {
	// table is as it was when the window opened.
	table   *checkpoint.Table
	changed map[string]struct{}
	bytes   int
	// spoiled says that any row may have changed.
	spoiled bool
	scratch []byte
}

func newWindow(t *checkpoint.Table) *window {
	return &window{table: t, changed: map[string]struct{}{}}
}

// NoteChange implements emit.Watcher.
func (w *window) NoteChange(r *emit.Route, change *event.Change) {
	if w.spoiled {
		return
	}
	for _, row := range [...]event.Row{change.Before, change.After} {
		if row != nil {
			w.scratch = row.AppendIdentity(w.scratch[:0], r.Projection.Identity)
			w.changed[string(w.scratch)] = struct{}{}
			w.bytes += len(w.scratch) + keyOverhead
		}
	}
	w.spoiled = change.Op == event.Truncate || w.bytes > maxWindowBytes
}

// hasChanged takes a row of the shape that a route is prepared for.
func (w *window) hasChanged(r *emit.Route, row event.Row) bool {
	if len(w.changed) == 0 {
		return false
	}
	w.scratch = row.AppendIdentity(w.scratch[:0], r.Projection.Identity)
	_, changed := w.changed[string(w.scratch)]
	return changed
}

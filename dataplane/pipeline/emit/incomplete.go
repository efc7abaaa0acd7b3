package emit

import (
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/checkpoint"
)

// maxIncompleteKeys bounds one table's part of the checkpoint.
const maxIncompleteKeys = 2048

// TrackIncomplete keeps a table's checkpoint.IncompleteKeys up to date with a streamed change that is about to be
// sent. The route is prepared for it.
func (e *Emitter) TrackIncomplete(r *Route, change *event.Change) {
	if len(r.Projection.Identity) == 0 {
		return
	}
	hashOf := func(row event.Row) uint32 {
		salt := slices.Clip(e.Checkpoint.Setup().Salt)
		return uint32(xxhash.Sum64(row.AppendIdentity(salt, r.Projection.Identity)))
	}
	keys := r.Table.Incomplete
	keys.Hashes = slices.Clone(keys.Hashes)
	for _, row := range [...]event.Row{change.Before, change.After} {
		if row != nil {
			changed := hashOf(row)
			keys.Hashes = slices.DeleteFunc(keys.Hashes, func(hash uint32) bool { return hash == changed })
		}
	}

	isIncomplete := !change.CompleteBy.IsZero()
	switch {
	case !isIncomplete && len(keys.Hashes) == len(r.Table.Incomplete.Hashes):
		return
	case isIncomplete && len(keys.Hashes) < maxIncompleteKeys:
		keys.Hashes = append(keys.Hashes, hashOf(change.After))
	case isIncomplete:
		keys.More = true
	}
	if isIncomplete && change.CompleteBy.Covers(keys.Until) {
		keys.Until = change.CompleteBy
	}
	e.Checkpoint.Edit(r.Table.Topic, func(t *checkpoint.Table) { t.Incomplete = keys })
}

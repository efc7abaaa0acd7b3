package pipeline

import (
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"
	"github.com/jackc/pglogrepl"

	"github.com/headgate-cdc/headgate/dataplane/event"
)

// mostIncompleteKeys bounds one table's part of the checkpoint.
const mostIncompleteKeys = 2048

// incompleteKeys lists the rows whose last record lacks an unchanged large value. Most often that is because a later change
// has written the value or deleted the row, and that change takes the row off the list. Any that stays calls for a check.
type incompleteKeys struct {
	// Hashes are salted, since a key may be masked. More says that not all are listed.
	Hashes []uint32 `json:"hashes,omitempty"`
	More   bool     `json:"more,omitempty"`
	// Until is beyond the later changes. It is 0 if nothing is listed.
	Until pglogrepl.LSN `json:"until"`
}

func (f *filler) hashOf(key rowKey) uint32 {
	return uint32(xxhash.Sum64(append(slices.Clip(f.cp.setup.Salt), key.identity...)))
}

// trackIncomplete takes a change that is about to be sent. laterChanges is beyond those that can have kept a value from being found.
func (f *filler) trackIncomplete(r *route, call *queued, laterChanges pglogrepl.LSN) {
	c, shape := call.Change, call.shape
	lacking := shape.lacks(c) && !f.later.isSuperseded(call)
	if !lacking && len(r.Incomplete.Hashes) == 0 || c.Op == event.Truncate || len(shape.Identity) == 0 {
		return
	}
	old, now := shape.keys(c)
	oldHash, nowHash := f.hashOf(old), f.hashOf(now)
	next := r.Incomplete
	next.Hashes = slices.DeleteFunc(slices.Clone(next.Hashes), func(hash uint32) bool { return hash == oldHash || hash == nowHash })
	switch {
	case !lacking && len(next.Hashes) == len(r.Incomplete.Hashes):
		return
	case lacking && len(next.Hashes) < mostIncompleteKeys:
		next.Hashes = append(next.Hashes, nowHash)
	case lacking:
		next.More = true
	}
	if lacking {
		next.Until = max(next.Until, laterChanges, pglogrepl.LSN(c.Position.Commit)+1)
	}
	f.cp.edit(r.Topic, func(t *table) { t.Incomplete = next })
}

// settleIncomplete doubts each table that has incomplete records which no change will replace.
func (p *planner) settleIncomplete() {
	for _, t := range *p.cp.tables {
		keys := t.Incomplete
		if keys.Until == 0 || p.cp.LSN < keys.Until || t.Copy != nil && !p.cp.setup.Paused { // A copy would have to start over.
			continue
		}
		p.cp.edit(t.Topic, func(t *table) { t.Incomplete = incompleteKeys{} })
		if keys.More || len(keys.Hashes) > 0 {
			p.doubt(t.Topic, finding{cause: incompleteRecords, damage: valuesChanged, reason: fmt.Sprintf("Some updates of %s were sent without their unchanged large values.", t.Name)})
		}
	}
}

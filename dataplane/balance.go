package dataplane

import (
	"cmp"
	"slices"

	"github.com/headgate-cdc/headgate/internal/store"
)

// fairShare returns how many of the runnable connectors a worker should hold. The shares differ by
// at most one and add up to runnable. The workers that hold most get the larger shares, so that few streams move.
func fairShare(worker string, loads []store.WorkerLoadsRow, runnable int) int {
	slices.SortFunc(loads, func(a, b store.WorkerLoadsRow) int {
		return cmp.Or(cmp.Compare(b.Leases, a.Leases), cmp.Compare(a.ID, b.ID))
	})
	rank := slices.IndexFunc(loads, func(load store.WorkerLoadsRow) bool { return load.ID == worker })
	switch {
	case rank < 0:
		return 0
	case rank < runnable%len(loads):
		return runnable/len(loads) + 1
	default:
		return runnable / len(loads)
	}
}

package dataplane

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/headgate-cdc/headgate/internal/store"
)

func TestSharesAreEvenAddUpAndStayPut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var loads []store.WorkerLoadsRow
		for i, leases := range rapid.SliceOfN(rapid.Int64Range(0, 9), 1, 6).Draw(t, "leases") {
			loads = append(loads, store.WorkerLoadsRow{ID: fmt.Sprint(i), Leases: leases})
		}
		runnable := rapid.IntRange(0, 40).Draw(t, "runnable")

		settled, sum := slices.Clone(loads), 0
		for i, load := range loads {
			share := fairShare(load.ID, slices.Clone(loads), runnable)
			if even := runnable / len(loads); share != even && share != even+1 {
				t.Fatalf("a share of %d", share)
			}
			settled[i].Leases = int64(share)
			sum += share
		}
		if sum != runnable {
			t.Fatalf("the shares add up to %d", sum)
		}
		for _, load := range settled {
			if again := fairShare(load.ID, slices.Clone(settled), runnable); again != int(load.Leases) {
				t.Fatalf("worker %s would move from %d to %d", load.ID, load.Leases, again)
			}
		}
	})
}

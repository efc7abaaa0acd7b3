package memory_test

import (
	"testing"
	"testing/synctest"

	"github.com/headgate-cdc/headgate/dataplane/source/sourcetest"
)

// The tests run under a simulated clock, so that no wait of the pipeline's takes any time.

func TestPromises(t *testing.T) {
	sourcetest.Run(t, func(t *testing.T, test func(*testing.T, sourcetest.Database)) {
		synctest.Test(t, func(t *testing.T) { test(t, sourcetest.NewMemory()) })
	})
}

func TestPromisesWithoutConsistentSnapshots(t *testing.T) {
	sourcetest.Run(t, func(t *testing.T, test func(*testing.T, sourcetest.Database)) {
		synctest.Test(t, func(t *testing.T) {
			db := sourcetest.NewMemory()
			db.DB.WithoutSnapshots = true
			test(t, db)
		})
	})
}

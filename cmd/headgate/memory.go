package main

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"time"
)

const trimInterval = 30 * time.Second

// keepMemoryLow tunes the garbage collector for a worker, until ctx ends.
func keepMemoryLow(ctx context.Context) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50) // streams leave little garbage, so collecting more often costs little
	}
	for tick := time.Tick(trimInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		// Each Kafka client pools the megabyte that its largest request took, and keeps it alive with every small one.
		// Only two collections in a row empty a pool that is in use.
		runtime.GC()
		debug.FreeOSMemory()
	}
}

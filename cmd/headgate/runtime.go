package main

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/headgate-cdc/headgate/internal/lib/retry"
)

const trimInterval = 30 * time.Second

// tuneRuntime sets a worker's GOGC and GOMAXPROCS, unless the environment does.
func tuneRuntime() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50) // Streams leave little garbage, so collecting more often costs little.
	}
	// A stream with a backlog keeps two threads busy. Without a spare one, Go polls the other streams' sockets
	// only every 10 ms.
	const fewestThreads = 4
	if os.Getenv("GOMAXPROCS") == "" && runtime.GOMAXPROCS(0) < fewestThreads {
		runtime.GOMAXPROCS(fewestThreads)
	}
}

// trimMemory gives spare memory back to the system now and then, until ctx ends.
func trimMemory(ctx context.Context) {
	for retry.Sleep(ctx, trimInterval) {
		// Each Kafka client pools the megabyte buffer of its largest request, and every small request keeps it alive.
		// Only two collections in a row empty a pool that is in use. FreeOSMemory makes the second.
		runtime.GC()
		debug.FreeOSMemory()
	}
}

package main

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"time"
)

const trimInterval = 30 * time.Second

// tuneRuntime sets what the environment has not, for a worker.
func tuneRuntime() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50) // streams leave little garbage, so collecting more often costs little
	}
	// One backlog keeps two threads busy. With no third, Go looks at the other streams' sockets only every 10 ms.
	const fewestThreads = 4
	if os.Getenv("GOMAXPROCS") == "" && runtime.GOMAXPROCS(0) < fewestThreads {
		runtime.GOMAXPROCS(fewestThreads)
	}
}

// trimMemory gives spare memory back to the system now and then, until ctx ends.
func trimMemory(ctx context.Context) {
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

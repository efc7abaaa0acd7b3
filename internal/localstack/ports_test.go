package localstack

import (
	"context"
	"os/exec"
	"sync"
	"testing"
)

// Each pool stands for a process. Without reservations, so many would almost surely choose one block twice.
func TestPoolsNeverShareAPort(t *testing.T) {
	given := map[int]bool{}
	pools := make([]portPool, 50)
	t.Cleanup(func() {
		for i := range pools {
			for _, reservation := range pools[i].reservations {
				_ = reservation.Close()
			}
		}
	})
	for i := range pools {
		for range 3 {
			port := pools[i].take()
			if given[port] {
				t.Fatalf("the port %d was given twice", port)
			}
			given[port] = true
		}
	}
}

func TestAPortStaysFreeWhileProgramsAreStarted(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	var starter sync.WaitGroup
	defer starter.Wait()
	defer stop()
	starter.Go(func() {
		for ctx.Err() == nil {
			_ = exec.CommandContext(ctx, "true").Run()
		}
	})
	port := FreePort()
	for range 3000 {
		if err := requireFree(ctx, "test", port); err != nil {
			t.Fatal(err)
		}
	}
}

package localstack

import "testing"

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

package dataplane

import (
	"errors"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

func TestWorkerShedsWhatIsBeyondItsShare(t *testing.T) {
	withRig(t, 4, func(t *testing.T, r *rig) {
		r.pass()
		r.requireRunning(4)

		r.db.others = []store.WorkerLoadsRow{{ID: "another"}}
		r.pass()
		r.requireRunning(2)
		if r.db.connectors[3].WorkerID == nil {
			t.Fatal("a lease was released before its stream had ended")
		}
		r.pass()
		r.requireRunning(2)
		if r.db.connectors[2].WorkerID != nil || r.db.connectors[3].WorkerID != nil {
			t.Error("the leases of stopped streams were kept")
		}
	})
}

func TestStreamStopsWhenItMayNotRun(t *testing.T) {
	for name, change := range map[string]func(*store.Connector){
		"a pause":      func(c *store.Connector) { c.Desired = store.Paused },
		"a hold":       func(c *store.Connector) { c.Held = true },
		"a lost lease": func(c *store.Connector) { c.WorkerID = new("another") },
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, 1, func(t *testing.T, r *rig) {
				r.pass()
				change(r.db.connectors[0])
				r.pass()
				r.pass()
				r.requireRunning(0)
				if holder := r.db.connectors[0].WorkerID; holder != nil && *holder == workerID {
					t.Error("the worker has kept the lease")
				}
			})
		})
	}
}

func TestStreamRestartsOnlyForWhatItReadsAtItsStart(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*memoryDatabase)
		starts int
	}{
		"a resolved spec":  {func(d *memoryDatabase) { d.connectors[0].ResolvedRevision++ }, 2},
		"an epoch":         {func(d *memoryDatabase) { d.connectors[0].Epoch++ }, 2},
		"allowed networks": {func(d *memoryDatabase) { d.tenant.Networks = []string{"127.0.0.0/8"} }, 2},
		"a pending update": {func(d *memoryDatabase) { d.connectors[0].Outdated = true }, 1},
		"a storage limit":  {func(d *memoryDatabase) { d.tenant.Overrides.StorageBytes = new(tenants.GiB) }, 1},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, 1, func(t *testing.T, r *rig) {
				r.pass()
				c.change(r.db)
				r.db.tenant.Generation++
				r.pass()
				r.pass()
				r.requireRunning(1)
				if len(r.started) != c.starts {
					t.Errorf("it was started %d times", len(r.started))
				}
				first, last := r.started[0].config, r.started[len(r.started)-1].config
				if first.Epoch+first.Resolved.Revision != 0 || last.Epoch != r.db.connectors[0].Epoch {
					t.Errorf("it ran in the epochs %d and %d", first.Epoch, last.Epoch)
				}
			})
		})
	}
}

func TestOutageStopsNoStreamAndEndsNoLeaseAtOnce(t *testing.T) {
	withRig(t, 2, func(t *testing.T, r *rig) {
		r.db.others = []store.WorkerLoadsRow{{ID: "another", Leases: 1}}
		r.pass()
		r.db.outage = errors.New("connection refused")
		for range 20 {
			r.pass()
		}
		r.requireRunning(1)
		if err := r.worker.Checks()[0].Try(t.Context()); !errors.Is(err, r.db.outage) {
			t.Errorf("readiness says %v", err)
		}

		r.db.outage = nil
		for range expiryDelay / passInterval {
			r.pass()
		}
		r.requireRunning(1)
		r.pass()
		r.requireRunning(2)
	})
}

func TestSnapshotWaitsForAnUpdateAndHoldsBackLaterCommands(t *testing.T) {
	withRig(t, 1, func(t *testing.T, r *rig) {
		r.pass()
		c := r.db.connectors[0]
		r.db.commands = []connectors.Command{
			{Serial: 1, Type: connectors.Log},
			{Serial: 2, Type: connectors.ExecuteSnapshot},
			{Serial: 3, Type: connectors.PauseSnapshot},
			{Serial: 4, Type: connectors.Log}, // It is queued after each pass has read the lease.
		}
		c.LastCommand = 3
		c.Reselect = true
		r.pass()
		if got := r.started[0].lastCommand; got != 1 {
			t.Errorf("during the update, the pipeline got up to %d", got)
		}
		c.Reselect = false
		r.pass()
		if got := r.started[0].lastCommand; got != 3 {
			t.Errorf("after the update, the pipeline got up to %d", got)
		}
	})
}

func TestUnreadableSecretsBlockOnlyTheirConnector(t *testing.T) {
	withRig(t, 2, func(_ *testing.T, r *rig) {
		r.db.connectors[0].Source = r.db.connectors[1].Source // It is sealed for the other.
		r.requirePassWrites("status blocked")
		r.requireRunning(1)
	})
}

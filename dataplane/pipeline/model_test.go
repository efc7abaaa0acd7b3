package pipeline_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/checkpoint"
	"github.com/headgate-cdc/headgate/dataplane/source/memory"
	"github.com/headgate-cdc/headgate/dataplane/source/sourcetest"
)

var seeds = flag.Int("seeds", 4, "how many random histories the model test crashes at every step of")

// TestCrashAtEveryStepLosesAndRepeatsNothing plays a seeded history of writes, silent changes, truncates and commands
// once to count its steps, and then again with a crash at each of them. A step is any use of the source or of Kafka,
// and the moment after each commit. The clock is simulated.
func TestCrashAtEveryStepLosesAndRepeatsNothing(t *testing.T) {
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			steps := play(t, seed, func(int64) bool { return false })
			for crash := int64(1); crash <= steps && !t.Failed(); crash++ {
				play(t, seed, func(step int64) bool { return step == crash })
			}
			t.Logf("It has crashed at each of %d steps.", steps)
		})
	}
}

func TestCrashesInQuickSuccessionLoseAndRepeatNothing(t *testing.T) {
	for seed := range uint64(10 * *seeds) {
		// The crashes end at some point, so that even a comparison, which takes many steps, gets to its end.
		play(t, seed, func(step int64) bool { return step < 600 && rand.New(rand.NewPCG(seed, uint64(step))).IntN(15) == 0 })
	}
}

var errCrashed = errors.New("the worker has crashed")

// player plays one history.
type player struct {
	t         *testing.T
	random    *rand.Rand
	db        sourcetest.Memory
	kafka     *sourcetest.Kafka
	model     *sourcetest.Model
	connector *sourcetest.Connector

	steps atomic.Int64
	// crashed says that the pipeline can reach nothing any more, as if its process were gone.
	crashed atomic.Bool
}

// The tables have ids up to maxID, which makes a few chunks of an incremental snapshot.
const maxID = 60

// play returns how many steps the history has taken.
func play(t *testing.T, seed uint64, crashesAt func(step int64) bool) (steps int64) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		p := &player{
			t:      t,
			random: rand.New(rand.NewPCG(seed, 0)),
			db:     sourcetest.NewMemory(),
			kafka:  &sourcetest.Kafka{SendTime: time.Millisecond},
			model:  sourcetest.NewModel(),
		}
		p.start(seed, crashesAt)
		for range 25 {
			p.act()
			p.wait(time.Duration(p.random.IntN(30)) * time.Millisecond)
		}
		p.db.DB.Reveal()
		p.finish()
		steps = p.steps.Load()
	})
	return steps
}

func (p *player) start(seed uint64, crashesAt func(step int64) bool) {
	p.db.Commit(slices.Concat(p.model.Fill(sourcetest.Orders, maxID), p.model.Fill(sourcetest.Users, maxID/2))...)
	spec := connectors.Spec{Transactions: true, OnDrop: connectors.DeleteOnDrop}
	spec.Topics.Partitions = 3
	if seed%2 == 1 {
		spec.Snapshot.Mode = connectors.SnapshotIncremental
		p.model.RequireStreaming()
	}
	p.connector = sourcetest.NewConnector(p.t, p.db, p.kafka, spec)
	// Most transactions fit into the buffer, and some are split.
	p.connector.Config.BufferBytes = 4 << 10

	step := func() error {
		if !p.crashed.Load() && crashesAt(p.steps.Add(1)) {
			p.crashed.Store(true)
		}
		if p.crashed.Load() {
			return errCrashed
		}
		return nil
	}
	p.db.DB.Fault = step
	p.kafka.Fault = step
	p.connector.Start()

	// Until a consistent snapshot has come to a table, it stands for the table's changes, so they are only updates.
	for spec.Snapshot.Mode == "" && p.connector.Status().State != connectors.Streaming {
		p.db.Commit(p.model.Put(sourcetest.Orders, 1+p.random.IntN(maxID)), p.model.Put(sourcetest.Users, 1))
		p.wait(40 * time.Millisecond)
	}
	if spec.Snapshot.Mode == "" {
		p.model.RequireStreaming()
	}
}

// act does one random thing.
func (p *player) act() {
	switch p.random.IntN(12) {
	case 0:
		p.db.Commit(p.model.Random(p.random, 40, maxID)...)
	case 1:
		p.db.CommitSilently(p.model.PutSilently(sourcetest.Orders, 1+p.random.IntN(maxID)))
	case 2:
		p.db.Truncate(sourcetest.Users)
		p.model.Truncate(sourcetest.Users)
	case 3:
		p.connector.Submit(connectors.Command{Type: connectors.ExecuteSnapshot})
	case 4:
		p.db.DB.Commit(func(tx *memory.Tx) {
			tx.StayUnseen()
			sourcetest.Apply(tx, p.model.Random(p.random, 8, maxID))
		})
	case 5, 6:
		p.db.DB.Reveal()
	default:
		p.db.Commit(p.model.Random(p.random, 1+p.random.IntN(5), maxID)...)
	}
}

// wait lets time pass, and then replaces a worker that has crashed.
func (p *player) wait(duration time.Duration) {
	time.Sleep(duration)
	synctest.Wait()
	p.requireNothingConfirmedEarly()
	if p.crashed.Load() {
		p.connector.Stop()
		p.crashed.Store(false)
		p.connector.Start()
	}
}

func (p *player) requireNothingConfirmedEarly() {
	cp, err := checkpoint.Decode(p.kafka.Checkpoint(), p.db.DB)
	if confirmed := p.db.DB.Confirmed(); err != nil || !cp.Position.Covers(confirmed) {
		p.t.Fatalf("%s is confirmed, and %s committed: %v", confirmed, cp.Position, err)
	}
}

// finish waits until the topics are right, and have stayed so for a while with nothing left to do.
func (p *player) finish() {
	var err error
	for quiet, tries := 0, 0; quiet < 4; tries++ {
		if tries == 300 {
			p.t.Fatalf("%v\nThe pipeline is %+v", err, p.connector.Status())
		}
		p.wait(time.Second)
		err = p.model.Judge(p.kafka)
		if errors.Is(err, sourcetest.ErrWrongRecord) {
			p.t.Fatalf("after %d steps: %v", p.steps.Load(), err)
		}
		quiet++
		if status := p.connector.Status(); err != nil || status.State != connectors.Streaming || hasDoubt(status.Tables) {
			quiet = 0
		}
	}
}

func hasDoubt(tables []connectors.TableStatus) bool {
	return slices.ContainsFunc(tables, func(t connectors.TableStatus) bool { return t.Checking != "" || t.Stale != "" })
}

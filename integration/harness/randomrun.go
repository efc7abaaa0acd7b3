package harness

import (
	"cmp"
	"context"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/headgate-cdc/headgate/connectors"
)

// RandomWorkload is a source's seeded writes to tables such as RandomTable describes.
type RandomWorkload struct {
	Seed    uint64
	Writers []RandomWriter
	// Starting, unless it is nil, is held while a run starts and checks its spec.
	Starting *sync.Mutex
}

// RandomWriter makes one transaction. It may alter the tables only if mayAlter is true.
type RandomWriter func(mayAlter bool) error

// OneOf returns one of some texts.
func OneOf(random *rand.Rand, texts ...string) string { return texts[random.IntN(len(texts))] }

// RandomEntry returns the entry for a table of a random workload, which hides two columns. The table p also holds new
// columns back.
func RandomEntry(table string) connectors.TableEntry {
	entry := Excluding(table, "secret")
	entry.Mask = map[string]connectors.Mask{"email": connectors.Hash}
	if table != "p" {
		entry.NewColumns = connectors.SendNewColumns
	}
	return entry
}

// RunAndKillUnderWrites starts and ends several runs while the writers write. It returns once those have stopped.
func (s *Standalone) RunAndKillUnderWrites(workload RandomWorkload) {
	s.TB.Helper()
	var commits atomic.Int64
	var writers errgroup.Group
	writing, stop := context.WithCancel(s.TB.Context())
	defer stop()
	var provisioned atomic.Bool
	for _, write := range workload.Writers {
		writers.Go(func() (err error) {
			defer stop()
			for tick := time.Tick(15 * time.Millisecond); err == nil && writing.Err() == nil; <-tick {
				err = write(provisioned.Load())
				commits.Add(1)
			}
			return err
		})
	}
	awaitCommits := func(more int64) {
		goal := commits.Load() + more
		Eventually(s.TB, func() error {
			return Unless(commits.Load() >= goal || writing.Err() != nil, "the workload has stalled")
		})
	}
	starting := cmp.Or(workload.Starting, new(sync.Mutex))
	start := func() *Process {
		starting.Lock()
		defer starting.Unlock()
		run := s.Start()
		run.AwaitLog(s.TB, "now=s")
		return run
	}

	random := rand.New(rand.NewPCG(workload.Seed, 2))
	for range 4 {
		run := start()
		provisioned.Store(true)
		awaitCommits(50 + random.Int64N(300))
		run.Stop([]syscall.Signal{syscall.SIGKILL, syscall.SIGKILL, syscall.SIGTERM}[random.IntN(3)])
		awaitCommits(random.Int64N(80))
	}
	stop()
	Check(s.TB, writers.Wait())
}

// CatchUpAnsweringDeletions lets a run end in nothing but the question whether to delete rows that have vanished.
func (s *Standalone) CatchUpAnsweringDeletions() {
	s.TB.Helper()
	_, log, err := s.Try("--until-caught-up")
	if err == nil {
		return
	}
	_, failure, _ := strings.Cut("\n"+log, "\nheadgate: ")
	for line := range strings.Lines(failure) {
		if s.Spec.OnDrop == connectors.DeleteOnDrop || !strings.Contains(line, "that the table lacks") {
			s.TB.Fatalf("a person is needed: %.10000s", log)
		}
	}
	s.CatchUp("--recopy")
}

// Package repair compares tables with their topics, and sends what it takes to make a topic right.
package repair

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/catalog"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/checkpoint"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/emit"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/plan"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/schedule"
	"github.com/headgate-cdc/headgate/dataplane/registry"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/internal/lib/retry"
	"github.com/headgate-cdc/headgate/tenants"
)

// Environment is what comparisons need of the world. All of it may be used from any goroutine.
type Environment struct {
	Source   source.Source
	Policy   *plan.Policy
	Registry registry.Registry
	Log      *slog.Logger
	// Format returns options for one goroutine, which last as long as ctx.
	Format func(ctx context.Context) (format.Options, error)
	// ReadTopic passes on a topic's committed records, and returns the first offset that each partition still has.
	ReadTopic func(ctx context.Context, topic string, visit func(*kgo.Record) error) (map[int32]int64, error)
	// AwaitCommit waits until all the records that a marked checkpoint stands for are committed.
	AwaitCommit func(ctx context.Context, cp checkpoint.Checkpoint) error
	// AwaitTurn waits until the tenant may run one more comparison.
	AwaitTurn func(ctx context.Context) (release func(), err error)
	// Fits reports whether the tenant's storage has room for some more bytes.
	Fits func(ctx context.Context, bytes tenants.Size) (bool, error)
}

// Runner runs one comparison at a time beside a stream. Only the stream's goroutine uses it.
// There are three kinds: the pruning that ends a snapshot, the check of a table in doubt, and a person's verification.
type Runner struct {
	env       *Environment
	scheduler *schedule.Scheduler
	poller    *catalog.Poller

	running bool
	// checkAfter gives, by topic, when its next check may begin.
	checkAfter map[string]time.Time
	next       nextVerification
}

// nextVerification is the one that is first in line. It waits for a poll of the catalog, so that it goes by the tables
// as they are, and for about one round of the checks that this poll calls for.
type nextVerification struct {
	id     string
	polls  catalog.Count
	checks int
}

// NewRunner returns one for the stream of a scheduler.
func NewRunner(env *Environment, scheduler *schedule.Scheduler, poller *catalog.Poller) *Runner {
	return &Runner{env: env, scheduler: scheduler, poller: poller, checkAfter: map[string]time.Time{}}
}

// IsRunning reports whether a comparison is under way.
func (r *Runner) IsRunning() bool { return r.running }

// StartIfDue starts any pruning that a snapshot needs, or else, once no snapshot is running, a check or a verification.
// No chunk of a snapshot may be in flight.
func (r *Runner) StartIfDue(e *emit.Emitter) {
	if r.running {
		return
	}
	cp := e.Checkpoint
	paused := cp.Setup().SnapshotsPaused
	if !paused && cp.HasSnapshots() {
		isPruning := func(t *checkpoint.Table) bool { return t.IsAt(checkpoint.Pruning) }
		if i := slices.IndexFunc(cp.Tables(), isPruning); i >= 0 {
			r.startPruning(cp.Tables()[i])
		}
		return
	}

	verifications := cp.Setup().Verifications
	if len(verifications) > 0 && verifications[0].ID != r.next.id {
		r.next = nextVerification{id: verifications[0].ID, polls: r.poller.Count()}
		r.poller.Hurry()
	}
	mayOvertake := len(verifications) == 0 || r.next.checks <= len(cp.Tables())
	switch {
	case !paused && cp.HasChecks() && mayOvertake:
		r.startCheck(cp)
	case len(verifications) > 0 && r.poller.HasPolledSince(r.next.polls):
		r.startVerification(verifications[0], e.Planner.Selected(verifications[0].Tables))
	}
}

// start runs work in the background, and then the function that it returns in the stream's goroutine.
func (r *Runner) start(work func(context.Context) (end func(*emit.Emitter), err error)) {
	r.running = true
	r.scheduler.Go(func(ctx context.Context) (schedule.Task, error) {
		end, err := work(ctx)
		return schedule.Task{Run: func(e *emit.Emitter) error {
			r.running = false
			end(e)
			return nil
		}}, err
	})
}

func (r *Runner) newComparer(topic string, corrections plan.Corrections) *comparer {
	return &comparer{
		env:         r.env,
		scheduler:   r.scheduler,
		hurryPoll:   r.poller.HurryTask(),
		topic:       topic,
		corrections: corrections,
		listRoom:    new(int),
	}
}

// startPruning follows a snapshot with deletes for the keys that its table lacks.
func (r *Runner) startPruning(t *checkpoint.Table) {
	corrections := plan.Corrections{Updates: true, Inserts: true, Deletes: true, NeedsAllKeys: r.env.Policy.CanTruncate(t)}
	c := r.newComparer(t.Topic, corrections)
	r.start(func(ctx context.Context) (func(*emit.Emitter), error) {
		outcome := c.run(ctx)
		if outcome.IsTransient() {
			retry.Sleep(ctx, time.Second)
		}
		return func(e *emit.Emitter) { e.Planner.EndPruning(t, outcome) }, ctx.Err()
	})
}

// startCheck starts the check that has waited longest, if any is due.
func (r *Runner) startCheck(cp *checkpoint.Checkpoint) {
	var next *checkpoint.Table
	for _, t := range cp.Tables() {
		due := r.checkAfter[t.Topic]
		isEarlier := next == nil || due.Before(r.checkAfter[next.Topic])
		if t.Check != nil && time.Now().After(due) && isEarlier {
			next = t
		}
	}
	if next == nil {
		return
	}

	r.next.checks++
	c := r.newComparer(next.Topic, r.env.Policy.CorrectionsForCheck(next))
	r.start(func(ctx context.Context) (func(*emit.Emitter), error) {
		began := time.Now()
		outcome := c.run(ctx)
		return func(e *emit.Emitter) {
			// A table that is in doubt again and again is compared for no more than half of the time.
			pause := min(max(time.Since(began), time.Second), time.Minute)
			r.checkAfter[next.Topic] = time.Now().Add(pause)
			e.Planner.EndCheck(next, outcome)
		}, ctx.Err()
	})
}

func (r *Runner) startVerification(command connectors.Command, tables []*checkpoint.Table) {
	v := verification{command: command, tables: tables, comparer: *r.newComparer("", plan.Corrections{})}
	r.start(func(ctx context.Context) (func(*emit.Emitter), error) {
		result, err := v.run(ctx)
		return func(e *emit.Emitter) {
			r.next = nextVerification{}
			e.Checkpoint.EditSetup(func(s *checkpoint.Setup) { s.Verifications = s.Verifications[1:] })
			e.Checkpoint.Notify(connectors.Notification{
				Kind: tenants.VerificationEnded, Message: result.Summary(), Verification: result,
			})
		}, err
	})
}

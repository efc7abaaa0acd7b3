package pipeline

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/format"
)

var (
	// errReplan ends a stream so that the session takes up what the checkpoint now calls for.
	errReplan = errors.New("the stream must begin again")
	// ErrFinished says that the engine has done all that it was to do: see Config.Until, snapshot.mode and connectors.Drain.
	ErrFinished = errors.New("finished")
)

// steward does all that goes on beside the stream: surveys, orders, incremental copies, verifications and heartbeats.
//
// Whatever waits for the source runs in a goroutine of its own, and hands its result over as an
// errand. Errands run in the follower's goroutine, between two transactions, once the stream has
// passed their position. So nothing but that goroutine touches the checkpoint or the outbox.
type steward struct {
	*follower
	nudge   func()
	workers sync.WaitGroup

	// bell says that there may be something to do. Otherwise there is nothing before wakeAt.
	bell atomic.Bool
	// busy says that something waits for its time, and so must not wait for the source too.
	busy   atomic.Bool
	wakeAt pglogrepl.LSN
	mu     sync.Mutex
	posted []errand

	surveyor
	chunker
	verifier
	teller
	beatAt time.Time
}

type errand struct {
	at  pglogrepl.LSN
	run func() error
}

// newSteward's goroutines end with the follower's context, and its owner must then wait for workers.
func newSteward(f *follower, nudge func()) *steward {
	ctx, s := f.ctx, f.session
	st := &steward{follower: f, nudge: nudge}
	st.checkAfter, st.toldAt = map[string]time.Time{}, time.Now()
	st.workers.Go(func() {
		for sleep(ctx, 250*time.Millisecond) {
			st.bell.Store(true)
			if orders, _ := s.mailbox.since(s.status.get().LastCommand); len(orders) > 0 || s.config.Resolved.Spec.Heartbeat != nil || st.busy.Load() {
				nudge()
			}
		}
	})
	return st
}

func (st *steward) post(e errand) {
	st.mu.Lock()
	st.posted = append(st.posted, e)
	st.mu.Unlock()
	st.bell.Store(true)
	st.nudge()
}

// background runs work, and posts the errand that it returns. Its error ends the stream.
func (st *steward) background(work func() (errand, error)) {
	st.workers.Go(func() {
		var e errand
		if err := contain(func() (err error) {
			e, err = work()
			return err
		})(); err != nil {
			e = errand{run: func() error { return err }}
		}
		st.post(e)
	})
}

// call posts an errand from a goroutine, and waits until it has run. An error of run ends the stream.
func (st *steward) call(at pglogrepl.LSN, run func() error) error {
	// Either the errand or the end of the stream claims the call, so run never goes on beside a caller that has returned.
	var claimed atomic.Bool
	done := make(chan error, 1)
	st.post(errand{at, func() error {
		if claimed.Swap(true) {
			return nil
		}
		err := contain(run)()
		done <- err
		return err
	}})
	select {
	case err := <-done:
		return err
	case <-st.ctx.Done():
		if claimed.Swap(true) {
			return cmp.Or(<-done, st.ctx.Err())
		}
		return st.ctx.Err()
	}
}

// tend is called at every position between two transactions.
func (st *steward) tend() error {
	if !st.bell.Load() && st.cp.LSN < st.wakeAt {
		return nil
	}
	st.bell.Store(false)
	before := st.cp
	err := st.runErrands()
	if err != nil && !errors.Is(err, errReplan) {
		return err
	}
	st.takeOrders()
	st.beat()
	st.settleIncomplete()
	st.dropSettledLastRows()
	switch {
	case err != nil:
	case st.snapshotDue():
		err = errReplan
	case st.drainDue():
		err = errDrainDue
	case st.finished():
		err = ErrFinished
	default:
		st.startComparison()
		st.startSurvey()
		st.startChunk()
	}
	st.tellWhatIsDue(errors.Is(err, ErrFinished) || errors.Is(err, errDrainDue))
	st.busy.Store(st.comparisonsLeft() || len(st.cp.setup.Merging) > 0 || st.cp.setup.Checked.Tables.Count > 0)
	if err != nil || st.cp.tables != before.tables || st.cp.setup != before.setup || st.cp.Serial != before.Serial || st.cp.Copy != before.Copy {
		st.out.mark(st.cp, promptly)
	}
	if err != nil {
		return err
	}
	return st.relieve(st.current)
}

func (st *steward) runErrands() error {
	st.mu.Lock()
	due := slices.DeleteFunc(slices.Clone(st.posted), func(e errand) bool { return e.at > st.cp.LSN })
	st.posted, st.wakeAt = slices.DeleteFunc(st.posted, func(e errand) bool { return e.at <= st.cp.LSN }), forever
	for _, e := range st.posted {
		st.wakeAt = min(st.wakeAt, e.at)
	}
	st.mu.Unlock()
	for _, e := range due {
		if err := e.run(); err != nil {
			return err
		}
	}
	return nil
}

func (st *steward) takeOrders() {
	orders, acknowledged := st.session.mailbox.since(st.cp.setup.Order)
	for _, order := range orders {
		st.obey(order, st.cp.LSN)
		st.cp.editSetup(func(s *setup) { s.Order = order.Serial })
	}
	if notices := st.cp.setup.Notices; len(notices) > 0 && notices[0].Serial <= acknowledged {
		st.cp.editSetup(func(s *setup) {
			s.Notices = slices.DeleteFunc(slices.Clone(notices), func(n connectors.Notification) bool { return n.Serial <= acknowledged })
		})
	}
}

func (st *steward) beat() {
	if every := st.spec.Heartbeat; every != nil && time.Since(st.beatAt) >= time.Duration(*every) {
		st.cp.Serial++
		st.beatAt = time.Now()
		st.sendSide(connectors.Heartbeats, format.Heartbeat(st.options, st.cp.Serial, st.beatAt))
	}
}

func (st *steward) finished() bool {
	until, _ := pglogrepl.ParseLSN(cmp.Or(st.session.config.Until, "0/0"))
	if until == 0 && st.spec.Snapshot.Mode != connectors.SnapshotOnly {
		return false
	}
	if st.cp.LSN < until {
		st.wakeAt = min(st.wakeAt, until)
		return false
	}
	// Paused copies are as far as they will get, unless they are all that the connector is for.
	busy := (st.copiesLeft() || st.checksLeft()) && (!st.cp.setup.Paused || until == 0)
	waiting := slices.ContainsFunc(*st.cp.tables, func(t *table) bool { return t.Incomplete.Until != 0 })
	return st.surveyed && !st.urgent && !busy && !waiting && len(st.cp.setup.Verifications) == 0
}

package pipeline

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/buffer"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/catalog"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/checkpoint"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/emit"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/plan"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/repair"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/schedule"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/snapshot"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/internal/lib/retry"
)

// tickInterval is how often the coordinator has a turn, at the least, while the source is sending anything.
const tickInterval = 250 * time.Millisecond

// coordinator decides, between two transactions, what goes on beside the stream: commands, heartbeats, polls of the
// catalog, incremental snapshots and comparisons. It runs in the stream's goroutine.
type coordinator struct {
	emitter   *emit.Emitter
	mailbox   *mailbox
	scheduler *schedule.Scheduler

	poller      *catalog.Poller
	incremental *snapshot.Incremental
	comparisons *repair.Runner
	inline      *repair.Inline
	notifier    notifier

	// finishAt is Config.Until.
	finishAt    event.Position
	heartbeatAt time.Time
	// snapshotAfter is the attempt's.
	snapshotAfter time.Time
	// waitsForTime says that something is waiting for its time, and so must not have to wait for the source too.
	waitsForTime atomic.Bool
}

// newCoordinator starts goroutines that end with ctx. Its owner must then wait for its scheduler.
func (a *attempt) newCoordinator(
	ctx context.Context, stream source.Stream, e *emit.Emitter, env *repair.Environment, inline *repair.Inline,
) (*coordinator, error) {
	scheduler, status := schedule.New(ctx, stream.Nudge), &a.pipeline.status
	poller := catalog.NewPoller(a.source, scheduler, status.setPolled)
	cursors := snapshot.NewCursors(e.Checkpoint.Setup().Salt, a.config.Source)
	c := &coordinator{
		emitter:     e,
		mailbox:     &a.pipeline.mailbox,
		scheduler:   scheduler,
		poller:      poller,
		incremental: snapshot.NewIncremental(a.source.Reader(), scheduler, poller, cursors),
		comparisons: repair.NewRunner(env, scheduler, poller),
		inline:      inline,
		notifier:    notifier{poller: poller, releasedAt: time.Now()},

		snapshotAfter: a.snapshotAfter,
	}
	if a.config.Until != "" {
		finishAt, err := a.config.Adapter.ParsePosition(a.config.Until)
		if err != nil {
			return nil, fmt.Errorf("parse final position: %w", err)
		}
		c.finishAt = finishAt
		// The task does nothing but give the coordinator a turn just there.
		scheduler.Post(schedule.Task{After: finishAt, Run: func(*emit.Emitter) error { return nil }})
	}

	hasHeartbeat := a.policy.Spec().Heartbeat != nil
	scheduler.Go(func(ctx context.Context) (schedule.Task, error) {
		for retry.Sleep(ctx, tickInterval) {
			scheduler.Wake()
			commands, _ := c.mailbox.since(status.get().LastCommand)
			if len(commands) > 0 || hasHeartbeat || c.waitsForTime.Load() {
				stream.Nudge()
			}
		}
		return schedule.Task{}, nil
	})
	return c, nil
}

// betweenTransactions is called at every position. It returns an error to end the stream, which may be plan.ErrReplan,
// errDrainDue or ErrFinished.
func (c *coordinator) betweenTransactions() error {
	if !c.scheduler.IsDue(c.emitter.Checkpoint.Position) {
		return nil
	}
	e, cp := c.emitter, c.emitter.Checkpoint
	before := e.Current()
	ending := c.scheduler.RunDue(e)
	if ending != nil && !errors.Is(ending, plan.ErrReplan) {
		return ending
	}
	c.takeCommands()
	c.sendHeartbeat()
	e.Planner.DoubtIncompleteRecords()
	c.inline.DropSettled()

	if ending == nil {
		ending = c.reasonToEnd()
	}
	if ending == nil {
		c.startWork()
	}
	c.notifier.releaseDue(e, errors.Is(ending, ErrFinished) || errors.Is(ending, errDrainDue))
	c.waitsForTime.Store(cp.HasComparisons() || hasUnreleased(cp))
	if ending != nil || cp.DiffersBeyondOffset(&before) {
		e.Mark(buffer.Promptly)
	}
	return ending
}

// startWork starts what is due. A comparison and a chunk of a snapshot are never in flight together.
func (c *coordinator) startWork() {
	e := c.emitter
	c.incremental.WatchInserts(e)
	if !c.incremental.IsReading() {
		c.comparisons.StartIfDue(e)
	}
	c.poller.StartIfDue(e.Checkpoint)
	if c.comparisons.IsRunning() {
		c.incremental.Rest(e)
	} else {
		c.incremental.StartChunk(e)
	}
}

// reasonToEnd returns nil if the stream is to go on.
func (c *coordinator) reasonToEnd() error {
	cp := c.emitter.Checkpoint
	switch {
	case cp.IsConsistentSnapshotDue() && time.Now().After(c.snapshotAfter):
		return plan.ErrReplan
	case cp.Setup().Drain != nil && c.poller.IsComplete() && !cp.HasSnapshots() && !cp.HasComparisons():
		return errDrainDue
	case c.isFinished():
		return ErrFinished
	default:
		return nil
	}
}

func (c *coordinator) isFinished() bool {
	cp, hasEnd := c.emitter.Checkpoint, !c.finishAt.IsZero()
	if !hasEnd && c.emitter.Policy.Spec().Snapshot.Mode != connectors.SnapshotOnly {
		return false
	}
	if !cp.Position.Covers(c.finishAt) || !c.poller.IsComplete() || c.poller.IsHurried() {
		return false
	}
	// Paused snapshots are as far as they will get, unless they are all that the connector is for.
	isAsFarAsItGets := cp.Setup().SnapshotsPaused && hasEnd
	if (cp.HasSnapshots() || cp.HasChecks()) && !isAsFarAsItGets {
		return false
	}
	return !cp.Any(hasIncompleteRecords) && len(cp.Setup().Verifications) == 0
}

func hasIncompleteRecords(t *checkpoint.Table) bool { return !t.Incomplete.Until.IsZero() }

func (c *coordinator) takeCommands() {
	cp := c.emitter.Checkpoint
	commands, acknowledged := c.mailbox.since(cp.Setup().LastCommand)
	for _, command := range commands {
		carryOut(c.emitter, command, cp.Position)
		cp.EditSetup(func(s *checkpoint.Setup) { s.LastCommand = command.Serial })
	}
	cp.Acknowledge(acknowledged)
}

func (c *coordinator) sendHeartbeat() {
	e, interval := c.emitter, c.emitter.Policy.Spec().Heartbeat
	if interval != nil && time.Since(c.heartbeatAt) >= time.Duration(*interval) {
		c.heartbeatAt = time.Now()
		e.SendMetadata(connectors.Heartbeats, e.Format.Heartbeat(e.NextSerial(), c.heartbeatAt))
	}
}

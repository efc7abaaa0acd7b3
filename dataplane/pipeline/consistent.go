package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/checkpoint"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/plan"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/schedule"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/snapshot"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/internal/lib/retry"
)

// errStreamCannotWait is the cause of an error by which a consistent snapshot stops for something other than a lock.
var errStreamCannotWait = errors.New("the stream cannot wait")

// snapshotPostponement is how long the other tables are streamed when the source cannot give a consistent snapshot.
const snapshotPostponement = 20 * time.Second

// snapshotConsistently takes a snapshot of the source, streams up to it, and sends the tables that wait for one.
// The stream then goes on from exactly where their rows were read.
func (a *attempt) snapshotConsistently(ctx context.Context) error {
	if err := a.inspector.checkAll(ctx); err != nil {
		return err
	}
	if err := a.describeUnsent(ctx); err != nil {
		return err
	}
	due := a.committed().Select((*checkpoint.Table).AwaitsConsistentSnapshot)
	taken, err := a.takeSnapshot(ctx)
	if errors.Is(err, source.ErrNotVisible) {
		return a.postponeSnapshot()
	}
	if err != nil {
		return err
	}
	defer taken.Close()

	ctx, finish := context.WithCancel(ctx)
	defer finish()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return schedule.Contain(func() error { return a.awaitReasonToStop(ctx) })
	})
	group.Go(func() error {
		err := schedule.Contain(func() error {
			return taken.Hold(ctx, checkpoint.ForSource(due), func(ctx context.Context) error {
				return a.sendSnapshot(ctx, taken, due)
			})
		})
		if err == nil {
			finish()
		}
		return err
	})
	err = group.Wait()
	// Only a poll of the catalog, which runs beside the stream, can tell what has become of the table.
	if errors.Is(err, source.ErrAltered) {
		return a.postponeSnapshot()
	}
	a.pipeline.snapshotInterrupted = errors.Is(err, source.ErrContended) || errors.Is(err, errStreamCannotWait)
	return err
}

func (a *attempt) postponeSnapshot() error {
	a.snapshotAfter = time.Now().Add(snapshotPostponement)
	return plan.ErrReplan
}

func (a *attempt) takeSnapshot(ctx context.Context) (source.Snapshot, error) {
	snapshotter := a.source.Snapshotter()
	if snapshotter == nil {
		return nil, connectors.Block("This kind of source takes no consistent snapshot, which a drain and a table " +
			"without a key need. Cancel the drain, or give the table a key.")
	}
	taken, err := snapshotter.Snapshot(ctx, a.reportWait)
	if err != nil {
		return nil, fmt.Errorf("take snapshot: %w", err)
	}
	return taken, nil
}

// describeUnsent takes the tables of which nothing has been sent as they are now, so that no change to them counts.
func (a *attempt) describeUnsent(ctx context.Context) error {
	cp := *a.committed()
	unsent := cp.Select(func(t *checkpoint.Table) bool {
		return t.AwaitsConsistentSnapshot() && t.Snapshot.StreamSuppressed
	})
	reading, err := a.describe(ctx, cp.Source, unsent, false)
	if err != nil {
		return err
	}
	for _, t := range unsent {
		now := reading.Tables[t.ID]
		if now.Shape != nil && now.Capture.ID != "" && slices.Equal(now.Identity, t.Identity) {
			cp.Edit(t.Topic, func(t *checkpoint.Table) { t.TakeDescription(now, reading.Position) })
		}
	}
	if !cp.DiffersBeyondOffset(a.committed()) {
		return nil
	}
	return a.committer.commitCheckpoint(ctx, cp)
}

// awaitReasonToStop returns an error once the stream must have a turn before the snapshot's end, or nil when ctx ends.
func (a *attempt) awaitReasonToStop(ctx context.Context) error {
	stopsSnapshots := func(command connectors.Command) bool {
		return command.Type == connectors.PauseSnapshot || command.Type == connectors.StopSnapshot
	}
	canGoOnInChunks := func(t *checkpoint.Table) bool { return t.AwaitsConsistentSnapshot() && t.HasIdentity() }
	for retry.Sleep(ctx, tickInterval) {
		cp := a.pipeline.status.committed()
		if commands, _ := a.pipeline.mailbox.since(cp.Setup().LastCommand); slices.ContainsFunc(commands, stopsSnapshots) {
			return connectors.Retry("The snapshot gave way to a signal.").Because(errStreamCannotWait)
		}
		if cp.Any(canGoOnInChunks) && a.inspector.isLogAtRisk() {
			return connectors.Retry("The snapshot gave way to the stream, whose WAL was nearing maxWalBytes, " +
				"and goes on beside it.").Because(errStreamCannotWait)
		}
	}
	return nil
}

// sendSnapshot runs while the snapshot holds its tables.
func (a *attempt) sendSnapshot(ctx context.Context, taken source.Snapshot, due []*checkpoint.Table) error {
	a.pipeline.status.setRunning(a.committer.gate.Slowed())
	if err := a.encoding.requireRoutedTopics(ctx, a.policy, taken, due); err != nil {
		return err
	}
	if err := a.stream(ctx, taken.Position()); err != nil {
		return err
	}
	cp := *a.committed()
	if !a.committer.destination.Capabilities().Transactional {
		cp.EditSetup(func(s *checkpoint.Setup) { s.UncommittedRows = true })
		if err := a.committer.commitCheckpoint(ctx, cp); err != nil {
			return err
		}
	}

	reading, err := a.describe(ctx, cp.Source, due, false)
	if err != nil {
		return err
	}
	consistent := snapshot.Consistent{
		Snapshot: taken,
		Tables:   due,
		Catalog:  reading,
		Cursors:  snapshot.NewCursors(cp.Setup().Salt, a.config.Source),
	}
	// No stream is open, and the position stands still, so there is nothing to confirm.
	return a.emit(ctx, func(event.Position) {}, consistent.Send)
}

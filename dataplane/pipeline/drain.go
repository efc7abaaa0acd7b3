package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/headgate-cdc/headgate/dataplane/pipeline/checkpoint"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/plan"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/snapshot"
	"github.com/headgate-cdc/headgate/dataplane/source"
)

// errDrainDue ends a stream that has nothing left to do but a drain.
var errDrainDue = errors.New("the drain is due")

// drain ends the epoch at a consistent snapshot, with each table's checksum in the checkpoint.
// It returns plan.ErrReplan if the stream must have another turn first.
func (a *attempt) drain(ctx context.Context) error {
	taken, err := a.takeSnapshot(ctx)
	if err != nil {
		return err
	}
	defer taken.Close()
	return taken.Hold(ctx, checkpoint.ForSource(a.committed().Tables()), func(ctx context.Context) error {
		if err := a.stream(ctx, taken.Position()); err != nil {
			return err
		}
		cp := *a.committed()
		if err := a.takeChecksums(ctx, taken, &cp); err != nil {
			return err
		}
		if err := a.inspector.checkAll(ctx); err != nil {
			return err
		}
		// A command that has come meanwhile may call the drain off.
		if commands, _ := a.pipeline.mailbox.since(cp.Setup().LastCommand); len(commands) > 0 {
			return plan.ErrReplan
		}
		cp.EditSetup(func(s *checkpoint.Setup) {
			s.Drain = nil
			s.Drained = true
		})
		return a.committer.commitCheckpoint(ctx, cp)
	})
}

// takeChecksums gives one to each table whose topic is in sync with it.
func (a *attempt) takeChecksums(ctx context.Context, taken source.Snapshot, cp *checkpoint.Checkpoint) error {
	inSync := cp.Select(func(t *checkpoint.Table) bool { return t.Divergence == source.InSync })
	reading, err := a.describe(ctx, cp.Source, inSync, false)
	if err != nil {
		return err
	}
	// A checksum must not vouch for rows that have changed without events.
	isUnsettled := func(t *checkpoint.Table) bool { return t.IsAltered(reading) || hasIncompleteRecords(t) }
	if cp.HasSnapshots() || cp.HasChecks() || slices.ContainsFunc(inSync, isUnsettled) {
		return plan.ErrReplan
	}

	for _, t := range inSync {
		checksum := plan.NoChecksum
		if !cp.Setup().Drain.SkipChecksums {
			view, err := taken.View(ctx, t.ForSource())
			if err != nil {
				return fmt.Errorf("open table: %w", err)
			}
			checksum, err = snapshot.Checksum(ctx, view, t)
			if err != nil {
				return err
			}
		}
		cp.Edit(t.Topic, func(t *checkpoint.Table) { t.Checksum = checksum })
	}
	return nil
}

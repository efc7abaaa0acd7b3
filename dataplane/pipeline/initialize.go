package pipeline

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/headgate-cdc/headgate/dataplane/pipeline/checkpoint"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/plan"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/tenants"
)

// Initialize writes the first checkpoint of an epoch, unless there is one. The topics must exist, and so must all that
// the connector keeps on the source. From then on, any of them going missing is a gap.
// written is what earlier epochs wrote.
func Initialize(ctx context.Context, config Config, written tenants.Written) error {
	a, records, err := New(config).openAttempt(ctx)
	if err != nil {
		return err
	}
	defer a.close()
	previous, err := checkpoint.Decode(records, config.Adapter)
	switch {
	case errors.Is(err, checkpoint.ErrMissing):
	case err != nil:
		// A checkpoint that cannot be read may be a newer worker's, so it is never replaced.
		return err
	case previous.Epoch >= config.Epoch:
		return nil
	}

	setup := checkpoint.Setup{Salt: []byte(rand.Text())}
	if lasting := previous.Setup(); lasting != nil {
		if lasting.SpecRevision > config.Resolved.SpecRevision {
			return errLaterSpec
		}
		setup.Salt = lasting.Salt
		setup.LastNotification = lasting.LastNotification
		setup.RemovedTables = lasting.RemovedTables
	}
	start, err := a.source.Log().Start(ctx)
	if err != nil {
		return fmt.Errorf("find start of log: %w", err)
	}
	cp := checkpoint.New(setup)
	cp.Epoch = config.Epoch
	cp.Position = start.Position
	cp.Source = start.State
	cp.Serial = uint64(written.Events)

	change := plan.New(a.policy, &cp).Reconfigure(&plan.Epoch{Previous: previous, Attach: config.Attach})
	if err := a.reconfigure(ctx, change, cp.Source); err != nil {
		return err
	}
	a.committer.committed = previous
	a.committer.committed.Written = written
	return a.committer.commitCheckpoint(ctx, cp)
}

// reconfigure asks the source and the destination what a reconfiguration must know, and applies it.
func (a *attempt) reconfigure(ctx context.Context, change *plan.Reconfiguration, state source.State) (err error) {
	world := plan.Surroundings{Dialect: a.source.Dialect(), HasRecords: map[string]bool{}}
	world.Catalog, err = a.describe(ctx, state, change.Changed(), true)
	if err != nil {
		return err
	}

	topics := change.Topics()
	if store := a.committer.store; store != nil {
		all := slices.Concat(topics, change.OtherTopics())
		slices.Sort(all)
		world.TopicIDs, err = store.TopicIDs(ctx, slices.Compact(all)...)
		if err != nil {
			return fmt.Errorf("read topic ids: %w", err)
		}
	}
	ends, err := a.committer.destination.EndOffsets(ctx, topics...)
	if err != nil {
		return fmt.Errorf("read end offsets: %w", err)
	}
	for topic, end := range ends {
		world.HasRecords[topic] = end > 0
	}
	return change.Apply(world)
}

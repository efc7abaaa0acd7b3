package pipeline

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/checkpoint"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/plan"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/schedule"
	"github.com/headgate-cdc/headgate/dataplane/registry"
	"github.com/headgate-cdc/headgate/dataplane/source"
)

// attempt runs a pipeline from the fence to the first error. Nothing of it outlives that error.
type attempt struct {
	pipeline  *Pipeline
	config    *Config
	policy    *plan.Policy
	source    source.Source
	committer *committer
	inspector *inspector
	encoding  *encoding
	// snapshotAfter is when a consistent snapshot may next be tried.
	snapshotAfter time.Time
}

var (
	errOutdated  = errors.New("the resolved spec is outdated")
	errLaterSpec = connectors.Block("The connector has run under a later spec, or with later tables, than it has now, " +
		"as after a restore of Headgate's own database. Check that its spec hides all that it should, and send it again.",
	).Because(errOutdated)
)

// openSource does no I/O.
func (c *Config) openSource() (source.Source, error) {
	return c.Adapter.Open(source.Config{
		Connection:     c.Source,
		Spec:           c.Resolved.Spec,
		Dial:           c.Dial,
		ID:             c.ID,
		Epoch:          c.Epoch,
		SignalTable:    c.Resolved.SignalTable,
		MaxRecordBytes: c.MaxRecordBytes,
		ReserveMessage: c.LargeMessages.Take,
		Log:            c.Log,
	})
}

// openAttempt fences every other attempt, and returns the records of the checkpoint.
func (p *Pipeline) openAttempt(ctx context.Context) (*attempt, checkpoint.Records, error) {
	config, began := &p.config, time.Now()
	src, err := config.openSource()
	if err != nil {
		return nil, nil, fmt.Errorf("open source: %w", err)
	}
	destination, err := config.openDestination(ctx)
	if err != nil {
		src.Close()
		return nil, nil, fmt.Errorf("open destination: %w", err)
	}
	capabilities := destination.Capabilities()

	policy := plan.NewPolicy(config.Resolved)
	policy.CanReadTopics = capabilities.Store != nil
	policy.CanSnapshotConsistently = src.Snapshotter() != nil
	policy.PrefersChunks = !policy.CanSnapshotConsistently || !src.Snapshotter().IsPreferred()
	a := &attempt{
		pipeline:  p,
		config:    config,
		policy:    policy,
		source:    src,
		committer: newCommitter(config, destination, &p.status),
		inspector: &inspector{config: config, source: src, store: capabilities.Store, status: &p.status},
		encoding: &encoding{
			config:        config,
			dialect:       src.Dialect(),
			registry:      registry.Open(config.Registry, config.Dial, config.Kafka, config.SchemaTopic),
			status:        &p.status,
			began:         began,
			takesAnyTopic: capabilities.TakesAnyTopic,
		},
	}
	records, err := destination.ReadCheckpoint(ctx)
	if err != nil {
		a.close()
		return nil, nil, fmt.Errorf("read checkpoint: %w", err)
	}
	return a, records, nil
}

func (a *attempt) close() {
	a.source.Close()
	a.committer.destination.Close()
	a.encoding.registry.Close()
}

// committed returns the checkpoint that the destination holds. It must not be called while the committer runs.
func (a *attempt) committed() *checkpoint.Checkpoint { return &a.committer.committed }

func (p *Pipeline) runAttempt(ctx context.Context) error {
	a, records, err := p.openAttempt(ctx)
	if err != nil {
		return err
	}
	defer a.close()
	if records.Bars(p.config.Generation) {
		return ErrBarred
	}
	cp, err := checkpoint.Decode(records, p.config.Adapter)
	if err != nil {
		return err
	}
	a.committer.committed = cp
	p.status.setCommitted(cp)

	switch setup, resolved := cp.Setup(), &p.config.Resolved; {
	case setup.SpecRevision > resolved.SpecRevision:
		return errLaterSpec
	case cp.Gap != "":
		return connectors.Gap("%s", cp.Gap)
	case setup.Drained:
		return ErrFinished
	case setup.Revision > resolved.Revision:
		return errLaterSpec
	}
	// The size of the buffer depends on this first measurement of the tenant's storage.
	if err := a.committer.gate.Reserve(ctx, 0); err != nil {
		return err
	}
	return a.end(ctx, a.run(ctx))
}

// end commits the checkpoint once more, and returns the attempt's real cause of ending.
//
// The commit shows whether we have been fenced. If so, that is the cause, whatever it looked like: our successor has
// ended our connection, or moved the source's position.
//
// This is the one place where a gap of the connector is declared. It goes into that same commit, so it counts only if
// we still had the right to say so, and from then on every attempt finds it in the checkpoint.
func (a *attempt) end(ctx context.Context, cause error) error {
	if ctx.Err() != nil {
		return cause
	}
	cp, isGap := a.committer.latest(), connectors.IsGap(cause)
	if isGap {
		_, cp.Gap = connectors.Explain(cause)
	}
	err := a.committer.commitCheckpoint(ctx, cp)
	if errors.Is(err, kafka.ErrFenced) || err != nil && isGap {
		return err
	}
	return cause
}

func (a *attempt) run(ctx context.Context) error {
	if err := a.prepare(ctx); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return schedule.Contain(func() error { return a.inspector.watch(ctx) })
	})
	group.Go(func() error {
		for {
			err := schedule.Contain(func() error { return a.doNext(ctx) })
			if err != nil && !errors.Is(err, plan.ErrReplan) {
				return err
			}
		}
	})
	return group.Wait()
}

// doNext does what the checkpoint calls for, until it calls for something else.
func (a *attempt) doNext(ctx context.Context) error {
	cp := a.committed()
	isSnapshotOnly := a.policy.Spec().Snapshot.Mode == connectors.SnapshotOnly
	switch {
	case cp.Setup().Drained:
		return ErrFinished
	case cp.IsConsistentSnapshotDue() && !a.pipeline.snapshotInterrupted && time.Now().After(a.snapshotAfter):
		return a.snapshotConsistently(ctx)
	case isSnapshotOnly && !cp.HasSnapshots() && !cp.HasComparisons():
		return ErrFinished
	}

	// Before the next consistent snapshot, the stream has a turn at the command that the last one stopped for.
	a.pipeline.snapshotInterrupted = false
	err := a.stream(ctx, event.Position{})
	if errors.Is(err, errDrainDue) {
		return a.drain(ctx)
	}
	return err
}

// prepare brings the checkpoint to the present format and spec, and decides how an interrupted snapshot goes on.
func (a *attempt) prepare(ctx context.Context) error {
	cp := *a.committed()
	planner := plan.New(a.policy, &cp)
	if err := a.resume(ctx, planner, &cp); err != nil {
		return err
	}
	if cp.Setup().Revision < a.config.Resolved.Revision {
		if err := a.inspector.checkAll(ctx); err != nil {
			return err
		}
		if err := a.reconfigure(ctx, planner.Reconfigure(nil), cp.Source); err != nil {
			return err
		}
	}
	planner.AfterInterruption(a.pipeline.snapshotInterrupted)
	if !cp.DiffersBeyondOffset(a.committed()) && !a.committed().IsOutdated() {
		return nil
	}
	return a.committer.commitCheckpoint(ctx, cp)
}

// resume doubts every table if the source may have left changes out of its log. The position is still good then,
// so that is no gap of the connector.
func (a *attempt) resume(ctx context.Context, planner *plan.Planner, cp *checkpoint.Checkpoint) error {
	lapsed, err := a.source.Log().Resume(ctx, cp.Offset())
	if err != nil {
		return fmt.Errorf("resume log: %w", err)
	}
	if lapsed == nil {
		return nil
	}
	cp.Source = lapsed
	for _, t := range cp.Tables() {
		planner.Doubt(t.Topic, plan.Lost(source.RowsDiffer, "%s", a.source.Dialect().Explain(source.CaptureLapsed, t.Name)))
	}
	return a.committer.commitCheckpoint(ctx, *cp)
}

// describe reads the catalog for some tables. With afresh, it gives the shape of each, even if that has not changed.
func (a *attempt) describe(
	ctx context.Context, state source.State, tables []*checkpoint.Table, afresh bool,
) (source.CatalogReading, error) {
	request := source.CatalogRequest{State: state, Tables: checkpoint.ForSource(tables), Afresh: map[event.TableID]bool{}}
	for _, t := range tables {
		request.Afresh[t.ID] = afresh
	}
	reading, err := a.source.Catalog().Describe(ctx, request)
	if err != nil {
		return reading, fmt.Errorf("describe tables: %w", err)
	}
	return reading, nil
}

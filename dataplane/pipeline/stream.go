package pipeline

import (
	"context"
	"errors"
	"fmt"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/buffer"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/checkpoint"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/emit"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/repair"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/tenants"
)

// stream delivers every transaction that precedes until, and does nothing else.
// If until is zero, it goes on for ever, and does all the work that goes on beside a stream.
func (a *attempt) stream(ctx context.Context, until event.Position) error {
	if err := a.inspector.checkAll(ctx); err != nil {
		return err
	}
	cp := a.committed()
	request := source.StreamRequest{
		From:   cp.Offset(),
		Tables: checkpoint.ForSource(cp.Tables()),
		Until:  until,
		Epoch:  cp.Epoch,
	}
	stream, err := a.source.Log().Open(ctx, request)
	if err != nil {
		return fmt.Errorf("open stream: %w", err)
	}
	defer stream.Close()
	a.pipeline.status.follow(stream.ReadUpTo)

	err = a.emit(ctx, stream.Confirm, func(ctx context.Context, e *emit.Emitter) error {
		return a.read(ctx, stream, e, until)
	})
	if errors.Is(err, errReachedUntil) {
		return nil
	}
	return err
}

// emit gives fill an emitter that goes on from the committed checkpoint, and commits what it marks.
func (a *attempt) emit(
	ctx context.Context, confirm func(event.Position), fill func(context.Context, *emit.Emitter) error,
) error {
	from := *a.committed()
	return a.committer.run(ctx, confirm, func(ctx context.Context, records *buffer.Buffer) error {
		options, err := a.encoding.options(ctx)
		if err != nil {
			return err
		}
		e, err := emit.New(from, a.policy, a.source.Dialect(), options, records)
		if err != nil {
			return err
		}
		return fill(ctx, e)
	})
}

// read is the stream's goroutine.
func (a *attempt) read(ctx context.Context, stream source.Stream, e *emit.Emitter, until event.Position) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	env := a.repairEnvironment()
	h := newHandler(ctx, stream, e, env, until)
	defer h.inline.Close()
	if until.IsZero() {
		background, err := a.newCoordinator(ctx, stream, e, env, h.inline)
		if err != nil {
			return err
		}
		h.coordinator = background
		defer background.scheduler.Wait()
		defer cancel()
	}

	stream.Nudge()
	return stream.Read(ctx, source.Consumer{
		Handler:     h,
		Checkpoint:  workingCheckpoint{e},
		Memory:      e.Buffer().Memory(),
		IsLogAtRisk: a.inspector.isLogAtRisk,
		ReportWait:  a.reportWait,
	})
}

// reportWait shows the tenant why the attempt is not advancing.
func (a *attempt) reportWait(reason string) {
	a.pipeline.status.setError(connectors.Retry("%s", reason))
}

func (a *attempt) repairEnvironment() *repair.Environment {
	env := &repair.Environment{
		Source:      a.source,
		Policy:      a.policy,
		Registry:    a.encoding.registry,
		Log:         a.config.Log,
		Format:      a.encoding.options,
		AwaitCommit: a.pipeline.status.awaitCommit,
		AwaitTurn:   a.config.Share.AwaitComparison,
		Fits: func(ctx context.Context, bytes tenants.Size) (bool, error) {
			return a.committer.newGate().Fits(ctx, bytes)
		},
	}
	if store := a.committer.store; store != nil {
		env.ReadTopic = store.ReadTopic
	}
	return env
}

// workingCheckpoint is an emitter's, as a source.Checkpoint.
type workingCheckpoint struct {
	emitter *emit.Emitter
}

func (w workingCheckpoint) Offset() source.Offset { return w.emitter.Checkpoint.Offset() }

func (w workingCheckpoint) SetState(state source.State) { w.emitter.Checkpoint.Source = state }

func (w workingCheckpoint) Table(id event.TableID) *source.Table {
	if r := w.emitter.Route(id); r != nil {
		return r.ForSource()
	}
	return nil
}

func (w workingCheckpoint) SetTableState(id event.TableID, state source.TableState) {
	w.emitter.Checkpoint.Edit(w.emitter.Route(id).Table.Topic, func(t *checkpoint.Table) { t.Source = state })
}

func (w workingCheckpoint) Sends(id event.TableID, position event.Position) bool {
	r := w.emitter.Route(id)
	return r != nil && r.Table.Sends(position)
}

package pipeline

import (
	"context"
	"errors"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/buffer"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/checkpoint"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/emit"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/plan"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/repair"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/tenants"
)

// errReachedUntil ends a stream that was to run only up to a position.
var errReachedUntil = errors.New("position reached")

// handler is the source.Handler of one stream. It sends the changes, and marks the buffer between transactions.
type handler struct {
	// ctx lasts as long as the stream.
	ctx     context.Context
	stream  source.Stream
	emitter *emit.Emitter
	inline  *repair.Inline
	// until is as for attempt.stream. coordinator is nil unless that is zero.
	until       event.Position
	coordinator *coordinator
	signalTable event.TableID

	transaction transactionCounter
	// marked says that this stream has marked the buffer.
	marked bool
	// lastShape and lastRoute spare most changes the search for their route.
	lastShape *event.Table
	lastRoute *emit.Route
	// afterChange is the method of that name. Binding it once spares every change an allocation.
	afterChange func() checkpoint.Checkpoint
}

func newHandler(
	ctx context.Context, stream source.Stream, e *emit.Emitter, env *repair.Environment, until event.Position,
) *handler {
	h := &handler{
		ctx:         ctx,
		stream:      stream,
		emitter:     e,
		until:       until,
		signalTable: e.Policy.Resolved.SignalTable,
	}
	h.afterChange = func() checkpoint.Checkpoint { return h.split(source.AfterChange) }
	beforeChange := func() checkpoint.Checkpoint { return h.split(source.BeforeChange) }
	isPolled := func(position event.Position) bool {
		return h.coordinator != nil && h.coordinator.poller.Covers(position)
	}
	h.inline = repair.NewInline(env, e, beforeChange, isPolled)
	return h
}

// split returns the checkpoint that is true in the middle of the transaction, beside the change at hand.
func (h *handler) split(cut source.Cut) checkpoint.Checkpoint {
	cp := h.emitter.Current()
	cp.Source = h.stream.Split(cp.Source, cut)
	return cp
}

// routeOf returns nil for a change that is not to be sent.
func (h *handler) routeOf(change *event.Change) *emit.Route {
	if change.Table != h.lastShape {
		h.lastShape = change.Table
		h.lastRoute = h.emitter.Route(change.Table.ID)
	}
	r := h.lastRoute
	if r == nil {
		return nil
	}
	h.emitter.Refresh(r)
	if !r.Table.Sends(change.Position) {
		return nil
	}
	return r
}

// Change implements source.Handler.
func (h *handler) Change(change *event.Change) error {
	if r := h.routeOf(change); r != nil {
		if err := h.send(r, change); err != nil {
			return err
		}
	}
	if change.Table.ID == h.signalTable && change.Op == event.Create {
		takeSignal(h.emitter, change)
		if h.coordinator != nil {
			h.coordinator.scheduler.Wake()
		}
	}
	return h.emitter.WaitForRoom(h.afterChange)
}

func (h *handler) send(r *emit.Route, change *event.Change) error {
	e := h.emitter
	if !e.Prepare(r, change.Table, change.Position) {
		return nil
	}
	needsOldKey := change.Op == event.Update || change.Op == event.Delete
	if needsOldKey && !r.HasKeyOf(change) {
		reason := e.Dialect.Explain(source.KeyNotLogged, r.Table.Name)
		e.Planner.Doubt(r.Table.Topic, plan.Broken(source.Unsendable, "%s", reason))
		return nil
	}
	r.NoteChange(change)
	if change.Op == event.Truncate {
		return h.sendTruncate(r, change)
	}

	if r.LogsRows || r.OnSent != nil {
		if err := h.inline.CorrectBefore(h.ctx, r, change); err != nil {
			return err
		}
	}
	if !change.CompleteBy.IsZero() || len(r.Table.Incomplete.Hashes) > 0 {
		e.TrackIncomplete(r, change)
	}
	h.transaction.count(e, r, change, true)
	return e.Send(r, change)
}

func (h *handler) sendTruncate(r *emit.Route, change *event.Change) (err error) {
	e, t := h.emitter, r.Table
	deleted := false
	if e.Policy.DeletesByKey(e.Checkpoint, t) {
		deleted, err = h.inline.DeleteEveryKey(h.ctx, r)
		if err != nil {
			return err
		}
	}
	e.Checkpoint.Edit(t.Topic, func(t *checkpoint.Table) { t.Incomplete = checkpoint.IncompleteKeys{} })
	h.transaction.count(e, r, change, true)

	switch routing := e.Policy.Routing(t); {
	case routing.Outbox || deleted:
	case e.Policy.Spec().Truncates == connectors.SkipTruncates:
		e.Checkpoint.Notifyf(tenants.TableTruncated,
			"%s was truncated. Since truncates is skip, its topic keeps the rows.", t.Name)
	case !routing.Truncates:
		e.Planner.Doubt(t.Topic, plan.Lost(source.RowsDiffer,
			"%s was truncated, which its transformed or Avro-keyed records cannot say.", t.Name))
	default:
		return e.Send(r, change)
	}
	return nil
}

// Repeat implements source.Handler.
func (h *handler) Repeat(change *event.Change) {
	if r := h.routeOf(change); r != nil {
		h.transaction.count(h.emitter, r, change, false)
	}
}

// Message implements source.Handler.
func (h *handler) Message(message *event.Message) error {
	if err := h.emitter.SendMessage(message); err != nil || !message.Transactional {
		return err
	}
	return h.emitter.WaitForRoom(h.afterChange)
}

// Altered implements source.Handler.
func (h *handler) Altered(table event.TableID) {
	h.emitter.Checkpoint.Edit(h.emitter.Route(table).Table.Topic, func(t *checkpoint.Table) { t.ShapeVersion++ })
	if h.coordinator != nil {
		h.coordinator.poller.Hurry()
		h.coordinator.scheduler.Wake()
	}
}

// Doubt implements source.Handler.
func (h *handler) Doubt(table event.TableID, finding source.Finding) {
	// Where changes are not being sent, the snapshot or the healing that is due takes in this one too.
	if t := h.emitter.Route(table).Table; t.Sends(h.emitter.Checkpoint.Position) {
		h.emitter.Planner.Doubt(t.Topic, finding)
	}
}

// Commit implements source.Handler.
func (h *handler) Commit() { h.transaction.end(h.emitter) }

// Reached implements source.Handler.
func (h *handler) Reached(position event.Position, pace source.Pace) error {
	e := h.emitter
	if pace != source.Busy {
		defer e.Buffer().Hurry()
	}
	// The source is still replaying what the checkpoint has.
	if !position.Covers(e.Checkpoint.Position) {
		return nil
	}
	isLast := !h.until.IsZero() && position.Covers(h.until)
	if isLast {
		position = h.until
	}

	// The first mark is committed promptly even if nothing is new, since the source may not have had its confirmation.
	isUrgent := !h.marked || pace == source.Waiting || isLast
	if isUrgent || !e.Checkpoint.Position.Covers(position) {
		urgency := buffer.Eventually
		if isUrgent {
			urgency = buffer.Promptly
		}
		h.marked = true
		e.Checkpoint.Position = position
		e.Mark(urgency)
	}

	if isLast {
		return errReachedUntil
	}
	if h.coordinator != nil {
		if err := h.coordinator.betweenTransactions(); err != nil {
			return err
		}
	}
	return e.WaitForRoom(e.Current)
}

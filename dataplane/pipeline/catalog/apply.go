package catalog

import (
	"slices"

	"github.com/headgate-cdc/headgate/dataplane/pipeline/checkpoint"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/emit"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/plan"
	"github.com/headgate-cdc/headgate/dataplane/source"
)

// apply acts on a poll, once the stream has passed all that it saw.
func (p *Poller) apply(e *emit.Emitter, result poll) (err error) {
	reading := result.reading
	if reading.Effects.NeedsNewStream() {
		return plan.ErrReplan
	}
	p.report(reading.Unrouted + result.misplaced(e.Policy.Spec()))

	p.complete = true
	for _, then := range result.tables {
		now, exists := reading.Tables[then.ID]
		t := e.Checkpoint.Table(then.Topic)
		switch {
		case !exists:
			e.AnnounceDropped(t)
		case now.Locked:
			p.complete = false
			continue
		case isOvertaken(then, t, now) && result.differs(then):
			p.complete = false
			p.Hurry()
			continue
		case t.Divergence == source.Dropped:
			// A source that knows its tables by their names has the same id for the new one.
			e.Planner.ForgetDivergence(t.Topic)
			e.Planner.Doubt(t.Topic, plan.Lost(source.Unsendable, "The table %s was made anew.", t.Name))
		case !t.IsAt(checkpoint.Describing):
			compare(e, t, now)
			if then.Divergence == source.Unsendable {
				e.Planner.HealIfMended(t.Topic, now)
			}
		case t.Snapshot == then.Snapshot && now.Shape != nil:
			e.Announce(t, now.Shape, e.Checkpoint.Position)
			// The source may have been leaving the table out of this stream, so another must be opened.
			if resumed := e.Planner.BeginHealing(t, now); resumed {
				err = plan.ErrReplan
			}
		}
		finish(e, then)
	}

	e.Checkpoint.Source = reading.Effects.AfterPoll(e.Checkpoint.Source, p.complete)
	if p.complete {
		p.completeUpTo = reading.Began
	}
	return err
}

// isOvertaken reports whether the stream may have shown a later state of a table than the poll did.
func isOvertaken(then, t *checkpoint.Table, now source.Description) bool {
	if now.Details != nil && now.Details.IsOvertaken(then.Source, t.Source) {
		return true
	}
	return t.ShapeVersion != then.ShapeVersion || t.IsAt(checkpoint.Describing) && t.Snapshot != then.Snapshot
}

// compare announces how a table has changed, and doubts it for whatever can have changed its rows.
func compare(e *emit.Emitter, t *checkpoint.Table, now source.Description) {
	compareCapture(e, t, now)
	if now.Shape == nil {
		return
	}
	e.Announce(t, now.Shape, e.Checkpoint.Position)
	findings := now.Details.Compare(e.Checkpoint.Table(t.Topic).ForSource())
	e.Checkpoint.Edit(t.Topic, func(t *checkpoint.Table) { t.Source = now.Details.Accept(t.Source) })
	for _, finding := range findings {
		e.Planner.Doubt(t.Topic, finding)
	}
}

// compareCapture looks at whether, and under which key, the source still sends a table's changes.
func compareCapture(e *emit.Emitter, t *checkpoint.Table, now source.Description) {
	takeCapture := func() { e.Checkpoint.Edit(t.Topic, func(t *checkpoint.Table) { t.Capture = now.Capture }) }
	explain := func(problem source.Problem) string { return e.Dialect.Explain(problem, t.Name) }
	switch {
	case t.Divergence >= source.Unsendable && (now.UnfitReason == "" || t.Unfit):
		// There is nothing new to tell.
	case now.UnfitReason != "":
		e.Checkpoint.Edit(t.Topic, func(t *checkpoint.Table) { t.Unfit = true })
		e.Planner.ForgetDivergence(t.Topic)
		e.Planner.Doubt(t.Topic, plan.Broken(source.Unsendable, "%s", now.UnfitReason))
	case now.Capture.ID == "":
		e.Planner.Doubt(t.Topic, plan.Broken(source.Unsendable, "%s", explain(source.NoLongerCaptured)))
	case !slices.Equal(now.Identity, t.Identity):
		e.Planner.Doubt(t.Topic, e.Policy.Rekeyed(t,
			"The key of %s has changed from %q to %q, so new records would not match the old ones.",
			t.Name, t.Identity, now.Identity))
	case now.Capture.ID != t.Capture.ID:
		takeCapture()
		e.Planner.Doubt(t.Topic, plan.Lost(source.RowsDiffer, "%s", explain(source.Recaptured)))
	case now.Capture.Revision != t.Capture.Revision:
		takeCapture()
		if t.Capture.Revision != "" {
			e.Planner.Doubt(t.Topic, plan.Suspicion(source.RowsDiffer, "%s", explain(source.CaptureRevised)))
		}
	}
}

// finish does what waits for a table to have been polled. then is the table as it was when the poll began.
func finish(e *emit.Emitter, then *checkpoint.Table) {
	e.Planner.ReportHeldColumns(then.Topic)
	if t := e.Checkpoint.Table(then.Topic); t.IsAt(checkpoint.Confirming) && t.Snapshot == then.Snapshot {
		e.Planner.Advance(t.Topic, checkpoint.Confirmed)
	}
}

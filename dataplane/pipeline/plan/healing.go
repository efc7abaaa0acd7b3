package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/checkpoint"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/transform"
)

// HealIfMended takes up a table whose changes were not being sent, once nothing stands in the way any more.
func (p *Planner) HealIfMended(topic string, now source.Description) {
	t := p.cp.Table(topic)
	if t.Divergence != source.Unsendable || t.Snapshot != nil || p.policy.Spec().OnGap == connectors.Wait || now.Unfit {
		return
	}
	if !slices.Equal(now.Identity, t.Identity) && p.policy.AsksBeforeRekeying(t) {
		return
	}
	mended := *t
	mended.Identity = now.Identity
	mended.Capture = now.Capture
	mended.Unfit = false
	if p.obstacle(&mended) != "" {
		return
	}
	remedy := checkpoint.FullSnapshot
	if p.policy.Repairs() {
		remedy = checkpoint.AutomaticRepair
	}
	p.Heal(topic, checkpoint.Snapshot{Remedy: remedy})
}

// obstacle says why no records can be made of a table, or returns "".
func (p *Planner) obstacle(t *checkpoint.Table) string {
	shape := &event.Table{}
	for _, c := range t.Columns {
		shape.Columns = append(shape.Columns, c.Event())
	}
	lackingKey := transform.NewProjection(t.Rules(nil), shape).MissingKeyColumn
	switch {
	case t.Capture.ID == "":
		return "the source does not send its changes"
	case lackingKey != "":
		return fmt.Sprintf("its key column %q is gone, left out, held or masked", lackingKey)
	case !t.HasKey() && t.Compact:
		return "it has no key, which a compacted topic needs"
	case t.Name != t.RoutedName && p.policy.Spec().Forbids(t.Name, t.Choice):
		return "the spec hides more of a table of that name"
	case t.Unfit:
		return "its changes come without its key"
	default:
		return ""
	}
}

// BeginHealing ends the stage Describing. It takes the table as the description has it, and starts its remedy.
// before is the table as it was before its new shape was announced.
// It reports whether the table's changes, which were not being sent, now are.
func (p *Planner) BeginHealing(before *checkpoint.Table, now source.Description) (resumed bool) {
	// More may have happened to the table than what the healing was asked for.
	removesRows := func(f source.Finding) bool { return f.Divergence >= source.RowsDiffer && !f.Cause.IsSuspicion() }
	lostRows := now.Capture.ID != before.Capture.ID || !slices.Equal(before.Identity, now.Identity) ||
		slices.ContainsFunc(now.Details.Compare(before.ForSource()), removesRows)

	t := p.cp.Edit(before.Topic, func(t *checkpoint.Table) {
		t.TakeDescription(now, p.cp.Position)
		t.Unfit = now.Unfit
	})
	p.CancelSnapshot(t.Topic)
	if obstacle := p.obstacle(t); obstacle != "" {
		reason := fmt.Sprintf("%s cannot be sent: %s. Mend the table or its entry in the spec.", t.Name, obstacle)
		p.ForgetDivergence(t.Topic)
		p.Doubt(t.Topic, Broken(source.Unsendable, "%s", cmp.Or(now.UnfitReason, reason)))
		return false
	}

	emptying := t.Divergence >= source.RowsDiffer || before.WillBeEmptied() ||
		lostRows && !before.Snapshot.StreamSuppressed
	t = p.cp.Edit(t.Topic, func(t *checkpoint.Table) { t.Divergence = min(t.Divergence, source.RowsDiffer) })
	p.startRemedy(t, before.Snapshot, emptying)
	return !before.Sends(p.cp.Position)
}

// startRemedy takes emptying as fit does.
func (p *Planner) startRemedy(t *checkpoint.Table, planned *checkpoint.Snapshot, emptying bool) {
	remedy := planned.Remedy
	isAutomatic := remedy == checkpoint.AutomaticRepair || remedy == checkpoint.AutomaticSnapshot
	isRepair := remedy == checkpoint.AutomaticRepair || remedy == checkpoint.RequestedRepair
	asksBeforeDeleting := !p.policy.DeletesVanishedRows(t) && !p.policy.KeepsVanishedRows(t)
	switch {
	case remedy == checkpoint.AcceptAsItIs:
		p.settle(t.Topic)
	case isRepair && p.policy.IsComparable(t):
		finding := source.Finding{
			Cause:      causeOf(emptying),
			Divergence: max(t.Divergence, source.ValuesDiffer),
			Reason:     cmp.Or(t.DivergenceReason, fmt.Sprintf("%s may have changed without events.", t.Name)),
		}
		p.settle(t.Topic)
		if settled := p.cp.Table(t.Topic); !isAutomatic || settled.Divergence == source.InSync {
			p.requestCheck(settled, finding, !isAutomatic)
		}
	case isAutomatic && emptying && asksBeforeDeleting && !p.policy.Routing(t).Outbox:
		p.cp.Edit(t.Topic, func(t *checkpoint.Table) { t.DivergenceReason = "" })
		p.askPerson(t.Topic, source.RowsDiffer, "%s Its consumers may have rows that the table lacks.", t.DivergenceReason)
	default:
		snapshot := checkpoint.Snapshot{Required: true, Consistent: planned.Consistent, Requested: planned.Requested}
		p.StartSnapshot(t.Topic, p.fit(t, snapshot, emptying))
	}
}

func causeOf(rowsMayBeGone bool) source.Cause {
	if rowsMayBeGone {
		return source.LostEvents
	}
	return source.ColumnChanged
}

package plan

import (
	"fmt"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/checkpoint"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/tenants"
)

const (
	outboxNotResent = "Events may be missing. " +
		"An outbox gets a snapshot only by a request that names it, which sends every row that it holds again."
	deletionsUnknown = "Headgate cannot tell whether rows were also deleted meanwhile; " +
		"after pg_repack or a rewrite, none were."
)

// Lost returns the finding that a table's changes have surely been lost, or can no longer be sent.
func Lost(divergence source.Divergence, format string, args ...any) source.Finding {
	return source.Finding{Cause: source.LostEvents, Divergence: divergence, Reason: fmt.Sprintf(format, args...)}
}

// Broken is Lost for a table that somebody must mend before its topic can be healed.
func Broken(divergence source.Divergence, format string, args ...any) source.Finding {
	finding := Lost(divergence, format, args...)
	finding.Lasting = true
	return finding
}

// Rekeyed is Lost for a table whose records would have another key than its earlier ones.
func (p *Policy) Rekeyed(t *checkpoint.Table, format string, args ...any) source.Finding {
	finding := Lost(source.Unsendable, format, args...)
	finding.Lasting = p.AsksBeforeRekeying(t)
	return finding
}

// ValuesChanged returns the finding that a table's rows are the same, but may have other values.
func ValuesChanged(t *checkpoint.Table, format string, args ...any) source.Finding {
	finding := source.Finding{Cause: source.ColumnChanged, Divergence: source.ValuesDiffer}
	finding.Reason = fmt.Sprintf(format, args...)
	// Without a key, a row with other values is another row.
	if !t.HasKey() {
		finding.Divergence = source.RowsDiffer
	}
	return finding
}

// Suspicion returns the finding that a table may have changed without events, though most likely it has not.
func Suspicion(divergence source.Divergence, format string, args ...any) source.Finding {
	return source.Finding{Cause: source.Maintenance, Divergence: divergence, Reason: fmt.Sprintf(format, args...)}
}

// Doubt has a finding settled: by a comparison where that can be done, and else by a snapshot or by a person.
func (p *Planner) Doubt(topic string, finding source.Finding) {
	// Whatever the table's checksum would have been, it can no longer vouch for the topic.
	if p.cp.Table(topic).AwaitsChecksum() {
		p.CancelSnapshot(topic)
		finding.Cause = source.LostEvents
		finding.Divergence = max(finding.Divergence, source.RowsDiffer)
	}

	t, cause := p.cp.Table(topic), finding.Cause
	isSendable := max(finding.Divergence, t.Divergence) < source.Unsendable
	canCheck := p.policy.IsComparable(t) && isSendable && !finding.Lasting
	// A table whose required snapshot is under way is about to be in sync.
	isOrWillBeInSync := t.Divergence == source.InSync || t.RequiresSnapshot() && !t.IsAt(checkpoint.Describing)
	switch {
	case cause == source.PartitionGone && p.policy.KeepsVanishedRows(t):
	case cause == source.ColumnAdded && p.policy.Repairs():
		// The column's default has been announced, and stands for its value in the earlier records.
	case canCheck && (p.policy.Repairs() || !cause.IsCertain() && isOrWillBeInSync):
		p.requestCheck(t, finding, false)
	case cause.IsSuspicion() && !isOrWillBeInSync:
		p.cp.Edit(topic, func(t *checkpoint.Table) { t.CheckAfterSnapshot = p.policy.IsComparable(t) })
	case cause == source.Truncation:
		// Without a comparison, the truncate is taken at its word.
	default:
		p.healBySnapshot(topic, finding, checkpoint.AutomaticRepair)
	}
}

// requestCheck merges a finding into the table's check. requested says that a person has asked for it.
func (p *Planner) requestCheck(t *checkpoint.Table, finding source.Finding, requested bool) {
	var next checkpoint.Check
	if t.Check != nil {
		next = *t.Check
	}
	isWorse := !finding.Cause.IsSuspicion() && (finding.Divergence > next.Divergence || next.IsRoutine())
	if next.Reason == "" || isWorse {
		next.Reason = finding.Reason
	}

	causes := append(slices.Clone(next.Causes), finding.Cause)
	// The check also settles any divergence that no snapshot is about to.
	if t.Divergence > source.InSync && t.Snapshot == nil {
		causes = append(causes, source.LostEvents)
	}
	slices.Sort(causes)
	next.Causes = slices.Compact(causes)
	next.Divergence = max(next.Divergence, finding.Divergence, t.Divergence)
	next.Requested = next.Requested || requested
	// What happens to a table during its first snapshot is made good under any onGap, and so is our own omission.
	next.Repair = p.policy.Repairs() || t.RequiresSnapshot() || next.IsOnly(source.IncompleteRecords, source.Cascade)
	p.cp.Edit(t.Topic, func(t *checkpoint.Table) { t.Check = &next })
}

// healBySnapshot deals with a finding that no check will settle. A snapshot that is required anyway starts over.
// Otherwise the table is healed if onGap and onDrop allow that, under onGap: repair by the given remedy.
func (p *Planner) healBySnapshot(topic string, finding source.Finding, remedy checkpoint.Remedy) {
	t, isSuspicion := p.cp.Table(topic), finding.Cause.IsSuspicion()
	// An outbox's topics hold events, and do not stand for its rows.
	if finding.Divergence < source.Unsendable && p.policy.Routing(t).Outbox {
		if finding.Divergence == source.RowsDiffer && !isSuspicion {
			p.NotifyMerged(t, tenants.ConnectorGap, "%s %s", finding.Reason, outboxNotResent)
		}
		return
	}
	if isSuspicion && p.policy.Repairs() && t.HasKey() && t.Divergence == source.InSync {
		p.NotifyMerged(t, tenants.ConnectorGap, "%s Its rows are sent again. %s", finding.Reason, deletionsUnknown)
		finding.Divergence = source.ValuesDiffer
	}
	if t.Divergence >= finding.Divergence && t.Snapshot == nil {
		return
	}
	p.chooseRemedy(p.noteDivergence(topic, finding), finding, remedy)
}

func (p *Planner) noteDivergence(topic string, finding source.Finding) *checkpoint.Table {
	return p.cp.Edit(topic, func(t *checkpoint.Table) {
		if finding.Divergence >= t.Divergence {
			t.Divergence = finding.Divergence
			t.DivergenceReason = finding.Reason
		}
		if t.Check != nil && (t.Divergence >= source.Unsendable || !p.policy.Repairs()) {
			t.Check = nil
			t.CheckAfterSnapshot = true
		}
	})
}

func (p *Planner) chooseRemedy(t *checkpoint.Table, finding source.Finding, remedy checkpoint.Remedy) {
	mayStartOver := t.RequiresSnapshot() && (!p.policy.Repairs() || t.Snapshot.Requested)
	switch {
	case t.IsAt(checkpoint.Describing) && finding.Divergence < source.Dropped:
		// The healing that is about to begin takes this in too.
	case mayStartOver && !finding.Lasting:
		p.NotifyMerged(t, tenants.CopyChanged, "%s Its snapshot starts over.", finding.Reason)
		p.Heal(t.Topic, checkpoint.Snapshot{})
	case finding.Lasting || t.Divergence == source.Dropped || p.policy.Spec().OnGap == connectors.Wait:
		if t.RequiresSnapshot() || t.Divergence >= source.Unsendable {
			p.CancelSnapshot(t.Topic)
		}
		p.notifyNeedsSnapshot(t)
	case p.policy.Repairs():
		p.Heal(t.Topic, checkpoint.Snapshot{Remedy: remedy})
	default:
		p.NotifyMerged(t, tenants.ConnectorGap, "%s Since onGap is recopy, it gets a new snapshot.", finding.Reason)
		p.Heal(t.Topic, checkpoint.Snapshot{})
	}
}

func (p *Planner) notifyNeedsSnapshot(t *checkpoint.Table) {
	remedy := "needs a copy, which a request for a snapshot makes"
	switch {
	case t.Divergence == source.Dropped:
		remedy = "waits for a table of that name. " +
			"Taking it out of the spec lets go of it, and under a wildcard, so does a request for a snapshot"
	case t.Divergence == source.Unsendable && p.policy.Repairs():
		remedy = "is healed once the table is as it was, or by a request for a snapshot"
	}
	p.NotifyMerged(t, tenants.ConnectorGap, "%s Its topic %s %s.", t.DivergenceReason, t.Topic, remedy)
}

// askPerson leaves the healing of a table, whose changes go on flowing, to a person. They are told of each reason once.
func (p *Planner) askPerson(topic string, divergence source.Divergence, format string, args ...any) {
	reason := fmt.Sprintf(format, args...)
	isKnown := p.cp.Table(topic).DivergenceReason == reason
	t := p.cp.Edit(topic, func(t *checkpoint.Table) {
		t.Divergence = divergence
		t.DivergenceReason = reason
	})
	if !isKnown {
		p.NotifyMerged(t, tenants.ConnectorGap,
			"%s A request for a snapshot heals its topic %s, and accept takes it as it is.", reason, topic)
	}
}

// settle notes that a table and its topic have been found equal, or made so, or are taken to be.
func (p *Planner) settle(topic string) {
	p.cp.Edit(topic, func(t *checkpoint.Table) {
		t.Check = nil
		t.CheckAfterSnapshot = false
		t.Refiltered = false
		if t.Source == nil || !t.Source.IsPartlyCaptured() {
			t.Divergence = source.InSync
			t.DivergenceReason = ""
		}
	})
}

// Accept takes a topic as it is. A table whose changes were not being sent is described afresh first.
func (p *Planner) Accept(topic string) {
	switch p.cp.Table(topic).Divergence {
	case source.Dropped:
		p.cp.Edit(topic, func(t *checkpoint.Table) { t.DivergenceReason = "" })
	case source.Unsendable:
		p.Heal(topic, checkpoint.Snapshot{Remedy: checkpoint.AcceptAsItIs})
	default:
		p.cp.Edit(topic, func(t *checkpoint.Table) {
			t.Divergence = source.InSync
			t.DivergenceReason = ""
			t.KeptKeys = t.ExtraKeys
		})
	}
}

// ForgetDivergence lets the next finding replace a table's divergence, even if it is no worse.
func (p *Planner) ForgetDivergence(topic string) {
	p.cp.Edit(topic, func(t *checkpoint.Table) { t.Divergence = source.InSync })
}

// DoubtIncompleteRecords doubts each table that has incomplete records which no change is going to replace.
func (p *Planner) DoubtIncompleteRecords() {
	for _, t := range p.cp.Tables() {
		keys := t.Incomplete
		if keys.Until.IsZero() || !p.cp.Position.Covers(keys.Until) {
			continue
		}
		// A snapshot that is under way would have to start over.
		if t.Snapshot != nil && !p.cp.Setup().SnapshotsPaused {
			continue
		}
		p.cp.Edit(t.Topic, func(t *checkpoint.Table) { t.Incomplete = checkpoint.IncompleteKeys{} })
		if keys.More || len(keys.Hashes) > 0 {
			p.Doubt(t.Topic, source.Finding{
				Cause:      source.IncompleteRecords,
				Divergence: source.ValuesDiffer,
				Reason:     fmt.Sprintf("Some updates of %s were sent without their unchanged large values.", t.Name),
			})
		}
	}
}

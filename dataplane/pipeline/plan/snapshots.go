package plan

import (
	"errors"
	"fmt"

	"github.com/headgate-cdc/headgate/dataplane/pipeline/checkpoint"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/tenants"
)

// ErrReplan ends a stream or a snapshot, so that the pipeline takes up what the checkpoint now calls for.
var ErrReplan = errors.New("the stream must begin again")

// Planner changes one checkpoint as a policy requires. Only the goroutine that owns that checkpoint may use it.
type Planner struct {
	policy *Policy
	cp     *checkpoint.Checkpoint
	// news counts what has been added to the pending notifications and to the summary of checks.
	news int
}

// New returns a planner that changes cp in place.
func New(policy *Policy, cp *checkpoint.Checkpoint) *Planner {
	return &Planner{policy: policy, cp: cp}
}

// StartSnapshot gives a table a snapshot that starts from its first row, in place of any that it has.
func (p *Planner) StartSnapshot(topic string, snapshot checkpoint.Snapshot) {
	if snapshot.Stage == "" {
		snapshot.Stage = checkpoint.Reading
	}
	if !p.policy.CanSnapshotConsistently && p.cp.Table(topic).HasIdentity() {
		snapshot.Consistent = false
		snapshot.StreamSuppressed = false
	}
	p.replaceSnapshot(topic, &snapshot)
}

// CancelSnapshot ends a table's snapshot, if it has one, without counting it as done.
func (p *Planner) CancelSnapshot(topic string) { p.replaceSnapshot(topic, nil) }

func (p *Planner) replaceSnapshot(topic string, snapshot *checkpoint.Snapshot) {
	if p.cp.Progress.Topic == topic {
		p.cp.Progress = checkpoint.Progress{}
	}
	p.cp.Edit(topic, func(t *checkpoint.Table) { t.Snapshot = snapshot })
}

// Advance moves a table's snapshot on by an event.
func (p *Planner) Advance(topic string, event checkpoint.SnapshotEvent) {
	t := p.cp.Table(topic)
	next := t.Next(event)
	if event == checkpoint.RowsRead {
		p.cp.EditSetup(func(s *checkpoint.Setup) { s.RowsDone += p.cp.Progress.Rows })
		p.cp.Progress = checkpoint.Progress{}
	}
	startsOver := event == checkpoint.Restarted || event == checkpoint.Interrupted && !t.HasIdentity()
	switch {
	case next == nil:
		p.completeSnapshot(topic)
	case startsOver:
		p.replaceSnapshot(topic, next)
	default:
		p.cp.Edit(topic, func(t *checkpoint.Table) { t.Snapshot = next })
	}
}

// Focus makes a table's snapshot the one whose progress the checkpoint has, and saves that of the one before.
func (p *Planner) Focus(topic string) {
	before := p.cp.Progress
	if before.Topic == topic {
		return
	}
	if before.Topic != "" {
		p.cp.Edit(before.Topic, func(t *checkpoint.Table) {
			suspended := *t.Snapshot
			suspended.Saved = before
			t.Snapshot = &suspended
		})
	}
	p.cp.Progress = p.cp.Table(topic).Snapshot.Saved
	p.cp.Progress.Topic = topic
}

// fit completes a snapshot so that it suits a table. With emptying, the rows that the table lacks must leave
// the topic, unless onDrop keeps them.
func (p *Planner) fit(t *checkpoint.Table, snapshot checkpoint.Snapshot, emptying bool) checkpoint.Snapshot {
	emptying = emptying && !p.policy.KeepsVanishedRows(t)
	switch {
	case p.policy.Routing(t).Outbox:
		snapshot.Consistent = snapshot.Consistent || !t.HasIdentity()
		if !snapshot.Requested {
			snapshot.Where = ""
			snapshot.SkipRows = true
		}
	case !t.HasIdentity():
		// There is no order to take chunks in. Rows without a key cannot even replace their earlier records.
		wouldRepeatRows := !t.HasKey() && !snapshot.StreamSuppressed
		snapshot.Consistent = true
		snapshot.TruncateFirst = emptying || wouldRepeatRows
	case emptying && p.prefersPruning(t):
		snapshot.PruneAfter = true
	default:
		snapshot.TruncateFirst = emptying
	}
	return snapshot
}

// prefersPruning reports whether a topic is better emptied by deletes after its snapshot than by a truncate before.
func (p *Planner) prefersPruning(t *checkpoint.Table) bool {
	if !p.policy.CanReadTopics || !p.policy.Routing(t).Verifiable {
		return false
	}
	return t.Compact || !p.policy.CanTruncate(t) || p.policy.Spec().Reroutes() || p.policy.DeletesByKey(p.cp, t)
}

// Heal has a table described afresh, and then its topic healed by the snapshot's remedy.
func (p *Planner) Heal(topic string, snapshot checkpoint.Snapshot) {
	snapshot.Stage = checkpoint.Describing
	snapshot.Required = true
	p.StartSnapshot(topic, snapshot)
}

// snapshotBehindTruncate empties a topic and fills it again.
func (p *Planner) snapshotBehindTruncate(t *checkpoint.Table) {
	p.cp.Edit(t.Topic, func(t *checkpoint.Table) { t.KeptKeys = 0 })
	p.StartSnapshot(t.Topic, checkpoint.Snapshot{Required: true, TruncateFirst: true, Consistent: !t.HasIdentity()})
}

func (p *Planner) completeSnapshot(topic string) {
	t := p.cp.Edit(topic, func(t *checkpoint.Table) {
		if t.Snapshot.Required {
			noteHealedBySnapshot(t)
		}
		if t.Snapshot.Where == "" && !t.Snapshot.SkipRows {
			t.SnapshotCommand = max(t.SnapshotCommand, t.Snapshot.Command)
		}
		t.Snapshot = nil
	})

	done := p.cp.Setup().SnapshotsDone + 1
	if p.cp.HasSnapshots() {
		p.cp.EditSetup(func(s *checkpoint.Setup) { s.SnapshotsDone = done })
		return
	}
	if done == 1 {
		p.cp.Notifyf(tenants.CopyChanged, "The snapshot of %s is complete.", t.Name)
	} else {
		p.cp.Notifyf(tenants.CopyChanged, "The snapshot of %d tables is complete.", done)
	}
	p.cp.EditSetup(func(s *checkpoint.Setup) {
		s.SnapshotsDone = 0
		s.RowsDone = 0
		s.UncommittedRows = false
	})
}

func noteHealedBySnapshot(t *checkpoint.Table) {
	if t.CheckAfterSnapshot && !t.WillBeEmptied() && t.Divergence < source.RowsDiffer {
		t.Check = &checkpoint.Check{
			Causes:     []source.Cause{source.Maintenance},
			Divergence: source.RowsDiffer,
			Reason:     fmt.Sprintf("Rows may have vanished from %s before its snapshot.", t.Name),
			Repair:     true,
			Requested:  true,
		}
	}
	t.Divergence = source.InSync
	t.DivergenceReason = ""
	t.CheckAfterSnapshot = false
}

// AfterInterruption has the table that a consistent snapshot was reading finish in chunks.
// With all, so does every other table that can, since another consistent snapshot would be interrupted too.
func (p *Planner) AfterInterruption(all bool) {
	for _, t := range p.cp.Tables() {
		if !t.AwaitsConsistentSnapshot() || t.AwaitsChecksum() {
			continue
		}
		if t.Snapshot.StreamSuppressed && p.cp.Setup().UncommittedRows && !p.policy.Routing(t).Outbox {
			p.Advance(t.Topic, checkpoint.RowsLeaked)
		}
		begun := t.Topic == p.cp.Progress.Topic
		if begun || all && t.HasIdentity() {
			p.Advance(t.Topic, checkpoint.Interrupted)
		}
	}
}

// AbandonSnapshot gives up a snapshot whose condition the source refuses.
func (p *Planner) AbandonSnapshot(t *checkpoint.Table, refusal *source.ConditionError) {
	p.CancelSnapshot(t.Topic)
	p.cp.Notifyf(tenants.SignalRefused,
		"The snapshot of %s was given up: the source refuses its condition %s", t.Name, refusal.Advice)
}

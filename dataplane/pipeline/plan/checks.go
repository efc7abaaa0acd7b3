package plan

import (
	"errors"

	"github.com/dustin/go-humanize"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/checkpoint"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/tenants"
)

// Corrections says what a comparison may send. The zero value sends nothing.
type Corrections struct {
	// Updates are for rows that differ, Inserts for those that are missing, and Deletes for extra keys.
	Updates, Inserts, Deletes bool
	// ExpiredRows are those missing from a topic whose oldest records have expired.
	ExpiredRows bool
	// WithinStorage sends nothing if it would not fit the tenant's storage.
	WithinStorage bool
	// NeedsAllKeys sends nothing to a topic whose oldest records have expired, since a truncate must follow.
	NeedsAllKeys bool
	// Paced leaves the source alone between two chunks, for as long as the last one took.
	Paced bool
}

// Outcome is what a comparison has found and done.
type Outcome struct {
	// Found is from before any correction.
	Found connectors.TableVerification
	// Err is why it has not ended. If that is Blocked, another try would fail too.
	Err error
	// Expired says that the topic has lost its oldest records.
	Expired bool
	// ExtraKeys is a hash of the set of extra keys that are left in the topic, and is 0 for none.
	ExtraKeys     uint64
	Sent, Deleted int64
	// Refused says that some row could not be sent.
	Refused bool
	// TooLarge is the size of the corrections if WithinStorage has kept them back.
	TooLarge tenants.Size
}

// ErrCannotCompare is the cause of an Outcome's error if the topic cannot stand for the table.
var ErrCannotCompare = errors.New("the table cannot be compared with its topic")

// IsTransient reports whether the comparison has failed in a way that another try may get past.
func (o Outcome) IsTransient() bool {
	state, _ := connectors.Explain(o.Err)
	return o.Err != nil && state != connectors.Blocked
}

// CorrectionsForCheck says what the comparison for a table's check may send.
func (p *Policy) CorrectionsForCheck(t *checkpoint.Table) Corrections {
	check := t.Check
	if !check.Repair {
		return Corrections{Paced: true}
	}
	ownOmission := check.IsOnly(source.IncompleteRecords)
	// Under snapshot.mode: never, the rows from before the connector are missing on purpose.
	partialOnPurpose := p.Spec().Snapshot.Mode == connectors.SnapshotNever &&
		check.IsOnly(source.Maintenance, source.Truncation, source.IncompleteRecords, source.PartitionGone, source.Cascade)
	inserts := !ownOmission && !partialOnPurpose
	deletes := p.mayDelete(t, check) && !ownOmission && !p.followsSkippedTruncate(check)
	return Corrections{
		Updates:       true,
		Inserts:       inserts,
		Deletes:       deletes,
		ExpiredRows:   inserts && !check.IsOnly(source.PartitionGone, source.Cascade),
		WithinStorage: !check.Requested,
		NeedsAllKeys:  deletes && check.Has(source.Cause.RemovesRows) && p.CanTruncate(t),
		Paced:         !check.Requested,
	}
}

// mayDelete reports whether a check may delete the rows that have vanished. Not even a request deletes an archive's.
func (p *Policy) mayDelete(t *checkpoint.Table, check *checkpoint.Check) bool {
	isAskedFor := check.Requested || check.FollowsCascade()
	return p.DeletesVanishedRows(t) || isAskedFor && !p.KeepsVanishedRows(t)
}

// followsSkippedTruncate reports whether a check follows a truncate whose rows the topic is meant to keep.
func (p *Policy) followsSkippedTruncate(check *checkpoint.Check) bool {
	isTruncation := func(cause source.Cause) bool { return cause == source.Truncation }
	return p.Spec().Truncates == connectors.SkipTruncates && check.IsRoutine() && check.Has(isTruncation)
}

// EndCheck acts on the outcome of a check. then is the table as it was when the comparison began.
func (p *Planner) EndCheck(then *checkpoint.Table, outcome Outcome) {
	p.cp.EditSetup(func(s *checkpoint.Setup) {
		s.Checked.Sent += outcome.Sent
		s.Checked.Deleted += outcome.Deleted
	})
	check, due := then.Check, p.cp.Table(then.Topic).Check
	// Cascades may never pause. Where only a snapshot can mend one, that takes in the later ones too.
	endsInSnapshot := due != nil && due.FollowsCascade() && outcome.Expired &&
		p.policy.CorrectionsForCheck(then).NeedsAllKeys
	if due != check && !endsInSnapshot || outcome.IsTransient() {
		return // The check stays, and is tried again.
	}

	t := p.cp.Edit(then.Topic, func(t *checkpoint.Table) { t.Check = nil })
	switch {
	case errors.Is(outcome.Err, ErrCannotCompare) && check.Requested:
		p.Heal(t.Topic, checkpoint.Snapshot{PruneAfter: check.Divergence >= source.RowsDiffer})
	case errors.Is(outcome.Err, ErrCannotCompare):
		p.healBySnapshot(t.Topic, check.Finding(), checkpoint.AutomaticSnapshot)
	case outcome.Err != nil:
		_, failure := connectors.Explain(outcome.Err)
		p.askPerson(t.Topic, check.Divergence, "%s It cannot be compared with its topic. %s", check.Reason, failure)
	case outcome.TooLarge > 0:
		p.askPerson(t.Topic, check.Divergence,
			"%s Sending the differences would take about %s, which does not fit the tenant's storageBytes.",
			check.Reason, outcome.TooLarge)
	case check.Repair && check.IsOnly(source.IncompleteRecords):
		// Only values were sent, so nothing else is settled, and there is nothing to tell.
	case !check.Repair && p.differs(t, check, outcome):
		p.healBySnapshot(t.Topic, Lost(check.Divergence, "%s", check.Reason), checkpoint.AutomaticRepair)
	case !t.HasKey() && outcome.Found.Differences() > 0:
		p.healKeyless(t, check, outcome)
	default:
		p.decideOnVanishedRows(t, check, outcome)
	}
}

// differs judges a comparison that was to send nothing.
func (p *Planner) differs(t *checkpoint.Table, check *checkpoint.Check, outcome Outcome) bool {
	lacking := outcome.Found.Missing + outcome.Found.Unjudged
	if p.policy.Spec().Snapshot.Mode == connectors.SnapshotNever && check.Finding().Cause == source.Maintenance {
		lacking = 0
	}
	mayHideVanishedRows := outcome.Expired && check.Has(source.Cause.RemovesRows)
	return lacking+outcome.Found.Different > 0 || p.hasNewExtraKeys(t, check, outcome) || mayHideVanishedRows
}

// hasNewExtraKeys reports whether the topic has keys that the table lacks, and that nobody has chosen to keep.
func (p *Planner) hasNewExtraKeys(t *checkpoint.Table, check *checkpoint.Check, outcome Outcome) bool {
	areKept := outcome.ExtraKeys == t.KeptKeys || p.policy.followsSkippedTruncate(check) || p.policy.KeepsVanishedRows(t)
	return outcome.ExtraKeys != 0 && !areKept
}

const hasExtraRows = "%s Its topic has %s that the table lacks."

// healKeyless sends a table again behind a truncate, since no record can stand for one of its rows alone.
func (p *Planner) healKeyless(t *checkpoint.Table, check *checkpoint.Check, outcome Outcome) {
	vanished := outcome.Found.Extra - outcome.Found.Missing
	if vanished > 0 && !check.Requested && !check.FollowsCascade() && !p.policy.DeletesVanishedRows(t) {
		p.askPerson(t.Topic, source.RowsDiffer, hasExtraRows, check.Reason, countOf(vanished, "row"))
		return
	}
	p.snapshotBehindTruncate(t)
	p.countChecked(t, check)
}

// decideOnVanishedRows ends a check that has sent all else.
func (p *Planner) decideOnVanishedRows(t *checkpoint.Table, check *checkpoint.Check, outcome Outcome) {
	// Of a row whose records have expired, nothing says whether consumers have it.
	mayHaveUnknownKeys := outcome.Expired && !p.policy.KeepsVanishedRows(t)
	removesRows := check.Has(source.Cause.RemovesRows)
	hasExtraKeys := outcome.Found.Extra > 0 && !p.policy.followsSkippedTruncate(check)
	unknownKeysVanished := mayHaveUnknownKeys && (removesRows || hasExtraKeys)
	mayDelete := p.policy.mayDelete(t, check)

	switch {
	case unknownKeysVanished && mayDelete && p.policy.CanTruncate(t):
		p.NotifyMerged(t, tenants.ConnectorGap, "%s Since the oldest records of its topic have expired, "+
			"not all keys that have gone are known. It gets a new snapshot, after a truncate.", check.Reason)
		p.snapshotBehindTruncate(t)
		return
	case p.hasNewExtraKeys(t, check, outcome):
		p.cp.Edit(t.Topic, func(t *checkpoint.Table) { t.ExtraKeys = outcome.ExtraKeys })
		p.askPerson(t.Topic, source.RowsDiffer, hasExtraRows, check.Reason, countOf(outcome.Found.Extra, "row"))
		return
	case unknownKeysVanished && !mayDelete && removesRows:
		p.askPerson(t.Topic, source.RowsDiffer,
			"%s Its consumers may have rows that the table lacks, whose records have expired.", check.Reason)
		return
	case unknownKeysVanished && mayDelete:
		p.NotifyMerged(t, tenants.ConnectorGap, "%s Rows whose records have expired cannot be deleted, "+
			"since their keys are unknown and its topic takes no truncate.", check.Reason)
	case mayHaveUnknownKeys && check.IsOnly(source.Maintenance):
		p.NotifyMerged(t, tenants.ConnectorGap,
			"%s The oldest records of its topic have expired. %s", check.Reason, deletionsUnknown)
	}
	p.cp.Edit(t.Topic, func(t *checkpoint.Table) { t.KeptKeys = outcome.ExtraKeys })
	p.settle(t.Topic)
	p.countChecked(t, check)
}

// EndPruning acts on the outcome of a snapshot's last stage. then is the table as it was when that began.
func (p *Planner) EndPruning(then *checkpoint.Table, outcome Outcome) {
	switch {
	case p.cp.Table(then.Topic).Snapshot != then.Snapshot || outcome.IsTransient():
	case (outcome.Err != nil || outcome.Expired) && p.policy.CanTruncate(then):
		p.snapshotBehindTruncate(then)
	case outcome.Err != nil:
		_, failure := connectors.Explain(outcome.Err)
		p.CancelSnapshot(then.Topic)
		p.askPerson(then.Topic, source.RowsDiffer,
			"The keys that %s lacks could not be deleted from its topic. %s", then.Name, failure)
	default:
		p.Advance(then.Topic, checkpoint.Pruned)
	}
}

// NoteVerified clears the doubt that a table had when its verification began, unless more has been found since.
func (p *Planner) NoteVerified(then *checkpoint.Table, found connectors.TableVerification) {
	t := p.cp.Table(then.Topic)
	inDoubt := t.Divergence > source.InSync || t.Check != nil
	sameInCatalog := t.Fingerprint() == then.Fingerprint() && t.Capture.ID == then.Capture.ID
	sameDoubt := t.Check == then.Check && t.Divergence == then.Divergence && t.Snapshot == nil
	isEqual := found.Unjudged == 0 && (found.State == connectors.Equal || found.State == connectors.Repaired)
	if inDoubt && sameInCatalog && sameDoubt && isEqual {
		p.settle(t.Topic)
	}
}

func countOf(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(n) + " " + noun
}

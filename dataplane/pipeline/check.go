package pipeline

import (
	"errors"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

// nextCheck returns the table whose check has waited longest, or nil if none is due.
func (st *steward) nextCheck() (next *table) {
	for _, t := range *st.cp.tables {
		due := st.checkAfter[t.Topic]
		if t.Check != nil && time.Now().After(due) && (next == nil || due.Before(st.checkAfter[next.Topic])) {
			next = t
		}
	}
	return next
}

// policyFor says what the comparison for a table's check may send.
func (p *planner) policyFor(t *table) policy {
	c := t.Check
	if !c.Repair {
		return policy{paced: true}
	}
	ownOmission := c.isOnly(incompleteRecords)
	// Under snapshot.mode: never, the rows from before the connector are missing on purpose.
	partialOnPurpose := p.spec.Snapshot.Mode == connectors.SnapshotNever && c.isOnly(maintenance, truncation, incompleteRecords, partitionGone)
	mayDelete := p.mayDelete(t, c) && !ownOmission && !p.skippedTruncate(c)
	return policy{
		paced:         !c.Requested,
		updates:       true,
		inserts:       !ownOmission && !partialOnPurpose,
		expiredRows:   !ownOmission && !partialOnPurpose && !c.isOnly(partitionGone),
		deletes:       mayDelete,
		withinStorage: !c.Requested,
		needsAllKeys:  mayDelete && c.has(cause.removesRows) && p.canTruncate(t),
	}
}

// mayDelete reports whether a check may delete the rows that have vanished. Not even a request deletes those of an archive.
func (p *planner) mayDelete(t *table, c *check) bool {
	onDrop := p.onDrop(t)
	return onDrop == connectors.DeleteOnDrop || c.Requested && onDrop != connectors.KeepOnDrop
}

// skippedTruncate reports whether a check follows a truncate whose rows the topic is meant to keep.
func (p *planner) skippedTruncate(c *check) bool {
	return p.spec.Truncates == connectors.SkipTruncates && c.isOnly(truncation, maintenance, incompleteRecords) && c.has(func(one cause) bool { return one == truncation })
}

func (p *planner) canTruncate(t *table) bool {
	return p.course(t.Route).Truncates && p.spec.Truncates != connectors.SkipTruncates
}

func (st *steward) startCheck(t *table) {
	st.verifying = true
	c := newComparer(st, t.Topic, st.policyFor(t))
	st.background(func() (errand, error) {
		began := time.Now()
		result := c.run()
		return errand{run: func() error {
			st.verifying = false
			// A table that is in doubt again and again takes no more than half of the time.
			st.checkAfter[t.Topic] = time.Now().Add(min(max(time.Since(began), time.Second), time.Minute))
			st.endCheck(t, result)
			return nil
		}}, st.ctx.Err()
	})
}

// endCheck takes the table as it was when its comparison began.
func (p *planner) endCheck(then *table, result outcome) {
	t, c := p.cp.table(then.Topic), then.Check
	p.cp.editSetup(func(s *setup) { s.Checked.add(result) })
	state, failure := connectors.Explain(result.err)
	if t.Check != c || result.err != nil && state != connectors.Blocked && !errors.Is(result.err, errCannotCompare) {
		return // It is tried again.
	}

	t = p.cp.edit(t.Topic, func(t *table) { t.Check = nil })
	switch {
	case errors.Is(result.err, errCannotCompare) && c.Requested:
		p.heal(t, copyPlan{Prune: c.Damage >= rowsLost})
	case errors.Is(result.err, errCannotCompare):
		p.healByCopy(t.Topic, c.finding())
	case result.err != nil:
		p.ask(t.Topic, c.Damage, "%s It cannot be compared with its topic. %s", c.Reason, failure)
	case result.tooLarge > 0:
		p.ask(t.Topic, c.Damage, "%s Sending the differences would take about %s, which does not fit the tenant's storageBytes.", c.Reason, result.tooLarge)
	case c.Repair && c.isOnly(incompleteRecords):
	case !c.Repair && p.differs(t, c, result):
		p.healByCopy(t.Topic, finding{cause: lostEvents, damage: c.Damage, reason: c.Reason})
	case !t.keyed() && result.Differences() > 0:
		p.healKeyless(t, c, result)
	default:
		p.decideOnVanishedRows(t, c, result)
	}
}

// differs judges a comparison that was to send nothing.
func (p *planner) differs(t *table, c *check, result outcome) bool {
	lacking := result.Missing + result.Unjudged
	if p.spec.Snapshot.Mode == connectors.SnapshotNever && c.finding().cause == maintenance {
		lacking = 0
	}
	return lacking+result.Different > 0 || p.hasNewExtraKeys(t, c, result) || result.expired && c.has(cause.removesRows)
}

// hasNewExtraKeys reports whether the topic has keys that the table lacks, and that nobody has chosen to keep.
func (p *planner) hasNewExtraKeys(t *table, c *check, result outcome) bool {
	return result.extraKeys != 0 && result.extraKeys != t.Kept && !p.skippedTruncate(c) && p.onDrop(t) != connectors.KeepOnDrop
}

// healKeyless copies a table behind a truncate, since no record can stand for one of its rows alone.
func (p *planner) healKeyless(t *table, c *check, result outcome) {
	if vanished := result.Extra - result.Missing; vanished > 0 && !c.Requested && p.onDrop(t) != connectors.DeleteOnDrop {
		p.ask(t.Topic, rowsLost, "%s Its topic has %s that the table lacks.", c.Reason, countOf(vanished, "row"))
		return
	}
	p.copyBehindTruncate(t)
	p.countChecked(t, c)
}

func (p *planner) copyBehindTruncate(t *table) {
	p.cp.edit(t.Topic, func(t *table) { t.Kept = 0 })
	p.setPlan(t.Topic, &copyPlan{Owed: true, Truncate: true, Consistent: len(t.Identity) == 0})
}

// decideOnVanishedRows ends a check that has sent all else.
func (p *planner) decideOnVanishedRows(t *table, c *check, result outcome) {
	keeps := p.onDrop(t) == connectors.KeepOnDrop
	// Of a row whose records have expired, nothing says whether consumers have it.
	unknownKeys := result.expired && !keeps && (c.has(cause.removesRows) || result.Extra > 0 && !p.skippedTruncate(c))
	mayDelete := p.mayDelete(t, c)
	switch {
	case unknownKeys && mayDelete && p.canTruncate(t):
		p.tellMerged(t, tenants.ConnectorGap, "%s Since the oldest records of its topic have expired, not all keys that have gone are known. It is copied anew, behind a truncate.", c.Reason)
		p.copyBehindTruncate(t)
		return
	case p.hasNewExtraKeys(t, c, result):
		p.cp.edit(t.Topic, func(t *table) { t.Vanished = result.extraKeys })
		p.ask(t.Topic, rowsLost, "%s Its topic has %s that the table lacks.", c.Reason, countOf(result.Extra, "row"))
		return
	case unknownKeys && !mayDelete && c.has(cause.removesRows):
		p.ask(t.Topic, rowsLost, "%s Its consumers may have rows that the table lacks, whose records have expired.", c.Reason)
		return
	case unknownKeys && mayDelete:
		p.tellMerged(t, tenants.ConnectorGap, "%s Rows whose records have expired cannot be deleted, since their keys are unknown and its topic takes no truncate.", c.Reason)
	case result.expired && !keeps && c.isOnly(maintenance):
		p.tellMerged(t, tenants.ConnectorGap, "%s The oldest records of its topic have expired. %s", c.Reason, deletionsUnknown)
	}
	p.cp.edit(t.Topic, func(t *table) { t.Kept = result.extraKeys })
	p.settle(t.Topic)
	p.countChecked(t, c)
}

func countOf(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(n) + " " + noun
}

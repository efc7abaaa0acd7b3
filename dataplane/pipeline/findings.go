package pipeline

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/dataplane/transform"
)

// applySurvey runs where the stream has passed all that the survey saw.
func (st *steward) applySurvey(v survey) (err error) {
	if st.session.mustRenew(v) {
		return errReplan
	}
	st.see(v.visibility)
	st.session.status.surveyed(v.unrouted)
	st.surveyed = true
	for _, then := range v.tables {
		t := st.cp.table(then.Topic)
		d, described := v.described[t.OID]
		// The stream may have shown a later state of the table than the survey did.
		overtaken := t.Reshaped != then.Reshaped || !maps.Equal(t.Begun, then.Begun) || t.at(describing) && t.Copy != then.Copy
		switch now, exists := v.captures[t.OID]; {
		case !exists:
			st.noteDropped(t, st.cp.LSN)
		case v.locked[t.OID] || overtaken && v.differs(then):
			st.surveyed, st.urgent = false, st.urgent || !v.locked[t.OID]
			continue
		case t.at(describing):
			if t.Copy == then.Copy && described && st.beginHealing(t, d, v) {
				err = errReplan
			}
		default:
			st.compareCapture(t, now, v)
			if described {
				st.compareTraits(t, d, v.probes)
			}
			st.healIfMended(then, now, v)
		}
		st.tellOfHeldColumns(then.Topic)
		if t = st.cp.table(then.Topic); t.at(confirming) && t.Copy == then.Copy {
			st.confirm(t)
		}
	}
	if st.surveyed {
		st.cp.Horizon = v.horizon
		st.surveyedUpTo = v.beganAt
	}
	return err
}

func (st *steward) compareCapture(t *table, now pgdb.Capture, v survey) {
	publication := st.session.config.Publication
	switch {
	case t.Damage >= unkeyed && (v.unfit[t.OID] == "" || t.Unfit):
		return
	case v.unfit[t.OID] != "":
		st.cp.edit(t.Topic, func(t *table) { t.Damage, t.Unfit = intact, true })
		st.damage(t.Topic, unkeyed, true, "%s", v.unfit[t.OID])
	case now.Entry == "":
		st.damage(t.Topic, unkeyed, true, "The publication %q no longer sends the changes of %s: the table was taken out of it, is unlogged or became a partition, or the publication leaves out a kind of change.", publication, t.Name)
	case !slices.Equal(now.Key, t.Identity):
		st.damage(t.Topic, unkeyed, st.asksBeforeRekeying(t), "The key of %s has changed from %q to %q, so new records would not match the old ones.", t.Name, t.Identity, now.Key)
	case now.Entry != t.Entry:
		st.cp.edit(t.Topic, func(t *table) { t.Entry, t.Stamp = now.Entry, now.Stamp })
		st.damage(t.Topic, rowsLost, false, "The publication %q may not have sent all changes of %s: its entry there was replaced.", publication, t.Name)
	case now.Stamp != t.Stamp:
		st.cp.edit(t.Topic, func(t *table) { t.Stamp = now.Stamp })
		if t.Stamp != "" {
			st.doubt(t.Topic, finding{cause: maintenance, damage: rowsLost, reason: fmt.Sprintf("%s was without its primary key, or in another schema, for a while.", t.Name)})
		}
	}
}

// asksBeforeRekeying reports whether a new key needs a person, since every record under the old one must then be deleted.
func (p *planner) asksBeforeRekeying(t *table) bool {
	return p.repairs() && p.onDrop(t) != connectors.DeleteOnDrop
}

func (st *steward) compareTraits(t *table, d description, probes map[uint32]pgdb.Probe) {
	st.announce(t, d.shape, uint64(st.cp.LSN))
	findings := silentChanges(st.cp.table(t.Topic), d, probes)
	st.cp.edit(t.Topic, func(t *table) { t.takeTraits(d.traits) })
	for _, f := range findings {
		st.doubt(t.Topic, f)
	}
}

// healIfMended takes up a table whose changes were not being sent, once nothing stands in the way any more.
func (st *steward) healIfMended(then *table, now pgdb.Capture, v survey) {
	t := st.cp.table(then.Topic)
	if then.Damage != unkeyed || t.Damage != unkeyed || t.Copy != nil || st.spec.OnGap == connectors.Wait || v.isUnfit(t.OID) {
		return
	}
	if !slices.Equal(now.Key, t.Identity) && st.asksBeforeRekeying(t) {
		return
	}
	mended := *t
	mended.Identity, mended.Entry = now.Key, now.Entry
	if st.obstacle(&mended) != "" {
		return
	}
	if st.repairs() {
		st.heal(t, copyPlan{Remedy: repairUnasked})
	} else {
		st.heal(t, copyPlan{})
	}
}

// obstacle says why no records can be made of a table, or returns "".
func (p *planner) obstacle(t *table) string {
	shape := &event.Table{}
	for _, c := range t.Columns {
		shape.Columns = append(shape.Columns, c.event())
	}
	switch lacks := transform.NewProjection(t.rules(nil), shape).Lacks; {
	case t.Entry == "":
		return "the publication does not send its changes"
	case lacks != "":
		return fmt.Sprintf("its key column %q is gone, left out, held or masked", lacks)
	case !t.keyed() && t.Compact:
		return "it has no key, which a compacted topic needs"
	case t.Name != t.Table && p.spec.Forbids(t.Name, t.Choice):
		return "the spec hides more of a table of that name"
	default:
		return ""
	}
}

// beginHealing takes a table as it is now, and starts what is to heal its topic. It reports whether the table's changes,
// which were not being sent, now are.
func (st *steward) beginHealing(before *table, d description, v survey) bool {
	st.announce(before, d.shape, uint64(st.cp.LSN))
	// More may have happened to it than what the healing was asked for.
	lostRows := d.Entry != before.Entry || !slices.Equal(before.Identity, d.Key) ||
		slices.ContainsFunc(silentChanges(before, d, v.probes), func(f finding) bool { return f.damage >= rowsLost && !f.cause.isSuspicion() })
	t := st.cp.edit(before.Topic, func(t *table) {
		t.takeTraits(d.traits)
		t.absorb(d, st.cp.LSN)
		t.Unfit = v.isUnfit(t.OID)
	})
	if obstacle := st.obstacle(t); obstacle != "" || t.Unfit {
		obstacle = cmp.Or(obstacle, "its replica identity lacks its key")
		st.setPlan(t.Topic, nil)
		st.cp.edit(t.Topic, func(t *table) { t.Damage = intact })
		st.damage(t.Topic, unkeyed, true, "%s", cmp.Or(v.unfit[t.OID], fmt.Sprintf("%s cannot be copied: %s. Mend the table or its entry in the spec.", t.Name, obstacle)))
		return false
	}

	plan := *before.Copy
	emptying := t.Damage >= rowsLost || plan.Truncate || plan.Prune || lostRows && !plan.Silent
	t = st.cp.edit(t.Topic, func(t *table) { t.Damage = min(t.Damage, rowsLost) })
	st.setPlan(t.Topic, nil)
	switch unasked := plan.Remedy == repairUnasked || plan.Remedy == copyUnasked; {
	case plan.Remedy == acceptAsItIs:
		st.settle(t.Topic)
	case (plan.Remedy == repairUnasked || plan.Remedy == repairAsRequested) && st.comparable(t):
		reason := cmp.Or(t.Stale, fmt.Sprintf("%s may have changed without events.", t.Name))
		st.settle(t.Topic)
		if plan.Remedy == repairAsRequested || st.cp.table(t.Topic).Damage == intact {
			st.requestCheck(st.cp.table(t.Topic), finding{cause: causeOf(emptying), damage: max(t.Damage, valuesChanged), reason: reason}, !unasked)
		}
	case unasked && emptying && st.onDrop(t) == connectors.AskOnDrop && !st.course(t.Route).Outbox:
		st.cp.edit(t.Topic, func(t *table) { t.Stale = "" })
		st.ask(t.Topic, rowsLost, "%s Its consumers may have rows that the table lacks.", t.Stale)
	default:
		st.setPlan(t.Topic, st.fit(t, copyPlan{Owed: true, Consistent: plan.Consistent, Asked: plan.Asked}, emptying))
	}
	return !before.sends(st.cp.LSN)
}

func causeOf(rowsMayBeGone bool) cause {
	if rowsMayBeGone {
		return lostEvents
	}
	return columnChanged
}

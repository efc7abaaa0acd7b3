package relay

import (
	"fmt"
	"maps"
	"slices"

	"github.com/headgate-cdc/headgate/dataplane/transform"
	"github.com/headgate-cdc/headgate/internal/source"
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
			if t.Copy == then.Copy && described && st.beginHealing(t, d, v.probes) {
				err = errReplan
			}
		default:
			st.compareCapture(t, now)
			if described {
				st.compareTraits(t, d, v.probes)
			}
		}
		if t = st.cp.table(then.Topic); t.at(confirming) && t.Copy == then.Copy {
			st.confirm(t)
		}
	}
	if st.surveyed {
		st.cp.Horizon = v.horizon
	}
	return err
}

func (st *steward) compareCapture(t *table, now source.Capture) {
	switch {
	case t.Damage >= unkeyed:
	case now.Entry == "":
		st.damage(t.Topic, unkeyed, true, "The publication %q no longer sends the changes of %s: the table was taken out of it, or became a partition.", st.session.config.Publication, t.Name)
	case !slices.Equal(now.Key, t.Identity):
		st.damage(t.Topic, unkeyed, false, "The key of %s has changed from %q to %q, so new records would not match the old ones.", t.Name, t.Identity, now.Key)
	case now.Entry != t.Entry:
		st.cp.edit(t.Topic, func(t *table) { t.Entry = now.Entry })
		st.damage(t.Topic, rowsLost, false, "The publication %q may not have sent all changes of %s: its entry there was replaced.", st.session.config.Publication, t.Name)
	}
}

func (st *steward) compareTraits(t *table, d description, probes map[uint32]source.Probe) {
	found := silentChange(t, d.traits, probes)
	st.announce(t, d.shape, uint64(st.cp.LSN))
	st.cp.edit(t.Topic, func(t *table) { t.takeTraits(d.traits, probes) })
	if found.damage > intact {
		st.damage(t.Topic, found.damage, found.lasting, "%s changed without events: %s.", d.Name, found.how)
	}
}

// beginHealing reports whether the table's changes, which were not being sent, now are.
func (st *steward) beginHealing(before *table, d description, probes map[uint32]source.Probe) bool {
	// More may have happened to it than what the copy was asked for.
	lostRows := silentChange(before, d.traits, probes).damage >= rowsLost || d.Entry != before.Entry || !slices.Equal(before.Identity, d.Key)
	st.announce(before, d.shape, uint64(st.cp.LSN))
	t := st.cp.edit(before.Topic, func(t *table) {
		t.takeTraits(d.traits, probes)
		t.absorb(d, st.cp.LSN)
	})
	var obstacle string
	switch lacks := transform.NewProjection(t.rules(nil), d.shape).Lacks; {
	case d.Entry == "":
		obstacle = "the publication does not send its changes"
	case lacks != "":
		obstacle = fmt.Sprintf("its key column %q is gone, left out or masked", lacks)
	case !t.keyed() && t.Compact:
		obstacle = "it has no key, which a compacted topic needs"
	case t.Name != t.Table && st.spec.Forbids(t.Name, t.Choice):
		obstacle = "the spec hides more of a table of that name"
	}
	if obstacle != "" {
		st.setPlan(t.Topic, nil)
		st.cp.edit(t.Topic, func(t *table) { t.Damage = intact })
		st.damage(t.Topic, unkeyed, true, "%s cannot be copied: %s. Mend the table or its entry in the spec.", t.Name, obstacle)
		return false
	}

	plan := *before.Copy
	emptying := t.Damage >= rowsLost || plan.Truncate || plan.Prune || lostRows && !plan.Silent
	silent := !before.sends(st.cp.LSN)
	st.setPlan(t.Topic, st.fit(t, copyPlan{Owed: true, Consistent: plan.Consistent, Asked: plan.Asked}, emptying))
	st.cp.edit(t.Topic, func(t *table) { t.Damage = min(t.Damage, rowsLost) })
	return silent
}

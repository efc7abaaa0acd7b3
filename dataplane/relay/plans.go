package relay

import (
	"fmt"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

// planner decides what is copied and how, by changing a checkpoint. It does no I/O.
type planner struct {
	cp     checkpoint
	spec   connectors.Spec
	course func(connectors.Route) connectors.Course
	// canRead says that topics can be read back, as pruning needs.
	canRead bool
}

// setPlan starts a table's copy from its beginning, or with nil ends it.
func (p *planner) setPlan(topic string, plan *copyPlan) {
	if p.cp.Copy.Topic == topic {
		p.cp.Copy = copyPosition{}
	}
	p.cp.edit(topic, func(t *table) { t.Copy = plan })
}

// editPlan keeps the copy's position.
func (p *planner) editPlan(topic string, change func(*copyPlan)) *table {
	return p.cp.edit(topic, func(t *table) {
		plan := *t.Copy
		change(&plan)
		t.Copy = &plan
	})
}

// focus makes a table the one being copied.
func (p *planner) focus(t *table) {
	if before := p.cp.Copy; before.Topic != t.Topic {
		if before.Topic != "" {
			p.editPlan(before.Topic, func(plan *copyPlan) { plan.Saved = before })
		}
		p.cp.Copy = t.Copy.Saved
		p.cp.Copy.Topic = t.Topic
	}
}

// fit completes a plan for a table. With emptying, the rows that the table lacks must leave the topic.
func (p *planner) fit(t *table, plan copyPlan, emptying bool) *copyPlan {
	course := p.course(t.Route)
	switch {
	case course.Outbox:
		if plan.Consistent = plan.Consistent || len(t.Identity) == 0; !plan.Asked {
			plan.Where = "false"
		}
	case len(t.Identity) == 0:
		// There is no order to take chunks in. Rows without a key cannot even replace their earlier copies.
		plan.Consistent, plan.Truncate = true, emptying || !t.keyed() && !plan.Silent
	case emptying && p.canRead && course.Mirrors && (t.Compact || p.spec.Truncates == connectors.SkipTruncates || !course.Truncates || p.spec.Reroutes()):
		plan.Prune = true
	default:
		plan.Truncate = emptying
	}
	return &plan
}

const outboxNotCopied = "Events may be missing. An outbox is copied only by a request that names it, which sends every row that it holds again."

// heal has a table described afresh and copied whole.
func (p *planner) heal(t *table, consistent, asked bool) {
	p.setPlan(t.Topic, &copyPlan{Stage: describing, Owed: true, Consistent: consistent, Asked: asked})
}

// damage notes that a table's rows have changed without events. A copy that is owed anyway starts
// over. Otherwise the table needs a copy, which under onGap: recopy it gets unless that would not last.
func (p *planner) damage(topic string, how damage, lasting bool, format string, args ...any) {
	if p.cp.table(topic).awaitsComparison() { // whatever the comparison would have found
		p.setPlan(topic, nil)
		how = max(how, rowsLost)
	}
	before := p.cp.table(topic)
	if before.Damage >= how && before.Copy == nil {
		return
	}
	reason := fmt.Sprintf(format, args...)
	if how < unkeyed && p.course(before.Route).Outbox { // whose topics do not stand for its rows
		if how == rowsLost {
			p.cp.tell(tenants.ConnectorGap, "%s %s", reason, outboxNotCopied)
		}
		return
	}
	t := p.cp.edit(topic, func(t *table) {
		if how >= t.Damage {
			t.Stale, t.Damage = reason, how
		}
	})
	switch owed := t.Copy != nil && t.Copy.Owed; {
	case t.at(describing) && how < dropped:
	case owed && !lasting:
		p.cp.tell(tenants.CopyChanged, "%s Its copy starts over.", reason)
		p.heal(t, false, false)
	case p.spec.OnGap == connectors.Recopy && !lasting && t.Damage < dropped:
		p.cp.tell(tenants.ConnectorGap, "%s Since onGap is recopy, it is copied anew.", reason)
		p.heal(t, false, false)
	default:
		if owed || t.Damage >= unkeyed {
			p.setPlan(topic, nil)
		}
		remedy := "needs a copy, which a request for a snapshot makes"
		if t.Damage == dropped {
			remedy = "waits for a table of that name. Taking it out of the spec lets go of it, and under a wildcard, so does a request for a snapshot"
		}
		p.cp.tell(tenants.ConnectorGap, "%s Its topic %s %s.", reason, topic, remedy)
	}
}

// endRows notes that a copy has sent all its rows.
func (p *planner) endRows(topic string) {
	p.cp.editSetup(func(s *setup) { s.RowsDone += p.cp.Copy.Rows })
	p.cp.Copy = copyPosition{}
	// Nothing can alter a table under a consistent copy's lock.
	if t := p.editPlan(topic, func(plan *copyPlan) { plan.Stage = confirming }); t.Copy.Consistent {
		p.confirm(t)
	}
}

func (p *planner) confirm(t *table) {
	if t.Copy.Prune {
		p.editPlan(t.Topic, func(plan *copyPlan) { plan.Stage = pruning })
	} else {
		p.endCopy(t.Topic)
	}
}

func (p *planner) endCopy(topic string) {
	t := p.cp.edit(topic, func(t *table) {
		if t.Copy.Owed {
			t.Stale, t.Damage = "", intact
		}
		t.Copy = nil
	})
	done := p.cp.setup.CopiesDone + 1
	if !p.copiesLeft() {
		if done == 1 {
			p.cp.tell(tenants.CopyChanged, "The copy of %s is complete.", t.Name)
		} else {
			p.cp.tell(tenants.CopyChanged, "The copy of %d tables is complete.", done)
		}
		done = 0
	}
	p.cp.editSetup(func(s *setup) {
		if s.CopiesDone = done; done == 0 {
			s.RowsDone, s.Exposed = 0, false
		}
	})
}

func (p *planner) copiesLeft() bool {
	return slices.ContainsFunc(*p.cp.tables, func(t *table) bool { return t.Copy != nil })
}

func (p *planner) snapshotDue() bool {
	return !p.cp.setup.Paused && slices.ContainsFunc(*p.cp.tables, (*table).awaitsSnapshot)
}

// afterInterruption has the table that a consistent copy was reading finish incrementally, and with all, every other that can.
func (p *planner) afterInterruption(all bool) {
	for _, t := range *p.cp.tables {
		if t.awaitsComparison() {
			continue
		}
		if t.awaitsSnapshot() && t.Copy.Silent && p.cp.setup.Exposed && !p.course(t.Route).Outbox { // whose deletes since then would never be sent
			t = p.editPlan(t.Topic, func(plan *copyPlan) { plan.Truncate = true })
		}
		switch begun := t.Topic == p.cp.Copy.Topic; {
		case !t.awaitsSnapshot():
		case len(t.Identity) > 0 && (begun || all):
			p.editPlan(t.Topic, func(plan *copyPlan) {
				if plan.Consistent = false; plan.Silent { // nothing of it has been sent, so whatever was altered meanwhile does no harm
					plan.Stage = describing
				}
			})
		case begun:
			plan := *t.Copy
			plan.Silent, plan.Truncate = plan.Owed || !t.keyed(), plan.Owed || !t.keyed()
			p.setPlan(t.Topic, &plan)
		}
	}
}

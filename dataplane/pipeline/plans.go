package pipeline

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
	course func(connectors.Route) connectors.Routing
	// canRead says that topics can be read back, as a comparison needs.
	canRead bool
	// news counts what has been found that is to be told in a merged notice.
	news int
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

// fit completes a plan for a table. With emptying, the rows that the table lacks must leave the topic, unless onDrop keeps them.
func (p *planner) fit(t *table, plan copyPlan, emptying bool) *copyPlan {
	emptying = emptying && p.onDrop(t) != connectors.KeepOnDrop
	course := p.course(t.Route)
	switch {
	case course.Outbox:
		if plan.Consistent = plan.Consistent || len(t.Identity) == 0; !plan.Asked {
			plan.Where = "false"
		}
	case len(t.Identity) == 0:
		// There is no order to take chunks in. Rows without a key cannot even replace their earlier copies.
		plan.Consistent, plan.Truncate = true, emptying || !t.keyed() && !plan.Silent
	case emptying && p.canRead && course.Verifiable && (t.Compact || !p.canTruncate(t) || p.spec.Reroutes() || p.deletesByKey(t)):
		plan.Prune = true
	default:
		plan.Truncate = emptying
	}
	return &plan
}

const outboxNotCopied = "Events may be missing. An outbox is copied only by a request that names it, which sends every row that it holds again."

// heal has a table described afresh, and then its topic healed by the plan's remedy.
func (p *planner) heal(t *table, plan copyPlan) {
	plan.Stage, plan.Owed = describing, true
	p.setPlan(t.Topic, &plan)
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
			if t.Suspected && !t.willBeEmptied() && t.Damage < rowsLost {
				reason := fmt.Sprintf("Rows may have vanished from %s before its copy.", t.Name)
				t.Check = &check{Causes: []cause{maintenance}, Damage: rowsLost, Reason: reason, Repair: true, Requested: true}
			}
			t.Stale, t.Damage, t.Suspected = "", intact, false
		}
		if t.Copy.Where == "" {
			t.CopiedOrder = max(t.CopiedOrder, t.Copy.Order)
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

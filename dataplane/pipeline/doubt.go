package pipeline

import (
	"fmt"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

// check is a comparison of a table with its topic that is due, to settle one or more findings. The table's changes flow meanwhile.
// A further finding replaces it by a new one, so a comparison that began too early to see that settles nothing.
type check struct {
	Causes []cause `json:"causes"`
	// Damage and Reason are those of the worst finding.
	Damage damage `json:"damage"`
	Reason string `json:"reason"`
	// Repair says that the differences are to be sent. Otherwise they are only looked for.
	Repair bool `json:"repair,omitempty"`
	// Requested says that a person has asked for the topic to be healed, which allows deletes, and any amount of storage.
	Requested bool `json:"requested,omitempty"`
}

func (c *check) has(matches func(cause) bool) bool { return slices.ContainsFunc(c.Causes, matches) }

// isOnly reports whether the check has no cause but these.
func (c *check) isOnly(causes ...cause) bool {
	return !c.has(func(one cause) bool { return !slices.Contains(causes, one) })
}

// finding returns the check's findings as one.
func (c *check) finding() finding {
	f := finding{cause: lostEvents, damage: c.Damage, reason: c.Reason, compared: true}
	if c.isOnly(maintenance, truncation, incompleteRecords) && c.has(cause.isSuspicion) {
		f.cause = maintenance
	}
	return f
}

// comparable reports whether a table's topic can be read back, and stands for its rows.
func (p *planner) comparable(t *table) bool {
	course := p.course(t.Route)
	return p.canRead && course.Verifiable && (course.Flatten == nil || t.keyed())
}

func (p *planner) repairs() bool { return p.spec.OnGap == connectors.Repair }

func (p *planner) onDrop(t *table) string { return p.spec.OnDropOf(t.Table) }

// damage is doubt for a table whose changes have surely been lost, or can no longer be sent.
func (p *planner) damage(topic string, how damage, lasting bool, format string, args ...any) {
	p.doubt(topic, finding{cause: lostEvents, damage: how, lasting: lasting, reason: fmt.Sprintf(format, args...)})
}

// doubt has a finding settled by a comparison where that can be, and else by a copy or a person.
func (p *planner) doubt(topic string, f finding) {
	if p.cp.table(topic).awaitsComparison() { // whatever its checksum would have been
		p.setPlan(topic, nil)
		f.cause = lostEvents
		f.damage = max(f.damage, rowsLost)
	}
	t := p.cp.table(topic)
	canCheck := p.comparable(t) && max(f.damage, t.Damage) < unkeyed && !f.lasting
	copying := t.Copy != nil && t.Copy.Owed && !t.at(describing)
	switch {
	case f.cause == partitionGone && p.onDrop(t) == connectors.KeepOnDrop:
	case f.cause == columnAdded && p.repairs(): // Its default has been announced.
	case canCheck && (p.repairs() || !f.cause.isCertain() && (t.Damage == intact || copying)):
		p.requestCheck(t, f, false)
	case f.cause.isSuspicion() && t.Damage > intact && !copying:
		p.cp.edit(topic, func(t *table) { t.Suspected = p.comparable(t) })
	case f.cause == truncation: // Without a comparison, the truncate is taken at its word.
	default:
		p.healByCopy(topic, f)
	}
}

// requestCheck merges a finding into the table's check.
func (p *planner) requestCheck(t *table, f finding, requested bool) {
	next := check{}
	if t.Check != nil {
		next = *t.Check
	}
	if next.Reason == "" || !f.cause.isSuspicion() && (f.damage > next.Damage || next.isOnly(maintenance, truncation, incompleteRecords)) {
		next.Reason = f.reason
	}
	causes := append(slices.Clone(next.Causes), f.cause)
	if t.Damage > intact && t.Copy == nil { // The check will settle that too.
		causes = append(causes, lostEvents)
	}
	slices.Sort(causes)
	next.Causes = slices.Compact(causes)
	next.Damage = max(next.Damage, f.damage, t.Damage)
	next.Requested = next.Requested || requested
	// What happens to a table during its first copy is made good under any onGap, and so is our own omission.
	next.Repair = p.repairs() || t.Copy != nil && t.Copy.Owed || next.isOnly(incompleteRecords)
	p.cp.edit(t.Topic, func(t *table) { t.Check = &next })
}

// healByCopy deals with a finding without a comparison. A copy that is owed anyway starts over.
// Otherwise the table gets one if onGap and onDrop allow that, and else needs one.
func (p *planner) healByCopy(topic string, f finding) {
	before := p.cp.table(topic)
	if f.damage < unkeyed && p.course(before.Route).Outbox { // whose topics do not stand for its rows
		if f.damage == rowsLost && !f.cause.isSuspicion() {
			p.tellMerged(before, tenants.ConnectorGap, "%s %s", f.reason, outboxNotCopied)
		}
		return
	}
	if f.cause.isSuspicion() && p.repairs() && before.keyed() && before.Damage == intact {
		p.tellMerged(before, tenants.ConnectorGap, "%s Its rows are sent again. %s", f.reason, deletionsUnknown)
		f.damage = valuesChanged
	}
	if before.Damage >= f.damage && before.Copy == nil {
		return
	}
	t := p.cp.edit(topic, func(t *table) {
		if f.damage >= t.Damage {
			t.Stale, t.Damage = f.reason, f.damage
		}
		if t.Check != nil && (t.Damage >= unkeyed || !p.repairs()) {
			t.Check, t.Suspected = nil, true
		}
	})
	switch owed := t.Copy != nil && t.Copy.Owed; {
	case t.at(describing) && f.damage < dropped:
	case owed && !f.lasting && (!p.repairs() || t.Copy.Asked):
		p.tellMerged(t, tenants.CopyChanged, "%s Its copy starts over.", f.reason)
		p.heal(t, copyPlan{})
	case f.lasting || t.Damage == dropped || p.spec.OnGap == connectors.Wait:
		if owed || t.Damage >= unkeyed {
			p.setPlan(topic, nil)
		}
		p.tellNeedsCopy(t)
	case p.repairs() && f.compared:
		p.heal(t, copyPlan{Remedy: copyUnasked})
	case p.repairs():
		p.heal(t, copyPlan{Remedy: repairUnasked})
	default:
		p.tellMerged(t, tenants.ConnectorGap, "%s Since onGap is recopy, it is copied anew.", f.reason)
		p.heal(t, copyPlan{})
	}
}

const deletionsUnknown = "Headgate cannot tell whether rows were also deleted meanwhile; after pg_repack or a rewrite, none were."

func (p *planner) tellNeedsCopy(t *table) {
	remedy := "needs a copy, which a request for a snapshot makes"
	switch {
	case t.Damage == dropped:
		remedy = "waits for a table of that name. Taking it out of the spec lets go of it, and under a wildcard, so does a request for a snapshot"
	case t.Damage == unkeyed && p.repairs():
		remedy = "is healed once the table is as it was, or by a request for a snapshot"
	}
	p.tellMerged(t, tenants.ConnectorGap, "%s Its topic %s %s.", t.Stale, t.Topic, remedy)
}

// ask leaves a table that has changes flowing to a person, and tells of that unless it has been told.
func (p *planner) ask(topic string, how damage, format string, args ...any) {
	reason := fmt.Sprintf(format, args...)
	told := p.cp.table(topic).Stale == reason
	t := p.cp.edit(topic, func(t *table) { t.Stale, t.Damage = reason, how })
	if !told {
		p.tellMerged(t, tenants.ConnectorGap, "%s A request for a snapshot heals its topic %s, and accept takes it as it is.", reason, topic)
	}
}

// settle notes that a table and its topic have been found equal, or made so, or are taken to be.
func (p *planner) settle(topic string) {
	p.cp.edit(topic, func(t *table) {
		t.Check, t.Suspected, t.Refiltered = nil, false, false
		if !t.hasOddPartition() {
			t.Stale, t.Damage = "", intact
		}
	})
}

// accept takes a topic as it is. A table whose changes were not being sent is described afresh first.
func (p *planner) accept(t *table) {
	switch t.Damage {
	case dropped:
		p.cp.edit(t.Topic, func(t *table) { t.Stale = "" })
	case unkeyed:
		p.heal(t, copyPlan{Remedy: acceptAsItIs})
	default:
		p.cp.edit(t.Topic, func(t *table) {
			t.Stale, t.Damage = "", intact
			t.Kept = t.Vanished
		})
	}
}

func (p *planner) checksLeft() bool {
	return slices.ContainsFunc(*p.cp.tables, func(t *table) bool { return t.Check != nil })
}

// comparisonsLeft reports whether a check or a verification is due or under way.
func (p *planner) comparisonsLeft() bool { return p.checksLeft() || len(p.cp.setup.Verifications) > 0 }

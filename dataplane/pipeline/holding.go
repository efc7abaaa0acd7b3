package pipeline

import (
	"fmt"
	"slices"

	"github.com/headgate-cdc/headgate/tenants"
)

// A migration can copy a hidden column into a new one. So a table that hides something sends only the columns that it had
// when its rules were made, and those that a person has decided on since. The others are held.

// heldColumns names the columns that are kept back.
func (t *table) heldColumns() (names []string) {
	if t.Approved == nil {
		return nil
	}
	rules := t.rules(nil)
	for _, c := range t.Columns {
		if c.ID != 0 && rules.Holds(c.event()) {
			names = append(names, c.Name)
		}
	}
	return names
}

// approve sets which of its columns a table may send, if its choice holds new ones.
func (t *table) approve(approved func(column) bool) {
	t.Approved = nil
	if !t.Choice.HoldsNewColumns() {
		return
	}
	t.Approved = []int16{}
	for _, c := range t.Columns {
		if approved(c) {
			t.Approved = append(t.Approved, c.ID)
		}
	}
}

func everyColumn(column) bool { return true }

// approvedNames returns the columns that are not held, or nil if the table holds none in any case.
func (t *table) approvedNames() []string {
	if t.Approved == nil {
		return nil
	}
	names := t.Choice.Named()
	for _, c := range t.Columns {
		if slices.Contains(t.Approved, c.ID) {
			names = append(names, c.Name)
		}
	}
	return names
}

// keepHolding carries the approvals over to a table that has been described afresh. same is the table as it was in this
// epoch, or nil. Without it, columns can only be known by the names that were approved for its topic, which are nil if none were held.
func (t *table) keepHolding(same *table, names []string) {
	switch {
	case same != nil && same.Approved != nil:
		t.approve(func(c column) bool {
			return slices.Contains(same.Approved, c.ID) || slices.Contains(same.Choice.Named(), c.Name)
		})
	case same == nil && names != nil:
		t.approve(func(c column) bool { return slices.Contains(names, c.Name) })
	default:
		t.approve(everyColumn)
	}
}

// tellOfHeldColumns tells of each held column once.
func (p *planner) tellOfHeldColumns(topic string) {
	t := p.cp.table(topic)
	held := t.heldColumns()
	if slices.Equal(held, t.HeldTold) {
		return
	}
	for _, name := range held {
		if !slices.Contains(t.HeldTold, name) {
			p.tellMerged(t, tenants.ColumnHeld, "The new column %q of %s is held back, since the spec hides part of that table and it may be a copy. "+
				"Mask or exclude it in the spec, or accept the table to have it sent.", name, t.Name)
		}
	}
	p.cp.edit(topic, func(t *table) { t.HeldTold = held })
}

// release has a table's held columns sent.
func (c *courier) release(before *table) {
	held := before.heldColumns()
	if len(held) == 0 {
		return
	}
	t := c.cp.edit(before.Topic, func(t *table) {
		t.approve(everyColumn)
		t.HeldTold = nil
		t.Reshaped++
	})
	c.tellOfAlterations(t, alterations(before.sent(before.Columns), t.sent(t.Columns)), c.cp.LSN)
	c.doubt(t.Topic, t.valuesFinding(fmt.Sprintf("The held columns %q of %s were released.", held, t.Name)))
}

// valuesFinding is a finding that the same rows may have other values.
func (t *table) valuesFinding(reason string) finding {
	f := finding{cause: columnChanged, damage: valuesChanged, reason: reason}
	if !t.keyed() {
		f.damage = rowsLost
	}
	return f
}

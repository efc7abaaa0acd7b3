package pipeline

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/jackc/pglogrepl"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/tenants"
)

// mailbox holds what the engine's owner has to say to it.
type mailbox struct {
	mu           sync.Mutex
	orders       []connectors.Command
	acknowledged int64
}

// Submit replaces the orders that wait, which come by rising Serial. The engine carries out each
// once, even across restarts, and Status.Order says how far it is. It may be called from any goroutine.
func (e *Pipeline) Submit(orders ...connectors.Command) {
	e.mailbox.mu.Lock()
	defer e.mailbox.mu.Unlock()
	e.mailbox.orders = orders
}

// Acknowledge lets the engine forget its notices up to a serial. It may be called from any goroutine.
func (e *Pipeline) Acknowledge(serial int64) {
	e.mailbox.mu.Lock()
	defer e.mailbox.mu.Unlock()
	e.mailbox.acknowledged = serial
}

// since returns the orders after a serial.
func (m *mailbox) since(serial int64) (orders []connectors.Command, acknowledged int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(m.orders), func(o connectors.Command) bool { return o.Serial <= serial }), m.acknowledged
}

// selected returns the tables that an order is for.
func (p *planner) selected(patterns []string) []*table {
	selectors := make([]func(connectors.TableName) bool, len(patterns))
	for i, pattern := range patterns {
		selectors[i] = connectors.Selector(pattern)
	}
	return only(*p.cp.tables, func(t *table) bool {
		return len(patterns) == 0 || slices.ContainsFunc(selectors, func(selects func(connectors.TableName) bool) bool { return selects(t.Name) || selects(t.Table) })
	})
}

func (p *planner) refuse(order connectors.Command, format string, args ...any) {
	p.cp.tell(tenants.SignalRefused, "The signal %q was not carried out: %s.", order.ID, fmt.Sprintf(format, args...))
}

// obey carries out an order that came at position.
func (c *courier) obey(order connectors.Command, position pglogrepl.LSN) {
	switch order.Type {
	case connectors.ExecuteSnapshot:
		c.executeSnapshot(order)
	case connectors.StopSnapshot:
		c.stopSnapshot(order)
	case connectors.PauseSnapshot, connectors.ResumeSnapshot:
		paused := order.Type == connectors.PauseSnapshot
		c.cp.editSetup(func(s *setup) { s.Paused = paused })
		c.cp.tell(tenants.CopyChanged, "Copies are %s.", map[bool]string{true: "paused", false: "resumed"}[paused])
	case connectors.Log:
		c.cp.tell(tenants.SignalLogged, "%s", strings.ReplaceAll(order.Message, "{}", position.String()))
	case connectors.RefreshSchemas:
		for _, t := range *c.cp.tables {
			if t.Damage < dropped {
				c.publishSchema(t, nil, position)
			}
		}
	case connectors.Drain:
		c.cp.editSetup(func(s *setup) {
			if s.Drain = &order.DrainRequest; order.Cancel {
				s.Drain = nil
			}
		})
	case connectors.Accept:
		for _, t := range c.selected(order.Tables) {
			// Keeping rows and revealing a column are two decisions, so no one request makes both for a table.
			if t.Stale != "" && t.Copy == nil {
				c.accept(t)
			} else if len(order.Tables) > 0 {
				c.release(t)
			}
		}
	case connectors.Verify:
		c.cp.editSetup(func(s *setup) { s.Verifications = append(s.Verifications, order) })
	}
}

func (p *planner) executeSnapshot(order connectors.Command) {
	tables := p.selected(order.Tables)
	for i, t := range tables {
		tables[i] = p.forgoComparison(t)
	}
	if len(tables) == 0 {
		p.refuse(order, "it selects none of the connector's tables")
	}
	if stale := only(tables, func(t *table) bool { return t.Damage > intact }); order.Stale && (len(stale) > 0 || !order.OrAll) {
		tables = stale
	}
	for _, t := range tables {
		var conditions []string
		for _, condition := range order.Conditions {
			if selects := connectors.Selector(condition.Table); selects(t.Name) || selects(t.Table) {
				conditions = append(conditions, "("+condition.Filter+")")
			}
		}
		p.requestCopy(order, t, strings.Join(conditions, " AND "))
	}
}

func (p *planner) requestCopy(order connectors.Command, t *table, where string) {
	named := slices.ContainsFunc(order.Tables, func(text string) bool {
		pattern, err := connectors.ParsePattern(strings.ReplaceAll(text, `\.`, "."))
		return err == nil && !pattern.IsWildcard() && (pattern.Matches(t.Name) || pattern.Matches(t.Table))
	})
	switch {
	case !named && t.Damage == intact && p.course(t.Route).Outbox:
		p.cp.tell(tenants.CopyChanged, "%s is not copied: it is an outbox, and the request does not name it.", t.Name)
	case t.Damage == dropped:
		p.refuse(order, "%s was dropped", t.Name)
	case where != "" && (!t.keyed() || t.Damage >= unkeyed):
		p.refuse(order, "%s can only be copied whole, for want of a key", t.Name)
	case t.at(describing) && t.Copy.Remedy != copyWhole:
		p.heal(t, copyPlan{Remedy: repairAsRequested, Asked: named})
	case t.Copy != nil && t.Copy.Owed:
		if !t.at(describing) && (!t.at(copying) || t.Topic == p.cp.Copy.Topic || t.Copy.Saved.Rows > 0) {
			plan := *t.Copy
			plan.Stage, plan.Saved, plan.Consistent, plan.Truncate = copying, copyPosition{}, len(t.Identity) == 0, plan.Truncate || !t.keyed()
			p.setPlan(t.Topic, &plan)
		}
	case where == "" && t.Damage > intact && p.repairs() && !order.Blocking:
		p.heal(t, copyPlan{Remedy: repairAsRequested, Asked: named})
	case where == "" && t.Damage > intact:
		p.heal(t, copyPlan{Consistent: order.Blocking, Asked: named})
	default:
		// A copy under way starts over, and takes in both conditions.
		if t.Copy != nil && where != t.Copy.Where {
			if where = where + " OR " + t.Copy.Where; t.Copy.Where == "" || strings.HasPrefix(where, " OR ") || len(where) > mostConditionBytes {
				where = ""
			}
		}
		p.setPlan(t.Topic, p.fit(t, copyPlan{Consistent: order.Blocking, Where: where, Asked: named, Order: order.Serial}, false))
	}
}

// mostConditionBytes bounds the conditions of many signals together. Beyond it the whole table is copied.
const mostConditionBytes = 64 << 10

func (p *planner) stopSnapshot(order connectors.Command) {
	stopped := 0
	for _, t := range p.selected(order.Tables) {
		if t = p.forgoComparison(t); t.Copy == nil {
			continue
		}
		stopped++
		p.setPlan(t.Topic, nil)
		if t.Copy.Owed || !t.keyed() && t.Copy.Silent {
			// This is the owner's decision, so onGap does not undo it.
			p.cp.edit(t.Topic, func(edited *table) {
				if t.Copy.Truncate || t.Copy.Prune {
					edited.Damage = max(t.Damage, rowsLost)
				}
				edited.Damage, edited.Stale = max(edited.Damage, valuesChanged), cmp.Or(t.Stale, fmt.Sprintf("The copy of %s was stopped before its end.", t.Name))
			})
		}
	}
	if !p.copiesLeft() {
		p.cp.editSetup(func(s *setup) { s.Paused, s.CopiesDone, s.RowsDone = false, 0, 0 })
	}
	p.cp.tell(tenants.CopyChanged, "Copies stopped: %d.", stopped)
}

// takeSignal reads a row of the signal table, by the position of its columns.
func (f *follower) takeSignal(c *event.Change) {
	text := func(i int) string {
		if i < len(c.After) && c.After[i].Form == event.Scalar {
			return string(c.After[i].Text)
		}
		return ""
	}
	data, _ := json.Marshal(text(2))
	order, err := connectors.Signal{ID: text(0), Type: connectors.SignalType(text(1)), Data: data}.Command()
	if err != nil {
		f.refuse(order, "%s", err)
	} else {
		f.obey(order, pglogrepl.LSN(c.Position.LSN))
	}
	if f.steward != nil {
		f.steward.bell.Store(true)
	}
}

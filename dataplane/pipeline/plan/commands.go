package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/checkpoint"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/tenants"
)

// Selected returns the tables that a command's patterns select, by either of their names. No pattern selects all.
func (p *Planner) Selected(patterns []string) []*checkpoint.Table {
	selectors := make([]func(connectors.TableName) bool, len(patterns))
	for i, pattern := range patterns {
		selectors[i] = p.syntax().Selector(pattern)
	}
	return p.cp.Select(func(t *checkpoint.Table) bool {
		return len(patterns) == 0 || slices.ContainsFunc(selectors, func(selects func(connectors.TableName) bool) bool {
			return selects(t.Name) || selects(t.RoutedName)
		})
	})
}

func (p *Planner) syntax() connectors.Syntax { return p.policy.Resolved.Spec.Syntax() }

// Refuse tells the tenant why a command was not carried out.
func (p *Planner) Refuse(command connectors.Command, format string, args ...any) {
	reason := fmt.Sprintf(format, args...)
	p.cp.Notifyf(tenants.SignalRefused, "The signal %q was not carried out: %s.", command.ID, reason)
}

// ExecuteSnapshot carries out the command of that name.
func (p *Planner) ExecuteSnapshot(command connectors.Command) {
	var tables, diverged []*checkpoint.Table
	for _, t := range p.Selected(command.Tables) {
		t = p.forgoChecksum(t)
		tables = append(tables, t)
		if t.Divergence > source.InSync {
			diverged = append(diverged, t)
		}
	}
	if len(tables) == 0 {
		p.Refuse(command, "it selects none of the connector's tables")
	}
	if command.Stale && (len(diverged) > 0 || !command.OrAll) {
		tables = diverged
	}
	for _, t := range tables {
		p.requestSnapshot(command, t, p.conditionFor(command, t))
	}
}

// conditionFor joins those of a command's conditions that are for a table.
func (p *Planner) conditionFor(command connectors.Command, t *checkpoint.Table) string {
	var conditions []string
	for _, condition := range command.Conditions {
		if selects := p.syntax().Selector(condition.Table); selects(t.Name) || selects(t.RoutedName) {
			conditions = append(conditions, "("+condition.Filter+")")
		}
	}
	return strings.Join(conditions, " AND ")
}

// namesTable reports whether a command selects a table by its own name, and not only by a wildcard.
func (p *Planner) namesTable(command connectors.Command, t *checkpoint.Table) bool {
	return slices.ContainsFunc(command.Tables, func(text string) bool {
		pattern, err := p.syntax().ParsePattern(strings.ReplaceAll(text, `\.`, "."))
		return err == nil && !pattern.IsWildcard() && (pattern.Matches(t.Name) || pattern.Matches(t.RoutedName))
	})
}

func (p *Planner) requestSnapshot(command connectors.Command, t *checkpoint.Table, where string) {
	named := p.namesTable(command, t)
	heals := where == "" && t.Divergence > source.InSync
	switch {
	case !named && t.Divergence == source.InSync && p.policy.Routing(t).Outbox:
		p.cp.Notifyf(tenants.CopyChanged, "%s is not copied: it is an outbox, and the request does not name it.", t.Name)
	case t.Divergence == source.Dropped:
		p.Refuse(command, "%s was dropped", t.Name)
	case where != "" && (!t.HasKey() || t.Divergence >= source.Unsendable):
		p.Refuse(command, "%s has no key, so its snapshot can take no condition", t.Name)
	case t.IsAt(checkpoint.Describing) && t.Snapshot.Remedy != checkpoint.FullSnapshot:
		p.Heal(t.Topic, checkpoint.Snapshot{Remedy: checkpoint.RequestedRepair, Requested: named})
	case t.RequiresSnapshot():
		if p.hasSentRows(t) {
			p.Advance(t.Topic, checkpoint.Restarted)
		}
	case heals && p.policy.Repairs() && !command.Blocking:
		p.Heal(t.Topic, checkpoint.Snapshot{Remedy: checkpoint.RequestedRepair, Requested: named})
	case heals:
		p.Heal(t.Topic, checkpoint.Snapshot{Consistent: command.Blocking, Requested: named})
	default:
		// A snapshot that is under way starts over, and takes in both conditions.
		if t.Snapshot != nil && !t.Snapshot.SkipRows {
			where = eitherCondition(where, t.Snapshot.Where)
		}
		snapshot := checkpoint.Snapshot{Consistent: command.Blocking, Where: where, Requested: named, Command: command.Serial}
		p.StartSnapshot(t.Topic, p.fit(t, snapshot, false))
	}
}

// hasSentRows reports whether a table's snapshot may have sent any.
func (p *Planner) hasSentRows(t *checkpoint.Table) bool {
	if t.IsAt(checkpoint.Reading) {
		return t.Topic == p.cp.Progress.Topic || t.Snapshot.Saved.Rows > 0
	}
	return !t.IsAt(checkpoint.Describing)
}

// eitherCondition returns one that selects the rows of both. The empty condition selects all.
func eitherCondition(a, b string) string {
	// This bounds the conditions of many signals together.
	const maxBytes = 64 << 10
	either := a + " OR " + b
	switch {
	case a == b:
		return a
	case a == "" || b == "" || len(either) > maxBytes:
		return ""
	default:
		return either
	}
}

// StopSnapshot carries out the command of that name.
func (p *Planner) StopSnapshot(command connectors.Command) {
	stopped := 0
	for _, t := range p.Selected(command.Tables) {
		t = p.forgoChecksum(t)
		if t.Snapshot == nil {
			continue
		}
		stopped++
		p.CancelSnapshot(t.Topic)
		if t.Snapshot.Required || !t.HasKey() && t.Snapshot.StreamSuppressed {
			p.noteStoppedEarly(t)
		}
	}
	if !p.cp.HasSnapshots() {
		p.cp.EditSetup(func(s *checkpoint.Setup) {
			s.SnapshotsPaused = false
			s.SnapshotsDone = 0
			s.RowsDone = 0
		})
	}
	p.cp.Notifyf(tenants.CopyChanged, "Snapshots stopped: %d.", stopped)
}

// noteStoppedEarly raises no doubt: stopping was the owner's decision, which onGap must not undo.
func (p *Planner) noteStoppedEarly(stopped *checkpoint.Table) {
	divergence := source.ValuesDiffer
	if stopped.WillBeEmptied() {
		divergence = source.RowsDiffer
	}
	p.cp.Edit(stopped.Topic, func(t *checkpoint.Table) {
		t.Divergence = max(t.Divergence, divergence)
		t.DivergenceReason = cmp.Or(t.DivergenceReason, fmt.Sprintf("The snapshot of %s was stopped before its end.", t.Name))
	})
}

// PauseSnapshots pauses or resumes all of them.
func (p *Planner) PauseSnapshots(paused bool) {
	p.cp.EditSetup(func(s *checkpoint.Setup) { s.SnapshotsPaused = paused })
	if paused {
		p.cp.Notifyf(tenants.CopyChanged, "Snapshots are paused.")
	} else {
		p.cp.Notifyf(tenants.CopyChanged, "Snapshots are resumed.")
	}
}

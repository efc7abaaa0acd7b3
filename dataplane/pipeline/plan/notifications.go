package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/headgate-cdc/headgate/dataplane/pipeline/checkpoint"
	"github.com/headgate-cdc/headgate/tenants"
)

const maxPending = checkpoint.MaxNotifications / 4

// NotifyMerged adds a pending notification about a table, or joins the table to one that says the same of another.
func (p *Planner) NotifyMerged(t *checkpoint.Table, kind tenants.Kind, format string, args ...any) {
	name := t.Name.String()
	message := fmt.Sprintf("%.2000s", fmt.Sprintf(format, args...))
	pattern := strings.NewReplacer(t.Topic, "", name, "").Replace(message)
	if len(p.cp.Setup().Pending) >= maxPending {
		p.ReleaseAllPending()
	}
	p.cp.EditSetup(func(s *checkpoint.Setup) {
		s.Pending = slices.Clone(s.Pending)
		i := slices.IndexFunc(s.Pending, func(n checkpoint.PendingNotification) bool {
			return n.Kind == kind && n.Pattern == pattern && n.Table != name
		})
		if i >= 0 {
			s.Pending[i].Others.Add(name)
			return
		}
		s.Pending = append(s.Pending, checkpoint.PendingNotification{
			Kind: kind, Message: message, Pattern: pattern, Table: name,
		})
	})
	p.news++
}

// News rises whenever something is found that waits to become a notification.
func (p *Planner) News() int { return p.news }

// ReleaseAllPending turns the pending notifications into real ones.
func (p *Planner) ReleaseAllPending() { p.ReleasePending(func(tenants.Kind) bool { return true }) }

// ReleasePending does so with those of some kinds.
func (p *Planner) ReleasePending(chosen func(tenants.Kind) bool) {
	isChosen := func(n checkpoint.PendingNotification) bool { return chosen(n.Kind) }
	pending := p.cp.Setup().Pending
	if !slices.ContainsFunc(pending, isChosen) {
		return
	}
	for _, n := range pending {
		switch {
		case !isChosen(n):
		case n.Others.Count == 0:
			p.cp.Notifyf(n.Kind, "%s", n.Message)
		default:
			others := countOf(n.Others.Count, "other table")
			p.cp.Notifyf(n.Kind, "%s The same holds for %s: %s.", n.Message, others, n.Others)
		}
	}
	p.cp.EditSetup(func(s *checkpoint.Setup) { s.Pending = slices.DeleteFunc(slices.Clone(pending), isChosen) })
}

func (p *Planner) countChecked(t *checkpoint.Table, check *checkpoint.Check) {
	p.cp.EditSetup(func(s *checkpoint.Setup) {
		s.Checked.Tables.Add(t.Name.String())
		s.Checked.Reason = cmp.Or(s.Checked.Reason, check.Reason)
	})
	p.news++
}

// ReleaseCheckSummary makes one notification of all the checks that have ended since the last.
func (p *Planner) ReleaseCheckSummary() {
	summary := p.cp.Setup().Checked
	if summary.Tables.Count == 0 {
		return
	}
	compared := "It was compared with its topic"
	if summary.Tables.Count > 1 {
		tables := countOf(summary.Tables.Count, "table")
		compared = fmt.Sprintf("In all, %s were compared with their topics (%s)", tables, summary.Tables)
	}
	p.cp.Notifyf(tenants.TableChecked, "%s %s: %s sent again, and %s.",
		summary.Reason, compared, countOf(summary.Sent, "row"), countOf(summary.Deleted, "delete"))
	p.cp.EditSetup(func(s *checkpoint.Setup) { s.Checked = checkpoint.CheckSummary{} })
}

// ReportHeldColumns tells the tenant of each of a table's held columns once.
func (p *Planner) ReportHeldColumns(topic string) {
	t := p.cp.Table(topic)
	held := t.HeldColumns()
	if slices.Equal(held, t.HeldReported) {
		return
	}
	for _, name := range held {
		if !slices.Contains(t.HeldReported, name) {
			p.NotifyMerged(t, tenants.ColumnHeld,
				"The new column %q of %s is held back, since the spec hides part of that table and it may be a copy. "+
					"Mask or exclude it in the spec, or accept the table to have it sent.", name, t.Name)
		}
	}
	p.cp.Edit(topic, func(t *checkpoint.Table) { t.HeldReported = held })
}

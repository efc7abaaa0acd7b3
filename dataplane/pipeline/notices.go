package pipeline

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

// mostNotices bounds the checkpoint while nobody is listening.
const mostNotices = 200

func isAlert(kind tenants.Kind) bool { return slices.Contains(tenants.Alerts(), kind) }

func (c *checkpoint) notify(notice connectors.Notification) {
	c.editSetup(func(s *setup) {
		s.Told++
		notice.Serial = s.Told
		notice.Message = fmt.Sprintf("%.2500s", notice.Message)
		s.Notices = append(s.Notices, notice)
		if len(s.Notices) > mostNotices {
			s.Notices = withoutOne(s.Notices)
		}
	})
}

// withoutOne drops the oldest notice that is neither an alert nor a verification's result.
// If there is none, it joins the shortest two neighbouring alerts of one kind.
func withoutOne(notices []connectors.Notification) []connectors.Notification {
	if i := slices.IndexFunc(notices, func(n connectors.Notification) bool { return n.Verification == nil && !isAlert(n.Kind) }); i >= 0 {
		return slices.Delete(notices, i, i+1)
	}
	joined := -1
	for i := range notices[1:] {
		if notices[i].Verification == nil && notices[i].Kind == notices[i+1].Kind &&
			(joined < 0 || len(notices[i].Message)+len(notices[i+1].Message) < len(notices[joined].Message)+len(notices[joined+1].Message)) {
			joined = i
		}
	}
	if joined < 0 {
		return notices
	}
	notices[joined+1].Message = fmt.Sprintf("%.2500s", notices[joined].Message+" "+notices[joined+1].Message)
	return slices.Delete(notices, joined, joined+1)
}

func (c *checkpoint) tell(kind tenants.Kind, format string, args ...any) {
	c.notify(connectors.Notification{Kind: kind, Message: fmt.Sprintf(format, args...)})
}

// mergedNotice is a notice about one table that waits, in case the same is found of others. One migration can alter hundreds.
type mergedNotice struct {
	Kind    tenants.Kind `json:"kind"`
	Message string       `json:"message"`
	// Pattern is Message without the table's name and topic.
	Pattern string   `json:"pattern"`
	Table   string   `json:"table"`
	Others  nameList `json:"others,omitzero"`
}

// nameList counts tables, and names the first few.
type nameList struct {
	Count int64    `json:"count"`
	Names []string `json:"names"`
}

func (l *nameList) add(name string) {
	const named = 5
	l.Count++
	if len(l.Names) < named {
		l.Names = append(slices.Clip(l.Names), name)
	}
}

func (l nameList) String() string {
	if more := l.Count - int64(len(l.Names)); more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(l.Names, ", "), more)
	}
	return strings.Join(l.Names, ", ")
}

// tellMerged tells of a table, when tellWhatIsDue says.
func (p *planner) tellMerged(t *table, kind tenants.Kind, format string, args ...any) {
	name, message := t.Name.String(), fmt.Sprintf("%.2000s", fmt.Sprintf(format, args...))
	pattern := strings.NewReplacer(t.Topic, "", name, "").Replace(message)
	if len(p.cp.setup.Merging) >= mostNotices/4 {
		p.tellWaiting(func(tenants.Kind) bool { return true })
	}
	p.cp.editSetup(func(s *setup) {
		s.Merging = slices.Clone(s.Merging)
		i := slices.IndexFunc(s.Merging, func(m mergedNotice) bool { return m.Kind == kind && m.Pattern == pattern && m.Table != name })
		if i >= 0 {
			s.Merging[i].Others.add(name)
		} else {
			s.Merging = append(s.Merging, mergedNotice{Kind: kind, Message: message, Pattern: pattern, Table: name})
		}
	})
	p.news++
}

// tellWaiting tells the merged notices of some kinds.
func (p *planner) tellWaiting(chosen func(tenants.Kind) bool) {
	isChosen := func(m mergedNotice) bool { return chosen(m.Kind) }
	waiting := p.cp.setup.Merging
	if !slices.ContainsFunc(waiting, isChosen) {
		return
	}
	for _, m := range waiting {
		switch {
		case !isChosen(m):
		case m.Others.Count == 0:
			p.cp.tell(m.Kind, "%s", m.Message)
		default:
			p.cp.tell(m.Kind, "%s The same holds for %s: %s.", m.Message, countOf(m.Others.Count, "other table"), m.Others)
		}
	}
	p.cp.editSetup(func(s *setup) { s.Merging = slices.DeleteFunc(slices.Clone(waiting), isChosen) })
}

// checkTally sums up the checks that have ended since the last were told of.
type checkTally struct {
	Tables nameList `json:"tables,omitzero"`
	// Reason is the first table's.
	Reason  string `json:"reason,omitempty"`
	Sent    int64  `json:"sent,omitempty"`
	Deleted int64  `json:"deleted,omitempty"`
}

func (c *checkTally) add(result outcome) {
	c.Sent += result.sent
	c.Deleted += result.deleted
}

func (p *planner) countChecked(t *table, c *check) {
	p.cp.editSetup(func(s *setup) {
		s.Checked.Tables.add(t.Name.String())
		s.Checked.Reason = cmp.Or(s.Checked.Reason, c.Reason)
	})
	p.news++
}

func (p *planner) tellChecked() {
	tally := p.cp.setup.Checked
	if tally.Tables.Count == 0 {
		return
	}
	compared := "It was compared with its topic"
	if tally.Tables.Count > 1 {
		compared = fmt.Sprintf("In all, %s were compared with their topics (%s)", countOf(tally.Tables.Count, "table"), tally.Tables)
	}
	p.cp.tell(tenants.TableChecked, "%s %s: %s sent again, and %s.", tally.Reason, compared, countOf(tally.Sent, "row"), countOf(tally.Deleted, "delete"))
	p.cp.editSetup(func(s *setup) { s.Checked = checkTally{} })
}

// teller is a steward's state for merged notices.
type teller struct {
	// newsSeen is the planner's news as of newsAt, when so many surveys had begun.
	newsSeen, surveysAtNews int
	newsAt, toldAt          time.Time
}

// tellWhatIsDue tells alerts at once. The rest waits until a further survey has found nothing new, or the stream is ending.
func (st *steward) tellWhatIsDue(ending bool) {
	const longestWait = 10 * time.Minute
	if st.news != st.newsSeen {
		st.newsSeen = st.news
		st.surveysAtNews = st.surveysBegun
		st.newsAt = time.Now()
	}
	st.tellWaiting(isAlert)
	if len(st.cp.setup.Merging) == 0 && st.cp.setup.Checked.Tables.Count == 0 {
		st.toldAt = time.Now()
		return
	}
	surveyedSince := st.surveysEnded > st.surveysAtNews || !st.surveying && st.surveyedAt == st.cp.LSN
	quiet := surveyedSince && time.Since(st.newsAt) > time.Second
	overdue := time.Since(st.toldAt) > longestWait
	if ending || overdue || quiet || st.checksLeft() && time.Since(st.toldAt) > time.Minute {
		st.tellWaiting(func(tenants.Kind) bool { return true })
	}
	if ending || overdue || quiet && !st.checksLeft() {
		st.tellChecked()
	}
}

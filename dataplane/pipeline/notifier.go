package pipeline

import (
	"time"

	"github.com/headgate-cdc/headgate/dataplane/pipeline/catalog"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/checkpoint"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/emit"
)

const (
	// While checks are running, pending notifications wait for no more than checkingWait, and in any case maxWait.
	checkingWait = time.Minute
	maxWait      = 10 * time.Minute
)

// notifier decides when pending notifications are released. They wait so that one migration of many tables makes
// one entry in the tenant's activity.
type notifier struct {
	poller *catalog.Poller
	// news is the planner's as of newsAt, when the poller was at pollsAtNews.
	news        int
	newsAt      time.Time
	pollsAtNews catalog.Count
	// releasedAt is when nothing was last waiting.
	releasedAt time.Time
}

func hasUnreleased(cp *checkpoint.Checkpoint) bool {
	return len(cp.Setup().Pending) > 0 || cp.Setup().Checked.Tables.Count > 0
}

// releaseDue releases alerts at once. The rest waits until a further poll has found nothing new, or the pipeline ends.
func (n *notifier) releaseDue(e *emit.Emitter, ending bool) {
	cp := e.Checkpoint
	if e.Planner.News() != n.news {
		n.news = e.Planner.News()
		n.newsAt = time.Now()
		n.pollsAtNews = n.poller.Count()
	}
	e.Planner.ReleasePending(checkpoint.IsAlert)
	if !hasUnreleased(cp) {
		n.releasedAt = time.Now()
		return
	}

	hasSeenAll := n.poller.HasPolledSince(n.pollsAtNews) || n.poller.IsLevelWith(cp.Position)
	isQuiet := hasSeenAll && time.Since(n.newsAt) > time.Second
	waited := time.Since(n.releasedAt)
	cannotWait := ending || waited > maxWait
	if cannotWait || isQuiet || cp.HasChecks() && waited > checkingWait {
		e.Planner.ReleaseAllPending()
	}
	if cannotWait || isQuiet && !cp.HasChecks() {
		e.Planner.ReleaseCheckSummary()
	}
}

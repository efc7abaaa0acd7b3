package dataplane

import (
	"errors"
	"testing"
	"testing/synctest"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/pipeline"
	"github.com/headgate-cdc/headgate/tenants"
)

// withStream runs a test on one stream that has just reported that it is streaming.
func withStream(t *testing.T, test func(*testing.T, *rig, *fakePipeline)) {
	t.Helper()
	withRig(t, 1, func(t *testing.T, r *rig) {
		r.requirePassWrites() // A pipeline has no state until it has committed or failed.
		p := r.started[0]
		p.status.State = connectors.Streaming
		r.requirePassWrites("status streaming")
		test(t, r, p)
	})
}

func TestFiguresWaitForTheIntervalAndOtherChangesDoNot(t *testing.T) {
	withStream(t, func(_ *testing.T, r *rig, p *fakePipeline) {
		p.status.Written.Events = 5
		r.requirePassWrites()
		r.requirePassWrites()
		r.requirePassWrites("written 5", "status streaming")

		p.status.LastCommand = 9
		r.requirePassWrites("status streaming", "applied 9")
		p.status.WantedTopics = []string{"acme.eu"}
		r.requirePassWrites("status streaming", "wanted [acme.eu]")
	})
}

func TestTablesAreWrittenOnlyWhenTheyChange(t *testing.T) {
	withStream(t, func(t *testing.T, r *rig, p *fakePipeline) {
		for i, step := range []struct {
			tables []connectors.TableStatus
			want   bool
		}{
			{nil, false},
			{[]connectors.TableStatus{}, true},
			{[]connectors.TableStatus{}, false},
			{[]connectors.TableStatus{{Copying: true}}, true},
		} {
			p.status.Tables = step.tables
			p.status.Revision++
			r.requirePassWrites("status streaming")
			if got := r.db.reports[len(r.db.reports)-1].TablesChanged; got != step.want {
				t.Errorf("report %d: TablesChanged is %t", i, got)
			}
		}
	})
}

func TestSkippedTablesAreForgottenOnceAllHaveTopics(t *testing.T) {
	withStream(t, func(_ *testing.T, r *rig, p *fakePipeline) {
		p.status.CatalogPolled = true
		p.status.Unrouted = "abc"
		r.requirePassWrites("status streaming", "unrouted abc")
		p.status.Unrouted = ""
		r.requirePassWrites("status streaming", "none skipped")
		p.status.Revision++
		r.requirePassWrites("status streaming")
	})
}

func TestNotificationIsAcknowledgedOnlyOnceItIsSaved(t *testing.T) {
	withStream(t, func(t *testing.T, r *rig, p *fakePipeline) {
		p.status.Notifications = []connectors.Notification{{Serial: 1, Kind: tenants.ConnectorGap}}
		r.db.writeFailure = errors.New("timeout")
		r.requirePassWrites()
		if p.lastAcknowledged != 0 {
			t.Error("a notification that was not saved was acknowledged")
		}
		r.db.writeFailure = nil
		r.requirePassWrites("notifications 1")
		r.requirePassWrites("status streaming")
		if p.lastAcknowledged != 1 {
			t.Error("a saved notification was not acknowledged")
		}
	})
}

func TestFloodOfNotificationsDropsNoAlert(t *testing.T) {
	withStream(t, func(_ *testing.T, r *rig, p *fakePipeline) {
		for serial := range int64(1000) {
			flood := connectors.Notification{Serial: serial + 1, Kind: tenants.SignalLogged}
			p.status.Notifications = append(p.status.Notifications, flood)
		}
		p.status.Notifications[999].Kind = tenants.ConnectorGap
		r.requirePassWrites("notifications 201")
	})
}

func TestEndOfAStreamIsSavedBeforeItsLeaseGoes(t *testing.T) {
	for name, c := range map[string]struct {
		state   connectors.State
		outcome error
		writes  []string
		running int
	}{
		"a gap":   {connectors.NeedsCopy, errors.New("gap"), []string{"gap Why."}, 0},
		"a drain": {connectors.Streaming, pipeline.ErrFinished, []string{"status streaming", "finished"}, 0},
		"a stop":  {connectors.Retrying, pipeline.ErrBarred, []string{"status retrying", "override stop at 4"}, 1},
		"a fence": {connectors.Retrying, errors.New("fenced"), []string{"status retrying"}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			withStream(t, func(_ *testing.T, r *rig, p *fakePipeline) {
				p.status.State = c.state
				p.status.Reason = "Why."
				p.outcome <- c.outcome
				synctest.Wait()
				r.requirePassWrites(c.writes...)
				r.requireRunning(c.running)
			})
		})
	}
}

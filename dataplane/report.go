package dataplane

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/pipeline"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

const (
	// reportInterval is how often the figures are saved. Any other change is saved at the next pass.
	reportInterval = 3 * time.Second
	// chatterBurst is how many notices of chatty kinds are saved at once. Beyond it, one a second is.
	chatterBurst = 200
)

// chatty is the kinds of notice that a source can cause at any rate. No alert is among them, since none may be dropped.
var chatty = []tenants.Kind{tenants.SignalLogged, tenants.SignalRefused, tenants.TableTruncated, tenants.SchemaChanged, tenants.CopyChanged, tenants.TableChecked}

// report only logs a failure: one connector's status must not hold up the leases of all.
func (s *stream) report(ctx context.Context, w *Worker) {
	bounded, cancel := context.WithTimeout(ctx, connectorTimeout)
	defer cancel()
	if err := s.saveNews(bounded, w); err != nil && ctx.Err() == nil {
		w.log.WarnContext(ctx, "status not saved", "tenant", s.tenant.Name, "connector", s.name, "error", err)
	}
}

func (s *stream) saveNews(ctx context.Context, w *Worker) error {
	ended := s.ended()
	status := s.status()
	err := s.saveNotices(ctx, w, status.Notifications)
	if err == nil && status.State != "" && (ended || s.hasNews(status)) {
		if err = s.save(ctx, w, status); err == nil {
			s.reported, s.reportedAt = status, time.Now()
		}
	}
	if err == nil && ended && errors.Is(s.outcome, pipeline.ErrFinished) {
		err = s.finish(ctx, w, status)
	}
	if err == nil && ended && errors.Is(s.outcome, pipeline.ErrBarred) {
		err = s.passBar(ctx, w)
	}
	return err
}

func (s *stream) hasNews(now pipeline.Status) bool {
	then := s.reported
	return time.Since(s.reportedAt) >= reportInterval || now.State != then.State || now.Reason != then.Reason ||
		now.LastCommand != then.LastCommand || now.Revision != then.Revision || now.Unrouted != then.Unrouted || len(now.WantedTopics) != len(then.WantedTopics) || !slices.EqualFunc(now.Tables, then.Tables, connectors.TableStatus.Equal)
}

func (s *stream) save(ctx context.Context, w *Worker, status pipeline.Status) error {
	if status.Written != s.reported.Written {
		if err := w.store.RecordWritten(ctx, s.id, status.Written.Bytes, status.Written.Events); err != nil {
			return err
		}
	}
	if status.State == connectors.NeedsCopy {
		_, err := w.store.DeclareGap(ctx, s.tenant, s.id, s.epoch, status.Reason)
		return err
	}
	report := store.ReportStatusParams{
		ID: s.id, Epoch: s.epoch, WorkerID: w.id, State: status.State, Reason: store.FitText(status.Reason), RowData: store.FitText(status.RowData),
		Measured: !status.Slot.MeasuredAt.Equal(s.reported.Slot.MeasuredAt), Slot: status.Slot, Copy: status.Copy,
		ReportedRevision: s.revision, RunningRevision: status.Revision, AppliedCommand: status.LastCommand, Tables: status.Tables,
		TablesChanged: status.Tables != nil && (s.reported.Tables == nil || !slices.EqualFunc(status.Tables, s.reported.Tables, connectors.TableStatus.Equal)),
	}
	if !status.CurrentAsOf.IsZero() {
		const century = 100 * 365 * 24 * time.Hour // the source's clock can say anything
		report.LagSeconds = new(min(max(time.Since(status.CurrentAsOf), 0), century).Seconds())
	}
	err := w.store.ReportStatus(ctx, report)
	if err == nil && status.LastCommand != s.reported.LastCommand {
		err = w.store.DeleteAppliedCommands(ctx, s.id, status.LastCommand)
	}
	switch {
	case err == nil && len(status.WantedTopics) > 0:
		return w.store.WantTopics(ctx, s.id, s.revision, status.WantedTopics)
	case err != nil || !status.CatalogPolled:
		return err
	case status.Unrouted != "":
		return w.store.NoteUnrouted(ctx, s.id, s.revision, status.Unrouted)
	case !s.reported.CatalogPolled || s.reported.Unrouted != "":
		return w.store.ForgetSkipped(ctx, s.id, s.revision)
	}
	return nil
}

// saveNotices tells each notice once, however often engines repeat it.
func (s *stream) saveNotices(ctx context.Context, w *Worker, notices []connectors.Notification) error {
	if len(notices) == 0 || notices[len(notices)-1].Serial <= s.lastNotice {
		return nil
	}
	last := notices[len(notices)-1].Serial
	if err := w.store.InTransaction(ctx, func(q *store.Queries) error {
		c, err := q.LockConnector(ctx, s.id)
		if err != nil || c.Epoch != s.epoch || c.LastNotification >= last {
			return err
		}
		for _, notice := range notices {
			if notice.Serial <= c.LastNotification || slices.Contains(chatty, notice.Kind) && !s.chatter.Allow() {
				continue
			}
			if err = q.Record(ctx, s.tenant.About(s.name).Tell(notice.Kind, "%s", notice.Message)); err == nil && notice.Verification != nil {
				err = q.FinishVerification(ctx, s.id, notice.Verification.ID, notice.Verification)
			}
			if err != nil {
				return err
			}
		}
		return q.SetLastNotification(ctx, s.id, last)
	}); err != nil {
		return err
	}
	s.lastNotice = last
	s.engine.Acknowledge(last)
	return nil
}

// finish records that the connector has made the copy that it was for, or is drained.
func (s *stream) finish(ctx context.Context, w *Worker, status pipeline.Status) error {
	return w.store.InTransaction(ctx, func(q *store.Queries) error {
		if marked, err := q.MarkFinished(ctx, s.id, s.revision, status.Tables); err != nil || !marked {
			return err
		}
		return errors.Join(q.RecordWritten(ctx, s.id, status.Written.Bytes, status.Written.Events), q.CancelCommands(ctx, string(s.id)))
	})
}

// passBar does nothing if a request has barred the stream. If none has, the control database has forgotten it.
func (s *stream) passBar(ctx context.Context, w *Worker) error {
	return w.store.InTransaction(ctx, func(q *store.Queries) error {
		if passed, err := q.OverrideStop(ctx, s.id, s.generation); err != nil || !passed {
			return err
		}
		return q.Record(ctx, s.tenant.About(s.name).Tell(tenants.DriftFound,
			"Headgate's own database was restored to before this connector was last stopped. It runs again; pause it if that is not meant.").AtMostEvery(time.Hour))
	})
}

package dataplane

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/pipeline"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

const (
	// reportInterval is how often a stream's figures are saved. Any other change is saved at the next pass.
	reportInterval = 3 * time.Second
	// rateLimitedBurst is how many notifications of the rate-limited kinds are saved at once.
	// Beyond that, one a second is saved and the others are dropped.
	rateLimitedBurst = 200
)

// rateLimitedKinds are the notifications that a source can cause at any rate.
// No alert is among them, since an alert must never be dropped.
var rateLimitedKinds = []tenants.Kind{
	tenants.SignalLogged,
	tenants.SignalRefused,
	tenants.TableTruncated,
	tenants.SchemaChanged,
	tenants.CopyChanged,
	tenants.TableChecked,
}

// reporter saves one stream's status in the control database. It remembers only what it has saved in full, so
// whatever fails is tried again by the next report.
type reporter struct {
	store    statusStore
	workerID string

	saved            pipeline.Status
	savedAt          time.Time
	lastNotification int64
	limiter          *rate.Limiter
}

func newReporter(db statusStore, workerID string) *reporter {
	return &reporter{store: db, workerID: workerID, limiter: rate.NewLimiter(1, rateLimitedBurst)}
}

// report saves what is new in the stream's status, and how the stream has ended if it has.
func (r *reporter) report(ctx context.Context, s *stream) error {
	// In this order, the status of a stream that has ended is its last.
	ended := s.ended()
	status := s.pipeline.Status()

	if err := r.saveNotifications(ctx, s, status.Notifications); err != nil {
		return fmt.Errorf("save notifications: %w", err)
	}
	isDue := ended || time.Since(r.savedAt) >= reportInterval || r.hasChanged(status)
	if status.State != "" && isDue {
		if err := r.saveStatus(ctx, s, status); err != nil {
			return err
		}
		r.saved = status
		r.savedAt = time.Now()
	}
	if !ended {
		return nil
	}
	if err := r.saveOutcome(ctx, s, status); err != nil {
		return fmt.Errorf("save outcome: %w", err)
	}
	return nil
}

// hasChanged reports whether the status differs from the saved one in more than its figures.
func (r *reporter) hasChanged(status pipeline.Status) bool {
	return status.State != r.saved.State ||
		status.Reason != r.saved.Reason ||
		status.LastCommand != r.saved.LastCommand ||
		status.Revision != r.saved.Revision ||
		status.Unrouted != r.saved.Unrouted ||
		len(status.WantedTopics) != len(r.saved.WantedTopics) ||
		!r.hasSavedTables(status)
}

func (r *reporter) hasSavedTables(status pipeline.Status) bool {
	return slices.EqualFunc(status.Tables, r.saved.Tables, connectors.TableStatus.Equal)
}

func (r *reporter) saveStatus(ctx context.Context, s *stream, status pipeline.Status) error {
	if status.Written != r.saved.Written {
		if err := r.store.RecordWritten(ctx, s.id, status.Written.Bytes, status.Written.Events); err != nil {
			return fmt.Errorf("record usage: %w", err)
		}
	}
	if status.State == connectors.NeedsCopy {
		if _, err := r.store.DeclareGap(ctx, s.tenant, s.id, s.epoch, status.Reason); err != nil {
			return fmt.Errorf("declare gap: %w", err)
		}
		return nil
	}
	if err := r.store.ReportStatus(ctx, r.statusRow(s, status)); err != nil {
		return fmt.Errorf("report status: %w", err)
	}
	if status.LastCommand != r.saved.LastCommand {
		if err := r.store.DeleteAppliedCommands(ctx, s.id, status.LastCommand); err != nil {
			return fmt.Errorf("delete commands: %w", err)
		}
	}
	if err := r.requestUpdate(ctx, s, status); err != nil {
		return fmt.Errorf("request update: %w", err)
	}
	return nil
}

func (r *reporter) statusRow(s *stream, status pipeline.Status) store.ReportStatusParams {
	// Tables is nil until the pipeline has read a checkpoint. Its first list is saved even if it is empty.
	tablesAreNews := r.saved.Tables == nil || !r.hasSavedTables(status)
	row := store.ReportStatusParams{
		ID:               s.id,
		Epoch:            s.epoch,
		WorkerID:         r.workerID,
		State:            status.State,
		Reason:           store.FitText(status.Reason),
		RowData:          store.FitText(status.RowData),
		Measured:         !status.Slot.MeasuredAt.Equal(r.saved.Slot.MeasuredAt),
		Slot:             status.Slot,
		Copy:             status.Copy,
		ReportedRevision: s.revision,
		RunningRevision:  status.Revision,
		AppliedCommand:   status.LastCommand,
		Tables:           status.Tables,
		TablesChanged:    status.Tables != nil && tablesAreNews,
	}
	if !status.CurrentAsOf.IsZero() {
		// The time comes from the source's clock, which can say anything.
		const century = 100 * 365 * 24 * time.Hour
		lag := min(max(time.Since(status.CurrentAsOf), 0), century)
		row.LagSeconds = new(lag.Seconds())
	}
	return row
}

// requestUpdate passes on to the connector's workflow what the pipeline lacks: topics for records or for tables.
func (r *reporter) requestUpdate(ctx context.Context, s *stream, status pipeline.Status) error {
	switch {
	case len(status.WantedTopics) > 0:
		return r.store.WantTopics(ctx, s.id, s.revision, status.WantedTopics)
	case !status.CatalogPolled:
		return nil
	case status.Unrouted != "":
		return r.store.NoteUnrouted(ctx, s.id, s.revision, status.Unrouted)
	case !r.saved.CatalogPolled || r.saved.Unrouted != "":
		// This is the first report that every table has a topic.
		return r.store.ForgetSkipped(ctx, s.id, s.revision)
	default:
		return nil
	}
}

// saveNotifications records the pipeline's notifications, and only then lets it forget them.
func (r *reporter) saveNotifications(ctx context.Context, s *stream, notifications []connectors.Notification) error {
	if len(notifications) == 0 {
		return nil
	}
	last := notifications[len(notifications)-1].Serial
	if last <= r.lastNotification {
		return nil
	}
	err := r.store.RecordNotifications(ctx, store.NotificationBatch{
		ID:            s.id,
		Epoch:         s.epoch,
		Subject:       s.tenant.About(s.name),
		Notifications: notifications,
		Admit: func(n connectors.Notification) bool {
			return !slices.Contains(rateLimitedKinds, n.Kind) || r.limiter.Allow()
		},
	})
	if err != nil {
		return err
	}
	r.lastNotification = last
	s.pipeline.Acknowledge(last)
	return nil
}

// saveOutcome records the two ends of a stream that change its connector's phase.
func (r *reporter) saveOutcome(ctx context.Context, s *stream, status pipeline.Status) error {
	switch {
	case errors.Is(s.outcome, pipeline.ErrFinished):
		return r.store.FinishStream(ctx, s.id, s.revision, status.Tables, status.Written)
	case errors.Is(s.outcome, pipeline.ErrBarred):
		entry := s.tenant.About(s.name).Tell(tenants.DriftFound,
			"Headgate's own database was restored to before this connector was last stopped. "+
				"It runs again; pause it if that is not meant.")
		return r.store.OverrideStop(ctx, s.id, s.generation, entry.AtMostEvery(time.Hour))
	default:
		return nil
	}
}

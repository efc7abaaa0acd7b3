package dataplane

import (
	"context"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/engine"
	"github.com/headgate-cdc/headgate/internal/store"
)

// reportInterval is how often the figures are saved. A change of state is saved at the next pass.
const reportInterval = 3 * time.Second

// stream is one leased connector. Only the worker's own goroutine uses it.
type stream struct {
	id       connectors.ID
	epoch    int64
	tenant   store.Tenant
	terms    string // of the tenancy that it started under
	status   func() engine.Status
	cancel   context.CancelFunc
	done     chan struct{}
	stopping bool

	reported   engine.Status
	reportedAt time.Time
}

func (w *Worker) start(ctx context.Context, t *tenancy, c store.Connector) *stream {
	ctx, cancel := context.WithCancel(ctx)
	s := &stream{id: c.ID, epoch: c.Epoch, tenant: t.tenant, terms: t.terms(), cancel: cancel, done: make(chan struct{})}
	log := w.log.With("tenant", t.tenant.Name, "connector", c.Name)
	config, err := w.access.EngineConfig(t.tenant, t.writer, c, w.log)
	if err != nil {
		log.ErrorContext(ctx, "secrets unreadable", "error", err)
		s.status = func() engine.Status {
			return engine.Status{State: connectors.Blocked, Reason: "The worker cannot decrypt the connector's secrets. Ask the operator to check its encryption keys."}
		}
		context.AfterFunc(ctx, func() { close(s.done) })
		return s
	}

	config.Share = t.share
	e := engine.New(config)
	s.status = e.Status
	go func() {
		defer w.wakeUp()
		defer close(s.done)
		defer cancel()
		log.InfoContext(ctx, "stream started")
		if err := e.Run(ctx); err != nil {
			log.WarnContext(ctx, "stream ended", "error", err)
		} else {
			log.InfoContext(ctx, "stream stopped")
		}
	}()
	return s
}

func (s *stream) stop() {
	s.stopping = true
	s.cancel()
}

func (s *stream) ended() bool {
	select {
	case <-s.done:
		return true
	default:
		return false
	}
}

// report only logs a failure: one connector's status must not hold up the leases of all.
func (s *stream) report(ctx context.Context, w *Worker) {
	status := s.status()
	unchanged := status.State == s.reported.State && status.Reason == s.reported.Reason
	if status.State == "" || unchanged && time.Since(s.reportedAt) < reportInterval && !s.ended() {
		return
	}
	if err := s.save(ctx, w, status); err != nil {
		if ctx.Err() == nil {
			w.log.WarnContext(ctx, "status not saved", "id", s.id, "error", err)
		}
		return
	}
	s.reported, s.reportedAt = status, time.Now()
}

func (s *stream) save(ctx context.Context, w *Worker, status engine.Status) error {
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
		ID: s.id, WorkerID: w.id, State: status.State, Reason: store.Reason(status.Reason), RowData: store.Reason(status.RowData),
		Measured: !status.Slot.MeasuredAt.Equal(s.reported.Slot.MeasuredAt), Slot: status.Slot, Copy: status.Copy,
	}
	if !status.CurrentAsOf.IsZero() {
		const century = 100 * 365 * 24 * time.Hour // the source's clock can say anything
		report.LagSeconds = new(min(max(time.Since(status.CurrentAsOf), 0), century).Seconds())
	}
	return w.store.ReportStatus(ctx, report)
}

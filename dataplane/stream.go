package dataplane

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/pipeline"
	"github.com/headgate-cdc/headgate/internal/store"
)

// stream is one leased connector. Only the worker's own goroutine changes it.
type stream struct {
	id                          connectors.ID
	name                        string
	generation, epoch, revision int64
	tenant                      store.Tenant
	terms                       string // of the tenancy that it started under
	// engine is nil if the secrets cannot be read.
	engine   *pipeline.Pipeline
	cancel   context.CancelFunc
	done     chan struct{}
	outcome  error // once done
	stopping bool

	lastOrder, lastNotice int64
	chatter               *rate.Limiter
	reported              pipeline.Status
	reportedAt            time.Time
}

func (w *Worker) start(ctx context.Context, t *tenancy, c store.Connector, layout connectors.ResolvedSpec) *stream {
	ctx, cancel := context.WithCancel(ctx)
	s := &stream{
		id: c.ID, name: c.Name, generation: c.Generation, epoch: c.Epoch, revision: layout.Revision, tenant: t.tenant, terms: t.terms(),
		cancel: cancel, done: make(chan struct{}), lastOrder: c.AppliedCommand, chatter: rate.NewLimiter(1, chatterBurst),
	}
	log := w.log.With("tenant", t.tenant.Name, "connector", c.Name)
	config, err := w.access.EngineConfig(t.tenant, t.writer, c, layout, w.log)
	if err != nil {
		log.ErrorContext(ctx, "secrets unreadable", "error", err)
		context.AfterFunc(ctx, func() { close(s.done) })
		return s
	}

	config.Share, config.Buffers, config.LargeMessages = t.share, t.buffers, t.largeMessages
	s.engine = pipeline.New(config)
	go func() {
		defer w.wakeUp()
		defer close(s.done)
		defer cancel()
		log.InfoContext(ctx, "stream started")
		if s.outcome = s.engine.Run(ctx); s.outcome != nil && !errors.Is(s.outcome, pipeline.ErrFinished) {
			log.WarnContext(ctx, "stream ended", "error", s.outcome)
		} else {
			log.InfoContext(ctx, "stream stopped")
		}
	}()
	return s
}

func (s *stream) status() pipeline.Status {
	if s.engine == nil {
		return pipeline.Status{State: connectors.Blocked, Reason: "The worker cannot decrypt the connector's secrets. Ask the operator to check its encryption keys."}
	}
	return s.engine.Status()
}

// passOrders holds back, while the layout is changing, any order that may be for a table that it brings, and all after that one.
func (s *stream) passOrders(ctx context.Context, w *Worker, lease store.ConnectorLeasesRow) error {
	if s.engine == nil || lease.LastCommand <= s.lastOrder {
		return nil
	}
	orders, err := w.store.Commands(ctx, s.id)
	if i := slices.IndexFunc(orders, func(o connectors.Command) bool {
		return o.Serial > lease.LastCommand || o.Serial > s.lastOrder && lease.StoredPhase.Updating() && (o.Type == connectors.ExecuteSnapshot || o.Type == connectors.Verify)
	}); i >= 0 {
		orders = orders[:i]
	}
	if len(orders) > 0 {
		s.engine.Submit(orders...)
		s.lastOrder = orders[len(orders)-1].Serial
	}
	return err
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

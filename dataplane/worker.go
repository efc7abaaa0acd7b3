// Package dataplane is the worker: it leases connectors from the control database, runs an engine
// for each, and reports their status.
//
// Leases only decide who works. Safety comes from Kafka's fencing, so a worker that cannot reach
// the control database simply streams on.
package dataplane

import (
	"context"
	"log/slog"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/quota"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/internal/lib/build"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

const (
	passInterval = time.Second
	passTimeout  = store.LeaseTimeout / 2
	// connectorTimeout is how much of a pass one connector's work may take, as when its row is locked.
	connectorTimeout = passTimeout / 3
	// concurrentReports leaves a connection of the smallest pool for others.
	concurrentReports = 3
	// settleTime is how long a worker must have been in touch before it ends others' leases. After
	// an outage of the control database, they need a moment to be heard again.
	settleTime = 3 * passInterval

	// largeMessageMemory lets a stream hold one of the largest size, and its look-up another.
	largeMessageMemory = 6 * pgdb.MaxMessageBytes
)

// Worker is one process of the data plane.
type Worker struct {
	id, host string
	store    *store.Store
	access   Access
	// buffers and largeMessages are apart, so that no number of backlogs can keep a large row out.
	buffers, largeMessages *quota.Memory
	log                    *slog.Logger

	wake         chan struct{}
	streams      map[connectors.ID]*stream
	tenancies    map[tenants.ID]*tenancy
	inTouchSince time.Time
	lastPass     atomic.Pointer[passOutcome]
}

// UsualBufferMemory lets a few connectors at a time fill their whole buffers.
const UsualBufferMemory = 128 * tenants.MiB

// NewWorker returns a worker that has yet to run. bufferMemory is for the rows that its streams have read and Kafka does not have yet.
func NewWorker(db *store.Store, access Access, bufferMemory tenants.Size, log *slog.Logger) *Worker {
	id := secret.NewID()
	host, _ := os.Hostname()
	w := &Worker{
		id: id, host: host, store: db, access: access, log: log.With("worker", id), wake: make(chan struct{}, 1), streams: map[connectors.ID]*stream{},
		buffers: quota.NewMemory(bufferMemory), largeMessages: quota.NewMemory(largeMessageMemory),
	}
	w.lastPass.Store(&passOutcome{err: errNotJoined})
	return w
}

// Run works until ctx ends. It then stops its streams and gives up its leases, so that other workers take them at once.
// It fails only before it has taken any.
func (w *Worker) Run(ctx context.Context) error {
	if err := w.awaitFitness(ctx); err != nil {
		return err
	}
	var listener sync.WaitGroup
	listener.Go(func() { w.store.Listen(ctx, store.LeaseChanges, w.wakeUp) })
	defer listener.Wait()

	for tick := time.Tick(passInterval); ctx.Err() == nil; {
		err := w.pass(ctx)
		w.lastPass.Store(&passOutcome{err, slices.Collect(maps.Values(w.streams))})
		if err != nil && ctx.Err() == nil {
			if !w.inTouchSince.IsZero() || len(w.streams) == 0 {
				w.log.WarnContext(ctx, "control database unavailable; running streams go on", "error", err)
			}
			w.inTouchSince = time.Time{}
		}
		select {
		case <-ctx.Done():
		case <-tick:
		case <-w.wake:
		}
	}

	for _, s := range w.streams {
		<-s.done
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), passTimeout)
	defer cancel()
	if err := w.store.DeleteWorker(ctx, w.id); err != nil {
		w.log.WarnContext(ctx, "leases not given up; they will expire", "error", err)
	}
	return nil
}

func (w *Worker) wakeUp() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// pass brings the streams in line with the leases, once. Streams that it starts run until lifetime ends.
func (w *Worker) pass(lifetime context.Context) error {
	ctx, cancel := context.WithTimeout(lifetime, passTimeout)
	defer cancel()
	if err := w.heartbeat(ctx); err != nil {
		return err
	}
	w.releaseEnded(ctx)
	share, err := w.claimShare(ctx)
	if err != nil {
		return err
	}
	if err := w.follow(ctx, lifetime, share); err != nil {
		return err
	}
	var reports errgroup.Group
	reports.SetLimit(concurrentReports)
	for _, s := range w.streams {
		reports.Go(func() error {
			s.report(ctx, w)
			return nil
		})
	}
	return reports.Wait()
}

// attend does some work for one connector, within a part of the pass's time. It only logs a failure,
// so that one connector holds up no other. The next pass tries again.
func (w *Worker) attend(ctx context.Context, id connectors.ID, work func(context.Context) error) {
	bounded, cancel := context.WithTimeout(ctx, connectorTimeout)
	defer cancel()
	if err := work(bounded); err != nil && ctx.Err() == nil {
		w.log.WarnContext(ctx, "lease not attended to", "connector_id", id, "error", err)
	}
}

func (w *Worker) heartbeat(ctx context.Context) error {
	if err := w.store.Heartbeat(ctx, w.id, w.host, build.Version); err != nil {
		return err
	}
	if w.inTouchSince.IsZero() {
		w.inTouchSince = time.Now()
	}
	if time.Since(w.inTouchSince) < settleTime {
		return nil
	}
	return w.store.ExpireWorkers(ctx, store.LeaseTimeout)
}

// releaseEnded gives up the leases of streams that have ended. One that was fenced can thus start again only under a fresh lease.
func (w *Worker) releaseEnded(ctx context.Context) {
	for id, s := range w.streams {
		if !s.ended() {
			continue
		}
		s.report(ctx, w) // if a gap goes untold, the next lease finds it again
		w.attend(ctx, id, func(ctx context.Context) error {
			err := w.store.ReleaseLease(ctx, store.ConnectorLease, string(id), w.id)
			if err == nil {
				delete(w.streams, id)
			}
			return err
		})
	}
}

func (w *Worker) claimShare(ctx context.Context) (int, error) {
	loads, err := w.store.WorkerLoads(ctx)
	if err != nil {
		return 0, err
	}
	runnable, err := w.store.CountRunnable(ctx)
	if err != nil {
		return 0, err
	}
	share := fairShare(w.id, loads, int(runnable))
	if room := share - len(w.streams); room > 0 {
		err = w.store.ClaimLeases(ctx, w.id, int32(room))
	}
	return share, err
}

// follow starts a stream for each new lease, and stops those that are lost, unwanted, outdated or beyond our share.
func (w *Worker) follow(ctx, lifetime context.Context, share int) error {
	leases, err := w.store.ConnectorLeases(ctx, w.id)
	if err != nil {
		return err
	}
	w.refreshTenancies(ctx, leases)
	kept := map[connectors.ID]bool{}
	for _, lease := range leases {
		s, t := w.streams[lease.ID], w.tenancies[lease.TenantID]
		switch wanted := lease.StoredPhase.Runnable() && len(kept) < share; {
		case s != nil:
			if wanted && !s.stopping && s.epoch == lease.Epoch && s.revision == lease.ResolvedRevision && t != nil && s.terms == t.terms() {
				kept[lease.ID] = true
				w.attend(ctx, lease.ID, func(ctx context.Context) error { return s.passOrders(ctx, w, lease) })
			}
		case !wanted:
			w.attend(ctx, lease.ID, func(ctx context.Context) error { return w.store.ReleaseLease(ctx, store.ConnectorLease, string(lease.ID), w.id) })
		case t != nil:
			w.attend(ctx, lease.ID, func(ctx context.Context) error { return w.startLeased(ctx, lifetime, t, lease.ID) })
			if w.streams[lease.ID] != nil {
				kept[lease.ID] = true
			}
		}
	}
	for id, s := range w.streams {
		if !kept[id] {
			s.stop()
		}
	}
	return nil
}

// startLeased starts a connector's stream, unless the connector has stopped being runnable.
func (w *Worker) startLeased(ctx, lifetime context.Context, t *tenancy, id connectors.ID) error {
	// In this order, the layout is at least as new as the generation that lets it run.
	row, err := w.store.ConnectorWithTenant(ctx, id)
	if err != nil || !row.Connector.Phase().Runnable() {
		return err
	}
	layout, err := w.store.ResolvedSpec(ctx, id)
	if err != nil {
		return err
	}
	w.streams[id] = w.start(lifetime, t, row.Connector, layout)
	return nil
}

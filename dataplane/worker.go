// Package dataplane is the worker: it leases connectors from the control database, runs a pipeline for each, and
// reports their status.
package dataplane

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/managed"
	"github.com/headgate-cdc/headgate/dataplane/pipeline"
	"github.com/headgate-cdc/headgate/dataplane/quota"
	"github.com/headgate-cdc/headgate/internal/lib/build"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

const (
	passInterval = time.Second
	passTimeout  = store.LeaseTimeout / 2
	// connectorTimeout is how much of a pass the work for one connector may take, as when its row is locked.
	connectorTimeout = passTimeout / 3
	// concurrentReports leaves one connection of the smallest pool free for other queries.
	concurrentReports = 3
	// expiryDelay is how long a worker must have reached the control database before it ends other workers' leases.
	// After an outage of that database, the others need a moment to send their heartbeats.
	expiryDelay = 3 * passInterval

	// largeMessageMemory is six of the largest messages that a source may send. That lets a stream hold one of them,
	// and its look-up hold another.
	largeMessageMemory = 768 * tenants.MiB
)

// UsualBufferMemory lets a few connectors at a time fill their whole buffers.
const UsualBufferMemory = 128 * tenants.MiB

// Worker is one process of the data plane.
//
// It works in passes: once a second, and whenever the control database or one of its streams wakes it. A pass sends a
// heartbeat, gives up the leases of streams that have ended, claims leases up to the worker's share, starts and stops
// streams to match, and reports each stream's status. Only the goroutine in Run changes the worker.
//
// Leases only decide who works. Safety comes from Kafka's fencing, so a pass that fails changes nothing, and a worker
// that cannot reach the control database simply streams on.
type Worker struct {
	id, host string
	store    controlDatabase
	access   managed.Access
	// buffers and largeMessages are separate budgets, so that no number of backlogs can keep a large row out.
	buffers, largeMessages *quota.Memory
	log                    *slog.Logger
	newPipeline            func(pipeline.Config) runner

	wake    chan struct{}
	streams map[connectors.ID]*stream
	tenants map[tenants.ID]*tenantState
	// connectedSince is when the present run of successful passes began, or zero.
	connectedSince time.Time
	lastPass       atomic.Pointer[passOutcome]
}

// NewWorker returns a worker that has yet to run.
// bufferMemory is for the rows that its streams have read and that Kafka does not have yet.
func NewWorker(db *store.Store, access managed.Access, bufferMemory tenants.Size, log *slog.Logger) *Worker {
	id := secret.NewID()
	host, _ := os.Hostname()
	w := &Worker{
		id:            id,
		host:          host,
		store:         db,
		access:        access,
		buffers:       quota.NewMemory(bufferMemory),
		largeMessages: quota.NewMemory(largeMessageMemory),
		log:           log.With("worker", id),
		newPipeline:   func(config pipeline.Config) runner { return pipeline.New(config) },
		wake:          make(chan struct{}, 1),
		streams:       map[connectors.ID]*stream{},
	}
	w.lastPass.Store(&passOutcome{err: errNotJoined})
	return w
}

// Run works until ctx ends. It then stops its streams and gives up its leases, so that other workers take them at once.
// It can fail only before it has taken any.
func (w *Worker) Run(ctx context.Context) error {
	if err := w.awaitServices(ctx); err != nil {
		return err
	}
	var listener sync.WaitGroup
	listener.Go(func() { w.store.Listen(ctx, store.LeaseChanges, w.wakeUp) })
	defer listener.Wait()

	tick := time.Tick(passInterval)
	for ctx.Err() == nil {
		w.runPass(ctx)
		select {
		case <-ctx.Done():
		case <-tick:
		case <-w.wake:
		}
	}
	w.leave(context.WithoutCancel(ctx))
	return nil
}

func (w *Worker) wakeUp() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// runPass makes one pass, and publishes its outcome.
func (w *Worker) runPass(ctx context.Context) {
	err := w.pass(ctx)
	w.lastPass.Store(&passOutcome{err: err, streams: slices.Collect(maps.Values(w.streams))})
	if err == nil || ctx.Err() != nil {
		return
	}
	outageBegins := !w.connectedSince.IsZero()
	if outageBegins || len(w.streams) == 0 {
		w.log.WarnContext(ctx, "control database unavailable; running streams go on", "error", err)
	}
	w.connectedSince = time.Time{}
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
	if err := w.matchLeases(ctx, lifetime, share); err != nil {
		return err
	}

	var reports errgroup.Group
	reports.SetLimit(concurrentReports)
	for _, s := range w.streams {
		reports.Go(func() error {
			w.report(ctx, s)
			return nil
		})
	}
	return reports.Wait()
}

func (w *Worker) heartbeat(ctx context.Context) error {
	if err := w.store.Heartbeat(ctx, w.id, w.host, build.Version); err != nil {
		return fmt.Errorf("send heartbeat: %w", err)
	}
	if w.connectedSince.IsZero() {
		w.connectedSince = time.Now()
	}
	if time.Since(w.connectedSince) < expiryDelay {
		return nil
	}
	if err := w.store.ExpireWorkers(ctx, store.LeaseTimeout); err != nil {
		return fmt.Errorf("expire workers: %w", err)
	}
	return nil
}

// report saves a stream's status. It only logs a failure: one connector's status must not hold up the leases of all.
func (w *Worker) report(ctx context.Context, s *stream) {
	bounded, cancel := context.WithTimeout(ctx, connectorTimeout)
	defer cancel()
	if err := s.reporter.report(bounded, s); err != nil && ctx.Err() == nil {
		w.log.WarnContext(ctx, "status not saved", "tenant", s.tenant.Name, "connector", s.name, "error", err)
	}
}

// leave waits for the streams, whose context has ended, and then gives up all leases at once.
func (w *Worker) leave(ctx context.Context) {
	for _, s := range w.streams {
		<-s.done
	}
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	if err := w.store.DeleteWorker(ctx, w.id); err != nil {
		w.log.WarnContext(ctx, "leases not given up; they will expire", "error", err)
	}
}

// Package pipeline is the engine, which joins the stages. It streams one PostgreSQL database into Kafka, exactly once. It needs nothing but
// the two: all that it must remember is in a checkpoint, committed with the records.
package pipeline

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"runtime/debug"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/dataplane/quota"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/tenants"
)

// Config describes one connector.
type Config struct {
	Adapter           source.Adapter
	Source            connectors.Source
	Dial              func(ctx context.Context, network, address string) (net.Conn, error)
	Slot, Publication string
	Resolved          connectors.ResolvedSpec
	// Registry is the spec's, with its password. SchemaTopic stands in if it is empty.
	Registry, SchemaTopic string
	// Until, unless it is empty, is a position in the source's own notation. Run ends once the stream is past it and nothing else is left to do.
	Until string

	// Destination, unless it is nil, stands in for Kafka.
	Destination Destination
	Kafka       kafka.Cluster
	// CheckpointTopic is compacted and has one partition.
	CheckpointTopic string
	// Generation is compared with Stop's.
	Generation int64
	// Epoch rises when the connector begins anew after a gap. Initialize replaces an earlier epoch's checkpoint.
	Epoch int64
	// Attach has Initialize go on from an epoch that was drained, with no copy.
	Attach bool

	MaxRecordBytes int
	// BufferBytes bounds the records that wait to be sent, beside as many on their way. A larger source transaction is split.
	BufferBytes int
	// Buffers holds those, chunks and look-ups to the tenant's part of the worker's memory, and LargeMessages the
	// source's largest rows. Nil is no limit.
	Buffers, LargeMessages *quota.Account
	// Share holds the engine to a tenant's storage limit and write rate. Nil is no limit.
	Share *quota.Share

	Log *slog.Logger
}

// DefaultBufferBytes is the BufferBytes that suits most.
const DefaultBufferBytes = 8 << 20

// Pipeline runs one connector.
type Pipeline struct {
	config  Config
	course  func(connectors.Route) connectors.Routing
	status  monitor
	mailbox mailbox
	// gaveWay says that the last consistent copy did.
	gaveWay bool
}

// New returns an engine for a connector that has been through Initialize.
func New(config Config) *Pipeline {
	if config.Share == nil {
		config.Share = quota.NewShare(tenants.Namespace{}, nil)
	}
	return &Pipeline{config: config, course: config.Resolved.Routings()}
}

// Status may be called at any time, from any goroutine.
func (e *Pipeline) Status() Status { return e.status.get() }

const (
	firstPause   = 500 * time.Millisecond
	longestPause = 10 * time.Second
)

// Run streams until ctx ends, and then returns nil. After any error it starts again from the
// checkpoint, but for three: ErrFinished, kafka.ErrFenced, and a connectors.Halt whose state is NeedsCopy.
// At ErrBadRecord, and while Status.Wanted names a topic, it waits to be replaced.
func (e *Pipeline) Run(ctx context.Context) error {
	pause := firstPause
	for {
		began := time.Now()
		err := contain(func() error { return e.attempt(ctx) })()
		switch {
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, kafka.ErrFenced) || errors.Is(err, ErrFinished):
			return err
		case connectors.IsGap(err):
			e.status.halt(err)
			return err
		}
		e.status.halt(err)
		if full, ok := quota.AsFull(err); ok {
			e.config.Log.InfoContext(ctx, "stream waits for storage")
			e.awaitRoom(ctx, full.Need)
			continue
		}
		if wanted, ok := errors.AsType[wantedTopics](err); ok {
			e.status.want(wanted)
			<-ctx.Done()
			return nil
		}
		e.status.interrupted()
		e.config.Log.WarnContext(ctx, "stream interrupted", "error", err)

		// Trying again would only read the rows before the bad one again, or fence an engine that has the later layout.
		if errors.Is(err, ErrBadRecord) || errors.Is(err, errOutdated) {
			<-ctx.Done()
		}
		if time.Since(began) > 3*kafka.Patience {
			pause = firstPause
		}
		if !sleep(ctx, pause/2+rand.N(pause/2)) { //nolint:gosec // Jitter.
			return nil
		}
		pause = min(2*pause, longestPause)
	}
}

// contain turns a panic into an error, so that what one tenant's server sends cannot end the process.
func contain(f func() error) func() error {
	return func() (err error) {
		defer func() {
			if r := recover(); r != nil {
				err = fmt.Errorf("panic: %v\n%s", r, debug.Stack())
			}
		}()
		return f()
	}
}

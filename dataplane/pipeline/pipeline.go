// Package pipeline streams one database into Kafka, exactly once. It needs nothing but the two: all that it must
// remember is in a checkpoint, which is committed with the records. It knows no kind of database, and reaches its own
// through the interfaces of package source.
//
// This package joins the parts, each of which is a package below it:
//
//	checkpoint  what is remembered, and its stored form
//	plan        what each table needs, decided without I/O
//	buffer      records between the reader and the writer, and when they are committed
//	emit        changes into records, with the checkpoint that is true of them
//	schedule    work beside the stream, and the tasks by which its results enter it
//	catalog     polls of the source's catalog
//	snapshot    consistent and incremental snapshots
//	repair      comparisons of tables with their topics, and corrections
package pipeline

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/emit"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/schedule"
	"github.com/headgate-cdc/headgate/dataplane/quota"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/internal/lib/retry"
	"github.com/headgate-cdc/headgate/tenants"
)

// Config describes one connector.
type Config struct {
	// ID names what the connector keeps on its source.
	ID connectors.ID
	// Adapter is the one for Source, which has its secrets. Dial makes every connection to it and to Registry.
	Adapter source.Opener
	Source  connectors.Source
	Dial    source.DialFunc

	Resolved connectors.ResolvedSpec
	// Registry is the URL of the spec's schema registry, with its password. If it is empty, schemas go to SchemaTopic.
	Registry, SchemaTopic string
	// Until, unless it is empty, is a position in the source's own notation.
	// Run ends once the stream is past it and nothing else is left to do.
	Until string

	// OpenDestination, unless it is nil, stands in for Kafka. It is called for each attempt.
	OpenDestination func(ctx context.Context) (Destination, error)
	Kafka           kafka.Cluster
	// CheckpointTopic is compacted and has one partition.
	CheckpointTopic string
	// Generation is compared with the one that Stop was given.
	Generation int64
	// Epoch rises when the connector begins anew after a gap. Initialize replaces an earlier epoch's checkpoint.
	Epoch int64
	// Attach has Initialize go on from an epoch that was drained, with no snapshot.
	Attach bool

	MaxRecordBytes int
	// BufferBytes bounds the records that wait to be sent, beside as many on their way.
	// A larger source transaction is split over several Kafka transactions.
	BufferBytes int
	// Buffers holds those records, and the rows that are held back, to the tenant's part of the worker's memory.
	// LargeMessages does so for the source's largest rows. Nil is no limit.
	Buffers, LargeMessages *quota.Account
	// Share holds the pipeline to a tenant's storage limit and write rate. Nil is no limit.
	Share *quota.Share

	Log *slog.Logger
}

// DefaultBufferBytes is the BufferBytes that suits most connectors.
const DefaultBufferBytes = 8 << 20

// ErrFinished says that the pipeline has done all that it was to do: see Config.Until, snapshot.mode and
// connectors.Drain.
var ErrFinished = errors.New("finished")

// Pipeline runs one connector, as a series of attempts. An attempt goes like this:
//
//  1. Open the destination. That fences any earlier holder: its open transaction is aborted, and so is any later one.
//  2. Read the checkpoint.
//  3. Check that the source and the topics are still those that the checkpoint knows. Anything else is a gap.
//  4. Stream from the checkpoint's offset. One goroutine reads and encodes into a buffer, while another commits what is
//     there together with its checkpoint, and only then confirms that position to the source.
//
// Any error ends the attempt, and nothing of it is kept: the next one starts from what was committed. So a crash, a
// lost connection and a takeover by another worker are all the same case, and there is no other code for recovery.
type Pipeline struct {
	config  Config
	status  monitor
	mailbox mailbox
	// snapshotInterrupted is set when the last consistent snapshot stopped early, so that the application or the stream
	// need not wait for it. The remaining rows are then read incrementally.
	snapshotInterrupted bool
}

// New returns the pipeline of a connector that has been through Initialize.
func New(config Config) *Pipeline {
	if config.Share == nil {
		config.Share = quota.NewShare(tenants.Namespace{}, nil)
	}
	return &Pipeline{config: config}
}

// Status may be called at any time, from any goroutine.
func (p *Pipeline) Status() Status { return p.status.get() }

var backoff = retry.Policy{Pause: 500 * time.Millisecond, MaxPause: 10 * time.Second}

// Run streams until ctx ends, and then returns nil. After any error it starts again from the checkpoint, except after
// ErrFinished, kafka.ErrFenced and a gap, which it returns.
// Where only another Config can help, as at a record that cannot be sent, it waits for ctx to end.
func (p *Pipeline) Run(ctx context.Context) error {
	for failures := 0; ; {
		began := time.Now()
		err := schedule.Contain(func() error { return p.runAttempt(ctx) })
		switch {
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, kafka.ErrFenced) || errors.Is(err, ErrFinished):
			return err
		}
		p.status.setError(err)
		if gap, _ := errors.AsType[*connectors.StatusError](err); connectors.IsGap(err) {
			return gap
		}
		if full, ok := quota.AsFull(err); ok {
			p.config.Log.InfoContext(ctx, "stream waits for storage")
			p.awaitStorage(ctx, full.Need)
			continue
		}
		if wanted, ok := errors.AsType[wantedTopics](err); ok {
			p.status.setWantedTopics(wanted)
			<-ctx.Done()
			return nil
		}

		p.status.countInterruption()
		p.config.Log.WarnContext(ctx, "stream interrupted", "error", err)
		// Trying again would only read the rows before the bad one again, or fence a pipeline that has the later spec.
		if errors.Is(err, emit.ErrBadRecord) || errors.Is(err, errOutdated) {
			<-ctx.Done()
		}
		if time.Since(began) > 3*kafka.StallTimeout {
			failures = 0
		}
		if !backoff.Wait(ctx, failures) {
			return nil
		}
		failures++
	}
}

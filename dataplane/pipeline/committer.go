package pipeline

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/buffer"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/checkpoint"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/schedule"
	"github.com/headgate-cdc/headgate/dataplane/quota"
)

const (
	// stopGrace is how long a commit may take once the attempt is ending.
	stopGrace = 2 * time.Second
	// maxOpenTime is the age after which a Kafka transaction takes no further batch.
	// Over a slow link it would otherwise come near its timeout.
	maxOpenTime = 4 * buffer.MaxDelay
)

// committer is the writer's side of the buffer. It alone writes to the destination, from one goroutine at a time.
type committer struct {
	config      *Config
	destination Destination
	// store is the destination's, or nil.
	store  Store
	gate   *quota.Gate
	status *monitor

	// committed is the checkpoint that the destination holds.
	committed checkpoint.Checkpoint
	// sent is nil unless a Kafka transaction is open, and is then the checkpoint that can end it.
	sent     *checkpoint.Checkpoint
	openedAt time.Time
}

func newCommitter(config *Config, destination Destination, status *monitor) *committer {
	c := &committer{config: config, destination: destination, store: destination.Capabilities().Store, status: status}
	c.gate = c.newGate()
	return c
}

// newGate returns one for one goroutine.
func (c *committer) newGate() *quota.Gate {
	if c.store != nil {
		return quota.NewGate(c.config.Share, c.store.MeasureTopics)
	}
	return quota.NewGate(c.config.Share, func(context.Context, func(string) bool, ...string) (kafka.TopicSizes, error) {
		return kafka.TopicSizes{}, nil
	})
}

// run has fill write to a buffer in a goroutine of its own, and commits what it marks: up to the last mark, even if
// fill fails. It returns fill's error unless it has one of its own.
//
// This is the one place where a position is confirmed to the source, and the rule is: only the position of a
// checkpoint that has been committed. Idle positions take the same way. So the source is never ahead of the checkpoint,
// and if it is found there, somebody else has moved it.
func (c *committer) run(
	ctx context.Context, confirm func(event.Position), fill func(context.Context, *buffer.Buffer) error,
) error {
	committing, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(stopGrace, abandon) })()

	filling, stopFilling := context.WithCancel(ctx)
	memory := c.config.Buffers.Hold()
	defer memory.Release()
	records := buffer.New(c.gate.Buffer(c.config.BufferBytes), memory, filling.Done())
	var filler errgroup.Group
	filler.Go(func() error {
		defer records.Close()
		return schedule.Contain(func() error { return fill(filling, records) })
	})
	defer func() {
		stopFilling()
		_ = filler.Wait()
	}()

	for {
		batch, ok := records.Next()
		if !ok {
			return filler.Wait()
		}
		c.status.setOldestUncommitted(batch.Oldest)
		if err := c.write(committing, batch); err != nil {
			return err
		}
		confirm(c.committed.Position)

		records.SetLimit(c.gate.Buffer(c.config.BufferBytes))
		if oldest, open := records.Delivered(batch); open && batch.Commit {
			c.status.setRunning(c.gate.Slowed())
			c.status.setOldestUncommitted(oldest)
		}
	}
}

// write adds a batch to the open Kafka transaction, or begins one. None stays open while a limit holds the stream back.
func (c *committer) write(ctx context.Context, batch buffer.Batch) error {
	tally := batch.Records.Tally()
	if c.sent != nil && tally.Events > 0 && (!c.gate.AdmitsNow(tally) || time.Since(c.openedAt) > maxOpenTime) {
		if err := c.commitCheckpoint(ctx, *c.sent); err != nil {
			return err
		}
	}
	if c.sent == nil {
		if err := c.awaitLimits(ctx, tally); err != nil {
			return err
		}
		c.openedAt = time.Now()
	}

	batch.Checkpoint.Written = c.latest().Written.Plus(tally.Written)
	if batch.Commit {
		return c.commit(ctx, batch.Records, batch.Checkpoint)
	}
	if err := c.destination.Send(ctx, batch.Records); err != nil {
		return fmt.Errorf("send records: %w", err)
	}
	c.sent = &batch.Checkpoint
	c.spend()
	return nil
}

// latest returns the checkpoint that is true of all that the destination has been given.
func (c *committer) latest() checkpoint.Checkpoint {
	if c.sent != nil {
		return *c.sent
	}
	return c.committed
}

// commitCheckpoint commits one without further records.
func (c *committer) commitCheckpoint(ctx context.Context, cp checkpoint.Checkpoint) error {
	cp.Written = c.latest().Written
	return c.commit(ctx, nil, cp)
}

func (c *committer) commit(ctx context.Context, records format.Batches, cp checkpoint.Checkpoint) error {
	entries, err := cp.Encode(&c.committed)
	if err != nil {
		return err
	}
	if err := c.destination.Commit(ctx, records, entries...); err != nil {
		return fmt.Errorf("commit: %w", err)
	}
	cp.NoteCommitted()
	c.committed = cp
	c.sent = nil
	c.spend()
	c.status.setCommitted(cp)
	return nil
}

// spend counts the last write against the tenant's limits.
func (c *committer) spend() {
	if c.store != nil {
		c.gate.Spend(c.store.Stored())
	}
}

package pipeline

import (
	"context"
	"time"

	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/dataplane/quota"
	"github.com/headgate-cdc/headgate/internal/lib/retry"
	"github.com/headgate-cdc/headgate/tenants"
)

const (
	storageInterval = time.Second
	// storagePatience is how long we wait for storage while connected to the source.
	storagePatience = 10 * time.Second
	// snapshotPatience replaces it in a snapshot that would start its table over. It outlasts a few of Kafka's clean-ups.
	snapshotPatience = 15 * time.Minute
)

func isFull(err error) bool {
	_, full := quota.AsFull(err)
	return full
}

// awaitLimits waits until the tenant's limits let some records through. It waits for the write rate however long that
// takes: if the source shuts down meanwhile, the periodic inspection ends the attempt.
func (c *committer) awaitLimits(ctx context.Context, records format.Tally) error {
	if records.Events == 0 {
		return nil
	}
	if err := c.gate.AwaitTurn(ctx); err != nil {
		return err
	}
	waiting := retry.Policy{Pause: storageInterval, For: storagePatience, If: isFull}
	if progress := c.committed.Progress; progress.Rows > 0 && progress.Cursor == nil {
		waiting.For = snapshotPatience
	}
	return waiting.Do(ctx, func() error {
		err := c.gate.Admit(ctx, records)
		if isFull(err) {
			c.status.setError(err)
		}
		return err
	})
}

// awaitStorage waits, between two attempts, until need may be written or Kafka fails to say.
// It has a client of its own, since opening the destination would fence any pipeline that has taken over.
func (p *Pipeline) awaitStorage(ctx context.Context, need tenants.Size) {
	client, err := p.config.Kafka.Client()
	if err != nil {
		return
	}
	defer client.Close()
	measure := func(ctx context.Context, measured func(string) bool, among ...string) (kafka.TopicSizes, error) {
		return kafka.MeasureTopics(ctx, client, measured, among...)
	}
	gate := quota.NewGate(p.config.Share, measure)
	for retry.Sleep(ctx, 2*storageInterval) {
		err := gate.Reserve(ctx, need)
		if !isFull(err) {
			return
		}
		p.status.setError(err)
	}
}

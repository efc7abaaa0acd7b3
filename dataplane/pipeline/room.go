package pipeline

import (
	"context"
	"time"

	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/dataplane/quota"
	"github.com/headgate-cdc/headgate/tenants"
)

const (
	roomInterval = time.Second
	// roomPatience is how long we wait for room while connected to the source.
	roomPatience = 10 * time.Second
	// copyPatience replaces it in a copy that would start its table over. It outlasts a few of Kafka's clean-ups.
	copyPatience = 15 * time.Minute

	slowedReason = "The tenant's writeBytesPerSecond is slowing it."
)

// admit waits until the tenant's limits let the records through. It waits for the write rate however
// long that takes; if the source shuts down meanwhile, watch ends the session.
func (s *session) admit(ctx context.Context, records format.Tally) error {
	if records.Events == 0 {
		return nil
	}
	if err := s.gate.AwaitTurn(ctx); err != nil {
		return err
	}
	patience := roomPatience
	if s.committed.Copy.Rows > 0 && s.committed.Copy.Cursor == nil {
		patience = copyPatience
	}
	for began := time.Now(); ; {
		err := s.gate.Admit(ctx, records)
		if _, full := quota.AsFull(err); !full || time.Since(began) > patience {
			return err
		}
		s.status.halt(err)
		if !sleep(ctx, roomInterval) {
			return ctx.Err()
		}
	}
}

// awaitRoom waits, with the source let go, until need may be written or Kafka fails to say.
func (e *Pipeline) awaitRoom(ctx context.Context, need tenants.Size) {
	client, err := e.config.Kafka.Client()
	if err != nil {
		return
	}
	defer client.Close()
	gate := quota.NewGate(e.config.Share, func(ctx context.Context, measured func(string) bool, among ...string) (kafka.TopicSizes, error) {
		return kafka.MeasureTopics(ctx, client, measured, among...)
	})
	for sleep(ctx, 2*roomInterval) {
		err := gate.Reserve(ctx, need)
		if _, full := quota.AsFull(err); !full {
			return
		}
		e.status.halt(err)
	}
}

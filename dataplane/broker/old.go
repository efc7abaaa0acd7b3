package broker

import (
	"context"
	"time"

	"github.com/headgate-cdc/headgate/dataplane/kafka"
)

// This file lasts only until its callers use the present names.

func Eventually(ctx context.Context, limit time.Duration, check func() error) error {
	return pollFor(limit).Do(ctx, check)
}

func (a *Admin) Census(ctx context.Context, measured func(topic string) bool) (kafka.TopicSizes, error) {
	return a.MeasureTopics(ctx, measured)
}

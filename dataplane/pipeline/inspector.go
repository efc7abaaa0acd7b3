package pipeline

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/checkpoint"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/internal/lib/retry"
)

const (
	inspectionInterval = 3 * time.Second
	tidyInterval       = time.Minute
	// inspectionTimeout exceeds kafka.StallTimeout, so that no inspection ends an attempt that a commit would not.
	inspectionTimeout = kafka.StallTimeout + 10*time.Second
)

// inspector compares the source and the topics with the committed checkpoint. It returns a gap for any difference that
// can have lost changes of the whole connector, which attempt.end then declares.
type inspector struct {
	config *Config
	source source.Source
	// store is the destination's, or nil.
	store  Store
	status *monitor
}

// checkAll comes before anything is read from the source. No stream may be open.
func (i *inspector) checkAll(ctx context.Context) error {
	checking, cancel := context.WithTimeout(ctx, inspectionTimeout)
	defer cancel()
	cp := i.status.committed()
	if err := i.source.Log().CheckPosition(checking, cp.Offset()); err != nil {
		return fmt.Errorf("check position: %w", err)
	}
	return i.inspect(ctx)
}

// watch inspects every few seconds, whatever else the attempt is waiting for. It returns nil when ctx ends.
func (i *inspector) watch(ctx context.Context) error {
	var tidiedAt time.Time
	for retry.Sleep(ctx, inspectionInterval) {
		if err := i.inspect(ctx); err != nil {
			return err
		}
		if time.Since(tidiedAt) > tidyInterval && i.status.get().State == connectors.Streaming {
			tidiedAt = time.Now()
			i.source.Log().Tidy(ctx)
		}
	}
	return nil
}

func (i *inspector) inspect(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, inspectionTimeout)
	defer cancel()
	cp, log := i.status.committed(), i.source.Log()
	if err := i.measure(ctx, &cp); err != nil {
		return err
	}
	if err := log.Inspect(ctx); err != nil {
		return fmt.Errorf("inspect source: %w", err)
	}
	if err := log.CheckCapture(ctx, cp.Source); err != nil {
		return fmt.Errorf("check capture: %w", err)
	}
	return i.checkTopics(ctx, &cp)
}

// measure updates the status's figures of what is left to read.
func (i *inspector) measure(ctx context.Context, cp *checkpoint.Checkpoint) error {
	backlog, err := i.source.Log().Measure(ctx)
	if err != nil {
		return fmt.Errorf("measure log: %w", err)
	}
	var estimates map[event.TableID]int64
	if due := cp.Select(func(t *checkpoint.Table) bool { return t.Snapshot != nil }); len(due) > 0 {
		estimates, err = i.source.Catalog().EstimateRows(ctx, checkpoint.ForSource(due))
		if err != nil {
			return fmt.Errorf("estimate rows: %w", err)
		}
	}
	backlog.Reading.Position = cp.Position.String()
	i.status.setMeasured(backlog, estimates)
	return nil
}

// checkTopics finds a topic that was deleted, even if another of its name has been made.
func (i *inspector) checkTopics(ctx context.Context, cp *checkpoint.Checkpoint) error {
	if i.store == nil {
		return nil
	}
	known := map[string]string{}
	maps.Copy(known, cp.Setup().TopicIDs)
	if !i.config.Resolved.Spec.Reroutes() {
		for _, t := range cp.Tables() {
			known[t.Topic] = t.TopicID
		}
	}
	// A topic that the spec no longer has may be deleted before the checkpoint has let go of it.
	topics := slices.DeleteFunc(i.config.Resolved.Topics(), func(topic string) bool {
		_, isKnown := known[topic]
		return !isKnown
	})

	ids, err := i.store.TopicIDs(ctx, topics...)
	if err != nil {
		return fmt.Errorf("read topic ids: %w", err)
	}
	for _, topic := range topics {
		if ids[topic] != known[topic] {
			return connectors.Gap("The topic %s was deleted.", topic)
		}
	}
	return nil
}

// isLogAtRisk reports whether the stream has waited for as long as the connector's budget for the log allows.
func (i *inspector) isLogAtRisk() bool {
	budget := i.config.Share.WALBudget(i.config.Resolved.Spec)
	return budget > 0 && i.status.get().Slot.LagBytes > int64(budget)/3
}

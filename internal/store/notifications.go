package store

import (
	"context"
	"fmt"

	"github.com/headgate-cdc/headgate/connectors"
)

// NotificationBatch is some notifications of one pipeline, of which there is at least one, oldest first.
type NotificationBatch struct {
	ID            connectors.ID
	Epoch         int64
	Subject       Subject
	Notifications []connectors.Notification
	// Admit is asked about each notification that is not a repetition. One that it refuses is dropped for good.
	Admit func(connectors.Notification) bool
}

// RecordNotifications adds each notification to the activity once, however often pipelines repeat it.
// It ignores a batch from an earlier epoch.
func (q *Queries) RecordNotifications(ctx context.Context, batch NotificationBatch) error {
	last := batch.Notifications[len(batch.Notifications)-1].Serial
	return q.atomically(ctx, func(q *Queries) error {
		c, err := q.LockConnector(ctx, batch.ID)
		if err != nil {
			return fmt.Errorf("lock connector: %w", err)
		}
		if c.Epoch != batch.Epoch || c.LastNotification >= last {
			return nil
		}
		for _, notification := range batch.Notifications {
			if notification.Serial <= c.LastNotification || !batch.Admit(notification) {
				continue
			}
			if err := q.recordNotification(ctx, batch, notification); err != nil {
				return err
			}
		}
		return q.setLastNotification(ctx, batch.ID, last)
	})
}

func (q *Queries) recordNotification(ctx context.Context, batch NotificationBatch, n connectors.Notification) error {
	if err := q.Record(ctx, batch.Subject.Tell(n.Kind, "%s", n.Message)); err != nil {
		return err
	}
	if n.Verification == nil {
		return nil
	}
	if err := q.FinishVerification(ctx, batch.ID, n.Verification.ID, n.Verification); err != nil {
		return fmt.Errorf("finish verification: %w", err)
	}
	return nil
}

package workflows

import (
	"context"
	"fmt"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/headgate-cdc/headgate/dataplane/managed"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// deliveryLimit is how long an alert is tried again.
const deliveryLimit = tenants.Day

// Deliver is the workflow that posts one alert to one webhook.
func Deliver(ctx workflow.Context, delivery store.Delivery) error {
	var alerts *alertActivities
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout:    shortLimit,
		ScheduleToCloseTimeout: time.Duration(deliveryLimit),
		RetryPolicy: &temporal.RetryPolicy{
			InitialInterval: 2 * time.Second, BackoffCoefficient: 3, MaximumInterval: time.Hour,
		},
	})
	if err := workflow.ExecuteActivity(ctx, alerts.PostAlert, delivery).Get(ctx, nil); err != nil {
		return workflow.ExecuteActivity(ctx, alerts.GiveUpAlert, delivery).Get(ctx, nil)
	}
	return nil
}

// alertActivities deliver alerts to webhooks.
type alertActivities struct {
	steps     stepRunner
	store     *store.Store
	access    managed.Access
	workflows *Client
}

// DispatchAlerts starts the workflow of each queued delivery.
func (a *alertActivities) DispatchAlerts(ctx context.Context) error {
	return a.steps.runScheduled(ctx, func(ctx context.Context) error {
		queued, err := a.store.QueuedDeliveries(ctx)
		if err != nil {
			return fmt.Errorf("list deliveries: %w", err)
		}
		for _, row := range queued {
			if err := a.workflows.startDelivery(ctx, row.Delivery, row.At); err != nil {
				return fmt.Errorf("start delivery: %w", err)
			}
			if err := a.store.DequeueDelivery(ctx, row.Delivery.ActivityID, row.Delivery.WebhookID); err != nil {
				return fmt.Errorf("dequeue delivery: %w", err)
			}
		}
		return nil
	})
}

// startDelivery does nothing if the delivery has been started before. The time of the alert is part of the
// workflow's id, because a restored control database uses the numbers of its activity log again.
func (c *Client) startDelivery(ctx context.Context, delivery store.Delivery, at time.Time) error {
	_, err := c.temporal.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
		ID:                    fmt.Sprintf("Deliver/%s/%d/%d", delivery.WebhookID, delivery.ActivityID, at.Unix()),
		TaskQueue:             c.taskQueue,
		WorkflowIDReusePolicy: enums.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE,
	}, Deliver, delivery)
	return err
}

// PostAlert makes one try, and shows its outcome on the webhook. It succeeds if the webhook is gone.
func (a *alertActivities) PostAlert(ctx context.Context, delivery store.Delivery) error {
	row, err := a.store.DeliveryDetails(ctx, delivery.ActivityID, delivery.WebhookID)
	if err != nil {
		return unlessGone(fmt.Errorf("read delivery: %w", err))
	}
	target, err := row.Webhook.OpenTarget(a.access.Keys)
	if err != nil {
		return fmt.Errorf("decrypt webhook: %w", err)
	}
	failure := target.Send(ctx, a.access.Guard.With(row.Tenant.Networks), row.Activity.Shown())
	if err := a.store.NoteWebhookTry(ctx, delivery.WebhookID, failure); err != nil {
		return fmt.Errorf("record outcome: %w", err)
	}
	if failure != "" {
		return expectedFailure("see the webhook", "undelivered")
	}
	return nil
}

// GiveUpAlert records that an alert never arrived.
func (a *alertActivities) GiveUpAlert(ctx context.Context, delivery store.Delivery) error {
	row, err := a.store.DeliveryDetails(ctx, delivery.ActivityID, delivery.WebhookID)
	if err != nil {
		return unlessGone(fmt.Errorf("read delivery: %w", err))
	}
	return a.store.Record(ctx, row.Tenant.Subject().Tell(tenants.WebhookFailed,
		"Entry %d (%s) could not be sent to the webhook %s within %s: %s.",
		row.Activity.ID, row.Activity.Kind, row.Webhook.ID, deliveryLimit, row.Webhook.LastError))
}

package workflows

import (
	"context"
	"fmt"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

const deliveryPatience = tenants.Day

// Deliver is the workflow that posts one alert to one webhook.
func Deliver(ctx workflow.Context, delivery store.Delivery) error {
	var a *Activities
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: quick, ScheduleToCloseTimeout: time.Duration(deliveryPatience),
		RetryPolicy: &temporal.RetryPolicy{InitialInterval: 2 * time.Second, BackoffCoefficient: 3, MaximumInterval: time.Hour},
	})
	if workflow.ExecuteActivity(ctx, a.PostAlert, delivery).Get(ctx, nil) == nil {
		return nil
	}
	return workflow.ExecuteActivity(ctx, a.GiveUpAlert, delivery).Get(ctx, nil)
}

// DispatchAlerts starts the workflow of each queued delivery. Starting one twice does nothing.
func (a *Activities) DispatchAlerts(ctx context.Context) error {
	return a.chore(ctx, func(ctx context.Context) error {
		queued, err := a.Store.QueuedDeliveries(ctx)
		for _, row := range queued {
			// With its time, since a restored database numbers its activity again.
			d := row.Delivery
			if _, err := a.Workflows.temporal.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
				ID: fmt.Sprintf("Deliver/%s/%d/%d", d.WebhookID, d.ActivityID, row.At.Unix()), TaskQueue: a.Workflows.taskQueue,
				WorkflowIDReusePolicy: enums.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE,
			}, Deliver, d); err != nil {
				return err
			}
			if err := a.Store.DequeueDelivery(ctx, d.ActivityID, d.WebhookID); err != nil {
				return err
			}
		}
		return err
	})
}

// PostAlert makes one try, and shows its outcome on the webhook. It succeeds if the webhook is gone.
func (a *Activities) PostAlert(ctx context.Context, delivery store.Delivery) error {
	row, err := a.Store.DeliveryDetails(ctx, delivery.ActivityID, delivery.WebhookID)
	if err != nil {
		return unlessGone(err)
	}
	target, err := row.Webhook.OpenTarget(a.Access.Keys)
	if err != nil {
		return err
	}
	failure := target.Send(ctx, a.Access.Guard.With(row.Tenant.Networks), row.Activity.Shown())
	if err := a.Store.NoteWebhookTry(ctx, delivery.WebhookID, failure); err != nil || failure == "" {
		return err
	}
	return expectedFailure("see the webhook", "undelivered")
}

// GiveUpAlert tells that an alert never arrived.
func (a *Activities) GiveUpAlert(ctx context.Context, delivery store.Delivery) error {
	row, err := a.Store.DeliveryDetails(ctx, delivery.ActivityID, delivery.WebhookID)
	if err != nil {
		return unlessGone(err)
	}
	return a.Store.Record(ctx, row.Tenant.Subject().Tell(tenants.WebhookFailed, "Entry %d (%s) could not be sent to the webhook %s within %s: %s.",
		row.Activity.ID, row.Activity.Kind, row.Webhook.ID, deliveryPatience, row.Webhook.LastError))
}

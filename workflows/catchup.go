package workflows

import (
	"context"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"
)

// CatchUp runs on a schedule. It makes a crash between a request's commit and its signal cost only time.
func CatchUp(ctx workflow.Context) error {
	var a *Activities
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{StartToCloseTimeout: quick, RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 1}})
	return workflow.ExecuteActivity(ctx, a.SignalLagging).Get(ctx, nil)
}

// SignalLagging signals the workflow of every row that has not reached its generation. One that is
// already at work on that generation ignores it.
func (a *Activities) SignalLagging(ctx context.Context) error {
	tenants, err := a.Store.LaggingTenants(ctx)
	if err != nil {
		return err
	}
	for _, t := range tenants {
		if err := a.Workflows.TenantChanged(ctx, t.ID, t.Generation); err != nil {
			return err
		}
	}
	connectors, err := a.Store.LaggingConnectors(ctx)
	if err != nil {
		return err
	}
	for _, c := range connectors {
		if err := a.Workflows.ConnectorChanged(ctx, c.ID, c.Generation); err != nil {
			return err
		}
	}
	return nil
}

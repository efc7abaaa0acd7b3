package workflows

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/lib/logs"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// Tenant is the workflow of one tenant.
func Tenant(ctx workflow.Context, in Input) error {
	// These only name the activities, and are never called through.
	var (
		tenant *tenantActivities
		users  *userActivities
	)
	return reconcile(ctx, in, tenant.ReadTenant, func(p *pass) error {
		// Otherwise a tenant could put off its own suspension, by making one request after another.
		p.uninterruptible = true
		switch p.job.Goal {
		case goalProvision:
			return p.run(tenant.CheckNamespace, users.GrantAccess, tenant.FinishTenant)
		case goalUpdate:
			usersErr := p.run(users.GrantAccess)
			topicsErr := p.run(tenant.DeleteDoomedTopics, tenant.ConfigureTopics)
			if err := errors.Join(usersErr, topicsErr); err != nil {
				return err
			}
			return p.run(tenant.FinishTenant)
		default:
			readersErr := p.run(users.RevokeReaders)
			connectorsErr := p.run(tenant.AwaitConnectorsGone)
			if err := errors.Join(readersErr, connectorsErr); err != nil {
				return err
			}
			return p.run(tenant.EmptyNamespace, users.RevokeUsers, tenant.PurgeActivity, tenant.ForgetTenant)
		}
	})
}

// tenantRunner runs the steps of a tenant's workflow.
type tenantRunner struct {
	runner stepRunner
	store  *store.Store
}

// run calls work with the tenant's present row, unless it is gone, or its deletion has overtaken the job.
// A failure is shown as the tenant's reason.
func (r tenantRunner) run(
	ctx context.Context, job Job, limit time.Duration, work func(context.Context, store.Tenant) error,
) error {
	id := tenants.ID(job.ID)
	onRow := func(ctx context.Context) error {
		t, err := r.store.Tenant(ctx, id)
		if err != nil {
			return unlessGone(fmt.Errorf("read tenant: %w", err))
		}
		logs.Note(ctx, "tenant", t.Name)
		if t.State == tenants.Deleting && job.Goal != goalTearDown {
			return errSuperseded
		}
		return work(ctx, t)
	}
	showFailure := func(_ connectors.State, reason string) error {
		return r.store.SetTenantReason(ctx, id, job.Generation, reason)
	}
	return r.runner.runForJob(ctx, job, limit, onRow, showFailure)
}

package workflows

import (
	"errors"

	"go.temporal.io/sdk/workflow"
)

// Tenant is the workflow of one tenant.
func Tenant(ctx workflow.Context, in Input) error {
	var a *Activities
	return reconcile(ctx, in, a.ReadTenant, func(p *pass) error {
		// Or a tenant could put off its own suspension, by making one request after another.
		p.steadfast = true
		switch p.Goal {
		case goalProvision:
			return p.run(a.CheckNamespace, a.GrantAccess, a.FinishTenant)
		case goalUpdate:
			if err := errors.Join(p.run(a.GrantAccess), p.run(a.DeleteDoomedTopics, a.ConfigureTopics)); err != nil {
				return err
			}
			return p.run(a.FinishTenant)
		default:
			if err := errors.Join(p.run(a.RevokeReaders), p.run(a.AwaitConnectorsGone)); err != nil {
				return err
			}
			return p.run(a.EmptyNamespace, a.RevokeUsers, a.PurgeActivity, a.ForgetTenant)
		}
	})
}

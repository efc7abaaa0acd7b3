package workflows

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/broker"
	"github.com/headgate-cdc/headgate/internal/lib/logs"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// ReadTenant says what a tenant's row calls for.
func (a *Activities) ReadTenant(ctx context.Context, id string) (Job, error) {
	t, err := a.Store.Tenant(ctx, tenants.ID(id))
	if err != nil {
		return Job{}, unlessGone(err)
	}
	job := Job{ID: id, Generation: t.Generation}
	switch {
	case t.ReachedGeneration == t.Generation:
	case t.State == tenants.Deleting:
		job.Goal = goalTearDown
	case t.State == tenants.Provisioning:
		job.Goal = goalProvision
	default:
		job.Goal = goalUpdate
	}
	return job, nil
}

// onTenant performs a step on the row as it is now, and shows its failure as the tenant's reason.
func (a *Activities) onTenant(ctx context.Context, job Job, limit time.Duration, work func(context.Context, store.Tenant) error) error {
	id := tenants.ID(job.ID)
	return a.perform(ctx, job, limit, func(ctx context.Context) error {
		t, err := a.Store.Tenant(ctx, id)
		if err != nil {
			return unlessGone(err)
		}
		logs.Note(ctx, "tenant", t.Name)
		if t.State == tenants.Deleting && job.Goal != goalTearDown {
			return errSuperseded
		}
		return work(ctx, t)
	}, func(_ connectors.State, reason string) error {
		return a.Store.SetTenantReason(ctx, id, job.Generation, reason)
	})
}

// CheckNamespace refuses a name whose prefixes would give the tenant what somebody else has in the cluster.
func (a *Activities) CheckNamespace(ctx context.Context, job Job) error {
	return a.onTenant(ctx, job, quick, func(ctx context.Context, t store.Tenant) error {
		topics, err := a.Broker.TopicNames(ctx)
		if err != nil {
			return err
		}
		groups, err := a.Broker.Groups(ctx, t.Namespace().GroupPrefix())
		if err == nil && (len(groups) > 0 || slices.ContainsFunc(topics, tenants.Namespace{Name: t.Name}.HoldsTopic)) {
			return connectors.Block("Kafka already has topics or groups whose names begin with %q or %q. Remove them, or delete this tenant and choose another name, which can be granted those prefixes.", t.Name+".", t.Name+"_")
		}
		return err
	})
}

func (a *Activities) claimedTopics(ctx context.Context, t store.Tenant) ([]store.Topic, error) {
	topics, err := a.Store.TenantTopics(ctx, t.ID)
	return slices.DeleteFunc(topics, func(topic store.Topic) bool { return !topic.Claimed }), err
}

// ConfigureTopics applies the tenant's limits to its topics.
func (a *Activities) ConfigureTopics(ctx context.Context, job Job) error {
	return a.onTenant(ctx, job, lengthy, func(ctx context.Context, t store.Tenant) error {
		topics, err := a.claimedTopics(ctx, t)
		if err != nil {
			return err
		}
		rows, err := a.Store.TenantConnectors(ctx, t.ID)
		if err != nil {
			return err
		}
		described := append(describeTopics(topics, t), broker.SchemaTopic(t.Namespace().SchemaTopic()))
		for _, c := range rows {
			described = append(described, broker.CheckpointTopic(c.ID.CheckpointTopic(t.Namespace())))
		}
		return a.Broker.ConfigureTopics(ctx, described)
	})
}

// DeleteDoomedTopics deletes the kept topics whose deletion was asked for.
func (a *Activities) DeleteDoomedTopics(ctx context.Context, job Job) error {
	return a.onTenant(ctx, job, 2*quick, func(ctx context.Context, t store.Tenant) error {
		topics, err := a.Store.TenantTopics(ctx, t.ID)
		if err != nil {
			return err
		}
		return a.deleteTopics(ctx, slices.DeleteFunc(topics, func(topic store.Topic) bool { return !topic.Deleting }))
	})
}

// deleteTopics forgets the topics, having deleted those that we made and the others named.
func (a *Activities) deleteTopics(ctx context.Context, topics []store.Topic, others ...string) error {
	var forgotten []string
	for _, topic := range topics {
		if forgotten = append(forgotten, topic.Name); topic.Claimed {
			others = append(others, topic.Name)
		}
	}
	if err := a.Broker.DeleteTopics(ctx, others...); err != nil {
		return err
	}
	return errors.Join(a.Store.ForgetTopics(ctx, forgotten), a.Store.ForgetUnusedRules(ctx))
}

// FinishTenant records that Kafka matches the row.
func (a *Activities) FinishTenant(ctx context.Context, job Job) error {
	return a.onTenant(ctx, job, quick, func(ctx context.Context, t store.Tenant) error {
		return a.Store.FinishTenant(ctx, t.ID, job.Generation)
	})
}

// AwaitConnectorsGone waits for the connectors' own workflows to tear them down.
func (a *Activities) AwaitConnectorsGone(ctx context.Context, job Job) error {
	return a.onTenant(ctx, job, quick, func(ctx context.Context, t store.Tenant) error {
		return broker.Eventually(ctx, 5*time.Second, func() error {
			left, err := a.Store.TenantConnectors(ctx, t.ID)
			if len(left) > 0 {
				return connectors.Retry("The connector %s is still being deleted. %s", left[0].Name, left[0].Reason)
			}
			return err
		})
	})
}

// EmptyNamespace deletes the topics kept from deleted connectors, the schemas, and the tenant's consumer groups.
func (a *Activities) EmptyNamespace(ctx context.Context, job Job) error {
	return a.onTenant(ctx, job, 2*quick, func(ctx context.Context, t store.Tenant) error {
		if t.ReachedGeneration == 0 { // what is there may be what CheckNamespace found
			return nil
		}
		topics, err := a.claimedTopics(ctx, t)
		if err != nil {
			return err
		}
		if err := a.deleteTopics(ctx, topics, t.Namespace().SchemaTopic()); err != nil {
			return err
		}
		return a.Broker.DeleteGroups(ctx, t.Namespace().GroupPrefix())
	})
}

// PurgeActivity deletes the tenant's activity, but for what the operator's audit trail keeps. Its usage is kept.
func (a *Activities) PurgeActivity(ctx context.Context, job Job) error {
	return a.onTenant(ctx, job, lengthy, func(ctx context.Context, t store.Tenant) error {
		return inBatches(func() (int64, error) { return a.Store.DeleteTenantActivity(ctx, t.ID, batchRows) })
	})
}

// ForgetTenant deletes the row, which frees the name.
func (a *Activities) ForgetTenant(ctx context.Context, job Job) error {
	return a.onTenant(ctx, job, quick, func(ctx context.Context, t store.Tenant) error { return a.Store.DeleteTenant(ctx, t.ID) })
}

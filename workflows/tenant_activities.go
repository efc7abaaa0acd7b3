package workflows

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/broker"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// tenantActivities look after a tenant's row, and its topics and groups in Kafka.
type tenantActivities struct {
	steps  tenantRunner
	store  *store.Store
	broker *broker.Admin
}

// ReadTenant says what a tenant's row calls for. The job is zero if the row is gone.
func (a *tenantActivities) ReadTenant(ctx context.Context, id string) (Job, error) {
	t, err := a.store.Tenant(ctx, tenants.ID(id))
	if err != nil {
		return Job{}, unlessGone(fmt.Errorf("read tenant: %w", err))
	}
	return Job{ID: id, Generation: t.Generation, Goal: tenantGoal(t)}, nil
}

func tenantGoal(t store.Tenant) Goal {
	switch {
	case t.ReachedGeneration == t.Generation:
		return goalNone
	case t.State == tenants.Deleting:
		return goalTearDown
	case t.State == tenants.Provisioning:
		return goalProvision
	default:
		return goalUpdate
	}
}

// CheckNamespace refuses a name whose prefixes would give the tenant what somebody else has in the cluster.
func (a *tenantActivities) CheckNamespace(ctx context.Context, job Job) error {
	return a.steps.run(ctx, job, shortLimit, func(ctx context.Context, t store.Tenant) error {
		topics, err := a.broker.TopicNames(ctx)
		if err != nil {
			return fmt.Errorf("list topics: %w", err)
		}
		groups, err := a.broker.Groups(ctx, t.Namespace().GroupPrefix())
		if err != nil {
			return fmt.Errorf("list groups: %w", err)
		}
		withoutGrants := tenants.Namespace{Name: t.Name}
		if len(groups) > 0 || slices.ContainsFunc(topics, withoutGrants.HoldsTopic) {
			return connectors.Block("Kafka already has topics or groups whose names begin with %q or %q. Remove them, "+
				"or delete this tenant and choose another name, which can be granted those prefixes.",
				t.Name+".", t.Name+"_")
		}
		return nil
	})
}

// topics returns those of a tenant's topics that meet a condition.
func (a *tenantActivities) topics(
	ctx context.Context, t store.Tenant, is func(store.Topic) bool,
) ([]store.Topic, error) {
	topics, err := a.store.TenantTopics(ctx, t.ID)
	if err != nil {
		return nil, fmt.Errorf("read topics: %w", err)
	}
	return slices.DeleteFunc(topics, func(topic store.Topic) bool { return !is(topic) }), nil
}

func isClaimed(topic store.Topic) bool { return topic.Claimed }

// ConfigureTopics applies the tenant's limits to its topics.
func (a *tenantActivities) ConfigureTopics(ctx context.Context, job Job) error {
	return a.steps.run(ctx, job, longLimit, func(ctx context.Context, t store.Tenant) error {
		topics, err := a.topics(ctx, t, isClaimed)
		if err != nil {
			return err
		}
		rows, err := a.store.TenantConnectors(ctx, t.ID)
		if err != nil {
			return fmt.Errorf("list connectors: %w", err)
		}
		described := append(describeTopics(topics, t), broker.SchemaTopic(t.Namespace().SchemaTopic()))
		for _, c := range rows {
			described = append(described, broker.CheckpointTopic(c.ID.CheckpointTopic(t.Namespace())))
		}
		return a.broker.ConfigureTopics(ctx, described)
	})
}

// DeleteDoomedTopics deletes the kept topics whose deletion was asked for.
func (a *tenantActivities) DeleteDoomedTopics(ctx context.Context, job Job) error {
	return a.steps.run(ctx, job, mediumLimit, func(ctx context.Context, t store.Tenant) error {
		topics, err := a.topics(ctx, t, func(topic store.Topic) bool { return topic.Deleting })
		if err != nil {
			return err
		}
		return deleteTopics(ctx, a.store, a.broker, topics)
	})
}

// FinishTenant records that Kafka matches the row.
func (a *tenantActivities) FinishTenant(ctx context.Context, job Job) error {
	return a.steps.run(ctx, job, shortLimit, func(ctx context.Context, t store.Tenant) error {
		return a.store.FinishTenant(ctx, t.ID, job.Generation)
	})
}

// AwaitConnectorsGone waits for the connectors' own workflows to tear them down.
func (a *tenantActivities) AwaitConnectorsGone(ctx context.Context, job Job) error {
	return a.steps.run(ctx, job, shortLimit, func(ctx context.Context, t store.Tenant) error {
		return pollFor(5*time.Second).Do(ctx, func() error {
			left, err := a.store.TenantConnectors(ctx, t.ID)
			if err != nil {
				return fmt.Errorf("list connectors: %w", err)
			}
			if len(left) > 0 {
				return connectors.Retry("The connector %s is still being deleted. %s", left[0].Name, left[0].Reason)
			}
			return nil
		})
	})
}

// EmptyNamespace deletes the topics kept from deleted connectors, the schemas, and the tenant's consumer groups.
func (a *tenantActivities) EmptyNamespace(ctx context.Context, job Job) error {
	return a.steps.run(ctx, job, mediumLimit, func(ctx context.Context, t store.Tenant) error {
		// A tenant that was never set up may have failed CheckNamespace, and what is there is then somebody else's.
		if t.ReachedGeneration == 0 {
			return nil
		}
		topics, err := a.topics(ctx, t, isClaimed)
		if err != nil {
			return err
		}
		if err := deleteTopics(ctx, a.store, a.broker, topics, t.Namespace().SchemaTopic()); err != nil {
			return err
		}
		return a.broker.DeleteGroups(ctx, t.Namespace().GroupPrefix())
	})
}

// PurgeActivity deletes the tenant's activity log, but for what the operator's audit trail keeps. Its usage is kept.
func (a *tenantActivities) PurgeActivity(ctx context.Context, job Job) error {
	return a.steps.run(ctx, job, longLimit, func(ctx context.Context, t store.Tenant) error {
		return inBatches(func() (int64, error) { return a.store.DeleteTenantActivity(ctx, t.ID, batchRows) })
	})
}

// ForgetTenant deletes the row, which frees the name.
func (a *tenantActivities) ForgetTenant(ctx context.Context, job Job) error {
	return a.steps.run(ctx, job, shortLimit, func(ctx context.Context, t store.Tenant) error {
		return a.store.DeleteTenant(ctx, t.ID)
	})
}

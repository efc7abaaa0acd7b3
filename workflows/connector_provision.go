package workflows

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/broker"
	"github.com/headgate-cdc/headgate/dataplane/pipeline"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// AwaitTenant waits until the tenant's users exist.
func (a *Activities) AwaitTenant(ctx context.Context, job Job) error {
	return a.onConnector(ctx, job, quick, func(ctx context.Context, c connector) error {
		return broker.Eventually(ctx, quick/2, func() error {
			tenant, err := a.Store.Tenant(ctx, c.TenantID)
			if err == nil && tenant.State == tenants.Provisioning {
				return connectors.Retry("The tenant is still being set up. %s", tenant.Reason)
			}
			return err
		})
	})
}

// MakeTopics makes the connector's topics. Once it is provisioned, it makes only those that are new: any other that is missing is a gap.
func (a *Activities) MakeTopics(ctx context.Context, job Job) error {
	return a.onConnector(ctx, job, lengthy, func(ctx context.Context, c connector) error {
		topics, err := a.Store.TopicsOf(ctx, c.ID)
		others := []broker.Topic{broker.CheckpointTopic(c.checkpointTopic())}
		if c.Spec.Format.UsesOwnRegistry() {
			others = append(others, broker.SchemaTopic(c.tenant.Namespace().SchemaTopic()))
		}
		if topics = slices.DeleteFunc(topics, store.Topic.IsRouteOnly); c.Provisioned {
			topics, others = slices.DeleteFunc(topics, func(topic store.Topic) bool { return topic.Used }), nil
		}
		if err != nil || len(topics)+len(others) == 0 {
			return err
		}
		existing, err := a.Broker.TopicNames(ctx)
		if err != nil {
			return err
		}
		var names []string
		for _, topic := range topics {
			if _, found := slices.BinarySearch(existing, topic.Name); found && !topic.Claimed && !topic.Adopted {
				return connectors.Block("The topic %s exists, and Headgate did not make it. Ask the operator to delete it, give the connector another name, or take over the slot of whatever wrote it.", topic.Name)
			}
			names = append(names, topic.Name)
		}
		if claimed, err := a.Store.ClaimTopics(ctx, &c.ID, names); err != nil || int(claimed) < len(names) {
			return cmp.Or(err, errSuperseded)
		}
		// The tenant's workflow cannot apply a change of its limits to topics that are not there yet.
		for {
			limits := c.tenant.Limits()
			if err := a.Broker.EnsureTopics(ctx, append(describeTopics(topics, c.tenant), others...)); err != nil {
				return err
			}
			if c.tenant, err = a.Store.Tenant(ctx, c.TenantID); err != nil || c.tenant.Limits() == limits {
				return err
			}
		}
	})
}

func describeTopic(t store.Topic, tenant store.Tenant) broker.Topic {
	return broker.TableTopic(t.Name, t.Partitions, t.Compact, tenant.Limits())
}

func describeTopics(topics []store.Topic, tenant store.Tenant) []broker.Topic {
	described := make([]broker.Topic, len(topics))
	for i, t := range topics {
		described[i] = describeTopic(t, tenant)
	}
	return described
}

// claim enters a slot or publication in the ledger, provided that it does not exist yet. That
// something has our name is no proof that we made it.
func (a *Activities) claim(ctx context.Context, c connector, kind store.ObjectKind, exists bool) error {
	if _, err := a.Store.SourceObject(ctx, c.ID, kind); !errors.Is(err, store.ErrNotFound) {
		return err
	}
	if exists {
		return connectors.Block("The source has a %s named %s, and Headgate did not make it. Drop it, or delete the connector and make it again.", kind, c.ID.ObjectName())
	}
	return a.Store.EnterSourceObject(ctx, c.ID, kind, c.ID.ObjectName())
}

// MakePublication publishes the tables, unless the owner has.
func (a *Activities) MakePublication(ctx context.Context, job Job) error {
	return a.onSource(ctx, job, quick, func(ctx context.Context, c connector, db *pgdb.DB) error {
		exists, err := db.HasPublication(ctx, c.PublicationName())
		switch ours := c.Spec.Source.Publication == ""; {
		case err != nil || !ours && exists:
			return err
		case !ours:
			return connectors.Block("The publication %q does not exist. Have the owner make it.", c.PublicationName())
		}
		if err := a.claim(ctx, c, store.Publication, exists); err != nil {
			return err
		}
		return a.publishWanted(ctx, c, connectors.ResolvedSpec{}, func(layout connectors.ResolvedSpec) error {
			return db.EnsurePublication(ctx, c.PublicationName(), layout)
		})
	})
}

// MakeSlot makes the slot, and meanwhile shows in the status what it waits for.
func (a *Activities) MakeSlot(ctx context.Context, job Job) error {
	return a.onSource(ctx, job, lengthy, func(ctx context.Context, c connector, db *pgdb.DB) error {
		if c.TakesOver() {
			return db.RequireTakeover(ctx, c.Spec.Source)
		}
		slot, err := db.Slot(ctx, c.ID.ObjectName())
		if err != nil {
			return err
		}
		if err := a.claim(ctx, c, store.Slot, slot.Exists); err != nil {
			return err
		}
		return db.EnsureSlot(ctx, c.ID.ObjectName(), func(reason string) {
			if err := a.Store.SetConnectorState(ctx, c.ID, job.Generation, connectors.Retrying, store.FitText(reason)); err != nil {
				a.Log.WarnContext(ctx, "status not saved", "error", err)
			}
		})
	})
}

// WriteFirstCheckpoint records what has been made, for the engine to start from.
func (a *Activities) WriteFirstCheckpoint(ctx context.Context, job Job) error {
	return a.onConnector(ctx, job, 2*quick, func(ctx context.Context, c connector) error {
		writer, err := a.Store.Writer(ctx, c.TenantID)
		if err != nil {
			return err
		}
		layout, err := a.Store.WantedResolvedSpec(ctx, c.Connector)
		if err != nil {
			return err
		}
		config, err := a.Access.PipelineConfig(c.tenant, writer, c.Connector, layout, a.Log)
		if err != nil {
			return err
		}
		return pipeline.Initialize(ctx, config, c.Written())
	})
}

// FinishProvisioning lets a worker lease the connector. From here on, nothing is made again unless a person asks.
func (a *Activities) FinishProvisioning(ctx context.Context, job Job) error {
	return a.onLocked(ctx, job, func(ctx context.Context, q *store.Queries, c connector) error {
		// Until now, deleting the connector has left that slot to its last reader.
		if c.TakesOver() {
			if err := q.EnterSourceObject(ctx, c.ID, store.Slot, c.SlotName()); err != nil {
				return err
			}
		}
		if err := saveLayout(ctx, q, c); err != nil {
			return err
		}
		return q.FinishConnector(ctx, c.ID, job.Generation, connectors.Provisioning, "")
	})
}

func saveLayout(ctx context.Context, q *store.Queries, c connector) error {
	layout, err := q.WantedResolvedSpec(ctx, c.Connector)
	if err != nil {
		return err
	}
	return q.SaveResolvedSpec(ctx, c.ID, layout)
}

package workflows

import (
	"context"
	"errors"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/engine"
	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/internal/broker"
	"github.com/headgate-cdc/headgate/internal/source"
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

func (a *Activities) topicsOf(ctx context.Context, c connector) ([]store.Topic, error) {
	return a.Store.ConnectorTopics(ctx, []string{string(c.ID)})
}

// MakeTopics makes the tables' topics and the checkpoint topic.
func (a *Activities) MakeTopics(ctx context.Context, job Job) error {
	return a.onConnector(ctx, job, lengthy, func(ctx context.Context, c connector) error {
		topics, err := a.topicsOf(ctx, c)
		if err != nil {
			return err
		}
		existing, err := a.Broker.TopicNames(ctx)
		if err != nil {
			return err
		}
		var names []string
		for _, topic := range topics {
			if _, found := slices.BinarySearch(existing, topic.Name); found && !topic.Claimed {
				return connectors.Block("The topic %s exists, and Headgate did not make it. Ask the operator to delete it, or give the connector another name.", topic.Name)
			}
			names = append(names, topic.Name)
		}
		if err := a.Store.ClaimTopics(ctx, names); err != nil {
			return err
		}
		// The tenant's workflow cannot apply a change of its limits to topics that are not there yet.
		for {
			limits := c.tenant.Limits()
			if err := a.Broker.EnsureTopics(ctx, append(describeTopics(topics, c.tenant), broker.CheckpointTopic(c.checkpointTopic()))); err != nil {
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
	return a.onSource(ctx, job, quick, func(ctx context.Context, c connector, db *source.Database) error {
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
		topics, err := a.topicsOf(ctx, c)
		if err != nil {
			return err
		}
		tables := make([]source.Table, len(topics))
		for i, topic := range topics {
			tables[i] = source.Table{OID: topic.TableOID, Name: topic.Table()}
		}
		return db.EnsurePublication(ctx, c.PublicationName(), tables)
	})
}

// MakeSlot makes the slot, and meanwhile shows in the status what it waits for.
func (a *Activities) MakeSlot(ctx context.Context, job Job) error {
	return a.onSource(ctx, job, lengthy, func(ctx context.Context, c connector, db *source.Database) error {
		slot, err := db.Slot(ctx, c.ID.ObjectName())
		if err != nil {
			return err
		}
		if err := a.claim(ctx, c, store.Slot, slot.Exists); err != nil {
			return err
		}
		return db.EnsureSlot(ctx, c.ID.ObjectName(), func(reason string) {
			if err := a.Store.SetConnectorState(ctx, c.ID, job.Generation, connectors.Retrying, store.Reason(reason)); err != nil {
				a.Log.WarnContext(ctx, "status not saved", "id", c.ID, "error", err)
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
		config, err := a.Access.EngineConfig(c.tenant, writer, c.Connector, a.Log)
		if err != nil {
			return err
		}
		topics, err := a.topicsOf(ctx, c)
		if err != nil {
			return err
		}
		routes := make([]engine.Route, len(topics))
		for i, t := range topics {
			routes[i] = engine.Route{TableOID: t.TableOID, Table: t.Table(), Topic: format.Topic{Name: t.Name, Partitions: t.Partitions, Compact: t.Compact}}
		}
		return engine.Initialize(ctx, config, engine.Beginning{
			Routes: routes, Copy: c.Spec.Snapshot.Mode == connectors.SnapshotInitial || c.Epoch > 0, Written: c.Written(),
		})
	})
}

// FinishProvisioning lets a worker lease the connector. From here on, nothing is made again unless a person asks.
func (a *Activities) FinishProvisioning(ctx context.Context, job Job) error {
	return a.onConnector(ctx, job, quick, func(ctx context.Context, c connector) error {
		return a.Store.InTransaction(ctx, func(q *store.Queries) error {
			if err := q.MarkProvisioned(ctx, c.ID, c.Epoch); err != nil {
				return err
			}
			return q.FinishConnector(ctx, c.ID, job.Generation, connectors.Provisioning, "")
		})
	})
}

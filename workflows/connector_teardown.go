package workflows

import (
	"context"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/source"
	"github.com/headgate-cdc/headgate/internal/store"
)

// DropSlot drops the slot, if the ledger has one.
func (a *Activities) DropSlot(ctx context.Context, job Job) error {
	return a.dropFromSource(ctx, job, store.Slot, (*source.Database).DropSlot)
}

// DropPublication drops the publication, if the ledger has one. The owner's is never there.
func (a *Activities) DropPublication(ctx context.Context, job Job) error {
	return a.dropFromSource(ctx, job, store.Publication, (*source.Database).DropPublication)
}

func (a *Activities) dropFromSource(ctx context.Context, job Job, kind store.ObjectKind, drop func(*source.Database, context.Context, string) error) error {
	return a.onConnector(ctx, job, 2*quick, func(ctx context.Context, c connector) error {
		name, err := a.Store.SourceObject(ctx, c.ID, kind)
		if err != nil {
			return unlessGone(err)
		}
		// A silent source must leave us the time to abandon it.
		bounded, cancel := context.WithTimeout(ctx, quick/2)
		defer cancel()
		switch err := a.withSource(c, func(db *source.Database) error { return drop(db, bounded, name) }); {
		case err != nil && c.AbandonSource:
			a.Log.WarnContext(ctx, "left on the source by request", "tenant", c.tenant.Name, "connector", c.Name, "kind", kind, "name", name)
		case err != nil:
			_, why := connectors.Explain(err)
			return connectors.Retry("The %s %s is still on the source, and Headgate keeps trying to drop it. %s "+
				"If the database is gone for good, delete again with ?source=abandon.", kind, name, why).Because(err)
		}
		return a.Store.ForgetSourceObject(ctx, c.ID, kind)
	})
}

// DeleteTopics deletes the checkpoint topic. It deletes the tables' topics if the request says so,
// or if provisioning never ended and so nobody can miss them.
func (a *Activities) DeleteTopics(ctx context.Context, job Job) error {
	return a.onConnector(ctx, job, 2*quick, func(ctx context.Context, c connector) error {
		topics, err := a.topicsOf(ctx, c)
		if err != nil {
			return err
		}
		made, forgotten := []string{c.checkpointTopic()}, []string{}
		for _, topic := range topics {
			if topic.Used && !c.DeleteTopics {
				continue
			}
			forgotten = append(forgotten, topic.Name)
			if topic.Claimed {
				made = append(made, topic.Name)
			}
		}
		if err := a.Broker.DeleteTopics(ctx, made...); err != nil {
			return err
		}
		return a.Store.ForgetTopics(ctx, forgotten)
	})
}

// ForgetConnector deletes the row, which frees the name.
func (a *Activities) ForgetConnector(ctx context.Context, job Job) error {
	return a.onConnector(ctx, job, quick, func(ctx context.Context, c connector) error {
		return a.Store.DeleteConnector(ctx, c.ID, job.Generation)
	})
}

package workflows

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/broker"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// DropSlot drops the slot, if the ledger has one.
func (a *Activities) DropSlot(ctx context.Context, job Job) error {
	return a.onConnector(ctx, job, 2*quick, a.dropSlot)
}

func (a *Activities) dropSlot(ctx context.Context, c connector) error {
	return a.dropFromSource(ctx, c, store.Slot, (*pgdb.DB).DropSlot)
}

// DropCondemnedSlot drops the slot if the sweep has asked for that, which leaves a gap. It also
// drops that of an earlier epoch or of a finished connector, which no sweep watches.
func (a *Activities) DropCondemnedSlot(ctx context.Context, job Job) error {
	return a.onConnector(ctx, job, 2*quick, func(ctx context.Context, c connector) error {
		if c.Finished {
			return errors.Join(a.dropSlot(ctx, c), a.dropFromSource(ctx, c, store.Publication, (*pgdb.DB).DropPublication))
		}
		if c.DropReason == "" && !c.Rebuild {
			return nil
		}
		if err := a.dropSlot(ctx, c); err != nil || c.DropReason == "" {
			return err
		}
		subject, gap := c.tenant.About(c.Name), fmt.Sprintf("Headgate dropped the slot %s to protect the source. %s", c.SlotName(), c.DropReason)
		return a.Store.InTransaction(ctx, func(q *store.Queries) error {
			if finished, err := q.FinishSlotDrop(ctx, gap, c.ID, c.Epoch); err != nil || finished == 0 {
				return err
			}
			if err := q.Record(ctx, subject.Tell(tenants.SlotDropped, "%s", gap)); err != nil || c.Gap != "" {
				return err
			}
			return q.Record(ctx, subject.GapEntry(gap))
		})
	})
}

// DropPublication drops the publication, if the ledger has one. The owner's is never there.
func (a *Activities) DropPublication(ctx context.Context, job Job) error {
	return a.onConnector(ctx, job, 2*quick, func(ctx context.Context, c connector) error {
		return a.dropFromSource(ctx, c, store.Publication, (*pgdb.DB).DropPublication)
	})
}

func (a *Activities) dropFromSource(ctx context.Context, c connector, kind store.ObjectKind, drop func(*pgdb.DB, context.Context, string) error) error {
	name, err := a.Store.SourceObject(ctx, c.ID, kind)
	if err != nil {
		return unlessGone(err)
	}
	// A silent source must leave us the time to abandon it.
	bounded, cancel := context.WithTimeout(ctx, quick/2)
	defer cancel()
	switch err := a.withSource(c, func(db *pgdb.DB) error { return drop(db, bounded, name) }); {
	case err != nil && c.AbandonSource:
		a.Log.WarnContext(ctx, "left on the source by request", "kind", kind, "name", name)
		address, _ := connectors.ParseAddress(c.Spec.Source.URL)
		server := net.JoinHostPort(address.First().Host, fmt.Sprint(address.First().Port))
		if err := a.Store.Record(ctx, c.tenant.About(c.Name).Tell(tenants.SlotAbandoned,
			"The %s %s was left in the database %s at %s by request. If that still exists, drop it there.", kind, name, address.Database, server)); err != nil {
			return err
		}
	case err != nil:
		_, why := connectors.Explain(err)
		return connectors.Retry("The %s %s is still on the source, and Headgate keeps trying to drop it. %s "+
			"If the database is gone for good, delete the connector with ?source=abandon.", kind, name, why).Because(err)
	}
	return a.Store.ForgetSourceObject(ctx, c.ID, kind)
}

// DeleteTopics deletes the checkpoint topic. It deletes the others if the request says so, or if
// nobody can miss them: provisioning never ended, or they are side topics that were never written to.
func (a *Activities) DeleteTopics(ctx context.Context, job Job) error {
	return a.onConnector(ctx, job, 2*quick, func(ctx context.Context, c connector) error {
		topics, err := a.Store.TopicsOf(ctx, c.ID)
		if err != nil {
			return err
		}
		var sides []string
		for _, topic := range topics {
			if topic.Kind == store.MetadataTopic && topic.Used && !topic.Adopted {
				sides = append(sides, topic.Name)
			}
		}
		ends, err := a.Broker.Ends(ctx, sides)
		if err != nil {
			return err
		}
		topics = slices.DeleteFunc(topics, func(topic store.Topic) bool {
			end, isSide := ends[broker.Partition{Topic: topic.Name}]
			holdsRules := topic.IsRouteOnly() && topic.Choice.HidesAnything()
			return !c.DeleteTopics && (holdsRules || topic.Used && (!isSide || end > 0))
		})
		if err := a.Store.ExcludeHeldColumns(ctx, c.ID); err != nil {
			return err
		}
		released, err := a.doomReleasedTopics(ctx, c)
		if err != nil {
			return err
		}
		return a.deleteTopics(ctx, append(topics, released...), c.checkpointTopic())
	})
}

// doomReleasedTopics returns the topics of the tables that were removed earlier, if the request is for them too.
// It marks them under the tenant's lock, so that no other connector takes one up meanwhile.
func (a *Activities) doomReleasedTopics(ctx context.Context, c connector) (released []store.Topic, err error) {
	if !c.DeleteTopics {
		return nil, nil
	}
	err = a.whileUnchanged(ctx, c, func(q *store.Queries, c connector) (err error) {
		released, err = q.MarkReleasedTopicsDeleting(ctx, c.TenantID, c.ID)
		return err
	})
	return released, err
}

// ForgetConnector deletes the row, which frees the name.
func (a *Activities) ForgetConnector(ctx context.Context, job Job) error {
	return a.onConnector(ctx, job, quick, func(ctx context.Context, c connector) error {
		return a.Store.DeleteConnector(ctx, c.ID, job.Generation)
	})
}

package workflows

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strconv"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/broker"
	"github.com/headgate-cdc/headgate/dataplane/managed"
	"github.com/headgate-cdc/headgate/dataplane/provision"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/internal/advice"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// dropTimeout leaves a step the time to abandon a database that has gone silent.
const dropTimeout = shortLimit / 2

// teardownActivities remove what was made for a connector. They touch only what is on record as Headgate's.
type teardownActivities struct {
	steps  connectorRunner
	store  *store.Store
	broker *broker.Admin
	access managed.Access
	log    *slog.Logger
}

// DropSlot drops the slot, if one is on record.
func (a *teardownActivities) DropSlot(ctx context.Context, job Job) error {
	return a.steps.run(ctx, job, mediumLimit, func(ctx context.Context, c connector) error {
		return a.dropObject(ctx, c, source.SlotObject)
	})
}

// DropPublication drops the publication, if one is on record. One that the database's owner has made never is.
func (a *teardownActivities) DropPublication(ctx context.Context, job Job) error {
	return a.steps.run(ctx, job, mediumLimit, func(ctx context.Context, c connector) error {
		return a.dropObject(ctx, c, source.PublicationObject)
	})
}

// DropCondemnedSlot drops the slot if the sweep has asked for that, which leaves a gap. It also
// drops that of an earlier epoch or of a finished connector, which no sweep watches.
func (a *teardownActivities) DropCondemnedSlot(ctx context.Context, job Job) error {
	return a.steps.run(ctx, job, mediumLimit, func(ctx context.Context, c connector) error {
		switch {
		case c.row.Finished:
			slotErr := a.dropObject(ctx, c, source.SlotObject)
			return errors.Join(slotErr, a.dropObject(ctx, c, source.PublicationObject))
		case c.row.DropReason != "":
			if err := a.dropObject(ctx, c, source.SlotObject); err != nil {
				return err
			}
			return a.recordSlotDrop(ctx, c)
		case c.row.Rebuild:
			return a.dropObject(ctx, c, source.SlotObject)
		default:
			return nil
		}
	})
}

// recordSlotDrop turns the sweep's request into a gap, and tells the tenant once.
func (a *teardownActivities) recordSlotDrop(ctx context.Context, c connector) error {
	gap := fmt.Sprintf("Headgate dropped the slot %s to protect the source. %s", c.row.SlotName(), c.row.DropReason)
	return a.store.InTransaction(ctx, func(q *store.Queries) error {
		finished, err := q.FinishSlotDrop(ctx, gap, c.row.ID, c.row.Epoch)
		if err != nil {
			return fmt.Errorf("finish slot drop: %w", err)
		}
		if finished == 0 {
			return nil
		}
		if err := q.Record(ctx, c.subject().Tell(tenants.SlotDropped, "%s", gap)); err != nil {
			return fmt.Errorf("record slot drop: %w", err)
		}
		if c.row.Gap != "" { // The tenant has been told of an earlier gap.
			return nil
		}
		return q.Record(ctx, c.subject().GapEntry(gap))
	})
}

// dropObject drops the recorded object of a kind. If that fails and the tenant has given up on the database, the
// object is forgotten all the same.
func (a *teardownActivities) dropObject(ctx context.Context, c connector, kind source.ObjectKind) error {
	record := objectRecord{queries: a.store.Queries, id: c.row.ID}
	return provision.DropObject(ctx, record, kind, func(ctx context.Context, object source.Object) error {
		err := withSource(a.access, c, func(admin source.Admin, _ []source.Object) error {
			ctx, cancel := context.WithTimeout(ctx, dropTimeout)
			defer cancel()
			return admin.Drop(ctx, object)
		})
		if err == nil {
			return nil
		}
		if c.row.AbandonSource {
			return a.recordAbandoned(ctx, c, object)
		}
		_, why := connectors.Explain(err)
		return connectors.Retry("The %s %s is still on the source, and Headgate keeps trying to drop it. %s "+
			"If the database is gone for good, %s.", object.Kind, object.Name, why, advice.AbandonSource).Because(err)
	})
}

func (a *teardownActivities) recordAbandoned(ctx context.Context, c connector, object source.Object) error {
	a.log.WarnContext(ctx, "left on the source by request", "kind", object.Kind, "name", object.Name)
	address, _ := connectors.ParseAddress(c.row.Spec.Source.URL)
	server := net.JoinHostPort(address.First().Host, strconv.Itoa(int(address.First().Port)))
	return a.store.Record(ctx, c.subject().Tell(tenants.SlotAbandoned,
		"The %s %s was left in the database %s at %s by request. If that still exists, drop it there.",
		object.Kind, object.Name, address.Database, server))
}

// DeleteTopics deletes the checkpoint topic. It deletes the others if the request says so, or if nobody can miss them.
func (a *teardownActivities) DeleteTopics(ctx context.Context, job Job) error {
	return a.steps.run(ctx, job, mediumLimit, func(ctx context.Context, c connector) error {
		topics, err := a.store.TopicsOf(ctx, c.row.ID)
		if err != nil {
			return fmt.Errorf("read topics: %w", err)
		}
		ends, err := a.broker.Ends(ctx, ownMetadataTopics(topics))
		if err != nil {
			return fmt.Errorf("read end offsets: %w", err)
		}
		if err := a.store.ExcludeHeldColumns(ctx, c.row.ID); err != nil {
			return fmt.Errorf("exclude held columns: %w", err)
		}
		if c.row.DeleteTopics {
			released, err := a.markReleasedTopics(ctx, c)
			if err != nil {
				return err
			}
			topics = append(topics, released...)
		} else {
			topics = slices.DeleteFunc(topics, func(topic store.Topic) bool { return isWorthKeeping(topic, ends) })
		}
		return deleteTopics(ctx, a.store, a.broker, topics, c.checkpointTopic())
	})
}

// ownMetadataTopics names the metadata topics that Headgate has made, and that may have been written to.
func ownMetadataTopics(topics []store.Topic) (names []string) {
	for _, topic := range topics {
		if topic.Kind == store.MetadataTopic && topic.Used && !topic.Adopted {
			names = append(names, topic.Name)
		}
	}
	return names
}

// isWorthKeeping is false for a topic of a connector whose provisioning never ended, and for a metadata topic that was
// never written to. It takes the end offsets of ownMetadataTopics.
func isWorthKeeping(topic store.Topic, metadataEnds broker.Offsets) bool {
	if topic.IsRouteOnly() && topic.Choice.HidesAnything() { // Its row remembers the table's rules.
		return true
	}
	end, isMetadata := metadataEnds[broker.Partition{Topic: topic.Name}]
	isEmptyMetadata := isMetadata && end <= 0
	return topic.Used && !isEmptyMetadata
}

// markReleasedTopics returns the kept topics of the tables that were removed from the connector earlier.
// It marks them for deletion under the tenant's lock, so that no other connector begins to use one meanwhile.
func (a *teardownActivities) markReleasedTopics(ctx context.Context, c connector) (released []store.Topic, err error) {
	err = whileUnchanged(ctx, a.store, c, func(q *store.Queries, c connector) (err error) {
		released, err = q.MarkReleasedTopicsDeleting(ctx, c.tenant.ID, c.row.ID)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("mark released topics: %w", err)
	}
	return released, nil
}

// ForgetConnector deletes the row, which frees the name.
func (a *teardownActivities) ForgetConnector(ctx context.Context, job Job) error {
	return a.steps.run(ctx, job, shortLimit, func(ctx context.Context, c connector) error {
		return a.store.DeleteConnector(ctx, c.row.ID, job.Generation)
	})
}

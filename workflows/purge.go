package workflows

import (
	"context"
	"errors"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// PurgeTopics takes each requested purge one step further.
//
// A purge first waits until the worker runs the present spec, and the topic's tables simply stream. It
// then notes the topic's end offsets and orders a full copy. Once the worker reports that copy as
// complete, every row has a record above those offsets, and the records below them are deleted.
func (a *Activities) PurgeTopics(ctx context.Context) error {
	return a.chore(ctx, func(ctx context.Context) error {
		requests, err := a.Store.Purges(ctx)
		for _, request := range requests {
			err = errors.Join(err, unlessGone(a.advancePurge(ctx, request)))
		}
		return err
	})
}

// purge is a request, with the rows that it concerns.
type purge struct {
	store.Purge
	connector connector
	topic     store.Topic
	// tables are those whose records go to the topic. Transforms can send several there.
	tables []store.Topic
}

func (p purge) anyTable(holds func(connectors.TableStatus) bool) bool {
	return slices.ContainsFunc(p.tables, func(table store.Topic) bool { return holds(p.connector.StatusOf(table.Route())) })
}

func (a *Activities) readPurge(ctx context.Context, request store.Purge) (purge, error) {
	row, err := a.Store.ConnectorWithTenant(ctx, request.ConnectorID)
	if err != nil {
		return purge{}, err
	}
	p := purge{Purge: request, connector: connector{row.Connector, row.Tenant}}
	topics, err := a.Store.TopicsOf(ctx, request.ConnectorID)
	course := p.connector.Naming().Routings()
	for _, topic := range topics {
		if topic.Name == request.Topic {
			p.topic = topic
		}
		if topic.HasRoute() && course(topic.Route()).Topic == request.Topic {
			p.tables = append(p.tables, topic)
		}
	}
	return p, err
}

func (a *Activities) advancePurge(ctx context.Context, request store.Purge) error {
	p, err := a.readPurge(ctx, request)
	if err != nil {
		return err
	}
	c := p.connector
	isCurrent := c.Runnable && !c.Outdated && c.RunningRevision >= c.ResolvedRevision && c.AppliedCommand >= c.LastCommand
	isOrdered := p.Progress != nil && p.Progress.Epoch == c.Epoch && p.Progress.SpecRevision == c.SpecRevision
	switch {
	case len(p.tables) == 0:
		return a.endPurge(ctx, p, nil, "The purge of %s was cancelled, because the connector no longer writes to it. Deleting the topic deletes its records.")
	case !isCurrent || p.anyTable(func(table connectors.TableStatus) bool { return table.Copying || table.Checking != "" }):
		return nil
	case p.anyTable(connectors.TableStatus.NeedsCopy):
		return a.endPurge(ctx, p, nil, "The purge of %s was cancelled with nothing deleted, because a table needs a copy. Ask for it again once that is settled.")
	case !isOrdered:
		return a.orderPurgeCopy(ctx, p)
	case p.anyTable(func(table connectors.TableStatus) bool { return table.SnapshotCommand < p.Progress.Command }):
		return a.endPurge(ctx, p, nil, "The purge of %s was cancelled with nothing deleted, because its copy did not run to its end. Ask for it again.")
	}
	if err := a.Broker.DeleteRecordsBelow(ctx, describeTopic(p.topic, c.tenant), p.Progress.Ends); err != nil {
		return err
	}
	return a.endPurge(ctx, p, p.tables, "Deleted the records that %s got before its new copy.")
}

func (a *Activities) orderPurgeCopy(ctx context.Context, p purge) error {
	ends, err := a.Broker.EndsOf(ctx, p.topic.Name, p.topic.Partitions)
	if err != nil {
		return err
	}
	order := connectors.Command{ID: secret.NewID(), Type: connectors.ExecuteSnapshot}
	for _, table := range p.tables {
		order.Tables = append(order.Tables, p.connector.StatusOf(table.Route()).Name.String())
	}
	return a.unlessChanged(ctx, p.connector, func(q *store.Queries) error {
		c, err := q.QueueCommand(ctx, p.ConnectorID, order)
		if err != nil {
			return err
		}
		return q.SetPurgeProgress(ctx, p.Topic, &connectors.PurgeProgress{Epoch: c.Epoch, SpecRevision: c.SpecRevision, Command: c.LastCommand, Ends: ends})
	})
}

// endPurge takes the tables whose old values are gone, and a message with a place for the topic's name.
func (a *Activities) endPurge(ctx context.Context, p purge, purged []store.Topic, message string) error {
	var names []string
	for _, table := range purged {
		names = append(names, table.Name)
	}
	return a.unlessChanged(ctx, p.connector, func(q *store.Queries) error {
		entry := p.connector.tenant.About(p.connector.Name).Tell(tenants.TopicPurged, message, p.Topic)
		return errors.Join(q.ForgetOldValues(ctx, names), q.DeletePurge(ctx, p.Topic), q.Record(ctx, entry))
	})
}

// unlessChanged skips work if a request has changed the connector since it was read. The next run then judges it anew.
func (a *Activities) unlessChanged(ctx context.Context, c connector, work func(*store.Queries) error) error {
	err := a.whileUnchanged(ctx, c, func(q *store.Queries, _ connector) error { return work(q) })
	if errors.Is(err, errSuperseded) {
		return nil
	}
	return err
}

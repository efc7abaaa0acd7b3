package workflows

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/broker"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// purgeActivities carry out requests to remove a topic's older records.
type purgeActivities struct {
	steps  stepRunner
	store  *store.Store
	broker *broker.Admin
}

// PurgeTopics takes each requested purge one step further.
//
// A purge first waits until the worker runs the present spec, and the topic's tables simply stream. It then notes the
// topic's end offsets and asks for a full snapshot. Once the worker reports that snapshot as complete, every row has a
// record above those offsets, and the records below them are deleted.
func (a *purgeActivities) PurgeTopics(ctx context.Context) error {
	return a.steps.runScheduled(ctx, func(ctx context.Context) error {
		requests, err := a.store.Purges(ctx)
		if err != nil {
			return fmt.Errorf("list purges: %w", err)
		}
		var errs []error
		for _, request := range requests {
			errs = append(errs, unlessGone(a.advance(ctx, request)))
		}
		return errors.Join(errs...)
	})
}

// purge is a request, with the rows that it concerns.
type purge struct {
	request   store.Purge
	connector connector
	topic     store.Topic
	// tables are those whose records go to the topic. Transforms can send several there.
	tables []store.Topic
}

// purgeStep is what a purge calls for next.
type purgeStep int

const (
	purgeWait purgeStep = iota
	purgeRequestSnapshot
	purgeDelete
	purgeCancelUnused
	purgeCancelStale
	purgeCancelInterrupted
)

// purgeEndings has the message for each step that ends a purge, with a place for the topic's name.
var purgeEndings = map[purgeStep]string{
	purgeDelete: "Deleted the records that %s got before its new copy.",
	purgeCancelUnused: "The purge of %s was cancelled, because the connector no longer writes to it. " +
		"Deleting the topic deletes its records.",
	purgeCancelStale: "The purge of %s was cancelled with nothing deleted, because a table needs a copy. " +
		"Ask for it again once that is settled.",
	purgeCancelInterrupted: "The purge of %s was cancelled with nothing deleted, " +
		"because its copy did not run to its end. Ask for it again.",
}

func (p purge) nextStep() purgeStep {
	c := p.connector.row
	progress := p.request.Progress
	runsPresentSpec := c.Phase().Runnable() && !c.Outdated && c.RunningRevision >= c.ResolvedRevision
	tookAllCommands := c.AppliedCommand >= c.LastCommand
	busy := p.anyTable(func(table connectors.TableStatus) bool { return table.Copying || table.Checking != "" })
	// A snapshot of an earlier epoch or spec says nothing of what the topic holds at present.
	requested := progress != nil && progress.Epoch == c.Epoch && progress.SpecRevision == c.SpecRevision
	switch {
	case len(p.tables) == 0:
		return purgeCancelUnused
	case !runsPresentSpec || !tookAllCommands || busy:
		return purgeWait
	case p.anyTable(connectors.TableStatus.NeedsCopy):
		return purgeCancelStale
	case !requested:
		return purgeRequestSnapshot
	case p.anyTable(func(table connectors.TableStatus) bool { return table.SnapshotCommand < progress.Command }):
		return purgeCancelInterrupted
	default:
		return purgeDelete
	}
}

func (p purge) anyTable(holds func(connectors.TableStatus) bool) bool {
	return slices.ContainsFunc(p.tables, func(table store.Topic) bool {
		return holds(p.connector.row.StatusOf(table.Route()))
	})
}

func (a *purgeActivities) read(ctx context.Context, request store.Purge) (purge, error) {
	c, err := readConnector(ctx, a.store, request.ConnectorID)
	if err != nil {
		return purge{}, err
	}
	topics, err := a.store.TopicsOf(ctx, request.ConnectorID)
	if err != nil {
		return purge{}, fmt.Errorf("read topics: %w", err)
	}
	p := purge{request: request, connector: c}
	routingOf := c.row.Naming().Routings()
	for _, topic := range topics {
		if topic.Name == request.Topic {
			p.topic = topic
		}
		if topic.HasRoute() && routingOf(topic.Route()).Topic == request.Topic {
			p.tables = append(p.tables, topic)
		}
	}
	return p, nil
}

func (a *purgeActivities) advance(ctx context.Context, request store.Purge) error {
	p, err := a.read(ctx, request)
	if err != nil {
		return err
	}
	step := p.nextStep()
	switch step {
	case purgeWait:
		return nil
	case purgeRequestSnapshot:
		return a.requestSnapshot(ctx, p)
	case purgeDelete:
		topic := describeTopic(p.topic, p.connector.tenant)
		if err := a.broker.DeleteRecordsBelow(ctx, topic, request.Progress.Ends); err != nil {
			return fmt.Errorf("delete records: %w", err)
		}
	}
	return a.end(ctx, p, step)
}

func (a *purgeActivities) requestSnapshot(ctx context.Context, p purge) error {
	ends, err := a.broker.EndsOf(ctx, p.topic.Name, p.topic.Partitions)
	if err != nil {
		return fmt.Errorf("read end offsets: %w", err)
	}
	command := connectors.Command{ID: secret.NewID(), Type: connectors.ExecuteSnapshot}
	for _, table := range p.tables {
		command.Tables = append(command.Tables, p.connector.row.StatusOf(table.Route()).Name.String())
	}
	return a.unlessChanged(ctx, p.connector, func(q *store.Queries) error {
		c, err := q.QueueCommand(ctx, p.request.ConnectorID, command)
		if err != nil {
			return fmt.Errorf("queue snapshot: %w", err)
		}
		return q.SetPurgeProgress(ctx, p.request.Topic, &connectors.PurgeProgress{
			Epoch: c.Epoch, SpecRevision: c.SpecRevision, Command: c.LastCommand, Ends: ends,
		})
	})
}

// end removes the request, and tells the tenant of the step that has ended it.
func (a *purgeActivities) end(ctx context.Context, p purge, step purgeStep) error {
	var purged []string
	if step == purgeDelete {
		for _, table := range p.tables {
			purged = append(purged, table.Name)
		}
	}
	return a.unlessChanged(ctx, p.connector, func(q *store.Queries) error {
		if err := q.ForgetOldValues(ctx, purged); err != nil {
			return fmt.Errorf("mark topic purged: %w", err)
		}
		if err := q.DeletePurge(ctx, p.request.Topic); err != nil {
			return fmt.Errorf("delete purge: %w", err)
		}
		return q.Record(ctx, p.connector.subject().Tell(tenants.TopicPurged, purgeEndings[step], p.request.Topic))
	})
}

// unlessChanged skips work if a request has changed the connector since it was read. The next run looks at it again.
func (a *purgeActivities) unlessChanged(ctx context.Context, c connector, work func(*store.Queries) error) error {
	err := whileUnchanged(ctx, a.store, c, func(q *store.Queries, _ connector) error { return work(q) })
	if errors.Is(err, errSuperseded) {
		return nil
	}
	return err
}

package workflows

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/broker"
	"github.com/headgate-cdc/headgate/dataplane/managed"
	"github.com/headgate-cdc/headgate/dataplane/pipeline"
	"github.com/headgate-cdc/headgate/dataplane/provision"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// provisionActivities set up an epoch of a connector.
type provisionActivities struct {
	steps  connectorRunner
	store  *store.Store
	broker *broker.Admin
	access managed.Access
	log    *slog.Logger
}

// AwaitTenant waits until the tenant's users exist.
func (a *provisionActivities) AwaitTenant(ctx context.Context, job Job) error {
	return a.steps.run(ctx, job, shortLimit, func(ctx context.Context, c connector) error {
		return pollFor(shortLimit/2).Do(ctx, func() error {
			tenant, err := a.store.Tenant(ctx, c.tenant.ID)
			if err != nil {
				return fmt.Errorf("read tenant: %w", err)
			}
			if tenant.State == tenants.Provisioning {
				return connectors.Retry("The tenant is still being set up. %s", tenant.Reason)
			}
			return nil
		})
	})
}

// MakeTopics makes the connector's topics. Once it is provisioned, it makes only those that are new.
func (a *provisionActivities) MakeTopics(ctx context.Context, job Job) error {
	return a.steps.run(ctx, job, longLimit, func(ctx context.Context, c connector) error {
		rows, err := a.store.TopicsOf(ctx, c.row.ID)
		if err != nil {
			return fmt.Errorf("read topics: %w", err)
		}
		rows = slices.DeleteFunc(rows, store.Topic.IsRouteOnly)
		topics := make([]provision.Topic, len(rows))
		for i, row := range rows {
			inUse := c.row.Provisioned && row.Used
			topics[i] = provision.Topic{Name: row.Name, InUse: inUse, Reconfigure: !inUse}
		}
		anyNew := slices.ContainsFunc(topics, func(topic provision.Topic) bool { return !topic.InUse })
		if c.row.Provisioned && !anyNew { // Most updates need nothing of Kafka.
			return nil
		}
		return provision.MakeTopics(ctx, topicMaker{store: a.store, broker: a.broker, connector: c, topics: rows}, topics)
	})
}

// MakePublication publishes the tables, unless the database's owner has.
func (a *provisionActivities) MakePublication(ctx context.Context, job Job) error {
	return a.makeObject(ctx, job, shortLimit, source.PublicationObject)
}

// MakeSlot makes the slot, or checks the one that is to be taken over.
func (a *provisionActivities) MakeSlot(ctx context.Context, job Job) error {
	return a.makeObject(ctx, job, longLimit, source.SlotObject)
}

// makeObject shows in the connector's status what it is waiting for.
func (a *provisionActivities) makeObject(
	ctx context.Context, job Job, limit time.Duration, kind source.ObjectKind,
) error {
	return a.steps.run(ctx, job, limit, func(ctx context.Context, c connector) error {
		return withSourceSteps(a.store, a.access, c, func(steps provision.SourceSteps) error {
			steps.Waiting = func(reason string) {
				err := a.store.SetConnectorState(ctx, c.row.ID, job.Generation, connectors.Retrying, store.FitText(reason))
				if err != nil {
					a.log.WarnContext(ctx, "status not saved", "error", err)
				}
			}
			return steps.Make(ctx, kind)
		})
	})
}

// WriteFirstCheckpoint records what has been made, for the pipeline to start from.
func (a *provisionActivities) WriteFirstCheckpoint(ctx context.Context, job Job) error {
	return a.steps.run(ctx, job, mediumLimit, func(ctx context.Context, c connector) error {
		writer, err := a.store.Writer(ctx, c.tenant.ID)
		if err != nil {
			return fmt.Errorf("read Kafka user: %w", err)
		}
		resolved, err := a.store.WantedResolvedSpec(ctx, c.row)
		if err != nil {
			return fmt.Errorf("read wanted tables: %w", err)
		}
		config, err := a.access.PipelineConfig(c.tenant, writer, c.row, resolved, a.log)
		if err != nil {
			return err
		}
		return pipeline.Initialize(ctx, config, c.row.Written())
	})
}

// FinishProvisioning lets a worker lease the connector. From here on, nothing is made again unless a person asks.
func (a *provisionActivities) FinishProvisioning(ctx context.Context, job Job) error {
	return a.steps.runLocked(ctx, job, func(ctx context.Context, q *store.Queries, c connector) error {
		if c.row.TakesOver() {
			record := objectRecord{queries: q, id: c.row.ID}
			if err := provision.RecordTakeovers(ctx, record, managed.Objects(c.row)); err != nil {
				return err
			}
		}
		// Until a worker reports, the lag of an earlier epoch would otherwise count against the log's retention.
		if !c.row.HasSlot() {
			if err := q.ResetLag(ctx, c.row.ID); err != nil {
				return fmt.Errorf("reset lag: %w", err)
			}
		}
		if err := saveResolvedSpec(ctx, q, c); err != nil {
			return err
		}
		return q.FinishConnector(ctx, c.row.ID, job.Generation, connectors.Provisioning, "")
	})
}

// saveResolvedSpec hands the workers the resolved spec that the connector's rows call for. All that it names exists.
func saveResolvedSpec(ctx context.Context, q *store.Queries, c connector) error {
	resolved, err := q.WantedResolvedSpec(ctx, c.row)
	if err != nil {
		return fmt.Errorf("read wanted tables: %w", err)
	}
	if err := q.SaveResolvedSpec(ctx, c.row.ID, resolved); err != nil {
		return fmt.Errorf("save resolved spec: %w", err)
	}
	return nil
}

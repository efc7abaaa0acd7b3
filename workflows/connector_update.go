package workflows

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/broker"
	"github.com/headgate-cdc/headgate/dataplane/managed"
	"github.com/headgate-cdc/headgate/dataplane/provision"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
	"github.com/headgate-cdc/headgate/workflows/placement"
)

// updateActivities change which tables and topics a provisioned connector has.
type updateActivities struct {
	steps     connectorRunner
	store     *store.Store
	broker    *broker.Admin
	access    managed.Access
	workflows *Client
}

// Reselect gives topics to the tables that have come to match the spec, if a worker has seen any.
func (a *updateActivities) Reselect(ctx context.Context, job Job) error {
	return a.steps.run(ctx, job, mediumLimit, func(ctx context.Context, c connector) error {
		if !c.row.Reselect {
			return nil
		}
		found, err := a.preflight(ctx, c, func(inventory placement.Inventory, spec connectors.Spec) preflightRequest {
			return preflightRequest{spec: spec, options: source.PreflightOptions{
				// No snapshot is too large: one that meets the storage limit waits, as changes would.
				Room:     math.MaxInt64,
				Running:  true,
				Routes:   store.Routes(inventory.TopicsOf(c.row.ID)),
				Excluded: c.row.Excluded,
			}}
		})
		if err != nil {
			return err
		}
		return a.place(ctx, c, func(q *store.Queries, inventory placement.Inventory, c connector) error {
			changed, err := inventory.Discover(ctx, q, c.row, found)
			if err != nil {
				return err
			}
			return q.FinishReselection(ctx, changed, c.row.ID)
		})
	})
}

// AddWantedTopics records the routed topics that records have asked for, as far as the tenant's limits allow.
func (a *updateActivities) AddWantedTopics(ctx context.Context, job Job) error {
	return a.steps.run(ctx, job, shortLimit, func(ctx context.Context, c connector) error {
		if len(c.row.WantedTopics) == 0 {
			return nil
		}
		names, err := a.broker.TopicNames(ctx)
		if err != nil {
			return fmt.Errorf("list topics: %w", err)
		}
		adoptable, err := a.broker.Adoptable(ctx, c.row.Spec.Source, c.tenant.Namespace().HoldsTopic)
		if err != nil {
			return fmt.Errorf("list adoptable topics: %w", err)
		}
		return a.place(ctx, c, func(q *store.Queries, inventory placement.Inventory, c connector) error {
			return inventory.AddWanted(ctx, q, c.row, placement.ClusterTopics{Names: names, Adoptable: adoptable})
		})
	})
}

// RecopyIfAsked begins a new epoch after a gap, if the connector's spec says so and nothing else stops it.
func (a *updateActivities) RecopyIfAsked(ctx context.Context, job Job) error {
	return a.steps.run(ctx, job, mediumLimit, func(ctx context.Context, c connector) error {
		healsGap := c.row.Gap != "" && c.row.Spec.OnGap == connectors.Recopy
		mayRun := c.row.Desired == store.Running && !c.row.Suspended
		if !healsGap || !mayRun {
			return nil
		}
		found, err := a.preflight(ctx, c, func(inventory placement.Inventory, spec connectors.Spec) preflightRequest {
			spec, options := inventory.NewEpochPreflight(c.row, spec, false)
			return preflightRequest{spec: spec, options: options}
		})
		if err != nil {
			return err
		}
		var generation int64
		err = a.place(ctx, c, func(q *store.Queries, inventory placement.Inventory, c connector) error {
			next, err := inventory.BeginEpoch(ctx, q, c.row, found, false)
			if err != nil {
				return err
			}
			generation = next.Generation
			entry := c.subject().Tell(tenants.CopyRequested, "Since onGap is recopy, every table is copied again.")
			return q.Record(ctx, entry)
		})
		if err != nil {
			return err
		}
		return a.workflows.ConnectorChanged(ctx, c.row.ID, generation)
	})
}

type preflightRequest struct {
	spec    connectors.Spec
	options source.PreflightOptions
}

// preflight runs the preflight that describe makes of the tenant's inventory and the spec with its secrets.
// It fails unless the database has answered. It holds no lock, since the database may be slow.
func (a *updateActivities) preflight(
	ctx context.Context, c connector, describe func(placement.Inventory, connectors.Spec) preflightRequest,
) (source.Findings, error) {
	inventory, err := placement.Read(ctx, a.store.Queries, c.tenant)
	if err != nil {
		return source.Findings{}, err
	}
	opened, err := a.access.Connector(c.tenant, c.row)
	if err != nil {
		return source.Findings{}, err
	}
	request := describe(inventory, opened.Spec)
	found, err := provision.Preflight{
		Adapter:      opened.Adapter,
		Dial:         opened.Dial,
		WithoutSizes: a.access.WithoutSizes,
		Adoptable: func(ctx context.Context, src connectors.Source) (map[string]connectors.ExistingTopic, error) {
			return a.broker.Adoptable(ctx, src, c.tenant.Namespace().HoldsTopic)
		},
	}.Run(ctx, request.spec, request.options)
	if err != nil {
		return source.Findings{}, fmt.Errorf("run preflight: %w", err)
	}
	return found, provision.RequireReached(found)
}

// place calls work with the tenant's inventory under its lock, unless a request has changed the connector meanwhile.
// A placement that is refused blocks the connector.
func (a *updateActivities) place(
	ctx context.Context, c connector, work func(*store.Queries, placement.Inventory, connector) error,
) error {
	err := whileUnchanged(ctx, a.store, c, func(q *store.Queries, c connector) error {
		inventory, err := placement.Read(ctx, q, c.tenant)
		if err != nil {
			return err
		}
		return work(q, inventory, c)
	})
	if refused, ok := errors.AsType[*placement.RefusedError](err); ok {
		return connectors.Block("%s", refused)
	}
	return err
}

// UpdatePublication has the database send the tables that the connector is to have.
func (a *updateActivities) UpdatePublication(ctx context.Context, job Job) error {
	return a.steps.run(ctx, job, longLimit, func(ctx context.Context, c connector) error {
		if !c.row.Outdated {
			return nil
		}
		before, err := a.store.ResolvedSpec(ctx, c.row.ID)
		if err != nil {
			return fmt.Errorf("read resolved spec: %w", err)
		}
		return withSourceSteps(a.store, a.access, c, func(steps provision.SourceSteps) error {
			return steps.Update(ctx, before)
		})
	})
}

// FinishUpdate has the worker go on with the next resolved spec, if there is one.
func (a *updateActivities) FinishUpdate(ctx context.Context, job Job) error {
	return a.steps.runLocked(ctx, job, func(ctx context.Context, q *store.Queries, c connector) error {
		if c.row.Outdated {
			if err := saveResolvedSpec(ctx, q, c); err != nil {
				return err
			}
		}
		return q.FinishResume(ctx, c.row.ID, job.Generation)
	})
}

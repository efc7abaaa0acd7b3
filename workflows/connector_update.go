package workflows

import (
	"cmp"
	"context"
	"errors"
	"math"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
	"github.com/headgate-cdc/headgate/workflows/placement"
)

// HoldStream stops the stream if the new spec forbids something that it sends. Otherwise that goes on until the layout is ready.
func (a *Activities) HoldStream(ctx context.Context, job Job) error {
	return a.onConnector(ctx, job, 2*quick, func(ctx context.Context, c connector) error {
		if !c.Held {
			return nil
		}
		return a.stopStream(ctx, c)
	})
}

// Reselect gives topics to the tables that have come to match the spec, if a worker has seen any.
func (a *Activities) Reselect(ctx context.Context, job Job) error {
	return a.onConnector(ctx, job, 2*quick, func(ctx context.Context, c connector) error {
		if !c.Reselect {
			return nil
		}
		return a.afterPreflight(ctx, c, func(held placement.Holdings, spec connectors.Spec) (connectors.Spec, pgdb.PreflightOptions) {
			// No copy is too large: one that meets the storage limit waits, as changes would.
			return spec, pgdb.PreflightOptions{Room: math.MaxInt64, Running: true, Routes: store.Routes(held.TopicsOf(c.ID)), Excluded: c.Excluded}
		}, func(q *store.Queries, held placement.Holdings, c connector, found pgdb.Findings) error {
			changed, err := held.Discover(ctx, q, c.Connector, found)
			if err != nil {
				return err
			}
			return q.FinishReselection(ctx, changed, c.ID)
		})
	})
}

// AddWantedTopics enters the outlets that records have asked for, as far as the tenant's share allows.
func (a *Activities) AddWantedTopics(ctx context.Context, job Job) error {
	return a.onConnector(ctx, job, quick, func(ctx context.Context, c connector) error {
		if len(c.WantedTopics) == 0 {
			return nil
		}
		names, namesErr := a.Broker.TopicNames(ctx)
		existing, existingErr := a.Broker.Adoptable(ctx, c.Spec.Source, c.tenant.Namespace().HoldsTopic)
		if err := cmp.Or(namesErr, existingErr); err != nil {
			return err
		}
		return a.whileUnchanged(ctx, c, func(q *store.Queries, c connector) error {
			held, err := placement.Read(ctx, q, c.tenant)
			if err != nil {
				return err
			}
			return held.AddWanted(ctx, q, c.Connector, placement.ClusterTopics{Names: names, Adoptable: existing})
		})
	})
}

// RecopyIfAsked heals a connector's gap if its spec says so.
func (a *Activities) RecopyIfAsked(ctx context.Context, job Job) error {
	return a.onConnector(ctx, job, 2*quick, func(ctx context.Context, c connector) error {
		if c.Gap == "" || c.Spec.OnGap != connectors.Recopy || c.Desired != store.Running || c.Suspended {
			return nil
		}
		var next store.Connector
		if err := a.afterPreflight(ctx, c, func(held placement.Holdings, spec connectors.Spec) (connectors.Spec, pgdb.PreflightOptions) {
			return held.Anew(c.Connector, spec, false)
		}, func(q *store.Queries, held placement.Holdings, c connector, found pgdb.Findings) (err error) {
			if next, err = held.BeginAnew(ctx, q, c.Connector, found, false); err != nil {
				return err
			}
			return q.Record(ctx, c.tenant.About(c.Name).Tell(tenants.CopyRequested, "Since onGap is recopy, every table is copied anew."))
		}); err != nil {
			return err
		}
		return a.Workflows.ConnectorChanged(ctx, c.ID, next.Generation)
	})
}

// afterPreflight runs the preflight that prepare describes, and then place, unless a request has changed the connector meanwhile.
func (a *Activities) afterPreflight(ctx context.Context, c connector,
	prepare func(placement.Holdings, connectors.Spec) (connectors.Spec, pgdb.PreflightOptions),
	place func(*store.Queries, placement.Holdings, connector, pgdb.Findings) error,
) error {
	held, readErr := placement.Read(ctx, a.Store.Queries, c.tenant)
	spec, openErr := c.OpenSpec(a.Access.Keys)
	if err := errors.Join(readErr, openErr); err != nil {
		return err
	}
	spec, circumstances := prepare(held, spec)
	found, err := pgdb.Preflight(ctx, spec, a.Access.Guard.With(c.tenant.Networks).DialContext, circumstances)
	if err != nil || !found.Reached {
		return cmp.Or(err, error(connectors.Retry("%s", found.Checks.Failed())))
	}
	if a.Access.WithoutSizes {
		found.Copy = pgdb.Estimate{}
	}
	if found.Existing, err = a.Broker.Adoptable(ctx, spec.Source, c.tenant.Namespace().HoldsTopic); err != nil {
		return err
	}
	err = a.whileUnchanged(ctx, c, func(q *store.Queries, c connector) error {
		held, err := placement.Read(ctx, q, c.tenant)
		if err != nil {
			return err
		}
		return place(q, held, c, found)
	})
	if refused, ok := errors.AsType[*placement.RefusedError](err); ok {
		return connectors.Block("%s", refused)
	}
	return err
}

// UpdatePublication has the source send the tables that the connector now has.
func (a *Activities) UpdatePublication(ctx context.Context, job Job) error {
	return a.onSource(ctx, job, lengthy, func(ctx context.Context, c connector, db *pgdb.DB) error {
		if !c.Outdated {
			return nil
		}
		before, err := a.Store.ResolvedSpec(ctx, c.ID)
		if err != nil {
			return err
		}
		return a.publishWanted(ctx, c, before, func(next connectors.ResolvedSpec) error { return db.Follow(ctx, c.ID.ObjectName(), before, next) })
	})
}

// publishWanted calls publish with the layout that the connector's rows call for. A new table that the
// source refuses, such as one that has lost its key since the preflight, is left out, so that it holds up no other.
func (a *Activities) publishWanted(ctx context.Context, c connector, before connectors.ResolvedSpec, publish func(connectors.ResolvedSpec) error) error {
	for {
		next, err := a.Store.WantedResolvedSpec(ctx, c.Connector)
		if err != nil {
			return err
		}
		err = publish(next)
		route, reason, dispensable := pgdb.Dispensable(err, before, next)
		if !dispensable {
			return err
		}
		if err := a.whileUnchanged(ctx, c, func(q *store.Queries, c connector) error {
			return placement.LeaveOut(ctx, q, c.tenant, c.Connector, route, reason)
		}); err != nil {
			return err
		}
	}
}

// FinishUpdate has the worker take up the new layout, if there is one.
func (a *Activities) FinishUpdate(ctx context.Context, job Job) error {
	return a.onLocked(ctx, job, func(ctx context.Context, q *store.Queries, c connector) error {
		if c.Outdated {
			if err := saveLayout(ctx, q, c); err != nil {
				return err
			}
		}
		return q.FinishResume(ctx, c.ID, job.Generation)
	})
}

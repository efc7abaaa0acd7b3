package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
	"github.com/headgate-cdc/headgate/tenants"
)

// This file stores the events of transition.go. Each method is atomic, inside a caller's transaction or without one.

// errIgnored is an ErrNotFound: there is no connector to which the event applies.
var errIgnored = fmt.Errorf("the connector has moved on: %w", ErrNotFound)

// applyEvent locks a connector, and stores its lifecycle after the event. It returns ErrNotFound, and changes
// nothing, if the connector is gone or the event does not apply.
//
// details, unless it is nil, stores what goes with the event. It can return errIgnored before it has changed anything.
func (q *Queries) applyEvent(
	ctx context.Context, id connectors.ID, e event, details func(*Queries) error,
) (lifecycle, error) {
	var after lifecycle
	err := q.atomically(ctx, func(q *Queries) error {
		row, err := q.lockLifecycle(ctx, id)
		if err != nil {
			return fmt.Errorf("lock connector: %w", err)
		}
		before := lifecycle(row)
		var applies bool
		after, applies = transition(before, e)
		if !applies {
			return errIgnored
		}
		if details != nil {
			if err := details(q); err != nil {
				return fmt.Errorf("update connector: %w", err)
			}
		}
		if after == before {
			return nil
		}
		if err := q.saveLifecycle(ctx, after.row(id)); err != nil {
			return fmt.Errorf("save connector phase: %w", err)
		}
		return nil
	})
	return after, err
}

func (l lifecycle) row(id connectors.ID) saveLifecycleParams {
	phase := l.phase()
	return saveLifecycleParams{
		ID:                string(id),
		StoredPhase:       phase,
		Runnable:          phase.Runnable(),
		Claimable:         phase.claimable(),
		Desired:           l.Desired,
		DeleteTopics:      l.DeleteTopics,
		AbandonSource:     l.AbandonSource,
		Generation:        l.Generation,
		ReachedGeneration: l.ReachedGeneration,
		Epoch:             l.Epoch,
		SpecRevision:      l.SpecRevision,
		ResolvedRevision:  l.ResolvedRevision,
		Provisioned:       l.Provisioned,
		Suspended:         l.Suspended,
		Gap:               l.Gap,
		DropReason:        l.DropReason,
		Attached:          l.Attached,
		Rebuild:           l.Rebuild,
		Finished:          l.Finished,
		Outdated:          l.Outdated,
		Held:              l.Held,
		Reselect:          l.Reselect,
		State:             l.State,
		Reason:            l.Reason,
		RowData:           l.RowData,
		WorkflowError:     l.WorkflowError,
	}
}

// applyAndRead is applyEvent that returns the whole connector as the event has left it.
func (q *Queries) applyAndRead(
	ctx context.Context, id connectors.ID, e event, details func(*Queries) error,
) (Connector, error) {
	var c Connector
	err := q.atomically(ctx, func(q *Queries) error {
		_, err := q.applyEvent(ctx, id, e, details)
		if err != nil {
			return err
		}
		c, err = q.connectorByID(ctx, id)
		return err
	})
	return c, err
}

// applyIfCurrent is applyEvent for a report that may have come too late, which is no error.
// It returns the number of connectors that it has changed: 1 or 0.
func (q *Queries) applyIfCurrent(
	ctx context.Context, id connectors.ID, e event, details func(*Queries) error,
) (int64, error) {
	_, err := q.applyEvent(ctx, id, e, details)
	switch {
	case errors.Is(err, ErrNotFound):
		return 0, nil
	case err != nil:
		return 0, err
	default:
		return 1, nil
	}
}

// applyToTenant applies an event to the tenant's connector of that name, or to all of them if name is nil.
// It returns those to which the event applied.
func (q *Queries) applyToTenant(ctx context.Context, tenant tenants.ID, name *string, e event) ([]Connector, error) {
	var changed []Connector
	err := q.atomically(ctx, func(q *Queries) error {
		ids, err := q.tenantConnectorIDs(ctx, tenant, name)
		if err != nil {
			return fmt.Errorf("list connectors: %w", err)
		}
		for _, id := range ids {
			c, err := q.applyAndRead(ctx, id, e, nil)
			if errors.Is(err, ErrNotFound) {
				continue
			}
			if err != nil {
				return err
			}
			changed = append(changed, c)
		}
		return nil
	})
	return changed, err
}

// InsertConnectorParams describes a new connector.
type InsertConnectorParams struct {
	ID       connectors.ID
	TenantID tenants.ID
	Name     string
	// Spec is without its secrets, which Source holds.
	Spec      connectors.Spec
	Source    secret.Sealed
	Suspended bool
	Namespace tenants.Namespace
	Connect   *connectors.ConnectView
	Desired   Desired
}

// InsertConnector stores a new connector, with an empty status and a free lease.
func (q *Queries) InsertConnector(ctx context.Context, arg InsertConnectorParams) (Connector, error) {
	err := q.insertConnector(ctx, insertConnectorParams{
		ID:          arg.ID,
		TenantID:    arg.TenantID,
		Name:        arg.Name,
		Spec:        arg.Spec,
		Source:      arg.Source,
		Suspended:   arg.Suspended,
		Namespace:   arg.Namespace,
		Connect:     arg.Connect,
		Desired:     arg.Desired,
		StoredPhase: lifecycle{Desired: arg.Desired, Suspended: arg.Suspended}.phase(),
	})
	if err != nil {
		return Connector{}, fmt.Errorf("insert connector: %w", err)
	}
	return q.connectorByID(ctx, arg.ID)
}

// SetDesired pauses or resumes a connector. It returns ErrNotFound if the connector is being deleted.
func (q *Queries) SetDesired(ctx context.Context, id connectors.ID, desired Desired) (Connector, error) {
	return q.applyAndRead(ctx, id, desireChanged{desired}, func(q *Queries) error {
		if desired != Running {
			return nil
		}
		return q.clearStopped(ctx, id)
	})
}

// RequestConnectorDeletion marks the tenant's connector of that name for deletion, or all of them if name is nil.
// Asking again can only widen the deletion.
func (q *Queries) RequestConnectorDeletion(
	ctx context.Context, deleteTopics, abandonSource bool, tenant tenants.ID, name *string,
) ([]Connector, error) {
	return q.applyToTenant(ctx, tenant, name, deletionRequested{deleteTopics, abandonSource})
}

// SuspendConnectors copies a tenant's suspension to its connectors, and returns those that it has changed.
func (q *Queries) SuspendConnectors(ctx context.Context, tenant tenants.ID, suspended bool) ([]Connector, error) {
	return q.applyToTenant(ctx, tenant, nil, suspensionChanged{suspended})
}

// ChangeSpec replaces a connector's spec and secrets. With hold, the stream stops until the change is carried out.
func (q *Queries) ChangeSpec(
	ctx context.Context, spec connectors.Spec, secrets secret.Sealed, hold bool, id connectors.ID,
) (Connector, error) {
	return q.applyAndRead(ctx, id, specChanged{hold}, func(q *Queries) error {
		return q.replaceSpec(ctx, id, spec, secrets)
	})
}

// RequestRepublishing has the workflow select and publish a connector's tables again.
func (q *Queries) RequestRepublishing(ctx context.Context, id connectors.ID) (Connector, error) {
	return q.applyAndRead(ctx, id, republishingRequested{}, nil)
}

// BeginEpoch has a connector start again with a new slot. attached says that it goes on from a drain.
func (q *Queries) BeginEpoch(
	ctx context.Context, id connectors.ID, attached bool, spec connectors.Spec,
) (Connector, error) {
	return q.applyAndRead(ctx, id, epochBegun{attached}, func(q *Queries) error {
		return q.resetForEpoch(ctx, spec, string(id))
	})
}

// DeclareGap stops a connector for a gap, and records that in the activity. It returns the connector's new generation.
// It does nothing and returns 0 if the gap is known already, or belongs to an earlier epoch.
func (s *Store) DeclareGap(ctx context.Context, t Tenant, id connectors.ID, epoch int64, gap string) (int64, error) {
	var generation int64
	err := s.InTransaction(ctx, func(q *Queries) error {
		c, err := q.applyAndRead(ctx, id, gapFound{epoch, FitText(gap)}, nil)
		if err != nil {
			return err
		}
		generation = c.Generation
		return q.Record(ctx, t.About(c.Name).GapEntry(gap))
	})
	if errors.Is(err, ErrNotFound) {
		return 0, nil
	}
	return generation, err
}

// SaveWatchParams is what the sweep has made of a connector's slot.
type SaveWatchParams struct {
	ID connectors.ID
	// Generation is the one at which the sweep read the connector.
	Generation int64
	Watch      connectors.SlotWatch
	// Slot is stored only if Measured is set. Otherwise the worker's reading stays.
	Measured bool
	Slot     connectors.SlotReading
	// DropReason, unless it is empty, has the workflow drop the slot.
	DropReason string
}

// SaveWatch stores the sweep's decision, and returns the connector's generation.
// It returns ErrNotFound if the connector has been changed since the sweep read it.
func (q *Queries) SaveWatch(ctx context.Context, arg SaveWatchParams) (int64, error) {
	after, err := q.applyEvent(ctx, arg.ID, slotJudged{arg.Generation, arg.DropReason}, func(q *Queries) error {
		return q.saveWatch(ctx, arg.Watch, arg.Measured, arg.Slot, arg.ID)
	})
	return after.Generation, err
}

// FinishStream records that a stream under that resolved spec has come to its end, with its last figures.
func (q *Queries) FinishStream(
	ctx context.Context, id connectors.ID, revision int64, tables []connectors.TableStatus, written tenants.Written,
) error {
	_, err := q.applyIfCurrent(ctx, id, streamFinished{revision}, func(q *Queries) error {
		if err := q.saveFinalStatus(ctx, id, tables); err != nil {
			return err
		}
		if err := q.RecordWritten(ctx, id, written.Bytes, written.Events); err != nil {
			return err
		}
		return q.CancelCommands(ctx, string(id))
	})
	return err
}

// OverrideStop lets a connector run again that is barred by a stop which this database knows nothing of, and records
// the entry. It does nothing if a request since that generation explains the stop.
func (q *Queries) OverrideStop(ctx context.Context, id connectors.ID, generation int64, entry Entry) error {
	_, err := q.applyIfCurrent(ctx, id, streamBarred{generation}, func(q *Queries) error {
		return q.Record(ctx, entry)
	})
	return err
}

// NoteUnrouted has the workflow look at the tables that match the spec and have no topic. It does so when their
// fingerprint changes, and otherwise every five minutes, since a missing privilege may have been granted.
func (q *Queries) NoteUnrouted(ctx context.Context, id connectors.ID, revision int64, fingerprint string) error {
	_, err := q.applyIfCurrent(ctx, id, unroutedTablesFound{revision}, func(q *Queries) error {
		due, err := q.saveUnrouted(ctx, id, fingerprint)
		if err == nil && due == 0 {
			return errIgnored
		}
		return err
	})
	return err
}

// WantTopics has the workflow make or refuse topics that the spec's transforms have chosen.
func (q *Queries) WantTopics(ctx context.Context, id connectors.ID, revision int64, topics []string) error {
	_, err := q.applyIfCurrent(ctx, id, topicsWanted{revision}, func(q *Queries) error {
		return q.saveWantedTopics(ctx, id, topics)
	})
	return err
}

// SetConnectorState records why the workflow makes no progress. It leaves the state of a runnable connector alone.
func (q *Queries) SetConnectorState(
	ctx context.Context, id connectors.ID, generation int64, state connectors.State, reason string,
) error {
	_, err := q.applyIfCurrent(ctx, id, stepFailed{generation, state, reason}, nil)
	return err
}

// FinishSlotDrop turns a connector's dropped slot into a gap. It returns 1, or 0 if that has been done already.
func (q *Queries) FinishSlotDrop(ctx context.Context, gap string, id connectors.ID, epoch int64) (int64, error) {
	return q.applyIfCurrent(ctx, id, slotDropped{epoch, gap}, func(q *Queries) error {
		return q.forgetSlot(ctx, id)
	})
}

// FinishClearing records that nothing is left of the previous epoch.
func (q *Queries) FinishClearing(ctx context.Context, id connectors.ID, generation int64) error {
	_, err := q.applyIfCurrent(ctx, id, epochCleared{generation}, func(q *Queries) error {
		return q.forgetSlot(ctx, id)
	})
	return err
}

// FinishReselection records that the tables have been selected again, and whether that has changed the topics.
func (q *Queries) FinishReselection(ctx context.Context, changed bool, id connectors.ID) error {
	_, err := q.applyIfCurrent(ctx, id, tablesReselected{changed}, nil)
	return err
}

// SaveResolvedSpec stores what workers are to run. It comes last, when everything that it names exists.
func (q *Queries) SaveResolvedSpec(ctx context.Context, id connectors.ID, resolved connectors.ResolvedSpec) error {
	_, err := q.applyEvent(ctx, id, specResolved{}, func(q *Queries) error {
		return q.saveResolvedSpec(ctx, string(id), resolved)
	})
	return err
}

// FinishConnector records that the workflow has reached a generation, and the state that it leaves the connector in.
func (q *Queries) FinishConnector(
	ctx context.Context, id connectors.ID, generation int64, state connectors.State, reason string,
) error {
	_, err := q.applyIfCurrent(ctx, id, generationReached{generation, state, reason}, nil)
	return err
}

// FinishResume records that the workflow has reached a generation at which workers may lease the connector.
func (q *Queries) FinishResume(ctx context.Context, id connectors.ID, generation int64) error {
	_, err := q.applyIfCurrent(ctx, id, resumed{generation}, nil)
	return err
}

package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

// Subject is whose activity an entry goes to. Without a TenantID, only the operator sees it.
type Subject struct {
	TenantID          tenants.ID
	Tenant, Connector string
}

// Subject returns the tenant as one.
func (t Tenant) Subject() Subject { return Subject{TenantID: t.ID, Tenant: t.Name} }

// About returns one of the tenant's connectors as a subject.
func (t Tenant) About(connector string) Subject { return Subject{t.ID, t.Name, connector} }

// Entry is what is to be told in the activity.
type Entry struct {
	Subject
	Kind           tenants.Kind
	Actor, Message string
	// Quiet drops the entry if one of the same subject, kind and actor is that recent.
	Quiet time.Duration
}

// Tell returns an entry of Headgate's own.
func (s Subject) Tell(kind tenants.Kind, format string, args ...any) Entry {
	return Entry{Subject: s, Kind: kind, Actor: tenants.Headgate, Message: fmt.Sprintf(format, args...)}
}

// AtMostEvery returns e with Quiet set.
func (e Entry) AtMostEvery(quiet time.Duration) Entry {
	e.Quiet = quiet
	return e
}

// Record adds an entry to the activity, and queues it for the webhooks that want it.
func (q *Queries) Record(ctx context.Context, e Entry) error {
	_, err := q.RecordShown(ctx, e)
	return err
}

// RecordShown is Record that returns the entry, or the zero value if it was dropped.
func (q *Queries) RecordShown(ctx context.Context, e Entry) (tenants.Activity, error) {
	e.Message = FitText(e.Message)
	rows, err := q.InsertActivity(ctx, InsertActivityParams{string(e.TenantID), e.Tenant, e.Connector, string(e.Kind), e.Actor, e.Message, e.Quiet})
	if len(rows) == 0 {
		return tenants.Activity{}, err
	}
	return Activity{rows[0].ID, rows[0].At, e.TenantID, e.Tenant, e.Connector, e.Kind, e.Actor, e.Message}.Shown(), err
}

// Shown returns the entry as the API and webhooks show it.
func (a Activity) Shown() tenants.Activity {
	return tenants.Activity{ID: a.ID, At: a.At.UTC(), Kind: a.Kind, Actor: a.Actor, Tenant: a.TenantName, Connector: a.ConnectorName, Message: a.Message}
}

// GapEntry tells of a connector's gap.
func (s Subject) GapEntry(gap string) Entry {
	return s.Tell(tenants.ConnectorGap, "%s %s", gap, s.GapRemedy())
}

// GapRemedy says how a connector's gap is healed.
func (s Subject) GapRemedy() string {
	return "Changes may have been lost, and a new copy heals that. " + s.HowToCopy()
}

// HowToCopy says how one is asked for, whichever way the reader has come.
func (s Subject) HowToCopy() string {
	return fmt.Sprintf("Use “Copy now”, `headgate connector snapshot`, or POST /v1/tenants/%s/connectors/%s/snapshots.", s.Tenant, s.Connector)
}

// DeclareGap stops a connector in needs-copy and tells of it, unless that is done or the connector
// has begun anew since epoch. It returns the row's new generation, or 0.
func (s *Store) DeclareGap(ctx context.Context, t Tenant, id connectors.ID, epoch int64, gap string) (generation int64, err error) {
	err = s.InTransaction(ctx, func(q *Queries) error {
		c, err := q.MarkGap(ctx, id, epoch, FitText(gap))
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

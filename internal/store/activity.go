package store

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/headgate-cdc/headgate/internal/advice"
	"github.com/headgate-cdc/headgate/tenants"
)

// Subject is the tenant, and perhaps the connector, that an entry of the activity is about.
// Only the operator sees the entries of a subject without a TenantID.
type Subject struct {
	TenantID          tenants.ID
	Tenant, Connector string
}

// Subject returns the subject for entries about the tenant itself.
func (t Tenant) Subject() Subject { return Subject{TenantID: t.ID, Tenant: t.Name} }

// About returns the subject for entries about one of the tenant's connectors.
func (t Tenant) About(connector string) Subject {
	return Subject{TenantID: t.ID, Tenant: t.Name, Connector: connector}
}

// Entry is an entry of the activity that has yet to be recorded.
type Entry struct {
	Subject
	Kind           tenants.Kind
	Actor, Message string
	// Quiet drops the entry if one of the same subject, kind and actor is at most that old.
	Quiet time.Duration
}

// Tell returns an entry whose actor is Headgate itself.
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

// RecordShown is Record that returns the entry as the API shows it, or the zero value if it was dropped.
func (q *Queries) RecordShown(ctx context.Context, e Entry) (tenants.Activity, error) {
	e.Message = FitText(e.Message)
	rows, err := q.InsertActivity(ctx, InsertActivityParams{
		TenantID:      string(e.TenantID),
		TenantName:    e.Tenant,
		ConnectorName: e.Connector,
		Kind:          string(e.Kind),
		Actor:         e.Actor,
		Message:       e.Message,
		Quiet:         e.Quiet,
	})
	if err != nil {
		return tenants.Activity{}, fmt.Errorf("record activity: %w", err)
	}
	if len(rows) == 0 {
		return tenants.Activity{}, nil
	}
	return Activity{
		ID:            rows[0].ID,
		At:            rows[0].At,
		TenantName:    e.Tenant,
		ConnectorName: e.Connector,
		Kind:          e.Kind,
		Actor:         e.Actor,
		Message:       e.Message,
	}.Shown(), nil
}

// Shown returns the entry as the API and webhooks show it.
func (a Activity) Shown() tenants.Activity {
	return tenants.Activity{
		ID:        a.ID,
		At:        a.At.UTC(),
		Kind:      a.Kind,
		Actor:     a.Actor,
		Tenant:    a.TenantName,
		Connector: a.ConnectorName,
		Message:   a.Message,
	}
}

// GapEntry returns the entry that announces a connector's gap.
func (s Subject) GapEntry(gap string) Entry {
	return s.Tell(tenants.ConnectorGap, "%s %s", gap, s.GapRemedy())
}

// GapRemedy says how a connector's gap is healed.
func (s Subject) GapRemedy() string {
	return "Changes may have been lost, and a new copy heals that. " + s.HowToCopy()
}

// HowToCopy says how to ask for a snapshot of the connector.
func (s Subject) HowToCopy() string {
	return advice.RequestSnapshot(s.Tenant, s.Connector)
}

// FitText makes any text fit a column: valid UTF-8, without NUL, and of bounded length.
// It is needed wherever the text may have come from a source.
func FitText(text string) string {
	valid := strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", ""), "?")
	return fmt.Sprintf("%.4000s", valid)
}

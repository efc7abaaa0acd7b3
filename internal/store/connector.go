package store

import (
	"context"
	"fmt"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

// Desired is what was last asked of a connector.
type Desired string

// The values of Desired.
const (
	Running Desired = "running"
	Paused  Desired = "paused"
	Deleted Desired = "deleted"
)

// ObjectKind is a kind of object that Headgate makes on a source.
type ObjectKind string

// The values of ObjectKind.
const (
	Slot        ObjectKind = "slot"
	Publication ObjectKind = "publication"
)

// Limits returns the tenant's limits as they apply to this connector.
func (c Connector) Limits(t Tenant) tenants.Limits {
	return t.Limits().With(tenants.Overrides{MaxWALBytes: c.Spec.MaxWALBytes})
}

// Written returns what the connector has written, as last reported.
func (c Connector) Written() tenants.Written {
	return tenants.Written{Bytes: c.BytesWritten, Events: c.EventsWritten}
}

// HasSlot reports whether the connector's source is of a kind that keeps its log in a slot.
func (c Connector) HasSlot() bool { return c.Spec.Source.Kind().HasSlots() }

// Lag returns how far the topics may be behind the tables. A running connector's lag is as of its last report.
// Any other's grows with the clock.
func (c Connector) Lag(running bool, now time.Time) time.Duration {
	if running {
		now = c.ReportedAt
	}
	return max(now.Sub(c.CurrentAsOf), 0)
}

// NeedsLog reports whether the connector has a position in its source's log, from which it is to go on.
func (c Connector) NeedsLog() bool {
	return c.Provisioned && c.Gap == "" && !c.Finished && c.Desired != Deleted
}

// PublicationName returns the publication that the spec names, or else the one that Headgate makes.
// It is empty for a source without slots.
func (c Connector) PublicationName() string {
	if !c.HasSlot() {
		return ""
	}
	if c.Spec.Source.Publication != "" {
		return c.Spec.Source.Publication
	}
	return c.ID.ObjectName()
}

// SlotName returns the slot that the connector reads, or will read once it is provisioned.
func (c Connector) SlotName() string { return c.Spec.Source.SlotName(c.ID, c.Epoch) }

// TakesOver reports whether the connector has yet to begin at the slot or the offset that its spec names.
func (c Connector) TakesOver() bool {
	return c.Spec.Source.TakesOver() && c.Epoch == 0 && !c.Provisioned
}

// Naming returns how the connector's topics are named.
func (c Connector) Naming() connectors.Naming {
	return connectors.Naming{Namespace: c.Namespace, Spec: c.Spec}
}

// StatusOf returns what a worker last reported of a table.
// Workers leave out a table that simply streams under its first name, so that is the default.
func (c Connector) StatusOf(route connectors.Route) connectors.TableStatus {
	for _, status := range c.Tables {
		if status.Topic == route.Topic {
			return status
		}
	}
	return connectors.TableStatus{Topic: route.Topic, Name: route.Table}
}

// FinishedReason says why a finished connector does not run.
func (c Connector) FinishedReason() string {
	if c.Spec.Snapshot.Mode == connectors.SnapshotOnly {
		return "Its copy is complete, and snapshot.mode is only, so it has let go of its source. " +
			"A request for a snapshot copies the tables anew."
	}
	return "It is drained, and has let go of its source. " +
		"Attach it once source.url leads to the new server, and before anything writes there."
}

// WantedResolvedSpec returns the resolved spec that a connector's spec and recorded topics call for.
func (q *Queries) WantedResolvedSpec(ctx context.Context, c Connector) (connectors.ResolvedSpec, error) {
	topics, err := q.TopicsOf(ctx, c.ID)
	if err != nil {
		return connectors.ResolvedSpec{}, fmt.Errorf("read topics: %w", err)
	}
	return c.resolve(topics), nil
}

func (c Connector) resolve(topics []Topic) connectors.ResolvedSpec {
	metadataTopics := map[connectors.MetadataKind]string{}
	for _, t := range topics {
		if t.Kind == MetadataTopic {
			metadataTopics[t.MetadataKind] = t.Name
		}
	}
	return connectors.ResolvedSpec{
		Revision:       c.Generation,
		SpecRevision:   c.SpecRevision,
		Naming:         c.Naming(),
		Routes:         Routes(topics),
		RoutedTopics:   RoutedTopics(topics),
		TopicRefusal:   c.TopicRefusal,
		MetadataTopics: metadataTopics,
		SignalTable:    c.SignalTable,
	}
}

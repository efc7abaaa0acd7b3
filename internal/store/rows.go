package store

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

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

// ObjectKind is a kind of thing that we make on a source.
type ObjectKind string

// The values of ObjectKind.
const (
	Slot        ObjectKind = "slot"
	Publication ObjectKind = "publication"
)

// Namespace returns the tenant's names in Kafka.
func (t Tenant) Namespace() tenants.Namespace {
	return tenants.Namespace{Name: t.Name, Granted: t.TopicPrefixes}
}

// OwnsGroup reports whether the tenant may use a consumer group.
func (t Tenant) OwnsGroup(group string) bool {
	return slices.ContainsFunc(t.AllGroupPrefixes(), func(prefix string) bool { return strings.HasPrefix(group, prefix) })
}

// AllGroupPrefixes returns its own, and those that it was granted.
func (t Tenant) AllGroupPrefixes() []string {
	return append([]string{t.Namespace().GroupPrefix()}, t.GroupPrefixes...)
}

// Limits returns the limits in force.
func (t Tenant) Limits() tenants.Limits {
	return tenants.DefaultLimits().With(t.PlanLimits).With(t.Overrides)
}

// Limits returns the tenant's limits as they apply to this connector.
func (c Connector) Limits(t Tenant) tenants.Limits {
	return t.Limits().With(tenants.Overrides{MaxWALBytes: c.Spec.MaxWALBytes})
}

// Written returns what the connector has written, as last reported.
func (c Connector) Written() tenants.Written {
	return tenants.Written{Bytes: c.BytesWritten, Events: c.EventsWritten}
}

// PublicationName returns the owner's publication, or else ours.
func (c Connector) PublicationName() string {
	if c.Spec.Source.Publication != "" {
		return c.Spec.Source.Publication
	}
	return c.ID.ObjectName()
}

// SlotName returns the slot that it reads, or is to.
func (c Connector) SlotName() string { return c.Spec.Source.SlotName(c.ID, c.Epoch) }

// TakesOver reports whether that slot is still another's.
func (c Connector) TakesOver() bool {
	return c.Spec.Source.Slot != "" && c.Epoch == 0 && !c.Provisioned
}

// Naming returns how its topics are named.
func (c Connector) Naming() connectors.Naming {
	return connectors.Naming{Namespace: c.Namespace, Spec: c.Spec}
}

// UnmadeName returns the name of the row for a route that has no topic of its own.
func UnmadeName(id connectors.ID, topic string) string { return string(id) + "/" + topic }

// Unmade reports whether the row stands only for a route.
func (t Topic) Unmade() bool { return strings.Contains(t.Name, "/") }

// Route returns what a table's row stands for.
func (t Topic) Route() connectors.Route {
	return connectors.Route{
		Topic: path.Base(t.Name), Partitions: t.Partitions, Compact: t.Compact, OID: t.TableOID, Table: t.Table(), Choice: t.Choice, Discovered: t.Discovered,
	}
}

// Table returns the name that the topic was made for.
func (t Topic) Table() connectors.TableName {
	return connectors.TableName{Schema: t.TableSchema, Name: t.TableName}
}

// Routes returns those of the topics that are tables'.
func Routes(topics []Topic) (routes []connectors.Route) {
	for _, t := range topics {
		if t.Side == "" {
			routes = append(routes, t.Route())
		}
	}
	return routes
}

// Outlets returns those of the topics that are outlets.
func Outlets(topics []Topic) (outlets []connectors.RoutedTopic) {
	for _, t := range topics {
		if t.Side == connectors.RoutedKind {
			outlets = append(outlets, connectors.RoutedTopic{Topic: t.Name, Partitions: t.Partitions, Compact: t.Compact})
		}
	}
	return outlets
}

// IsSide reports whether the topic holds no table's records.
func (t Topic) IsSide() bool { return t.Side != "" && t.Side != connectors.RoutedKind }

// CountedPartitions returns what the topic takes of maxPartitions. A connector's few side topics are free.
func (t Topic) CountedPartitions() int {
	if t.IsSide() && t.ConnectorID != nil || t.Unmade() {
		return 0
	}
	return int(t.Partitions)
}

// TopicsOf returns a connector's topics.
func (q *Queries) TopicsOf(ctx context.Context, id connectors.ID) ([]Topic, error) {
	return q.ConnectorTopics(ctx, []string{string(id)})
}

// WantedLayout returns the layout that a connector's rows call for.
func (q *Queries) WantedLayout(ctx context.Context, c Connector) (connectors.ResolvedSpec, error) {
	topics, err := q.TopicsOf(ctx, c.ID)
	layout := connectors.ResolvedSpec{
		Revision: c.Generation, SpecRevision: c.SpecRevision, Naming: c.Naming(), Routes: Routes(topics), RoutedTopics: Outlets(topics), TopicRefusal: c.Denial, MetadataTopics: map[connectors.MetadataKind]string{}, SignalTable: c.SignalTable,
	}
	for _, t := range topics {
		if t.IsSide() {
			layout.MetadataTopics[t.Side] = t.Name
		}
	}
	return layout, err
}

// FitText makes any text fit a column. A source has a say in that text.
func FitText(text string) string {
	return fmt.Sprintf("%.4000s", strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", ""), "?"))
}

// User is a Kafka user, and whether its time is up.
type User struct {
	KafkaUser
	Expired bool
}

// UsersOf returns each tenant's Kafka users, oldest first.
func (q *Queries) UsersOf(ctx context.Context, owners ...Tenant) (map[tenants.ID][]User, error) {
	ids := make([]string, len(owners))
	for i, t := range owners {
		ids[i] = string(t.ID)
	}
	rows, err := q.KafkaUsers(ctx, ids)
	users := map[tenants.ID][]User{}
	for _, row := range rows {
		users[row.KafkaUser.TenantID] = append(users[row.KafkaUser.TenantID], User{row.KafkaUser, row.Expired})
	}
	return users, err
}

// FinishedReason says why a finished connector does not run.
func (c Connector) FinishedReason() string {
	if c.Spec.Snapshot.Mode == connectors.SnapshotOnly {
		return "Its copy is complete, and snapshot.mode is only, so it keeps no slot. A request for a snapshot copies the tables anew."
	}
	return "It is drained, and keeps no slot. Attach it once source.url leads to the new server, and before anything writes there."
}

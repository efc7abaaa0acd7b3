package store

import (
	"context"
	"path"
	"slices"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

// TopicKind says what a row of the table topics stands for.
type TopicKind string

// The values of TopicKind.
const (
	// TableTopic is a table's own topic.
	TableTopic TopicKind = "table"
	// RouteOnly is a table whose records the spec's transforms send to routed topics. Its row holds the table's route
	// and rules, but no topic of that name is ever made.
	RouteOnly TopicKind = "route-only"
	// RoutedTopic is a topic that the spec's transforms have chosen.
	RoutedTopic TopicKind = "routed"
	// MetadataTopic holds records that belong to no table. The row's MetadataKind says which.
	MetadataTopic TopicKind = "metadata"
)

// RouteOnlyName returns the name for a row of the kind RouteOnly. No Kafka topic can have it, so the row takes no
// name away from a real topic, nor from another connector's route.
func RouteOnlyName(id connectors.ID, topic string) string { return string(id) + "/" + topic }

// HasRoute reports whether the row stands for a table, with or without a topic of its own.
func (t Topic) HasRoute() bool { return t.Kind == TableTopic || t.Kind == RouteOnly }

// IsRouteOnly reports whether the row stands for no topic in Kafka.
func (t Topic) IsRouteOnly() bool { return t.Kind == RouteOnly }

// Route returns the route of a row that HasRoute.
func (t Topic) Route() connectors.Route {
	route := connectors.Route{
		Topic:      path.Base(t.Name), // This undoes RouteOnlyName.
		Partitions: t.Partitions,
		Compact:    t.Compact,
		ID:         t.TableID,
		Table:      t.Table(),
		Choice:     t.Choice,
		Discovered: t.Discovered,
	}
	if t.Binding != nil {
		route.Columns = t.Binding.UnnumberedColumns()
	}
	return route
}

// Table returns the name that the table had when its topic was made.
func (t Topic) Table() connectors.TableName {
	return connectors.TableName{Schema: t.TableSchema, Name: t.TableName}
}

// ListedAs returns the name that the table had when the spec was last checked.
func (t Topic) ListedAs() connectors.TableName {
	if t.Binding != nil {
		return t.Binding.Table
	}
	return t.Table()
}

// CountedPartitions returns what the topic takes of the limit maxPartitions.
// A connector's few metadata topics are free for as long as the connector has them.
func (t Topic) CountedPartitions() int {
	isFree := t.Kind == MetadataTopic && t.ConnectorID != nil
	if isFree || t.IsRouteOnly() {
		return 0
	}
	return int(t.Partitions)
}

// HoldsOldValues reports whether the topic may still hold records from before its table's rules were tightened.
func (t Topic) HoldsOldValues(limits tenants.Limits, now time.Time) bool {
	if t.HiddenAt == nil || !t.Choice.HidesAnything() {
		return false
	}
	// Kafka deletes whole segments, and a segment spans up to a quarter of the retention.
	longest := time.Duration(limits.Retention) / 4 * 5
	return t.Compact || now.Sub(*t.HiddenAt) < longest
}

// Routes returns the routes of those rows that have one.
func Routes(topics []Topic) []connectors.Route {
	var routes []connectors.Route
	for _, t := range topics {
		if t.HasRoute() {
			routes = append(routes, t.Route())
		}
	}
	return routes
}

// RoutedTopics returns those of the topics that transforms have chosen.
func RoutedTopics(topics []Topic) []connectors.RoutedTopic {
	var routed []connectors.RoutedTopic
	for _, t := range topics {
		if t.Kind == RoutedTopic {
			routed = append(routed, connectors.RoutedTopic{Topic: t.Name, Partitions: t.Partitions, Compact: t.Compact})
		}
	}
	return routed
}

// TopicsOf returns a connector's topics.
func (q *Queries) TopicsOf(ctx context.Context, id connectors.ID) ([]Topic, error) {
	return q.ConnectorTopics(ctx, []string{string(id)})
}

// AnyClaimed reports whether provisioning has begun to make or adopt any of some topics.
func AnyClaimed(topics []Topic) bool {
	return slices.ContainsFunc(topics, func(topic Topic) bool { return topic.Claimed })
}

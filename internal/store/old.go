package store

import (
	"context"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

// This file lasts only until its callers use the present names.

func UnmadeName(id connectors.ID, topic string) string { return RouteOnlyName(id, topic) }
func (t Topic) Unmade() bool                           { return strings.Contains(t.Name, "/") }
func (t Topic) IsSide() bool                           { return t.Side != "" && t.Side != connectors.RoutedKind }
func Outlets(topics []Topic) []connectors.RoutedTopic  { return RoutedTopics(topics) }
func (q *Queries) WantedLayout(ctx context.Context, c Connector) (connectors.ResolvedSpec, error) {
	return q.WantedResolvedSpec(ctx, c)
}
func (q *Queries) Layout(ctx context.Context, id connectors.ID) (connectors.ResolvedSpec, error) {
	return q.ResolvedSpec(ctx, id)
}
func (q *Queries) SaveLayout(ctx context.Context, id string, r connectors.ResolvedSpec) error {
	return q.SaveResolvedSpec(ctx, connectors.ID(id), r)
}
func (q *Queries) QueueOrder(ctx context.Context, id connectors.ID, c connectors.Command) (Connector, error) {
	return q.QueueCommand(ctx, id, c)
}
func (q *Queries) CountOrders(ctx context.Context, id connectors.ID) (int64, error) {
	return q.CountCommands(ctx, id)
}
func (q *Queries) VoidOrders(ctx context.Context, id string) error { return q.CancelCommands(ctx, id) }
func (q *Queries) BeginAnew(ctx context.Context, id connectors.ID, attached bool, spec connectors.Spec) (Connector, error) {
	return q.BeginEpoch(ctx, id, attached, spec)
}
func (q *Queries) DoomTopic(ctx context.Context, name string) error {
	return q.MarkTopicDeleting(ctx, name)
}
func (q *Queries) DoomReleasedTopics(ctx context.Context, t tenants.ID, id connectors.ID) ([]Topic, error) {
	return q.MarkReleasedTopicsDeleting(ctx, t, id)
}
func (q *Queries) LedgerSlots(ctx context.Context, names []string) ([]string, error) {
	return q.RecordedSlots(ctx, names)
}

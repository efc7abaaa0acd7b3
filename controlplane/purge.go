package controlplane

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
	"github.com/headgate-cdc/headgate/workflows/placement"
)

// Purge has a new snapshot of tables taken, and then their topics' older records deleted. A request that lists no
// table means those whose topics still hold values that are now hidden. The Meter schedule carries it out.
func (s *Commands) Purge(
	ctx context.Context, caller Caller, path Path, request connectors.PurgeRequest,
) (connectors.Connector, error) {
	t, c, err := findConnector(ctx, s.store, caller, Change, path)
	if err != nil {
		return connectors.Connector{}, err
	}
	routes, err := selectRoutes(ctx, s.store, c, request.Tables, "tables")
	if err != nil {
		return connectors.Connector{}, err
	}
	save := func(q *store.Queries, held placement.Inventory, locked store.Connector) error {
		if err := requireResumable(t, locked); err != nil {
			return err
		}
		rows := held.TopicsOf(c.ID)
		if len(request.Tables) == 0 {
			routes = routesWithOldValues(rows, t.Limits())
		}
		topics, err := topicsToPurge(locked, store.Routes(rows), routes)
		if err != nil {
			return err
		}
		for _, topic := range topics {
			if err := q.RequestPurge(ctx, topic, c.ID); err != nil {
				return fmt.Errorf("request purge: %w", err)
			}
		}
		return caller.record(ctx, q, t.About(c.Name), tenants.TopicPurged,
			"Asked for a new copy into %.500s, and for the older records to be deleted after it.",
			strings.Join(topics, ", "))
	}
	if err := withConnectorLock(ctx, s.store, c, save); err != nil {
		return connectors.Connector{}, err
	}
	return describeConnector(ctx, s.store, caller, t, c)
}

func routesWithOldValues(topics []store.Topic, limits tenants.Limits) []connectors.Route {
	now := time.Now()
	isClean := func(topic store.Topic) bool { return !topic.HoldsOldValues(limits, now) }
	return store.Routes(slices.DeleteFunc(slices.Clone(topics), isClean))
}

// topicsToPurge returns the topics of the selected routes, and refuses if a snapshot could not fill them again.
// It looks at all of the connector's routes, because other tables may write to the same topics.
func topicsToPurge(c store.Connector, all, selected []connectors.Route) ([]string, error) {
	if len(selected) == 0 {
		return nil, refuse(Conflict,
			"No topic is known to hold values that are now hidden. To purge one all the same, name its table.")
	}
	routingOf := c.Naming().Routings()
	purged := map[string]bool{}
	var topics []string
	for _, route := range selected {
		if topic := routingOf(route).Topic; !purged[topic] {
			purged[topic] = true
			topics = append(topics, topic)
		}
	}
	for _, route := range all {
		topic := routingOf(route).Topic
		status := c.StatusOf(route)
		switch {
		case topic == "":
			return nil, refuse(Conflict,
				"The records of %s choose their own topics, so a copy cannot replace the older ones. "+
					"To be rid of them, delete the connector with its topics, and create it again.", route.Table)
		case purged[topic] && status.Dropped:
			return nil, refuse(Conflict,
				"%s was dropped, so it cannot be copied. Take it out of the spec, and delete its topic.", route.Table)
		case purged[topic] && status.NeedsCopy():
			return nil, refuse(Conflict,
				"%s needs a copy. First ask for a snapshot, or accept the topic as it is.", route.Table)
		}
	}
	return topics, nil
}

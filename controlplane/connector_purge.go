package controlplane

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
	"github.com/headgate-cdc/headgate/workflows/placement"
)

// Purge has tables copied again, and then their topics' older records deleted. The schedule Meter carries it out.
func (s *Service) Purge(ctx context.Context, caller Caller, path Path, request connectors.PurgeRequest) (connectors.Connector, error) {
	t, c, err := s.connector(ctx, caller, Change, path)
	if err != nil {
		return connectors.Connector{}, err
	}
	routes, err := s.selectRoutes(ctx, c, request.Tables, "tables")
	if err != nil {
		return connectors.Connector{}, err
	}
	err = s.changeConnector(ctx, c, func(q *store.Queries, held placement.Holdings, c store.Connector) error {
		if err := requireStream(t, c); err != nil {
			return err
		}
		rows := held.TopicsOf(c.ID)
		if len(request.Tables) == 0 {
			routes = store.Routes(slices.DeleteFunc(slices.Clone(rows), func(row store.Topic) bool { return !row.HoldsOldValues(t.Limits(), time.Now()) }))
		}
		topics, err := topicsToPurge(c, rows, routes)
		if err != nil {
			return err
		}
		for _, topic := range topics {
			if err := q.RequestPurge(ctx, topic, c.ID); err != nil {
				return err
			}
		}
		return q.Record(ctx, caller.did(t.About(c.Name), tenants.TopicPurged, "Asked for a new copy into %.500s, and for the older records to be deleted after it.", strings.Join(topics, ", ")))
	})
	if err != nil {
		return connectors.Connector{}, err
	}
	return s.showConnector(ctx, caller, t, c)
}

// topicsToPurge returns the topics of some routes. It refuses those that a copy could not fill again. rows are all of the connector's.
func topicsToPurge(c store.Connector, rows []store.Topic, routes []connectors.Route) ([]string, error) {
	if len(routes) == 0 {
		return nil, refuse(Conflict, "No topic is known to hold values that are now hidden. To purge one all the same, name its table.")
	}
	course := c.Naming().Routings()
	purged := map[string]bool{}
	var topics []string
	for _, route := range routes {
		if topic := course(route).Topic; !purged[topic] {
			purged[topic] = true
			topics = append(topics, topic)
		}
	}
	for _, route := range store.Routes(rows) {
		topic := course(route).Topic
		status := c.StatusOf(route)
		switch {
		case topic == "":
			return nil, refuse(Conflict, "The records of %s choose their own topics, so a copy cannot replace the older ones. "+
				"To be rid of them, delete the connector with its topics, and create it again.", route.Table)
		case purged[topic] && status.Dropped:
			return nil, refuse(Conflict, "%s was dropped, so it cannot be copied. Take it out of the spec, and delete its topic.", route.Table)
		case purged[topic] && status.NeedsCopy():
			return nil, refuse(Conflict, "%s needs a copy. First ask for a snapshot, or accept the topic as it is.", route.Table)
		}
	}
	return topics, nil
}

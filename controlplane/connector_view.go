package controlplane

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// describeConnector returns a connector as the API shows it to the caller.
func describeConnector(
	ctx context.Context, db *store.Store, caller Caller, t store.Tenant, c store.Connector,
) (connectors.Connector, error) {
	list, err := describeConnectors(ctx, db, caller, t, []store.Connector{c})
	if err != nil {
		return connectors.Connector{}, err
	}
	return list[0], nil
}

// describeConnectors is describeConnector for several of one tenant's, with a fixed number of queries.
func describeConnectors(
	ctx context.Context, db *store.Store, caller Caller, t store.Tenant, rows []store.Connector,
) ([]connectors.Connector, error) {
	ids := convertAll(rows, func(c store.Connector) string { return string(c.ID) })
	allTopics, err := db.ConnectorTopics(ctx, ids)
	if err != nil {
		return nil, fmt.Errorf("read topics: %w", err)
	}
	topicsByID := map[connectors.ID][]store.Topic{}
	for _, topic := range allTopics {
		topicsByID[*topic.ConnectorID] = append(topicsByID[*topic.ConnectorID], topic)
	}
	purging, err := db.PurgedTopics(ctx, ids)
	if err != nil {
		return nil, fmt.Errorf("read purges: %w", err)
	}
	workers, err := readLiveWorkers(ctx, db)
	if err != nil {
		return nil, err
	}

	list := make([]connectors.Connector, len(rows))
	for i, c := range rows {
		topics := topicsByID[c.ID]
		status := statusOf(t, c, workers.has(c.WorkerID), time.Now())
		// RowData belongs to the stored reason, which the status has only if it has the stored state too.
		if c.RowData != "" && status.State == c.State && !caller.readOnly {
			const what = "Read the connector's status, which names a row's key."
			if err := auditRowData(ctx, db, caller, t.About(c.Name), what); err != nil {
				return nil, err
			}
			status.Reason += " " + c.RowData
		}
		addTopics(&status, t, c, topics)
		for n, topic := range status.Topics {
			status.Topics[n].Purging = slices.Contains(purging, topic.Name)
		}
		list[i] = connectors.Connector{
			Spec:      c.ShownSpec(topics),
			Tagged:    tenants.Tagged{ETag: connectorETag(c, topics)},
			Status:    status,
			CreatedAt: c.CreatedAt.UTC(),
		}
	}
	return list, nil
}

// liveWorkers is the ids of the workers that have renewed their leases in time.
type liveWorkers []string

func readLiveWorkers(ctx context.Context, db *store.Store) (liveWorkers, error) {
	ids, err := db.LiveWorkers(ctx, store.LeaseTimeout)
	if err != nil {
		return nil, fmt.Errorf("read live workers: %w", err)
	}
	return ids, nil
}

func (w liveWorkers) has(id *string) bool { return id != nil && slices.Contains(w, *id) }

// connectorETag changes with the spec. The revision covers a change of its secrets, and the id covers a connector
// that was deleted and made again.
func connectorETag(c store.Connector, topics []store.Topic) string {
	return etagOf(struct {
		ID       connectors.ID
		Revision int64
		Spec     connectors.Spec
	}{c.ID, c.SpecRevision, c.ShownSpec(topics)})
}

func (p Precondition) requireOfConnector(c store.Connector, topics []store.Topic) error {
	return p.require(connectorETag(c, topics), "connector "+c.Name)
}

package placement

import (
	"context"
	"errors"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/internal/store"
)

// AddWanted gives a connector, whose row the caller has locked, the outlets that its engine waits
// for, and denies it those that cannot be. foreign names topics that Kafka has; existing is as in pgdb.Router.
func (h Holdings) AddWanted(ctx context.Context, q *store.Queries, c store.Connector, foreign []string, existing map[string]connectors.ExistingTopic) (err error) {
	ledger, denial, router := h.ledger(c.ID), c.Denial, pgdb.Router{Naming: c.Naming(), Existing: existing}
	inKafka := map[string]bool{}
	for _, name := range foreign {
		inKafka[connectors.CollisionKey(name)] = true
	}
	var topics []store.AssignTopicParams
	for _, name := range c.WantedTopics {
		outlet, key := router.Outlet(name, int32(c.Spec.Topics.Partitions)), connectors.CollisionKey(name)
		topic := store.AssignTopicParams{Name: name, Side: connectors.RoutedKind, Partitions: outlet.Partitions, Compact: outlet.Compact}
		var checks connectors.Checks
		added := h.admit(&topic, ledger, c.Spec, existing, &checks)
		_, entered := ledger.topics[key]
		switch {
		case len(checks.Failed()) > 0 || ledger.taken(name, connectors.TableName{}, connectors.RoutedKind) || inKafka[key] && !entered && !topic.Adopted:
			denial = denial.With(name, false, time.Now())
		case added > 0 && ledger.partitions+added > h.Tenant.Limits().MaxPartitions:
			denial = denial.With(name, true, time.Now())
		default:
			topics, ledger.partitions = append(topics, topic), ledger.partitions+added
			ledger.topics[key] = store.Topic{Name: name, Side: connectors.RoutedKind, ConnectorID: &c.ID}
		}
	}
	q.AssignTopic(ctx, topics).Exec(func(_ int, failure error) { err = errors.Join(err, failure) })
	return errors.Join(err, q.AnswerWantedTopics(ctx, c.ID, denial))
}

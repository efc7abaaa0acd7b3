package placement

import (
	"context"
	"fmt"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/provision"
	"github.com/headgate-cdc/headgate/internal/store"
)

// ClusterTopics is what Kafka has, whoever has made it.
type ClusterTopics struct {
	// Names lists every topic.
	Names []string
	// Adoptable has the topics that the connector may take over.
	Adoptable map[string]connectors.ExistingTopic
}

// AddWanted gives a connector the routed topics that its pipeline waits for, and refuses those that cannot be made.
// The caller has locked the connector's row.
func (inv Inventory) AddWanted(ctx context.Context, q *store.Queries, c store.Connector, cluster ClusterTopics) error {
	topics, refusal := inv.placeWanted(c, cluster)
	if err := assignTopics(ctx, q, topics); err != nil {
		return err
	}
	if err := q.AnswerWantedTopics(ctx, c.ID, refusal); err != nil {
		return fmt.Errorf("answer wanted topics: %w", err)
	}
	return nil
}

func (inv Inventory) placeWanted(
	c store.Connector, cluster ClusterTopics,
) ([]store.AssignTopicParams, connectors.TopicRefusal) {
	inKafka := map[string]bool{}
	for _, name := range cluster.Names {
		inKafka[connectors.CollisionKey(name)] = true
	}
	index := inv.indexFor(c.ID)
	admitting := admission{tenant: inv.Tenant, index: index, spec: c.Spec, existing: cluster.Adoptable}
	room := inv.Tenant.Limits().MaxPartitions - index.partitions

	var topics []store.AssignTopicParams
	admit := func(routed connectors.RoutedTopic) provision.Admission {
		topic := routedTopicRow(routed)
		key := connectors.CollisionKey(topic.Name)
		var checks connectors.Checks
		added := admitting.admit(&topic, &checks)
		_, recorded := index.byKey[key]
		foreign := inKafka[key] && !recorded && !topic.Adopted
		taken := index.taken(topic.Name, provision.TopicUse{})
		if foreign || taken || len(checks.Failed()) > 0 {
			return provision.NameTaken
		}
		if added > 0 && added > room {
			return provision.NoRoom
		}
		room -= added
		index.byKey[key] = store.Topic{Name: topic.Name, Kind: store.RoutedTopic, ConnectorID: &c.ID}
		topics = append(topics, topic)
		return provision.Admitted
	}
	router := provision.Router{Naming: c.Naming(), Existing: cluster.Adoptable}
	refusal := router.AddRoutedTopics(c.WantedTopics, c.TopicRefusal, admit)
	return topics, refusal
}

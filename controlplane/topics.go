package controlplane

import (
	"context"
	"errors"
	"fmt"

	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// Topics lists a tenant's topics, and deletes those that were kept from deleted connectors or removed tables.
type Topics struct {
	store   *store.Store
	signals signaller
}

// List returns a page of a tenant's topics, kept ones included, and the next page's After.
func (s *Topics) List(
	ctx context.Context, caller Caller, tenant string, page Page,
) ([]tenants.HeldTopic, string, error) {
	t, err := findTenant(ctx, s.store, caller, Read, tenant)
	if err != nil {
		return nil, "", err
	}
	fetch := func(after string, limit int32) ([]store.Topic, error) {
		return s.store.ListTopics(ctx, t.ID, after, limit)
	}
	rows, next, err := fetchPage(page, fetch, func(topic store.Topic) string { return topic.Name })
	if err != nil {
		return nil, "", err
	}
	return convertAll(rows, describeTopic), next, nil
}

// Delete has a topic deleted that no connector writes to any more. It stays listed until that is done.
func (s *Topics) Delete(ctx context.Context, caller Caller, tenant, name string) (tenants.HeldTopic, error) {
	t, err := findTenant(ctx, s.store, caller, Protect, tenant)
	if err != nil {
		return tenants.HeldTopic{}, err
	}
	var topic store.Topic
	err = changeInKafka(ctx, s.store, s.signals, t.ID, func(q *store.Queries, t store.Tenant) (err error) {
		topic, err = findTopic(ctx, q, t.ID, name)
		if err != nil {
			return err
		}
		if topic.ConnectorID != nil {
			return refuse(Conflict, "The connector %s writes to this topic. "+
				"First take its table out of the spec, or delete that connector.", topic.ConnectorName)
		}
		if err := q.MarkTopicDeleting(ctx, name); err != nil {
			return fmt.Errorf("mark topic deleted: %w", err)
		}
		return caller.record(ctx, q, t.About(topic.ConnectorName), tenants.TopicDeleted,
			"Deleted the kept topic %s, of %s.", name, topic.Bytes)
	})
	if err != nil {
		return tenants.HeldTopic{}, err
	}
	topic.Deleting = true
	return describeTopic(topic), nil
}

func findTopic(ctx context.Context, q *store.Queries, tenant tenants.ID, name string) (store.Topic, error) {
	notFound := refuse(NotFound, "The tenant has no topic %.260q. List its topics to see their names.", name)
	if !plainText.MatchString(name) {
		return store.Topic{}, notFound
	}
	topic, err := q.Topic(ctx, tenant, name)
	if errors.Is(err, store.ErrNotFound) {
		return store.Topic{}, notFound
	}
	if err != nil {
		return store.Topic{}, fmt.Errorf("read topic: %w", err)
	}
	return topic, nil
}

func describeTopic(t store.Topic) tenants.HeldTopic {
	state := tenants.TopicInUse
	if t.Deleting {
		state = tenants.TopicDeleting
	} else if t.ConnectorID == nil {
		state = tenants.TopicKept
	}
	topic := tenants.HeldTopic{
		Name:         t.Name,
		Connector:    t.ConnectorName,
		State:        state,
		Partitions:   t.Partitions,
		Compact:      t.Compact,
		StorageBytes: t.Bytes,
	}
	if t.HasRoute() {
		topic.Table = t.Table().String()
	}
	return topic
}

// topicsOf returns the rows of one connector's topics.
func topicsOf(ctx context.Context, q *store.Queries, c store.Connector) ([]store.Topic, error) {
	topics, err := q.TopicsOf(ctx, c.ID)
	if err != nil {
		return nil, fmt.Errorf("read topics: %w", err)
	}
	return topics, nil
}

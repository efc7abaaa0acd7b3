package controlplane

import (
	"context"
	"errors"

	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

func showTopic(t store.Topic) tenants.HeldTopic {
	state := tenants.TopicInUse
	if t.Doomed {
		state = tenants.TopicDeleting
	} else if t.ConnectorID == nil {
		state = tenants.TopicKept
	}
	shown := tenants.HeldTopic{Name: t.Name, Connector: t.ConnectorName, State: state, Partitions: t.Partitions, Compact: t.Compact, StorageBytes: t.Bytes}
	if t.Side == "" {
		shown.Table = t.Table().String()
	}
	return shown
}

// Topics lists a page of a tenant's topics, kept ones included, and returns the next page's After.
func (s *Service) Topics(ctx context.Context, caller Caller, tenant string, r Range) ([]tenants.HeldTopic, string, error) {
	t, err := s.tenant(ctx, caller, Read, tenant)
	if err != nil {
		return nil, "", err
	}
	rows, next, err := fetchPage(r, func(after string, limit int32) ([]store.Topic, error) {
		return s.Store.ListTopics(ctx, t.ID, after, limit)
	},
		func(topic store.Topic) string { return topic.Name })
	return each(rows, showTopic), next, err
}

// DeleteTopic has a topic deleted that no connector writes to any more. It stays listed until that is done.
func (s *Service) DeleteTopic(ctx context.Context, caller Caller, tenant, name string) (tenants.HeldTopic, error) {
	t, err := s.tenant(ctx, caller, Protect, tenant)
	if err != nil {
		return tenants.HeldTopic{}, err
	}
	var topic store.Topic
	err = s.changeInKafka(ctx, t.ID, func(q *store.Queries, t store.Tenant) (err error) {
		if err = store.ErrNotFound; plainText.MatchString(name) {
			topic, err = q.Topic(ctx, t.ID, name)
		}
		switch {
		case errors.Is(err, store.ErrNotFound):
			return refuse(NotFound, "The tenant has no topic %.260q. List its topics to see their names.", name)
		case err != nil:
			return err
		case topic.ConnectorID != nil:
			return refuse(Conflict, "The connector %s writes to this topic. First take its table out of the spec, or delete that connector.", topic.ConnectorName)
		}
		if err := q.DoomTopic(ctx, name); err != nil {
			return err
		}
		return q.Record(ctx, caller.did(t.About(topic.ConnectorName), tenants.TopicDeleted, "Deleted the kept topic %s, of %s.", name, topic.Bytes))
	})
	topic.Doomed = true
	return showTopic(topic), err
}

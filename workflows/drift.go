package workflows

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/broker"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// standing is a topic that should exist now.
type standing struct {
	broker.Topic
	tenant store.Tenant
	// connector is nil for a kept topic.
	connector *connectors.ID
	epoch     int64
}

// FindDrift compares Kafka with the control database. It has a tenant's workflow put back users,
// ACLs, quotas and topic settings. A topic that is gone is never made again: it is a gap.
func (a *Activities) FindDrift(ctx context.Context) error {
	return a.chore(ctx, func(ctx context.Context) error {
		// The rows are read before Kafka is, so whatever we ourselves change meanwhile shows in their generations.
		rows, err := a.Store.ActiveTenants(ctx)
		if err != nil || len(rows) == 0 {
			return err
		}
		byID := map[tenants.ID]store.Tenant{}
		for _, t := range rows {
			byID[t.ID] = t
		}
		topics, err := a.standingTopics(ctx, byID)
		if err != nil {
			return err
		}
		drift := map[tenants.ID][]string{}
		err = errors.Join(a.findUserDrift(ctx, rows, drift), a.findTopicDrift(ctx, topics, drift), a.findMissingTopics(ctx, topics), a.findForgotten(ctx, rows))
		for id, differences := range drift {
			err = errors.Join(err, a.repair(ctx, byID[id], differences))
		}
		return err
	})
}

func (a *Activities) standingTopics(ctx context.Context, byID map[tenants.ID]store.Tenant) (all []standing, err error) {
	topics, topicErr := a.Store.StandingTopics(ctx)
	for _, row := range topics {
		if t, found := byID[row.Topic.TenantID]; found {
			all = append(all, standing{describeTopic(row.Topic, t), t, row.Topic.ConnectorID, row.Epoch})
		}
	}
	rows, connectorErr := a.Store.StandingConnectors(ctx)
	for _, c := range rows {
		if t, found := byID[c.TenantID]; found {
			all = append(all, standing{broker.CheckpointTopic(c.ID.CheckpointTopic(t.Namespace())), t, &c.ID, c.Epoch})
		}
	}
	return all, errors.Join(topicErr, connectorErr)
}

func (a *Activities) findUserDrift(ctx context.Context, rows []store.Tenant, drift map[tenants.ID][]string) error {
	users, err := a.Store.UsersOf(ctx, rows...)
	if err != nil {
		return err
	}
	roster, err := a.Broker.Roster(ctx)
	if err != nil {
		return err
	}
	for _, t := range rows {
		for _, user := range describeUsers(t, users[t.ID]) {
			if difference := roster.Drift(user.wanted); difference != "" && !user.Expired {
				drift[t.ID] = append(drift[t.ID], difference)
			}
		}
	}
	return nil
}

func (a *Activities) findTopicDrift(ctx context.Context, topics []standing, drift map[tenants.ID][]string) error {
	described := make([]broker.Topic, len(topics))
	for i, topic := range topics {
		described[i] = topic.Topic
	}
	differences, err := a.Broker.Misconfigured(ctx, described)
	for _, topic := range topics {
		if difference, found := differences[topic.Name]; found {
			drift[topic.tenant.ID] = append(drift[topic.tenant.ID], difference)
		}
	}
	return err
}

var errLasts = errors.New("it still holds")

// lasting returns those of the suspects that sift keeps every time, for as long as a broker can lag behind the cluster.
func lasting[T any](ctx context.Context, suspects []T, sift func([]T) ([]T, error)) ([]T, error) {
	err := broker.Eventually(ctx, broker.Propagation, func() error {
		kept, err := sift(slices.Clone(suspects))
		if err != nil {
			return err
		}
		if suspects = kept; len(kept) > 0 {
			return errLasts
		}
		return nil
	})
	if errors.Is(err, errLasts) {
		return suspects, nil
	}
	return nil, err
}

func (a *Activities) findMissingTopics(ctx context.Context, topics []standing) error {
	missing, err := lasting(ctx, topics, func(suspects []standing) ([]standing, error) {
		existing, err := a.Broker.TopicNames(ctx)
		return slices.DeleteFunc(suspects, func(topic standing) bool {
			_, found := slices.BinarySearch(existing, topic.Name)
			return found
		}), err
	})
	for _, topic := range missing {
		if topic.connector != nil {
			err = errors.Join(err, a.declareGap(ctx, topic.tenant, *topic.connector, topic.epoch, connectors.Gap("The topic %s was deleted.", topic.Name)))
			continue
		}
		err = errors.Join(err, a.Store.InTransaction(ctx, func(q *store.Queries) error {
			if forgotten, err := q.ForgetKeptTopic(ctx, topic.Name); err != nil || forgotten == 0 {
				return err
			}
			return q.Record(ctx, topic.tenant.Subject().Tell(tenants.DriftFound, "The kept topic %s was deleted in Kafka, and no longer counts.", topic.Name))
		}))
	}
	return err
}

// repair leaves alone a tenant whose workflow is at work: that puts everything in order anyway.
func (a *Activities) repair(ctx context.Context, t store.Tenant, differences []string) error {
	if t.ReachedGeneration != t.Generation {
		return nil
	}
	message := differences[0] + " Headgate puts that back."
	if len(differences) > 1 {
		message = fmt.Sprintf("%s Headgate puts that back, and %d more.", differences[0], len(differences)-1)
	}
	if err := a.Store.InTransaction(ctx, func(q *store.Queries) (err error) {
		if t, err = q.TouchSettledTenant(ctx, t.ID, t.Generation); err != nil {
			return err
		}
		return q.Record(ctx, t.Subject().Tell(tenants.DriftFound, "%s", message))
	}); err != nil {
		return unlessGone(err)
	}
	return a.Workflows.TenantChanged(ctx, t.ID, t.Generation)
}

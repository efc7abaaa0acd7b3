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

// driftActivities find what has been changed in Kafka by others.
type driftActivities struct {
	steps     stepRunner
	store     *store.Store
	broker    *broker.Admin
	workflows *Client
}

// expectedTopic is a topic that should exist.
type expectedTopic struct {
	topic  broker.Topic
	tenant store.Tenant
	// connector is nil for a kept topic.
	connector *connectors.ID
	epoch     int64
}

// differences has, for each tenant, a sentence on each way in which Kafka differs from the rows.
type differences map[tenants.ID][]string

// FindDrift compares Kafka with the control database. It has a tenant's workflow put back users,
// ACLs, quotas and topic settings. A topic that is gone is never made again: it is a gap.
func (a *driftActivities) FindDrift(ctx context.Context) error {
	return a.steps.runScheduled(ctx, a.findDrift)
}

func (a *driftActivities) findDrift(ctx context.Context) error {
	// The rows are read before Kafka is, so whatever Headgate itself changes meanwhile shows in their generations.
	active, err := a.store.ActiveTenants(ctx)
	if err != nil {
		return fmt.Errorf("list tenants: %w", err)
	}
	if len(active) == 0 {
		return nil
	}
	byID := map[tenants.ID]store.Tenant{}
	for _, t := range active {
		byID[t.ID] = t
	}
	topics, err := a.expectedTopics(ctx, byID)
	if err != nil {
		return err
	}
	// A comparison that fails holds up neither the others nor the repair of what they find.
	found := differences{}
	errs := []error{
		a.compareUsers(ctx, active, found),
		a.compareTopics(ctx, topics, found),
		a.findMissingTopics(ctx, topics),
		a.findOrphans(ctx, active),
	}
	for id, sentences := range found {
		errs = append(errs, a.repair(ctx, byID[id], sentences))
	}
	return errors.Join(errs...)
}

func (a *driftActivities) expectedTopics(
	ctx context.Context, byID map[tenants.ID]store.Tenant,
) ([]expectedTopic, error) {
	topics, err := a.store.StandingTopics(ctx)
	if err != nil {
		return nil, fmt.Errorf("read topics: %w", err)
	}
	rows, err := a.store.StandingConnectors(ctx)
	if err != nil {
		return nil, fmt.Errorf("list connectors: %w", err)
	}
	var all []expectedTopic
	for _, row := range topics {
		if t, active := byID[row.Topic.TenantID]; active {
			topic := describeTopic(row.Topic, t)
			all = append(all, expectedTopic{topic: topic, tenant: t, connector: row.Topic.ConnectorID, epoch: row.Epoch})
		}
	}
	for _, c := range rows {
		if t, active := byID[c.TenantID]; active {
			topic := broker.CheckpointTopic(c.ID.CheckpointTopic(t.Namespace()))
			all = append(all, expectedTopic{topic: topic, tenant: t, connector: &c.ID, epoch: c.Epoch})
		}
	}
	return all, nil
}

func (a *driftActivities) compareUsers(ctx context.Context, active []store.Tenant, found differences) error {
	users, err := a.store.UsersOf(ctx, active...)
	if err != nil {
		return fmt.Errorf("list Kafka users: %w", err)
	}
	roster, err := a.broker.Roster(ctx)
	if err != nil {
		return fmt.Errorf("describe Kafka users: %w", err)
	}
	for _, t := range active {
		for _, u := range describeUsers(t, users[t.ID]) {
			difference := roster.Drift(u.wanted)
			if difference != "" && !u.row.Expired {
				found[t.ID] = append(found[t.ID], difference)
			}
		}
	}
	return nil
}

func (a *driftActivities) compareTopics(ctx context.Context, expected []expectedTopic, found differences) error {
	topics := make([]broker.Topic, len(expected))
	for i, e := range expected {
		topics[i] = e.topic
	}
	misconfigured, err := a.broker.Misconfigured(ctx, topics)
	if err != nil {
		return fmt.Errorf("describe topics: %w", err)
	}
	for _, e := range expected {
		if difference, differs := misconfigured[e.topic.Name]; differs {
			found[e.tenant.ID] = append(found[e.tenant.ID], difference)
		}
	}
	return nil
}

var errStillSuspected = errors.New("some are still suspected")

// confirm returns the suspects that filter keeps every time, for as long as a broker can lag behind the cluster.
func confirm[T any](ctx context.Context, suspects []T, filter func([]T) ([]T, error)) ([]T, error) {
	err := pollFor(broker.Propagation).Do(ctx, func() error {
		kept, err := filter(slices.Clone(suspects))
		if err != nil {
			return err
		}
		suspects = kept
		if len(suspects) > 0 {
			return errStillSuspected
		}
		return nil
	})
	if errors.Is(err, errStillSuspected) {
		return suspects, nil
	}
	return nil, err
}

// findMissingTopics declares a gap for each connector that has lost a topic, and forgets the kept topics that are gone.
func (a *driftActivities) findMissingTopics(ctx context.Context, expected []expectedTopic) error {
	missing, err := confirm(ctx, expected, func(suspects []expectedTopic) ([]expectedTopic, error) {
		existing, err := a.broker.TopicNames(ctx)
		if err != nil {
			return nil, fmt.Errorf("list topics: %w", err)
		}
		return slices.DeleteFunc(suspects, func(e expectedTopic) bool {
			_, exists := slices.BinarySearch(existing, e.topic.Name)
			return exists
		}), nil
	})
	if err != nil {
		return err
	}
	var errs []error
	for _, e := range missing {
		if e.connector == nil {
			errs = append(errs, a.forgetKeptTopic(ctx, e.tenant, e.topic.Name))
			continue
		}
		gap := connectors.Gap("The topic %s was deleted.", e.topic.Name)
		errs = append(errs, declareGap(ctx, a.store, a.workflows, e.tenant, *e.connector, e.epoch, gap))
	}
	return errors.Join(errs...)
}

func (a *driftActivities) forgetKeptTopic(ctx context.Context, t store.Tenant, name string) error {
	return a.store.InTransaction(ctx, func(q *store.Queries) error {
		forgotten, err := q.ForgetKeptTopic(ctx, name)
		if err != nil {
			return fmt.Errorf("forget kept topic: %w", err)
		}
		if forgotten == 0 {
			return nil
		}
		return q.Record(ctx, t.Subject().Tell(tenants.DriftFound,
			"The kept topic %s was deleted in Kafka, and no longer counts.", name))
	})
}

// repair has a tenant's workflow put Kafka in order. If that is at work already, it does so anyway.
func (a *driftActivities) repair(ctx context.Context, t store.Tenant, sentences []string) error {
	if t.ReachedGeneration != t.Generation {
		return nil
	}
	message := sentences[0] + " Headgate puts that back."
	if len(sentences) > 1 {
		message = fmt.Sprintf("%s Headgate puts that back, and %d more.", sentences[0], len(sentences)-1)
	}
	var touched store.Tenant
	err := a.store.InTransaction(ctx, func(q *store.Queries) (err error) {
		touched, err = q.TouchSettledTenant(ctx, t.ID, t.Generation)
		if err != nil {
			return fmt.Errorf("raise generation: %w", err)
		}
		return q.Record(ctx, touched.Subject().Tell(tenants.DriftFound, "%s", message))
	})
	if err != nil {
		return unlessGone(err)
	}
	return a.workflows.TenantChanged(ctx, touched.ID, touched.Generation)
}

package workflows

import (
	"context"
	"fmt"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/broker"
	"github.com/headgate-cdc/headgate/dataplane/managed"
	"github.com/headgate-cdc/headgate/dataplane/provision"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/workflows/placement"
)

// The types of this file give package provision its records in the control database.

// objectRecord is a connector's provision.ObjectRecord.
type objectRecord struct {
	queries *store.Queries
	id      connectors.ID
}

func (r objectRecord) ObjectName(ctx context.Context, kind source.ObjectKind) (string, error) {
	name, err := r.queries.SourceObject(ctx, r.id, store.ObjectKind(kind))
	if err != nil {
		return "", unlessGone(err)
	}
	return name, nil
}

func (r objectRecord) AddObject(ctx context.Context, object source.Object) error {
	return r.queries.EnterSourceObject(ctx, r.id, store.ObjectKind(object.Kind), object.Name)
}

func (r objectRecord) ForgetObject(ctx context.Context, kind source.ObjectKind) error {
	return r.queries.ForgetSourceObject(ctx, r.id, store.ObjectKind(kind))
}

// tableRecord is a connector's provision.TableRecord.
type tableRecord struct {
	store     *store.Store
	connector connector
}

func (r tableRecord) Wanted(ctx context.Context) (connectors.ResolvedSpec, error) {
	return r.store.WantedResolvedSpec(ctx, r.connector.row)
}

func (r tableRecord) LeaveOut(ctx context.Context, route connectors.Route, reason string) error {
	return whileUnchanged(ctx, r.store, r.connector, func(q *store.Queries, c connector) error {
		return placement.LeaveOut(ctx, q, c.tenant, c.row, route, reason)
	})
}

// withSource calls work with the connector's database open, and with the objects of its present epoch.
func withSource(access managed.Access, c connector, work func(source.Admin, []source.Object) error) error {
	opened, err := access.Connector(c.tenant, c.row)
	if err != nil {
		return err
	}
	admin, err := opened.OpenAdmin()
	if err != nil {
		return err
	}
	defer admin.Close()
	return work(admin, opened.Objects())
}

// withSourceSteps calls work with the steps for the connector's database. The caller sets their Waiting if it needs it.
func withSourceSteps(
	db *store.Store, access managed.Access, c connector, work func(provision.SourceSteps) error,
) error {
	return withSource(access, c, func(admin source.Admin, objects []source.Object) error {
		return work(provision.SourceSteps{
			Admin:   admin,
			Objects: objects,
			Record:  objectRecord{queries: db.Queries, id: c.row.ID},
			Tables:  tableRecord{store: db, connector: c},
		})
	})
}

// topicMaker is a connector's provision.TopicMaker.
type topicMaker struct {
	store     *store.Store
	broker    *broker.Admin
	connector connector
	// topics has the connector's rows that stand for a topic in Kafka.
	topics []store.Topic
}

// Existing refuses a topic that somebody else has made, unless the connector adopts it.
func (m topicMaker) Existing(ctx context.Context) (map[string]bool, error) {
	names, err := m.broker.TopicNames(ctx)
	if err != nil {
		return nil, fmt.Errorf("list topics: %w", err)
	}
	existing := map[string]bool{}
	for _, topic := range m.topics {
		_, exists := slices.BinarySearch(names, topic.Name)
		if exists && !topic.Claimed && !topic.Adopted {
			return nil, connectors.Block("The topic %s exists, and Headgate did not make it. Ask the operator to delete "+
				"it, give the connector another name, or take over the slot of whatever wrote it.", topic.Name)
		}
		existing[topic.Name] = exists
	}
	return existing, nil
}

func (m topicMaker) Claim(ctx context.Context, names []string) error {
	claimed, err := m.store.ClaimTopics(ctx, &m.connector.row.ID, names)
	if err != nil {
		return fmt.Errorf("claim topics: %w", err)
	}
	if int(claimed) < len(names) { // A request has taken one away from the connector.
		return errSuperseded
	}
	return nil
}

// Ensure also makes the connector's internal topics, unless it is provisioned.
func (m topicMaker) Ensure(ctx context.Context, names []string) error {
	named := map[string]bool{}
	for _, name := range names {
		named[name] = true
	}
	topics := slices.DeleteFunc(slices.Clone(m.topics), func(topic store.Topic) bool { return !named[topic.Name] })
	// The tenant's workflow cannot apply a change of its limits to topics that are not there yet.
	// So this is repeated until the limits have stood still throughout.
	tenant := m.connector.tenant
	for {
		if err := m.broker.EnsureTopics(ctx, append(describeTopics(topics, tenant), m.internalTopics()...)); err != nil {
			return fmt.Errorf("make topics: %w", err)
		}
		latest, err := m.store.Tenant(ctx, tenant.ID)
		if err != nil {
			return fmt.Errorf("read tenant: %w", err)
		}
		if latest.Limits() == tenant.Limits() {
			return nil
		}
		tenant = latest
	}
}

func (m topicMaker) internalTopics() []broker.Topic {
	c := m.connector
	if c.row.Provisioned {
		return nil
	}
	topics := []broker.Topic{broker.CheckpointTopic(c.checkpointTopic())}
	if c.row.Spec.Format.UsesOwnRegistry() {
		topics = append(topics, broker.SchemaTopic(c.tenant.Namespace().SchemaTopic()))
	}
	return topics
}

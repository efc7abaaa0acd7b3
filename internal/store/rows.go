package store

import (
	"context"
	"fmt"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

// Desired is what was last asked of a connector.
type Desired string

// The values of Desired.
const (
	Running Desired = "running"
	Paused  Desired = "paused"
	Deleted Desired = "deleted"
)

// ObjectKind is a kind of thing that we make on a source.
type ObjectKind string

// The values of ObjectKind.
const (
	Slot        ObjectKind = "slot"
	Publication ObjectKind = "publication"
)

// Namespace returns the tenant's names in Kafka.
func (t Tenant) Namespace() tenants.Namespace { return tenants.Namespace{Name: t.Name} }

// Limits returns the limits in force.
func (t Tenant) Limits() tenants.Limits {
	return tenants.DefaultLimits().With(t.PlanLimits).With(t.Overrides)
}

// Limits returns the tenant's limits as they apply to this connector.
func (c Connector) Limits(t Tenant) tenants.Limits {
	return t.Limits().With(tenants.Overrides{MaxWALBytes: c.Spec.MaxWALBytes})
}

// Written returns what the connector has written, as last reported.
func (c Connector) Written() tenants.Written {
	return tenants.Written{Bytes: c.BytesWritten, Events: c.EventsWritten}
}

// PublicationName returns the owner's publication, or else ours.
func (c Connector) PublicationName() string {
	if c.Spec.Source.Publication != "" {
		return c.Spec.Source.Publication
	}
	return c.ID.ObjectName()
}

// Table returns the name that the topic's table had when its connector was made.
func (t Topic) Table() connectors.TableName {
	return connectors.TableName{Schema: t.TableSchema, Name: t.TableName}
}

// Reason makes any text fit a reason column. A source has a say in that text.
func Reason(text string) string {
	return fmt.Sprintf("%.4000s", strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", ""), "?"))
}

// User is a Kafka user, and whether its time is up.
type User struct {
	KafkaUser
	Expired bool
}

// UsersOf returns each tenant's Kafka users, oldest first.
func (q *Queries) UsersOf(ctx context.Context, owners ...Tenant) (map[tenants.ID][]User, error) {
	ids := make([]string, len(owners))
	for i, t := range owners {
		ids[i] = string(t.ID)
	}
	rows, err := q.KafkaUsers(ctx, ids)
	users := map[tenants.ID][]User{}
	for _, row := range rows {
		users[row.KafkaUser.TenantID] = append(users[row.KafkaUser.TenantID], User{row.KafkaUser, row.Expired})
	}
	return users, err
}

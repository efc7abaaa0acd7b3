package store

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/secret"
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
func (t Tenant) Namespace() tenants.Namespace { return tenants.Namespace{ID: t.ID, Name: t.Name} }

// Limits returns the limits in force.
func (t Tenant) Limits() tenants.Limits { return tenants.DefaultLimits().With(t.Overrides) }

// SealPassword seals a Kafka user's password.
func SealPassword(keys *secret.Keyring, user, password string) secret.Sealed {
	return keys.Seal("kafka/"+user, []byte(password))
}

// OpenPassword reverses SealPassword.
func OpenPassword(keys *secret.Keyring, user string, sealed secret.Sealed) (string, error) {
	password, err := keys.Open("kafka/"+user, sealed)
	return string(password), err
}

// SealSource seals a connector's source.
func SealSource(keys *secret.Keyring, id connectors.ID, source connectors.Source) (secret.Sealed, error) {
	plain, err := json.Marshal(source)
	return keys.Seal("source/"+string(id), plain), err
}

// OpenSource returns the connector's source with its secrets.
func (c Connector) OpenSource(keys *secret.Keyring) (source connectors.Source, err error) {
	plain, err := keys.Open("source/"+string(c.ID), c.Source)
	if err != nil {
		return source, err
	}
	return source, json.Unmarshal(plain, &source)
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

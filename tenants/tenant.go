// Package tenants defines a tenant: its name, its namespace in Kafka, its limits, keys and activity. It does no I/O.
package tenants

import (
	"fmt"
	"regexp"
	"time"
)

// ID tells a tenant from every other, even from an earlier one of the same name.
type ID string

// State is where a tenant is in its life.
type State string

// The states of a tenant.
const (
	Provisioning State = "provisioning"
	Active       State = "active"
	Suspended    State = "suspended"
	Deleting     State = "deleting"
)

// Request asks for a new tenant.
type Request struct {
	Name   string    `json:"name" example:"acme"`
	Plan   string    `json:"plan,omitempty"`
	Limits Overrides `json:"limits,omitzero"`
	Kafka  *Logins   `json:"kafka,omitempty" doc:"Only where Headgate cannot make users."`
}

// Change sets some of what the operator decides about a tenant, and leaves the rest.
type Change struct {
	State         State     `json:"state,omitempty" enum:"active,suspended"`
	Plan          string    `json:"plan,omitempty"`
	GroupPrefixes *[]string `json:"groupPrefixes,omitempty" maxItems:"100" doc:"Replaces the list."`
	TopicPrefixes *[]string `json:"topicPrefixes,omitempty" maxItems:"100" doc:"Replaces the list."`
	Networks      *[]string `json:"networks,omitempty" maxItems:"100" doc:"Replaces the list."`
	KafkaWriter   *Login    `json:"kafkaWriter,omitempty" doc:"Replaces the writer, where Headgate cannot make users."`
}

// Tenant is a tenant as the API shows it.
type Tenant struct {
	Tagged
	Name          string      `json:"name"`
	State         State       `json:"state" enum:"provisioning,active,suspended,deleting"`
	Reason        string      `json:"reason,omitempty" doc:"What holds up provisioning, a change or deletion."`
	Plan          string      `json:"plan"`
	Limits        Limits      `json:"limits" doc:"In force."`
	Overrides     Overrides   `json:"overrides" doc:"Those of the limits that are set for this tenant, whatever its plan says."`
	Inherited     Limits      `json:"inherited" doc:"The limits that its plan would give it without overrides."`
	GroupPrefixes []string    `json:"groupPrefixes" nullable:"false" doc:"Granted beside kafka.groupPrefix."`
	TopicPrefixes []string    `json:"topicPrefixes" nullable:"false" doc:"Granted beside kafka.topicPrefix."`
	Networks      []string    `json:"networks" nullable:"false" doc:"Private networks in which it may have sources and webhooks."`
	APIKey        string      `json:"apiKey,omitempty" doc:"Shown once, when the tenant is created."`
	Kafka         KafkaAccess `json:"kafka" doc:"With the newest of its Kafka credentials."`
	CreatedAt     time.Time   `json:"createdAt"`
}

const maxNameLength = 40

var namePattern = regexp.MustCompile(`^[a-z]([a-z0-9-]*[a-z0-9])?$`)

// CheckName checks the name of a tenant, connector, plan, key or credential.
// Because a name has no "." or "_", the prefixes "acme." and "acme_" belong to acme alone.
func CheckName(name string) error {
	if len(name) > maxNameLength || !namePattern.MatchString(name) {
		return fmt.Errorf(
			`use 1 to %d lower-case letters, digits and hyphens, with a letter first and no hyphen last, like "acme-eu"`,
			maxNameLength,
		)
	}
	return nil
}

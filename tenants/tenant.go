// Package tenants defines a tenant: its name, its namespace in Kafka, and its limits. It does no I/O.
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
	Deleting     State = "deleting"
)

// Request asks for a new tenant.
type Request struct {
	Name   string    `json:"name" example:"acme"`
	Limits Overrides `json:"limits,omitzero"`
}

// Tenant is a tenant as the API shows it.
type Tenant struct {
	Name      string      `json:"name"`
	State     State       `json:"state" enum:"provisioning,active,deleting"`
	Reason    string      `json:"reason,omitempty" doc:"What holds up provisioning or deletion."`
	Limits    Limits      `json:"limits"`
	APIKey    string      `json:"apiKey,omitempty" doc:"Shown once, when the tenant is created."`
	Kafka     KafkaAccess `json:"kafka"`
	CreatedAt time.Time   `json:"createdAt"`
}

// KafkaAccess is what a consumer needs to read a tenant's topics.
type KafkaAccess struct {
	Brokers          []string `json:"brokers"`
	SecurityProtocol string   `json:"securityProtocol" example:"SASL_PLAINTEXT"`
	Mechanism        string   `json:"mechanism" example:"SCRAM-SHA-512"`
	Username         string   `json:"username"`
	Password         string   `json:"password,omitempty" doc:"Shown once, when it is issued."`
	TopicPrefix      string   `json:"topicPrefix"`
	GroupPrefix      string   `json:"groupPrefix"`
	IsolationLevel   string   `json:"isolationLevel" doc:"Any other level also shows aborted records." example:"read_committed"`
}

const maxNameLength = 40

var namePattern = regexp.MustCompile(`^[a-z]([a-z0-9-]*[a-z0-9])?$`)

// CheckName holds the rule for the names of tenants and connectors. Because a name has no "." or
// "_", the prefixes "acme." and "acme_" belong to acme alone.
func CheckName(name string) error {
	if len(name) > maxNameLength || !namePattern.MatchString(name) {
		return fmt.Errorf(`use 1 to %d lower-case letters, digits and hyphens, with a letter first and no hyphen last, like "acme-eu"`, maxNameLength)
	}
	return nil
}

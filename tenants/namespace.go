package tenants

import (
	"slices"
	"strings"
)

// Namespace names everything that a tenant has in Kafka.
type Namespace struct {
	Name string `json:"name"`
	// Granted is the topic prefixes that the operator has added.
	Granted []string `json:"granted,omitempty"`
}

// TopicPrefixes returns the prefixes of the tenant's topics: one for each delimiter, and those granted.
func (n Namespace) TopicPrefixes() []string {
	return append([]string{n.Name + ".", n.Name + "_"}, n.Granted...)
}

// HoldsTopic reports whether the tenant can read a topic of this name.
func (n Namespace) HoldsTopic(topic string) bool {
	return strings.HasPrefix(topic, n.Name+".") || strings.HasPrefix(topic, n.Name+"_") || n.IsGranted(topic)
}

// IsGranted reports whether a topic is under one of the granted prefixes.
func (n Namespace) IsGranted(topic string) bool {
	return slices.ContainsFunc(n.Granted, func(prefix string) bool { return strings.HasPrefix(topic, prefix) })
}

// GroupPrefix returns the prefix of the tenant's consumer groups.
func (n Namespace) GroupPrefix() string { return n.Name + "." }

// PrivatePrefix returns the prefix of the checkpoint topics and transactional ids, which the tenant cannot reach.
func (n Namespace) PrivatePrefix() string { return "_headgate." + n.Name + "." }

// SchemaTopic returns the topic of the tenant's built-in registry.
func (n Namespace) SchemaTopic() string { return n.PrivatePrefix() + "schemas" }

// Role is what a Kafka user does for a tenant.
type Role string

// The roles.
const (
	Reader Role = "reader" // The tenant's consumers log in as it.
	Writer Role = "writer" // Workers produce as it.
)

// User names a Kafka user. The name holds an id because Kafka keeps a deleted user's connections
// open: they must not gain the rights of a later user.
func (n Namespace) User(role Role, id string) string { return n.Name + "." + string(role) + "." + id }

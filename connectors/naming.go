package connectors

import (
	"cmp"
	"strings"

	"github.com/headgate-cdc/headgate/tenants"
)

// Naming decides the names of a connector's topics. Its spec is valid.
type Naming struct {
	// Namespace is the tenant's as it was when the connector was made, so that no later grant moves a topic.
	// It is zero if there is no tenant.
	Namespace tenants.Namespace `json:"namespace,omitzero"`
	// Spec is without its secrets.
	Spec Spec `json:"spec"`
}

// SourceName returns source.name in the records. Schemas' names, and topics as transforms see them, begin with it.
func (n Naming) SourceName() string {
	if n.Spec.Topics.Prefix != "" || n.Namespace.Name == "" {
		return cmp.Or(n.Spec.Topics.Prefix, n.Spec.Name)
	}
	return n.Namespace.Name + n.Spec.Topics.Delimiter + n.Spec.Name
}

// Prefix returns what the connector's own topics begin with, up to the next delimiter.
func (n Naming) Prefix() string { return n.Confine(n.SourceName() + n.Spec.Topics.Delimiter) }

// Confine returns the topic for a name. It replaces the characters that Kafka refuses, and puts the tenant's name in
// front unless the name is in the tenant's namespace already. It does not check the length.
func (n Naming) Confine(name string) string {
	name = legalTopic(name, n.Spec.Topics.Delimiter)
	if n.Namespace.Name == "" || n.Namespace.HoldsTopic(name) {
		return name
	}
	return n.Namespace.Name + n.Spec.Topics.Delimiter + name
}

// PlainTopic returns a table's topic as Debezium would name it.
func (n Naming) PlainTopic(table TableName) string {
	return legalTopic(n.Prefix()+table.Schema+n.Spec.Topics.Delimiter+table.Name, n.Spec.Topics.Delimiter)
}

// Unconfined returns a route's topic as transforms see it.
func (n Naming) Unconfined(topic string) string {
	delimiter := n.Spec.Topics.Delimiter
	return legalTopic(n.SourceName()+delimiter, delimiter) + strings.TrimPrefix(topic, n.Prefix())
}

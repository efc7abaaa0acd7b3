package tenants

import "strings"

// Namespace names everything that a tenant has in Kafka.
type Namespace struct {
	ID   ID
	Name string
}

// TopicPrefixes returns the prefixes of the tenant's topics, one for each delimiter.
func (n Namespace) TopicPrefixes() []string { return []string{n.Name + ".", n.Name + "_"} }

// HoldsTopic reports whether the tenant can read a topic of this name.
func (n Namespace) HoldsTopic(topic string) bool {
	return strings.HasPrefix(topic, n.Name+".") || strings.HasPrefix(topic, n.Name+"_")
}

// GroupPrefix returns the prefix of the tenant's consumer groups.
func (n Namespace) GroupPrefix() string { return n.Name + "." }

// PrivatePrefix returns the prefix of the checkpoint topics and transactional ids, which the tenant cannot reach.
func (n Namespace) PrivatePrefix() string { return "_headgate." + n.Name + "." }

// Reader returns the Kafka user that the tenant is given. It holds the id because Kafka keeps a
// deleted user's connections open: they must not gain the rights of a later tenant of the same name.
func (n Namespace) Reader() string { return n.Name + ".reader." + string(n.ID) }

// Writer returns the Kafka user that workers produce as.
func (n Namespace) Writer() string { return n.Name + ".writer." + string(n.ID) }

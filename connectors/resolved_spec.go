package connectors

import (
	"fmt"
	"maps"
	"slices"
)

// ResolvedSpec is a spec made concrete: its tables are found and published, and its topics exist.
// It is what a pipeline runs. Its JSON is stored, so the keys keep the names that they were released with.
type ResolvedSpec struct {
	// Revision rises with every change. A pipeline never goes back to an earlier one.
	Revision int64 `json:"revision"`
	// SpecRevision is the Revision for which a person last sent the spec.
	// Not even a new epoch goes back to an earlier one.
	SpecRevision int64 `json:"specRevision,omitempty"`
	Naming
	Routes []Route `json:"routes"`
	// RoutedTopics and TopicRefusal are for a spec that Reroutes.
	RoutedTopics []RoutedTopic `json:"outlets,omitempty"`
	TopicRefusal TopicRefusal  `json:"denial,omitzero"`
	// MetadataTopics names the topic of each of the spec's MetadataKinds.
	MetadataTopics map[MetadataKind]string `json:"sides"`
	// SignalTable is empty if there is none.
	SignalTable TableID `json:"signalTable,omitempty"`
}

// Route sends a table's records to a topic.
type Route struct {
	Topic      string `json:"topic"`
	Partitions int32  `json:"partitions"`
	Compact    bool   `json:"compact,omitempty"`
	// ID identifies the table. Table is only the name that it had when the topic was made.
	ID     TableID   `json:"oid"`
	Table  TableName `json:"table"`
	Choice Choice    `json:"choice,omitzero"`
	// Columns has the table's columns from when it was given rules, if the source does not number them.
	// By them the table is recognised under another name.
	Columns []string `json:"columns,omitempty"`
	// Discovered says that the table came to match the spec later, and so gets a snapshot under any snapshot.mode.
	Discovered bool `json:"discovered,omitempty"`
}

// MetadataKind is a kind of record that has a topic of its own and belongs to no table.
type MetadataKind string

// The kinds of metadata. Each is also the end of its topic's name, where a table's topic has a schema and a table.
const (
	SchemaChanges MetadataKind = "schema-changes"
	DeadLetters   MetadataKind = "dead-letters"
	Transactions  MetadataKind = "transaction"
	Heartbeats    MetadataKind = "heartbeat"
	Messages      MetadataKind = "message"
)

// MetadataKinds returns the kinds of metadata that the spec asks for.
func (s Spec) MetadataKinds() []MetadataKind {
	kinds := []MetadataKind{SchemaChanges}
	if s.OnBadRecord == DeadLetter {
		kinds = append(kinds, DeadLetters)
	}
	if s.Transactions {
		kinds = append(kinds, Transactions)
	}
	if s.Heartbeat != nil {
		kinds = append(kinds, Heartbeats)
	}
	if s.Messages {
		kinds = append(kinds, Messages)
	}
	return kinds
}

// Topic returns a name for the kind's topic that is not taken.
func (k MetadataKind) Topic(prefix string, taken func(topic string) bool) string {
	plain := prefix + string(k)
	name := plain
	for n := 2; taken(name); n++ {
		name = fmt.Sprint(plain, "-", n)
	}
	return name
}

// TableTopics returns the topics that the tables' records go to.
func (r ResolvedSpec) TableTopics() []RoutedTopic {
	if r.Spec.Reroutes() {
		return r.RoutedTopics
	}
	topics := make([]RoutedTopic, len(r.Routes))
	for i, route := range r.Routes {
		topics[i] = RoutedTopic{route.Topic, route.Partitions, route.Compact}
	}
	return topics
}

// Topics names every topic that the connector writes to.
func (r ResolvedSpec) Topics() []string {
	names := slices.Sorted(maps.Values(r.MetadataTopics))
	for _, topic := range r.TableTopics() {
		names = append(names, topic.Topic)
	}
	return names
}

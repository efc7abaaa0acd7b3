package connectors

import (
	"fmt"
	"maps"
	"slices"

	"github.com/headgate-cdc/headgate/tenants"
)

// ResolvedSpec is a spec made concrete: its tables are found and published, and its topics exist.
type ResolvedSpec struct {
	// Revision rises with every change. An engine never goes back to an earlier one.
	Revision int64 `json:"revision"`
	// SpecRevision is the Revision for which a person last sent the spec. Not even a new epoch goes back to an earlier one.
	SpecRevision int64 `json:"specRevision,omitempty"`
	Naming
	Routes []Route `json:"routes"`
	// RoutedTopics and Denial are for a spec that Reroutes.
	RoutedTopics []RoutedTopic `json:"outlets,omitempty"`
	TopicRefusal TopicRefusal  `json:"denial,omitzero"`
	// MetadataTopics names the topic of each of the spec's Sides.
	MetadataTopics map[MetadataKind]string `json:"sides"`
	// SignalTable is an OID, or 0.
	SignalTable uint32 `json:"signalTable,omitempty"`
}

// Route sends a table's records to a topic.
type Route struct {
	Topic      string `json:"topic"`
	Partitions int32  `json:"partitions"`
	Compact    bool   `json:"compact,omitempty"`
	// OID is what counts. Table is the name that the topic was made for.
	OID    uint32    `json:"oid"`
	Table  TableName `json:"table"`
	Choice Choice    `json:"choice,omitzero"`
	// Discovered says that the table came to match the spec later, and so is copied under any snapshot.mode.
	Discovered bool `json:"discovered,omitempty"`
}

// MetadataKind is a kind of record that has a topic of its own and belongs to no table.
type MetadataKind string

// The sides. Each is also the last part of its topic's name, which no table's can equal: that has two more parts.
const (
	SchemaChanges MetadataKind = "schema-changes"
	DeadLetters   MetadataKind = "dead-letters"
	Transactions  MetadataKind = "transaction"
	Heartbeats    MetadataKind = "heartbeat"
	Messages      MetadataKind = "message"

	// RoutedKind is no side, but stands for an outlet wherever topics are listed by side.
	RoutedKind MetadataKind = "outlet"
)

// MetadataKinds returns those that the spec asks for.
func (s Spec) MetadataKinds() []MetadataKind {
	sides := []MetadataKind{SchemaChanges}
	for _, option := range []struct {
		side  MetadataKind
		asked bool
	}{{DeadLetters, s.OnBadRecord == DeadLetter}, {Transactions, s.Transactions}, {Heartbeats, s.Heartbeat != nil}, {Messages, s.Messages}} {
		if option.asked {
			sides = append(sides, option.side)
		}
	}
	return sides
}

// Topic returns a name for the side's topic that is not taken.
func (s MetadataKind) Topic(prefix string, taken func(topic string) bool) string {
	plain := prefix + string(s)
	name := plain
	for n := 2; taken(name); n++ {
		name = fmt.Sprint(plain, "-", n)
	}
	return name
}

// Notification is something that an engine has to tell. It holds no row data, but for a verification's keys.
type Notification struct {
	// Serial rises by one with each of a connector's notices.
	Serial  int64        `json:"serial"`
	Kind    tenants.Kind `json:"kind"`
	Message string       `json:"message"`
	// Verification is set if the notice tells of its end.
	Verification *Verification `json:"verification,omitempty"`
}

// TableTopics returns the topics that the tables' records go to.
func (l ResolvedSpec) TableTopics() []RoutedTopic {
	if l.Spec.Reroutes() {
		return l.RoutedTopics
	}
	topics := make([]RoutedTopic, len(l.Routes))
	for i, route := range l.Routes {
		topics[i] = RoutedTopic{route.Topic, route.Partitions, route.Compact}
	}
	return topics
}

// Topics names all that the layout writes to.
func (l ResolvedSpec) Topics() []string {
	names := slices.Sorted(maps.Values(l.MetadataTopics))
	for _, topic := range l.TableTopics() {
		names = append(names, topic.Topic)
	}
	return names
}

// Forbids reports whether the spec hides more of a table that has been given this name than its choice does.
func (s Spec) Forbids(name TableName, choice Choice) (forbidden bool) {
	for _, entry := range s.Tables {
		if pattern, _ := ParsePattern(entry.Name); pattern.Matches(name) {
			if entry.Equal(choice) && !choice.Equal(Choice{}) {
				return false
			}
			forbidden = forbidden || entry.HidesMoreThan(choice)
		}
	}
	return forbidden
}

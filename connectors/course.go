package connectors

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/headgate-cdc/headgate/tenants"
)

// Naming decides the names of a connector's topics. Its spec is valid.
type Naming struct {
	// Namespace is the tenant's as it was when the connector was made, so that no later grant moves a topic. It is zero if there is no tenant.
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

// Confine returns the topic for a name: legal but perhaps for its length, and with the tenant's name in front unless it is in the namespace.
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
	return legalTopic(n.SourceName()+n.Spec.Topics.Delimiter, n.Spec.Topics.Delimiter) + strings.TrimPrefix(topic, n.Prefix())
}

// Reroutes reports whether transforms choose the topics. A route's topic is then only its table's name, and the records go to outlets.
func (s Spec) Reroutes() bool {
	return slices.ContainsFunc(s.Transforms, func(t Transform) bool {
		return t.Route != nil || t.Merge != nil || t.Outbox != nil || t.RouteBy != nil || t.Flatten != nil && t.Flatten.TopicField != ""
	})
}

// Routing is what the transforms do to a table's records, as far as that is known without the records.
type Routing struct {
	// Topic is where they go, or "" if each decides for itself.
	Topic string
	// Prefixed is the name that they were meant for, or an outbox's pattern of names, if the tenant's name is put before it.
	Prefixed string
	// Outbox says that they are events, and do not stand for rows.
	Outbox bool
	// Verifiable says that they can be read back and compared with the table.
	Verifiable bool
	// Truncates says that a truncate can be sent.
	Truncates bool
	// Flatten is set if they have no envelope.
	Flatten *Flatten
}

// VariedTopics is shown in place of the topic of a course that has none.
const VariedTopics = "(by content)"

// Applies returns whether the transform is for the records of a topic.
func (t Transform) Applies() func(topic string) bool {
	only, _ := WholeRegexp(t.Topics)
	except, _ := WholeRegexp(t.ExceptTopics)
	return func(topic string) bool {
		return (t.Topics == "" || only.MatchString(topic)) && (t.ExceptTopics == "" || !except.MatchString(topic))
	}
}

// Routings returns a function that gives a route's course. It is safe for concurrent use.
func (n Naming) Routings() func(Route) Routing {
	transforms := n.Spec.Transforms
	applies, renames := make([]func(string) bool, len(transforms)), make([]Rewriter, len(transforms))
	for i, t := range transforms {
		applies[i] = t.Applies()
		if renames[i], _ = t.Route.Compile(); t.Merge != nil {
			renames[i], _ = t.Merge.Compile()
		}
	}
	key, value := n.Spec.Format.Encodings()
	reroutes := n.Spec.Reroutes()
	return func(route Route) Routing {
		// A compacted topic keeps one truncate, whichever table it is of, and under a key that is no Avro.
		c, varies := Routing{Topic: route.Topic, Verifiable: value != Text, Truncates: !route.Compact || key != Avro && !reroutes}, false
		name := n.Unconfined(route.Topic)
		for i, t := range transforms {
			if !varies && !applies[i](name) {
				continue
			}
			switch name, _ = renames[i](name); {
			case t.Outbox != nil && c.Flatten == nil:
				c.Outbox, c.Truncates, varies, name = true, false, true, t.Outbox.WithDefaults().Topic.Replacement
			case t.Flatten != nil && c.Flatten == nil && !c.Outbox:
				c.Flatten, c.Truncates, varies = t.Flatten, false, varies || t.Flatten.TopicField != ""
				c.Verifiable = c.Verifiable && t.Flatten.Deletes != DropDeletes
			case t.RouteBy != nil:
				c.Truncates, varies = false, true
			case t.Filter != nil && (t.Filter.Condition != "true" || c.Flatten != nil):
				c.Verifiable = false
			}
		}
		if meant := legalTopic(name, n.Spec.Topics.Delimiter); n.Confine(name) != meant {
			c.Prefixed = name
		}
		if varies {
			c.Topic, c.Verifiable = "", false
		} else if reroutes {
			c.Topic = n.Confine(name)
		}
		return c
	}
}

// RoutedTopic is a topic that transforms send records to.
type RoutedTopic struct {
	Topic      string `json:"topic"`
	Partitions int32  `json:"partitions"`
	Compact    bool   `json:"compact,omitempty"`
}

// TopicRefusal says which outlets that records have asked for cannot be made. An engine asks again once it has lapsed.
type TopicRefusal struct {
	Until time.Time `json:"until"`
	// Full says that none can be. Taken lists names that are not free.
	Full  bool     `json:"full,omitempty"`
	Taken []string `json:"taken,omitempty"`
}

// TopicRefusalLife is how long one holds.
const TopicRefusalLife = 30 * time.Second

// Reason returns why a topic cannot be made, or "".
func (d TopicRefusal) Reason(topic string, now time.Time) string {
	switch {
	case CheckTopic(topic) != nil:
		return fmt.Sprintf("the name of its topic is not of 1 to %d characters", maxTopicLength)
	case now.After(d.Until):
		return ""
	case d.Full:
		return "it needs a new topic, for which maxPartitions leaves no room"
	case slices.Contains(d.Taken, topic):
		return "it needs a new topic, whose name is another's, or differs from another's only in dots and underscores"
	}
	return ""
}

// With returns a denial that also covers a topic, or if full, all.
func (d TopicRefusal) With(topic string, full bool, now time.Time) TopicRefusal {
	const most = 2000
	if now.After(d.Until) {
		d = TopicRefusal{Until: now.Add(TopicRefusalLife)}
	}
	if d.Full = full; !full {
		d.Taken = append(slices.Clip(d.Taken[max(len(d.Taken)-most, 0):]), topic)
	}
	return d
}

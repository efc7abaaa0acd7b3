package connectors

import (
	"fmt"
	"slices"
	"time"
)

// RoutedTopic is a topic that transforms send records to.
type RoutedTopic struct {
	Topic      string `json:"topic"`
	Partitions int32  `json:"partitions"`
	Compact    bool   `json:"compact,omitempty"`
}

// TopicRefusal says which of the routed topics that a pipeline has asked for cannot be made.
// The pipeline asks again once the refusal has lapsed.
type TopicRefusal struct {
	Until time.Time `json:"until"`
	// Full says that no topic can be made. Taken lists names that are not free.
	Full  bool     `json:"full,omitempty"`
	Taken []string `json:"taken,omitempty"`
}

// TopicRefusalLife is how long a TopicRefusal holds.
const TopicRefusalLife = 30 * time.Second

// Reason returns why a topic cannot be made, or "".
func (r TopicRefusal) Reason(topic string, now time.Time) string {
	switch {
	case CheckTopic(topic) != nil:
		return fmt.Sprintf("the name of its topic is not of 1 to %d characters", maxTopicLength)
	case now.After(r.Until):
		return ""
	case r.Full:
		return "it needs a new topic, for which maxPartitions leaves no room"
	case slices.Contains(r.Taken, topic):
		return "it needs a new topic, whose name is another's, or differs from another's only in dots and underscores"
	}
	return ""
}

// With returns a refusal that also covers a topic, or that covers all topics if full is set.
func (r TopicRefusal) With(topic string, full bool, now time.Time) TopicRefusal {
	const most = 2000
	if now.After(r.Until) {
		r = TopicRefusal{Until: now.Add(TopicRefusalLife)}
	}
	r.Full = full
	if !full {
		latest := r.Taken[max(len(r.Taken)-most, 0):]
		r.Taken = append(slices.Clip(latest), topic)
	}
	return r
}

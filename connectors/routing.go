package connectors

import (
	"slices"
)

// Reroutes reports whether transforms choose the topics. A route's topic is then only a name for its table, and the
// records go to routed topics.
func (s Spec) Reroutes() bool {
	return slices.ContainsFunc(s.Transforms, func(t Transform) bool {
		return t.Route != nil || t.Merge != nil || t.Outbox != nil || t.routesByContent()
	})
}

// routesByContent reports whether the transform takes each record's topic from an expression or a column.
func (t Transform) routesByContent() bool {
	if t.RouteBy != nil {
		return true
	}
	return t.Flatten != nil && t.Flatten.TopicField != ""
}

// Routing is what the transforms do to a table's records, as far as that is known without the records.
type Routing struct {
	// Topic is where the records go. It is "" if that depends on what each record holds.
	Topic string
	// Prefixed is set if the tenant's name is put before the topic that the transforms chose. It holds that topic, or
	// an outbox's pattern of topics.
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

// VariedTopics is shown in place of the topic of a Routing that has none.
const VariedTopics = "(by content)"

// Applies returns whether the transform is for the records of a topic.
func (t Transform) Applies() func(topic string) bool {
	only, _ := WholeRegexp(t.Topics)
	except, _ := WholeRegexp(t.ExceptTopics)
	return func(topic string) bool {
		included := t.Topics == "" || only.MatchString(topic)
		excepted := t.ExceptTopics != "" && except.MatchString(topic)
		return included && !excepted
	}
}

// Routings returns a function that gives a route's Routing. That function is safe for concurrent use.
func (n Naming) Routings() func(Route) Routing {
	steps := make([]routingStep, len(n.Spec.Transforms))
	for i, t := range n.Spec.Transforms {
		rewrite := t.Route
		if t.Merge != nil {
			rewrite = &t.Merge.Rewrite
		}
		rename, _ := rewrite.Compile()
		steps[i] = routingStep{transform: t, applies: t.Applies(), rename: rename}
	}
	keyEncoding, valueEncoding := n.Spec.Format.Encodings()
	reroutes := n.Spec.Reroutes()
	// A compacted topic keeps only one truncate, whichever table it is of, and under a key that is not Avro.
	compactedTakesTruncates := keyEncoding != Avro && !reroutes

	return func(route Route) Routing {
		trace := routingTrace{topic: n.Unconfined(route.Topic)}
		trace.routing.Verifiable = valueEncoding != Text
		trace.routing.Truncates = !route.Compact || compactedTakesTruncates
		for _, step := range steps {
			trace.follow(step)
		}

		routing := trace.routing
		confined := n.Confine(trace.topic)
		if confined != legalTopic(trace.topic, n.Spec.Topics.Delimiter) {
			routing.Prefixed = trace.topic
		}
		switch {
		case trace.varies:
			routing.Verifiable = false
		case reroutes:
			routing.Topic = confined
		default:
			routing.Topic = route.Topic
		}
		return routing
	}
}

// routingStep is a transform with its regular expressions compiled.
type routingStep struct {
	transform Transform
	applies   func(topic string) bool
	rename    Rewriter
}

// routingTrace follows one table's records through the transforms.
type routingTrace struct {
	routing Routing
	// topic is the records' topic so far, as transforms see it.
	topic string
	// varies says that the topic depends on what each record holds. From then on, any transform may apply.
	varies bool
}

func (r *routingTrace) follow(step routingStep) {
	if !r.varies && !step.applies(r.topic) {
		return
	}
	r.topic, _ = step.rename(r.topic)
	t := step.transform
	hasEnvelope := r.routing.Flatten == nil
	switch {
	case t.Outbox != nil && hasEnvelope:
		r.routing.Outbox = true
		r.routing.Truncates = false
		r.topic = t.Outbox.WithDefaults().Topic.Replacement
		r.varies = true
	case t.Flatten != nil && hasEnvelope && !r.routing.Outbox:
		r.routing.Flatten = t.Flatten
		r.routing.Truncates = false
		r.varies = r.varies || t.Flatten.TopicField != ""
		if t.Flatten.Deletes == DropDeletes {
			r.routing.Verifiable = false
		}
	case t.RouteBy != nil:
		r.routing.Truncates = false
		r.varies = true
	case t.Filter != nil:
		keepsEverything := t.Filter.Condition == "true" && hasEnvelope
		if !keepsEverything {
			r.routing.Verifiable = false
		}
	}
}

package store

import (
	"iter"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

// ShownSpec returns the spec under the names that its tables and columns have now, as far as a worker
// has reported them. topics are the connector's.
func (c Connector) ShownSpec(topics []Topic) connectors.Spec {
	spec := c.Spec
	// Until a worker runs this spec, its report is about the names in an earlier one.
	if c.RunningRevision < c.SpecRevision {
		return spec
	}
	for topic, status := range c.reported(topics) {
		listed := topic.ListedAs()
		entry, found := c.Spec.EntryFor(listed)
		if !found || status.Dropped {
			continue
		}
		choice := entry.Renamed(status.RenamedColumns)
		if c.Spec.Names(listed) {
			if status.Name != listed && !c.Spec.Names(status.Name) {
				entry.Name = status.Name.String()
			}
			entry.Choice = choice
			spec = spec.WithEntry(listed, entry)
			continue
		}
		// A wildcard stays as it is for its other tables.
		now, _ := c.Spec.EntryFor(status.Name)
		if choice.HidesAnything() && !now.Equal(choice) && !c.Spec.Names(status.Name) {
			entry.Name = status.Name.String()
			entry.Choice = choice
			spec = spec.WithEntry(status.Name, entry)
		}
	}
	return spec
}

// WithPresentTableNames corrects the entries of a spec that name one of the connector's tables by a name
// that it has lost, and that no other table has taken.
func (c Connector) WithPresentTableNames(spec connectors.Spec, topics []Topic, exists func(connectors.TableName) bool) connectors.Spec {
	for topic, status := range c.reported(topics) {
		for _, former := range []connectors.TableName{topic.ListedAs(), topic.Table()} {
			if spec.Names(former) && !exists(former) && !spec.Names(status.Name) && !status.Dropped {
				entry, _ := spec.EntryFor(former)
				entry.Name = status.Name.String()
				spec = spec.WithEntry(former, entry)
			}
		}
	}
	return spec
}

// reported yields the topics of which a worker has something to say, with that.
func (c Connector) reported(topics []Topic) iter.Seq2[Topic, connectors.TableStatus] {
	statuses := map[string]connectors.TableStatus{}
	for _, status := range c.Tables {
		statuses[status.Topic] = status
	}
	return func(yield func(Topic, connectors.TableStatus) bool) {
		for _, topic := range topics {
			status, found := statuses[topic.Route().Topic]
			// A table that has its first name back is not reported.
			if !found && topic.ListedAs() != topic.Table() && c.Tables != nil {
				status, found = connectors.TableStatus{Name: topic.Table()}, true
			}
			if found && topic.Side == "" && !yield(topic, status) {
				return
			}
		}
	}
}

// HoldsOldValues reports whether the topic may still hold records from before its table's rules were tightened.
func (t Topic) HoldsOldValues(limits tenants.Limits, now time.Time) bool {
	// Kafka deletes whole segments, and a segment spans up to a quarter of the retention.
	longest := time.Duration(limits.Retention) / 4 * 5
	return t.HiddenAt != nil && t.Choice.HidesAnything() && (t.Compact || now.Sub(*t.HiddenAt) < longest)
}

// ListedAs returns the name that the topic's table had when the spec was last checked.
func (t Topic) ListedAs() connectors.TableName {
	if t.Binding != nil {
		return t.Binding.Table
	}
	return t.Table()
}

package store

import (
	"iter"

	"github.com/headgate-cdc/headgate/connectors"
)

// ShownSpec returns the spec under the names that its tables and columns have on the source, as far as a worker has
// reported them. topics are the connector's.
func (c Connector) ShownSpec(topics []Topic) connectors.Spec {
	spec := c.Spec
	// Until a worker runs this spec, its report is about the names in an earlier one.
	if c.RunningRevision < c.SpecRevision {
		return spec
	}
	for topic, status := range c.reportedTables(topics) {
		if !status.Dropped {
			spec = c.followRenames(spec, topic.ListedAs(), status)
		}
	}
	return spec
}

// followRenames updates shown for one table, which the stored spec knows by the name listed.
func (c Connector) followRenames(
	shown connectors.Spec, listed connectors.TableName, status connectors.TableStatus,
) connectors.Spec {
	entry, found := c.Spec.EntryFor(listed)
	if !found {
		return shown
	}
	entry.Choice = entry.Renamed(status.RenamedColumns, c.Spec.Syntax())
	nameIsFree := !c.Spec.Names(status.Name)
	if c.Spec.Names(listed) {
		if status.Name != listed && nameIsFree {
			entry.Name = status.Name.String()
		}
		return shown.WithEntry(listed, entry)
	}

	// The table was matched by a wildcard, which stays as it is for its other tables.
	// The table gets an entry of its own if its present name would otherwise give it other rules.
	present, _ := c.Spec.EntryFor(status.Name)
	if entry.HidesAnything() && !present.Equal(entry.Choice) && nameIsFree {
		entry.Name = status.Name.String()
		return shown.WithEntry(status.Name, entry)
	}
	return shown
}

// WithPresentTableNames corrects the entries of a spec that name one of the connector's tables by a name that it has
// lost, and that no other table has taken.
func (c Connector) WithPresentTableNames(
	spec connectors.Spec, topics []Topic, exists func(connectors.TableName) bool,
) connectors.Spec {
	for topic, status := range c.reportedTables(topics) {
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

// reportedTables yields the rows of the tables that a worker has reported on, each with that report.
func (c Connector) reportedTables(topics []Topic) iter.Seq2[Topic, connectors.TableStatus] {
	statuses := map[string]connectors.TableStatus{}
	for _, status := range c.Tables {
		statuses[status.Topic] = status
	}
	return func(yield func(Topic, connectors.TableStatus) bool) {
		for _, topic := range topics {
			status, found := statuses[topic.Route().Topic]
			// Workers leave out a table that has its first name, so silence about a renamed one means that it has
			// that name back.
			if !found && topic.ListedAs() != topic.Table() && c.Tables != nil {
				status = connectors.TableStatus{Name: topic.Table()}
				found = true
			}
			if found && topic.HasRoute() && !yield(topic, status) {
				return
			}
		}
	}
}

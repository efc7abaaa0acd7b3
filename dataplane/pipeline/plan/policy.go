// Package plan decides what a connector's tables need: a snapshot, a comparison with the topic, or a person.
// It does no I/O. Each decision is a change to a checkpoint, which other packages then carry out.
package plan

import (
	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/checkpoint"
)

// Policy answers what the spec, the source and the destination allow for a table. It is safe for concurrent use.
type Policy struct {
	Resolved connectors.ResolvedSpec
	// CanReadTopics says that the records can be read back, as a comparison needs.
	CanReadTopics bool
	// CanSnapshotConsistently says that the source has a source.Snapshotter.
	CanSnapshotConsistently bool
	// PrefersChunks says that even the first snapshot is incremental wherever it can be.
	PrefersChunks bool

	routing func(connectors.Route) connectors.Routing
}

// NewPolicy returns the policy of a connector that can neither read its topics nor take consistent snapshots.
func NewPolicy(resolved connectors.ResolvedSpec) *Policy {
	return &Policy{Resolved: resolved, routing: resolved.Routings()}
}

// Spec returns the connector's spec, which must not be changed.
func (p *Policy) Spec() *connectors.Spec { return &p.Resolved.Spec }

// Routing returns what the transforms do to a table's records.
func (p *Policy) Routing(t *checkpoint.Table) connectors.Routing {
	return p.routing(connectors.Route{Topic: t.Topic, Partitions: t.Partitions, Compact: t.Compact})
}

// Repairs reports whether tables are healed by comparison, without a person.
func (p *Policy) Repairs() bool { return p.Spec().OnGap == connectors.Repair }

// KeepsVanishedRows reports whether a table's topic is an archive, from which only change events delete.
func (p *Policy) KeepsVanishedRows(t *checkpoint.Table) bool {
	return p.Spec().OnDropOf(t.RoutedName) == connectors.KeepOnDrop
}

// DeletesVanishedRows reports whether rows that have left a table without events may be deleted from its topic unasked.
func (p *Policy) DeletesVanishedRows(t *checkpoint.Table) bool {
	return p.Spec().OnDropOf(t.RoutedName) == connectors.DeleteOnDrop
}

// AsksBeforeRekeying reports whether a new key needs a person, since every record under the old one must be deleted.
func (p *Policy) AsksBeforeRekeying(t *checkpoint.Table) bool {
	return p.Repairs() && !p.DeletesVanishedRows(t)
}

// IsComparable reports whether a table's topic can be read back, and stands for its rows.
func (p *Policy) IsComparable(t *checkpoint.Table) bool {
	routing := p.Routing(t)
	return p.CanReadTopics && routing.Verifiable && (routing.Flatten == nil || t.HasKey())
}

// CanTruncate reports whether a truncate may be sent to a table's topic.
func (p *Policy) CanTruncate(t *checkpoint.Table) bool {
	return p.Routing(t).Truncates && p.Spec().Truncates != connectors.SkipTruncates
}

// SharesTopic reports whether other tables of a checkpoint may write to a table's topic too.
func (p *Policy) SharesTopic(cp *checkpoint.Checkpoint, t *checkpoint.Table) bool {
	own := p.Routing(t).Topic
	return cp.Any(func(other *checkpoint.Table) bool {
		topic := p.Routing(other).Topic
		return other.Topic != t.Topic && (topic == own || topic == "")
	})
}

// DeletesByKey reports whether a table's topic is emptied by a delete of each key, in place of a truncate.
//
// A truncate stands for the rows of one partition and one table, but stock sinks empty their whole target at each.
// With several partitions or tables in a topic, they would thereby lose rows that were written afterwards.
func (p *Policy) DeletesByKey(cp *checkpoint.Checkpoint, t *checkpoint.Table) bool {
	if !t.HasKey() || !p.IsComparable(t) {
		return false
	}
	switch p.Spec().Truncates {
	case connectors.DeleteTruncates:
		return true
	case connectors.AutoTruncates:
		return t.Partitions > 1 || !p.Routing(t).Truncates || p.SharesTopic(cp, t)
	default:
		return false
	}
}

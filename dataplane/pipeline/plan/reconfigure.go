package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/checkpoint"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/tenants"
)

// Reconfiguration brings a checkpoint to the policy's resolved spec. It takes two steps, because the source and Kafka
// must be asked about the changed tables in between.
type Reconfiguration struct {
	planner *Planner
	// before is the checkpoint as it was. earlier is the same, or the last of the previous epoch if an epoch begins.
	before, earlier checkpoint.Checkpoint
	begins          *Epoch
	tables, changed []*checkpoint.Table
}

// Epoch describes an epoch that begins.
type Epoch struct {
	// Previous is the last checkpoint of the previous epoch, or whatever is left of one.
	Previous checkpoint.Checkpoint
	// Attach says that the previous epoch was drained, so that its topics can be kept without a snapshot.
	Attach bool
}

// Surroundings is what a reconfiguration must know of the source and of Kafka.
type Surroundings struct {
	// Catalog describes the changed tables afresh.
	Catalog source.CatalogReading
	Dialect source.Dialect
	// TopicIDs is for the topics that Topics and OtherTopics name. HasRecords is for those of Topics.
	TopicIDs   map[string]string
	HasRecords map[string]bool
}

// Reconfigure works out which tables change. begins is nil unless the checkpoint is the first of an epoch.
func (p *Planner) Reconfigure(begins *Epoch) *Reconfiguration {
	r := &Reconfiguration{planner: p, before: *p.cp, earlier: *p.cp, begins: begins}
	if begins != nil {
		r.earlier = begins.Previous
	}
	for _, route := range p.policy.Resolved.Routes {
		t := &checkpoint.Table{}
		old := r.before.Table(route.Topic)
		isSame := old != nil && old.ID == route.ID
		if isSame {
			*t = *old
		}
		t.SetRoute(route)
		r.tables = append(r.tables, t)
		if !isSame || !old.Choice.Equal(route.Choice) {
			r.changed = append(r.changed, t)
		}
	}
	return r
}

// Changed returns the tables that are new to their topics, or whose choice has changed.
func (r *Reconfiguration) Changed() []*checkpoint.Table { return r.changed }

// Topics returns, once each, the topics that the changed tables are known to send to.
func (r *Reconfiguration) Topics() (topics []string) {
	for _, t := range r.changed {
		if topic := r.planner.policy.Routing(t).Topic; topic != "" {
			topics = append(topics, topic)
		}
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}

// OtherTopics returns the metadata topics and the routed topics.
func (r *Reconfiguration) OtherTopics() []string {
	resolved := &r.planner.policy.Resolved
	topics := slices.Collect(maps.Values(resolved.MetadataTopics))
	for _, routed := range resolved.RoutedTopics {
		topics = append(topics, routed.Topic)
	}
	return topics
}

// Apply changes the checkpoint. After an error, which says what the tenant must mend, that is of no further use.
func (r *Reconfiguration) Apply(world Surroundings) error {
	cp := r.planner.cp
	cp.Source = world.Catalog.Effects.AfterReconfiguration(cp.Source, cp.Position)
	cp.SetTables(r.tables)
	if cp.Table(cp.Progress.Topic) == nil {
		cp.Progress = checkpoint.Progress{}
	}
	cp.EditSetup(func(s *checkpoint.Setup) { r.updateSetup(s, world) })

	// No other checkpoint has the changed tables yet, so they are completed in place.
	for _, t := range r.changed {
		if err := r.describe(t, world); err != nil {
			return err
		}
	}
	for _, t := range r.changed {
		r.plan(t, world)
	}
	return nil
}

func (r *Reconfiguration) updateSetup(s *checkpoint.Setup, world Surroundings) {
	cp, resolved := r.planner.cp, &r.planner.policy.Resolved
	s.Revision = resolved.Revision
	s.SpecRevision = resolved.SpecRevision

	// A topic that is known keeps its id, so that it is noticed if it has been replaced.
	known := s.TopicIDs
	s.TopicIDs = map[string]string{}
	for _, name := range r.OtherTopics() {
		s.TopicIDs[name] = cmp.Or(known[name], world.TopicIDs[name])
	}

	removed := map[string][]string{}
	maps.Copy(removed, s.RemovedTables)
	for _, t := range r.earlier.Tables() {
		if names := t.ApprovedNames(); names != nil {
			removed[t.Topic] = names
		}
	}
	maps.DeleteFunc(removed, func(topic string, _ []string) bool { return cp.Table(topic) != nil })
	s.RemovedTables = removed
}

func (r *Reconfiguration) describe(t *checkpoint.Table, world Surroundings) error {
	old := r.before.Table(t.Topic)
	t.TopicID = world.TopicIDs[t.Topic]
	if old != nil {
		t.TopicID = old.TopicID
	}

	now := world.Catalog.Tables[t.ID]
	switch {
	case now.Shape == nil && r.begins != nil:
		return connectors.Block(
			"The table %s was dropped after the connector was made. Make it again, or take it out of the spec.",
			t.RoutedName)
	case now.Shape == nil:
		return nil
	case now.Capture.ID == "":
		return connectors.Block("%s", world.Dialect.Explain(source.NeverCaptured, now.Name))
	}
	if err := bind(t, now); err != nil {
		return err
	}
	t.TakeDescription(now, world.Catalog.Position)
	inherit(t, &r.earlier, old, r.before.Setup().RemovedTables[t.Topic])
	t.RulesSince = r.planner.cp.SentUpTo()
	return nil
}

// plan decides what a changed table needs.
func (r *Reconfiguration) plan(t *checkpoint.Table, world Surroundings) {
	p := r.planner
	old, drained := r.before.Table(t.Topic), r.earlier.Table(t.Topic)
	switch {
	case r.begins != nil && r.begins.Attach && drained != nil:
		p.planAttached(t, drained, drained.TopicID == t.TopicID && r.hasSameRoutedTopics(world))
	case world.Catalog.Tables[t.ID].Shape == nil:
		p.cp.Edit(t.Topic, func(t *checkpoint.Table) { t.Name = t.RoutedName })
		p.Doubt(t.Topic, Broken(source.Dropped, "The table %s was dropped.", t.RoutedName))
	case old == nil:
		// A table that has just come to be has nothing in a topic that it shares.
		isNewInSharedTopic := t.Discovered && p.policy.Spec().Reroutes()
		r.planNew(t, world.HasRecords[p.policy.Routing(t).Topic] && !isNewInSharedTopic)
	case old.ID != t.ID:
		p.replaceSnapshot(t.Topic, old.Snapshot)
		p.cp.Edit(t.Topic, func(t *checkpoint.Table) { t.StreamFrom = t.ShapeSince })
		p.Doubt(t.Topic, Lost(source.Unsendable, "The table %s was made anew.", t.Name))
	default:
		p.planNewChoice(t, old)
	}
}

// hasSameRoutedTopics reports whether none of the routed topics that the previous epoch knew has been replaced.
func (r *Reconfiguration) hasSameRoutedTopics(world Surroundings) bool {
	setup := r.earlier.Setup()
	isReplaced := func(routed connectors.RoutedTopic) bool {
		id, known := setup.TopicIDs[routed.Topic]
		return known && id != world.TopicIDs[routed.Topic]
	}
	return setup != nil && !slices.ContainsFunc(r.planner.policy.Resolved.RoutedTopics, isReplaced)
}

// planNew decides what a table needs that is new to its topic in this epoch.
func (r *Reconfiguration) planNew(t *checkpoint.Table, topicHasRecords bool) {
	p := r.planner
	mode, isOutbox := p.policy.Spec().Snapshot.Mode, p.policy.Routing(t).Outbox
	followsGap := r.begins != nil && p.cp.Epoch > 0
	canRepair := p.policy.Repairs() && p.policy.IsComparable(t) && t.HasKey() && mode != connectors.SnapshotOnly
	switch {
	case mode == connectors.SnapshotNever && !t.Discovered && !followsGap:
		return
	case followsGap && isOutbox:
		p.cp.Notifyf(tenants.ConnectorGap, "%s goes on from now. %s", t.Name, outboxNotResent)
		return
	case followsGap && canRepair && topicHasRecords:
		p.requestCheck(t, Lost(source.RowsDiffer, "Changes of %s may have been lost in the connector's gap.", t.Name), true)
		return
	}

	prefersChunks := r.begins == nil || mode == connectors.SnapshotIncremental || p.policy.PrefersChunks
	// Beside the stream, the snapshot of an outbox would send again the events that it meets.
	consistent := !prefersChunks || !t.HasIdentity() || isOutbox
	snapshot := checkpoint.Snapshot{Required: true, Requested: true, Consistent: consistent, StreamSuppressed: consistent}
	snapshot = p.fit(t, snapshot, topicHasRecords || followsGap)
	// A topic that was made anew has none of the keys that its consumers have, so deleting by key would miss them.
	canOnlyTruncate := followsGap && !topicHasRecords && p.policy.DeletesByKey(p.cp, t) && p.policy.CanTruncate(t)
	if snapshot.PruneAfter && canOnlyTruncate {
		snapshot.PruneAfter = false
		snapshot.TruncateFirst = true
	}
	p.StartSnapshot(t.Topic, snapshot)
	if r.begins == nil {
		p.cp.Edit(t.Topic, func(t *checkpoint.Table) { t.StreamFrom = t.ShapeSince })
	}
}

// planNewChoice decides what a table needs whose columns, masks, filter or key the spec has changed.
func (p *Planner) planNewChoice(t, old *checkpoint.Table) {
	if sendsTheSame(t, old) {
		p.cp.Edit(t.Topic, func(t *checkpoint.Table) {
			t.Defaults = old.Defaults
			t.RulesSince = old.RulesSince
		})
		return
	}

	masksKeyOtherwise := func(name string) bool { return t.IsKey(name) && old.Choice.Mask[name] != t.Choice.Mask[name] }
	changesKeys := !slices.Equal(old.Choice.Key, t.Choice.Key) ||
		slices.ContainsFunc(slices.Concat(old.Choice.Named(), t.Choice.Named()), masksKeyOtherwise)
	divergence := max(source.ValuesDiffer, t.Divergence)
	if old.Choice.Where != t.Choice.Where || changesKeys || !t.HasKey() {
		divergence = max(divergence, source.RowsDiffer)
	}
	p.ForgetDivergence(t.Topic)
	p.Doubt(t.Topic, source.Finding{
		Cause:      causeOf(divergence >= source.RowsDiffer),
		Divergence: divergence,
		Reason:     fmt.Sprintf("The spec has changed what is sent of %s.", t.Name),
	})
}

// sendsTheSame reports whether a table's new choice gives the records that the old one did,
// as when it only follows a column's new name.
func sendsTheSame(t, old *checkpoint.Table) bool {
	now, before := t.Rules(nil), old.Rules(nil)
	isTreatedOtherwise := func(c source.Column) bool { return !now.TreatsAlike(before, c.Event()) }
	return t.Choice.Where == old.Choice.Where && slices.Equal(t.Choice.Key, old.Choice.Key) &&
		slices.EqualFunc(t.Columns, old.Columns, source.Column.Equal) &&
		!slices.ContainsFunc(t.Columns, isTreatedOtherwise)
}

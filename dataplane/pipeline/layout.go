package pipeline

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/dataplane/transform"
	"github.com/headgate-cdc/headgate/tenants"
)

// Initialize writes the first checkpoint of an epoch, unless there is one. The topics, the
// publication and the slot must exist. From then on, any of them going missing is a gap.
// written is what earlier epochs wrote.
func Initialize(ctx context.Context, config Config, written tenants.Written) error {
	s, err := New(config).open(ctx)
	if err != nil {
		return err
	}
	defer s.close()
	entries, err := s.sink.ReadCheckpoint(ctx)
	if err != nil {
		return err
	}
	// Only a checkpoint that is missing may be replaced unread. One that cannot be read may be a newer worker's.
	s.committed, err = decodeCheckpoint(entries)
	if err != nil && !errors.Is(err, errNoCheckpoint) || err == nil && s.committed.Epoch >= config.Epoch {
		return err
	}
	s.committed.upgrade()
	lasting := cmp.Or(s.committed.setup, &setup{Salt: []byte(rand.Text())})
	if lasting.SpecRevision > config.Resolved.SpecRevision {
		return errLaterSpec
	}
	server, err := s.db.Identify(ctx)
	if err != nil {
		return err
	}
	slot, err := s.db.Slot(ctx, config.Slot)
	if err != nil {
		return err
	}
	if !slot.Ready {
		return connectors.Retry("The slot %s is not there yet.", config.Slot)
	}
	options, err := s.db.PublicationOptions(ctx, config.Publication)
	if err != nil {
		return err
	}
	p := s.planner()
	p.cp = checkpoint{
		Version: checkpointVersion, Epoch: config.Epoch, SystemID: server.SystemID, Timeline: server.Timeline, LSN: slot.Confirmed, Serial: uint64(written.Events),
		setup: &setup{Publication: options, Salt: lasting.Salt, Told: lasting.Told, Departed: lasting.Departed}, tables: &[]*table{},
	}
	s.committed.Written = written
	if err := s.adopt(ctx, &p, true); err != nil {
		return err
	}
	return s.commitState(ctx, p.cp)
}

// adopt brings a checkpoint to the Config's layout. first says that the epoch begins with it.
func (s *session) adopt(ctx context.Context, p *planner, first bool) error {
	layout, before := s.config.Resolved, p.cp
	earlier := before
	if first {
		earlier = s.committed
	}
	var tables, fresh []*table
	for _, route := range layout.Routes {
		t := &table{Route: route}
		old := before.table(route.Topic)
		if old != nil && old.OID == route.OID {
			*t = *old
			t.Route = route
		}
		if tables = append(tables, t); old == nil || old.OID != route.OID || !old.Choice.Equal(route.Choice) {
			fresh = append(fresh, t)
		}
	}
	slices.SortFunc(tables, func(a, b *table) int { return strings.Compare(a.Topic, b.Topic) })
	v, err := s.describeTables(ctx, fresh, func(*table) bool { return true })
	if err != nil {
		return err
	}
	others, destinations := slices.Collect(maps.Values(layout.MetadataTopics)), s.destinations(fresh)
	for _, outlet := range layout.RoutedTopics {
		others = append(others, outlet.Topic)
	}
	ids, err := s.sink.TopicIDs(ctx, slices.Compact(slices.Sorted(slices.Values(slices.Concat(destinations, others))))...)
	if err != nil {
		return err
	}
	ends, err := s.sink.EndOffsets(ctx, destinations...)
	if err != nil {
		return err
	}

	p.cp.Horizon = cmp.Or(p.cp.Horizon, v.horizon)
	if p.cp.tables = &tables; p.cp.table(p.cp.Copy.Topic) == nil {
		p.cp.Copy = copyPosition{}
	}
	// A transaction that was passed over may count under the new layout, and the last one may no longer.
	if last := p.cp.Last; last != nil && last.Split == nil {
		p.cp.Last = nil
	}
	p.cp.editSetup(func(next *setup) {
		next.Revision, next.SpecRevision, next.Relaid, next.OtherIDs = layout.Revision, layout.SpecRevision, p.cp.LSN, map[string]string{}
		for _, name := range others {
			next.OtherIDs[name] = cmp.Or(before.setup.OtherIDs[name], ids[name])
		}
		next.Departed = maps.Clone(next.Departed)
		maps.DeleteFunc(next.Departed, func(topic string, _ []string) bool { return p.cp.table(topic) != nil })
		for _, t := range *earlier.tables {
			if names := t.approvedNames(); names != nil && p.cp.table(t.Topic) == nil {
				next.Departed = withEntry(next.Departed, t.Topic, names)
			}
		}
	})
	for _, t := range fresh {
		old := before.table(t.Topic)
		if t.TopicID = ids[t.Topic]; old != nil {
			t.TopicID = old.TopicID
		}
		d, exists := v.described[t.OID]
		if err := s.bind(t, d, exists, first); err != nil {
			return err
		}
		if exists {
			t.absorb(d, v.visibility.Position)
			t.inherit(earlier, old, before.setup.Departed[t.Topic])
			t.RulesSince = p.cp.sentUpTo()
		}
	}
	for _, t := range fresh {
		_, exists := v.described[t.OID]
		if drained := s.committed.table(t.Topic); first && s.config.Attach && drained != nil {
			p.planAttached(t, drained, drained.TopicID == t.TopicID && s.keptOutlets(ids))
		} else if exists {
			// A table that has just come to be has nothing in a topic that it shares.
			used := ends[s.course(t.Route).Topic] > 0 && (!t.Discovered || !layout.Spec.Reroutes())
			s.plan(p, t, before.table(t.Topic), first, used)
		} else {
			p.cp.edit(t.Topic, func(t *table) { t.Name = t.Table })
			p.damage(t.Topic, dropped, true, "The table %s was dropped.", t.Table)
		}
	}
	return nil
}

// keptOutlets reports whether the outlets are those that the committed checkpoint knows.
func (s *session) keptOutlets(ids map[string]string) bool {
	return s.committed.setup != nil && !slices.ContainsFunc(s.config.Resolved.RoutedTopics, func(o connectors.RoutedTopic) bool {
		id, known := s.committed.setup.OtherIDs[o.Topic]
		return known && id != ids[o.Topic]
	})
}

// inherit carries over to a table that has just been described what still holds of the tables in an earlier checkpoint.
// old is what had its topic in this epoch, or nil, and departed names the approved columns of one that had it and left.
func (t *table) inherit(earlier checkpoint, old *table, departed []string) {
	var same *table
	if old != nil && old.OID == t.OID {
		same = old
	}
	approved := departed
	for _, other := range *earlier.tables {
		if other.Topic == t.Topic || other.OID == t.OID {
			t.keepHiding(other)
			approved = append(slices.Clip(approved), other.approvedNames()...)
		}
		if other.Topic == t.Topic && same == nil {
			t.KeySchema = other.KeySchema
			t.keepReading(other)
		}
	}
	t.keepHolding(same, approved)
	if same == nil {
		return
	}
	// Only its choice is new, and whatever else has happened to it is for a survey to find.
	t.Identity, t.Traits, t.Stamp, t.Defaults = same.Identity, same.Traits, same.Stamp, nil
	t.Former = same.formerNames(t.Columns)
	if same.Choice.Where == t.Choice.Where {
		t.Entry = same.Entry
	} else {
		t.Refiltered = true
	}
}

// keepReading has the records of another table that had this one's topic read as before, by the columns' names.
func (t *table) keepReading(other *table) {
	ids := map[int16]int16{}
	for _, was := range other.Columns {
		if i := slices.IndexFunc(t.Columns, func(c column) bool { return c.Name == was.Name }); i >= 0 {
			ids[was.ID] = t.Columns[i].ID
		}
	}
	for name, id := range other.Former {
		t.Former = withEntry(t.Former, name, ids[id])
	}
	for id, value := range other.Defaults {
		if ids[id] != 0 && other.Choice.Equal(t.Choice) {
			t.Defaults = withEntry(t.Defaults, ids[id], value)
		}
	}
}

// sendsTheSameAs reports whether a table's new choice gives the records that the old one did, as when it only follows a rename.
func (t *table) sendsTheSameAs(old *table) bool {
	now, before := t.rules(nil), old.rules(nil)
	return t.Choice.Where == old.Choice.Where && slices.Equal(t.Choice.Key, old.Choice.Key) && slices.EqualFunc(t.Columns, old.Columns, column.isSame) &&
		!slices.ContainsFunc(t.Columns, func(c column) bool { return !now.TreatsAlike(before, c.event()) })
}

// bind ties the names in a table's choice to its columns.
func (s *session) bind(t *table, d description, exists, first bool) error {
	switch {
	case !exists && first:
		return connectors.Block("The table %s was dropped after the connector was made. Make it again, or take it out of the spec.", t.Table)
	case !exists:
		return nil
	case d.Entry == "":
		return connectors.Block("The publication %q does not send all changes of %s. Add the table to it, with every kind of change.", s.config.Publication, d.Name)
	}
	earlier := t.Bound
	t.Bound = map[string]int16{}
	for _, column := range d.traits.Columns {
		t.Bound[transform.Newest] = column.ID
	}
	for _, name := range t.Choice.Named() {
		if i := slices.IndexFunc(d.traits.Columns, func(a pgdb.Attribute) bool { return a.Name == name }); i >= 0 {
			t.Bound[name] = d.traits.Columns[i].ID
		} else if t.Bound[name] = earlier[name]; earlier[name] == 0 {
			return connectors.Block("%s no longer has the column %q that its entry in the spec names. Correct the spec.", d.Name, name)
		}
	}
	return nil
}

// plan decides what a table needs that is new to its topic, or whose choice has changed. used says that the topic has had records.
func (s *session) plan(p *planner, t, old *table, first, used bool) {
	mode, outbox := p.spec.Snapshot.Mode, p.course(t.Route).Outbox
	switch {
	case old != nil && old.OID != t.OID:
		p.setPlan(t.Topic, old.Copy)
		p.cp.edit(t.Topic, func(t *table) { t.From = t.Since })
		p.damage(t.Topic, unkeyed, false, "The table %s was made anew.", t.Name)
	case old != nil && t.sendsTheSameAs(old):
		p.cp.edit(t.Topic, func(t *table) { t.Defaults, t.RulesSince = old.Defaults, old.RulesSince })
	case old != nil:
		harm := max(valuesChanged, t.Damage)
		p.cp.edit(t.Topic, func(t *table) { t.Damage = intact })
		if old.Choice.Where != t.Choice.Where || !slices.Equal(old.Choice.Key, t.Choice.Key) || !t.keyed() ||
			slices.ContainsFunc(slices.Concat(old.Choice.Named(), t.Choice.Named()), func(name string) bool { return t.isKey(name) && old.Choice.Mask[name] != t.Choice.Mask[name] }) {
			harm = max(harm, rowsLost)
		}
		p.doubt(t.Topic, finding{cause: causeOf(harm >= rowsLost), damage: harm, reason: fmt.Sprintf("The spec has changed what is sent of %s.", t.Name)})
	case mode == connectors.SnapshotNever && !t.Discovered && (!first || s.config.Epoch == 0):
	case outbox && first && s.config.Epoch > 0:
		p.cp.tell(tenants.ConnectorGap, "%s goes on from now. %s", t.Name, outboxNotCopied)
	case first && s.config.Epoch > 0 && p.repairs() && p.comparable(t) && t.keyed() && used && mode != connectors.SnapshotOnly:
		p.requestCheck(t, finding{cause: lostEvents, damage: rowsLost, reason: fmt.Sprintf("Changes of %s may have been lost in the connector's gap.", t.Name)}, true)
	default:
		// Beside the stream, a copy would send again the events that it meets.
		consistent := first && mode != connectors.SnapshotIncremental || len(t.Identity) == 0 || outbox
		p.setPlan(t.Topic, p.fit(t, copyPlan{Owed: true, Asked: true, Consistent: consistent, Silent: consistent}, used || first && s.config.Epoch > 0))
		if !used && first && s.config.Epoch > 0 && p.cp.table(t.Topic).Copy.Prune && p.deletesByKey(t) && p.canTruncate(t) { // A topic that was made anew has none of the keys that its consumers have.
			p.editPlan(t.Topic, func(plan *copyPlan) { plan.Prune, plan.Truncate = false, true })
		}
		if !first {
			p.cp.edit(t.Topic, func(t *table) { t.From = t.Since })
		}
	}
}

// destinations returns, once each, the topics that some tables are known to send to.
func (s *session) destinations(tables []*table) (topics []string) {
	for _, t := range tables {
		if topic := s.course(t.Route).Topic; topic != "" {
			topics = append(topics, topic)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(topics)))
}

package pipeline

import (
	"errors"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/verify"
	"github.com/headgate-cdc/headgate/tenants"
)

// deletesByKey reports whether a table's topic is emptied by a delete of each key, in place of a truncate.
//
// A truncate stands for the rows of one partition and one table, but stock sinks empty their whole target at each. With several
// partitions or tables in a topic, they would thereby lose rows that were written afterwards.
func (p *planner) deletesByKey(t *table) bool {
	if !t.keyed() || !p.comparable(t) {
		return false
	}
	return p.spec.Truncates == connectors.DeleteTruncates ||
		p.spec.Truncates == connectors.AutoTruncates && (t.Partitions > 1 || !p.course(t.Route).Truncates || sharesTopic(p.cp, p.course, t))
}

// deleteEveryKey stands for a truncate, and holds the stream up while it reads the topic. It reports false, and sends
// nothing, if the keys are not all known and a truncate can be sent. After an interruption it finds the keys that are left.
func (f *follower) deleteEveryKey(r *route) (done bool, err error) {
	for retention := firstRetention; ; {
		topic, err := f.flushToTopic(f.ctx, r)
		if err != nil {
			return false, err
		}
		comparison := &verify.Comparison{Columns: topic.columns(), Keyed: true, Retention: retention}
		var left nextPass
		expired, err := f.deleteRetained(r, topic, comparison, &left)
		comparison.Close()
		switch {
		case errors.Is(err, verify.ErrTooLarge), err == nil && expired && f.canTruncate(r.table):
			f.tellMerged(r.table, tenants.ConnectorGap, "%s was truncated, and not all of its keys are known, since its topic's oldest records have expired or are too many. "+
				"A truncate is sent in every partition; a sink that empties its whole target at each needs a snapshot once it has caught up.", r.Name)
			return false, nil
		case err != nil:
			return false, err
		case left.needed:
			retention = left.retention()
		case expired:
			f.tellMerged(r.table, tenants.ConnectorGap, "%s was truncated. Rows whose records have expired cannot be deleted, since their keys are unknown and its topic takes no truncate.", r.Name)
			return true, nil
		default:
			return true, nil
		}
	}
}

// deleteRetained compares a topic with an empty table.
func (f *follower) deleteRetained(r *route, topic topicReader, comparison *verify.Comparison, left *nextPass) (expired bool, err error) {
	expired, err = topic.read(f.ctx, comparison.AddRecord)
	if err != nil || expired && f.canTruncate(r.table) {
		return expired, err
	}
	corrections := corrector{f.courier, r, comparison.Columns}
	_, err = comparison.Differences(false, func(d verify.Difference) error {
		correction, retained, err := comparison.Correction(d)
		if err != nil || !retained {
			left.add(d)
			return err
		}
		if _, err := corrections.sendDelete(correction.Key, topic.shownKey(correction.Key), correction.Last); err != nil {
			return err
		}
		return f.relieve(f.beforeChange)
	})
	return expired, err
}

func (f *follower) deliverTruncate(r *route, c *event.Change) (err error) {
	deleted := false
	if f.deletesByKey(r.table) {
		if deleted, err = f.deleteEveryKey(r); err != nil {
			return err
		}
	}
	f.cp.edit(r.Topic, func(t *table) {
		t.TruncatedBy = f.txn.XID
		t.Incomplete = incompleteKeys{}
	})
	f.count(r, c, true)
	switch course := f.course(r.Route); {
	case course.Outbox || deleted:
	case f.spec.Truncates == connectors.SkipTruncates:
		f.cp.tell(tenants.TableTruncated, "%s was truncated. Since truncates is skip, its topic keeps the rows.", r.Name)
	case !course.Truncates:
		f.damage(r.Topic, rowsLost, false, "%s was truncated, which its transformed or Avro-keyed records cannot say.", r.Name)
	default:
		return f.send(r, c)
	}
	return nil
}

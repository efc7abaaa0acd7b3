package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/cespare/xxhash/v2"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/replication"
	"github.com/headgate-cdc/headgate/dataplane/transform"
)

// A drain ends an epoch at a snapshot, with each table's checksum in the checkpoint. An attached epoch
// begins at a snapshot too. Where the two checksums agree, the topic is the table, whatever server it is on now.

// errDrainDue ends a stream that has nothing else left to do.
var errDrainDue = errors.New("the drain is due")

// unchecked stands for a checksum that the request has skipped.
const unchecked = "unchecked"

func (st *steward) drainDue() bool {
	return st.cp.setup.Drain != nil && st.surveyed && !st.copiesLeft() && !st.comparisonsLeft()
}

// drain returns errReplan if the stream must have another turn first.
func (s *session) drain(ctx context.Context) error {
	snapshot, err := s.export(ctx)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	return snapshot.GiveWay(ctx, func(ctx context.Context) error {
		if err := snapshot.Lock(ctx, tableOIDs(*s.committed.tables)); err != nil {
			return err
		}
		if err := s.stream(ctx, snapshot.Position); err != nil {
			return err
		}
		// A checksum must not vouch for rows that have changed without events.
		p := s.planner()
		sound := only(*p.cp.tables, func(t *table) bool { return t.Damage == intact })
		v, err := s.describeTables(ctx, sound, func(*table) bool { return false })
		if err != nil {
			return err
		}
		if p.copiesLeft() || p.checksLeft() || slices.ContainsFunc(sound, func(t *table) bool { return v.altered(t) || t.Incomplete.Until != 0 }) {
			return errReplan
		}
		for _, t := range sound {
			sum := unchecked
			if !p.cp.setup.Drain.SkipChecksums {
				reader, err := snapshot.Copy(ctx, t.OID, t.Identity)
				if err != nil {
					return err
				}
				if sum, err = checksum(ctx, reader, t); err != nil {
					return err
				}
			}
			p.cp.edit(t.Topic, func(t *table) { t.Checksum = sum })
		}
		p.cp.editSetup(func(next *setup) { next.Drain, next.Drained = nil, true })
		if err := s.verify(ctx); err != nil {
			return err
		}
		if orders, _ := s.mailbox.since(p.cp.setup.Order); len(orders) > 0 { // one may call it off
			return errReplan
		}
		return s.commitState(ctx, p.cp)
	})
}

// checksum covers the key's and the columns' names, and the server's text of every value that is sent, in any order of rows.
func checksum(ctx context.Context, reader *replication.TableCopy, t *table) (string, error) {
	projection := transform.NewProjection(t.rules(nil), reader.Table())
	var rows, sum uint64
	var text []byte
	err := reader.Read(ctx, replication.Selection{Needs: projection.Needs, AnyOrder: true}, func(change *event.Change) error {
		text = text[:0]
		for i, value := range change.After {
			if projection.Needs(i) {
				text = append(strconv.AppendBool(append(text, value.Raw...), value.Form == event.Null), 0)
			}
		}
		rows, sum = rows+1, sum+xxhash.Sum64(text)
		return nil
	})
	shape := fmt.Appendf(nil, "%q", t.Identity)
	for _, column := range projection.Table.Columns {
		shape = fmt.Appendf(shape, "%q %q", column.Name, column.Type)
	}
	return fmt.Sprintf("%d %x %x", rows, sum, xxhash.Sum64(shape)), err
}

// planAttached decides what a table needs that had its topic in the drained epoch.
func (p *planner) planAttached(t, drained *table, sameTopics bool) {
	switch {
	case drained.Checksum == "":
		p.damage(t.Topic, rowsLost, false, "%s needed a copy before the drain.", t.Name)
	case !sameTopics || !drained.Choice.Equal(t.Choice):
		p.damage(t.Topic, rowsLost, false, "Since the drain, the topic of %s was deleted, or the spec has changed what is sent of it.", t.Name)
	case drained.Checksum != unchecked:
		p.setPlan(t.Topic, &copyPlan{Consistent: true, Expected: drained.Checksum})
	}
}

func (p *planner) compareAttached(ctx context.Context, reader *replication.TableCopy, t *table) error {
	sum, err := checksum(ctx, reader, t)
	if err != nil {
		return err
	}
	if p.setPlan(t.Topic, nil); sum != t.Copy.Expected {
		p.damage(t.Topic, rowsLost, false, "%s is not as it was at the drain.", t.Name)
	}
	return nil
}

// forgoComparison returns the table, which needs a copy if it was waiting to be compared.
func (p *planner) forgoComparison(t *table) *table {
	if t.awaitsComparison() {
		p.damage(t.Topic, rowsLost, true, "%s was not compared with what it was at the drain.", t.Name)
	}
	return p.cp.table(t.Topic)
}

package relay

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/tenants"
)

// This file is what a follower does with all that is no row of a table.

// transactionTally counts the events of the transaction under way.
type transactionTally struct {
	events int64
	oids   []uint32
	tables []format.TableCount
}

func (t *transactionTally) reset() { t.events, t.oids, t.tables = 0, t.oids[:0], t.tables[:0] }

// count numbers a change within its transaction. It also counts those that Kafka has, so the numbers survive a restart.
func (f *follower) count(c *event.Change, isNew bool) {
	t := &f.tally
	if t.events++; t.events == 1 && isNew {
		f.sendSide(connectors.Transactions, format.Boundary(c, nil))
	}
	i := slices.Index(t.oids, c.Table.ID)
	if i < 0 {
		i, t.oids, t.tables = len(t.oids), append(t.oids, c.Table.ID), append(t.tables, format.TableCount{Table: c.Table.Schema + "." + c.Table.Name})
	}
	t.tables[i].Events++
	c.Order, c.TableOrder = t.events, t.tables[i].Events
}

func (f *follower) endTally() {
	if f.tally.events > 0 {
		txn := event.Change{Position: event.Position{Commit: uint64(f.txn.Commit)}, TxID: f.txn.XID, Time: f.txn.Time}
		f.sendSide(connectors.Transactions, format.Boundary(&txn, f.tally.tables))
	}
}

func (f *follower) Partition(oid, leaf uint32) error {
	r := f.route(oid)
	if r == nil {
		return nil
	}
	_, known := findLeaf(r.Traits, leaf)
	if slices.Contains(r.Blank, leaf) || !known && r.Begun[leaf] == 0 && f.txn.Commit >= f.cp.LSN && r.sends(f.txn.Commit) {
		f.cp.edit(r.Topic, func(t *table) { t.noteFirstChange(leaf, f.txn.XID) })
	}
	return nil
}

// noteTruncate reports whether a truncate is to be sent.
func (f *follower) noteTruncate(r *route) bool {
	f.cp.edit(r.Topic, func(t *table) { t.noteTruncate(f.txn.XID) })
	switch course := f.course(r.Route); {
	case course.Outbox:
	case f.spec.Truncates == connectors.SkipTruncates:
		f.cp.tell(tenants.TableTruncated, "%s was truncated. Since truncates is skip, its topic keeps the rows.", r.Name)
	case !course.Truncates:
		f.damage(r.Topic, rowsLost, false, "%s was truncated, which its transformed or Avro-keyed records cannot say.", r.Name)
	default:
		return true
	}
	return false
}

// takeSignal reads a row of the signal table, by the position of its columns.
func (f *follower) takeSignal(c *event.Change) {
	text := func(i int) string {
		if i < len(c.After) && c.After[i].Form == event.Scalar {
			return string(c.After[i].Text)
		}
		return ""
	}
	data, _ := json.Marshal(text(2))
	order, err := connectors.Signal{ID: text(0), Type: connectors.SignalType(text(1)), Data: data}.Order()
	if err != nil {
		f.refuse(order, "%s", err)
	} else {
		f.obey(order, pglogrepl.LSN(c.Position.LSN))
	}
	if f.steward != nil {
		f.steward.bell.Store(true)
	}
}

func (f *follower) Message(m *event.Message) error {
	if !f.inTransaction {
		end := pglogrepl.LSN(m.Position.LSN)
		if end > f.cp.LSN && end <= f.until && !f.awaited && !f.sentBefore(&m.Change) {
			if err := f.sendMessage(m); err != nil {
				return err
			}
		}
		if err := f.reach(end, eventually); err != nil {
			return err
		}
		return f.relieve(f.current)
	}

	if !f.admitted {
		if err := f.admit(); err != nil {
			return err
		}
	}
	if f.replayed || !f.isNew(m.Position) || f.sentBefore(&m.Change) {
		return nil
	}
	f.latest = m.Position
	if err := f.sendMessage(m); err != nil {
		return err
	}
	return f.relieve(f.splitHere)
}

func (f *follower) sendMessage(m *event.Message) error {
	m.Previous = uint64(f.cp.LSN)
	size := len(m.Content) + len(m.Prefix)
	if size <= f.options.MaxRecordBytes {
		record := format.Message(f.options, m, time.Now())
		wrapped := f.sides[connectors.Messages].Encode(record)
		if size = len(wrapped.Key) + len(wrapped.Value); size <= f.options.MaxRecordBytes {
			f.sendSide(connectors.Messages, record)
			return nil
		}
	}
	refusal := format.TooLarge(size, f.options.MaxRecordBytes)
	m.Table, m.Op = &event.Table{}, 'm'
	return f.deadLetter(format.DeadLetter(&m.Change, f.sides[connectors.Messages].Topic.Name, refusal), fmt.Sprint("The message at ", pglogrepl.LSN(m.Position.LSN)), refusal, &f.messageRefusedAt)
}

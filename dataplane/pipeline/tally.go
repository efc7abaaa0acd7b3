package pipeline

import (
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/format"
)

// transactionTally counts the events of the transaction under way.
type transactionTally struct {
	events int64
	oids   []uint32
	tables []format.TableCount
}

func (t *transactionTally) reset() { t.events, t.oids, t.tables = 0, t.oids[:0], t.tables[:0] }

// count numbers a change within its transaction. It also counts those that Kafka has, so the numbers survive a restart.
func (f *follower) count(r *route, c *event.Change, isNew bool) {
	if !f.spec.Transactions || c.Op == event.Truncate && (f.spec.Truncates == connectors.SkipTruncates || f.deletesByKey(r.table)) {
		return
	}
	t := &f.tally
	if t.events++; t.events == 1 && isNew {
		f.sendSide(connectors.Transactions, format.Boundary(c, nil))
	}
	i := slices.Index(t.oids, c.Table.ID)
	if i < 0 {
		i, t.oids, t.tables = len(t.oids), append(t.oids, c.Table.ID), append(t.tables, format.TableCount{Table: c.Table.Schema + "." + c.Table.Name})
	}
	t.tables[i].Events++
	c.Sequence, c.TableSequence = t.events, t.tables[i].Events
}

func (f *follower) endTally() {
	if f.tally.events > 0 {
		txn := event.Change{Position: event.Position{Commit: uint64(f.txn.Commit)}, TxID: f.txn.XID, Time: f.txn.Time}
		f.sendSide(connectors.Transactions, format.Boundary(&txn, f.tally.tables))
	}
}

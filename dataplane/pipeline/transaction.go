package pipeline

import (
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/emit"
)

// transactionCounter numbers the events of the source transaction under way, and sends Debezium's BEGIN and END
// records around them. It does nothing unless the spec asks for transactions.
type transactionCounter struct {
	transaction format.Transaction
	events      int64
	// tables and counts run in parallel.
	tables []event.TableID
	counts []format.TableCount
}

// count numbers a change. It is also given those that were sent before a restart, so that the numbers survive one.
func (c *transactionCounter) count(e *emit.Emitter, r *emit.Route, change *event.Change, isNew bool) {
	spec := e.Policy.Spec()
	if !spec.Transactions {
		return
	}
	if change.Op == event.Truncate {
		if spec.Truncates == connectors.SkipTruncates || e.Policy.DeletesByKey(e.Checkpoint, r.Table) {
			return
		}
	}

	c.events++
	if c.events == 1 {
		c.transaction = e.Format.Transaction(change)
		if isNew {
			e.SendMetadata(connectors.Transactions, c.transaction.Begin())
		}
	}
	i := slices.Index(c.tables, change.Table.ID)
	if i < 0 {
		i = len(c.tables)
		c.tables = append(c.tables, change.Table.ID)
		c.counts = append(c.counts, format.TableCount{Table: change.Table.Schema + "." + change.Table.Name})
	}
	c.counts[i].Events++
	change.Sequence = c.events
	change.TableSequence = c.counts[i].Events
	// A consumer counts records until it has the whole transaction, and a change of key is a delete and a create.
	if change.ChangesAny(r.Table.IsKey) {
		c.events++
		c.counts[i].Events++
	}
}

func (c *transactionCounter) end(e *emit.Emitter) {
	if c.events == 0 {
		return
	}
	e.SendMetadata(connectors.Transactions, c.transaction.End(c.counts))
	c.events = 0
	c.tables = c.tables[:0]
	c.counts = c.counts[:0]
}

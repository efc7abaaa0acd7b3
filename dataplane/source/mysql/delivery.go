package mysql

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/binlog"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/mydb"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/rows"
)

// delivery gives the pipeline the changes of a committed transaction, but for those that an earlier stream has sent.
// What a statement does to the tables is in statements.go.
type delivery struct {
	connector    *connector
	server       rows.Server
	tables       *watchList
	decompressor *binlog.Decompressor
	// ctx lasts as long as the stream.
	ctx      context.Context
	consumer source.Consumer

	// The rest is of the transaction under way.

	transaction identified
	// resumed is nil unless an earlier stream has sent a part of some transaction.
	resumed *split
	// changed has the tables that it has had changes of, and doubted the findings that it has led to.
	changed []*watchedTable
	doubted map[doubtOfTable]bool
	// table is that of the event at hand, and change and origin are of the row at hand.
	table  *watchedTable
	change event.Change
	origin origin
	// sentRows is that of the event at hand.
	sentRows uint32
}

type doubtOfTable struct {
	table  *watchedTable
	reason string
}

// begin precedes a transaction's first event.
func (d *delivery) begin(tx *transaction, before *position, resumed *split) error {
	for _, table := range d.changed {
		table.changes = 0
	}
	d.changed = d.changed[:0]
	d.doubted = nil
	d.transaction = tx.identified()
	d.resumed = resumed
	if resumed != nil && resumed.ID == tx.ID && resumed.identified != d.transaction {
		return errOtherHistory
	}
	at := event.PositionAt(before)
	d.origin = origin{at: at, id: tx.ID, ordinal: before.set.Count() + 1, serverID: tx.serverID, thread: tx.thread}
	d.change = event.Change{Position: at, Origin: &d.origin, Time: time.UnixMicro(tx.Micros)}
	return nil
}

// deliver takes one event, with the index of its table.
func (d *delivery) deliver(e *binlog.Event, table int) error {
	d.origin.offset = e.Start
	d.origin.row = 0
	d.sentRows = e.SentRows
	if table == noTable {
		return d.deliverStatement(e)
	}
	d.table = d.tables.all[table]
	if e.Type == binlog.TableMap {
		d.table.useMap(e.Body)
		return nil
	}
	defer d.decompressor.Release()
	return d.deliverRows(e)
}

func (d *delivery) deliverRows(e *binlog.Event) error {
	w := d.table
	changes, err := rows.ParseEvent(byte(e.Type), e.Body)
	if err != nil {
		return err
	}
	mayCascade := changes.Op == event.Update && len(w.descendants) > 0
	if changes.Op == event.Delete {
		d.doubtDescendants(w, func(by mydb.Ancestor) bool { return by.OnDelete })
	}
	if !w.isSent && !mayCascade {
		return nil
	}
	if w.layout == nil {
		w.layout, err = d.readLayout(w)
		if err != nil {
			return err
		}
	}
	if w.layout.obstacle != nil {
		d.skipRows(changes.Op, *w.layout.obstacle)
		return nil
	}

	changes.Rows, err = inflateRows(d.decompressor, e.Type, changes.Rows)
	if err != nil {
		return err
	}
	err = w.layout.decoder.Decode(changes, d.deliverRow)
	if errors.Is(err, rows.ErrPartialImage) {
		d.skipRows(changes.Op, lost(w.name, "a session's rows were logged without binlog_row_image = FULL"))
		return nil
	}
	return err
}

// inflateRows returns the rows of an event of any type as they are uncompressed.
func inflateRows(decompressor *binlog.Decompressor, kind binlog.Type, content []byte) ([]byte, error) {
	if kind <= binlog.CompressedQuery {
		return content, nil
	}
	return decompressor.Inflate(content)
}

// skipRows stands for an event of the table at hand that cannot be read.
func (d *delivery) skipRows(op event.Op, why source.Finding) {
	d.doubt(d.table, why)
	if op == event.Update {
		d.doubtDescendants(d.table, func(by mydb.Ancestor) bool { return len(by.OnUpdate) > 0 })
	}
}

func (d *delivery) deliverRow(before, after event.Row) (err error) {
	w, l := d.table, d.table.layout
	if before != nil && after != nil && len(w.descendants) > 0 {
		d.doubtDescendants(w, func(by mydb.Ancestor) bool { return changesAny(l.shape, by, before, after) })
	}
	if !w.isSent {
		return nil
	}
	// A row that leaves the filter is deleted, and one that enters it is created.
	if l.filter != nil {
		before, err = d.filtered(before)
		if err == nil {
			after, err = d.filtered(after)
		}
	}
	op := event.Update
	switch {
	case err != nil:
		return err
	case before == nil && after == nil:
		d.count(w)
		d.origin.row++
		return nil
	case before == nil:
		op = event.Create
	case after == nil:
		op = event.Delete
	}
	err = d.send(w, l.shape, op, before, after)
	d.origin.row++
	return err
}

// filtered returns a row of the table at hand, or nil if it is nil or the table's filter hides it.
func (d *delivery) filtered(row event.Row) (event.Row, error) {
	if row == nil {
		return nil, nil
	}
	matches, err := d.table.layout.filter.Matches(row, d.ask)
	if !matches {
		return nil, err
	}
	return row, err
}

// ask is the filter.Oracle.
func (d *delivery) ask(query string) (string, error) {
	return mydb.Read(d.ctx, d.connector.db, func(ctx context.Context, conn *mydb.Conn) (string, error) {
		row, err := conn.QueryRow(ctx, query)
		return row.Text(0), err
	})
}

// changesAny reports whether an update may have changed a column whose updates cascade.
func changesAny(shape *event.Table, by mydb.Ancestor, before, after event.Row) bool {
	found := 0
	for i := range shape.Columns {
		if !by.CascadesUpdateOf(shape.Columns[i].Name) {
			continue
		}
		found++
		if before[i].Form != after[i].Form || !bytes.Equal(before[i].Raw, after[i].Raw) {
			return true
		}
	}
	// A column that is missing has been renamed.
	return found < len(by.OnUpdate)
}

// count notes one more change of a table, sent or not.
func (d *delivery) count(w *watchedTable) {
	if w.changes == 0 {
		d.changed = append(d.changed, w)
		w.repeats = 0
		if d.resumed != nil {
			w.repeats = d.resumed.Sent[w.id]
		}
	}
	w.changes++
}

var errOtherOrder = connectors.Gap("Headgate had sent a part of a large transaction, and the source now has other " +
	"changes before that transaction, as after a failover among servers that all take writes.")

func (d *delivery) send(w *watchedTable, shape *event.Table, op event.Op, before, after event.Row) error {
	if d.resumed != nil && d.resumed.ID != d.origin.id {
		return errOtherOrder
	}
	d.table = w
	d.count(w)
	d.origin.table = w.number
	d.origin.index = w.changes

	change := &d.change
	change.Table = shape
	change.Op = op
	change.Before = before
	change.After = after
	change.WholeBefore = before != nil
	if w.changes <= w.repeats || d.wasSentByPredecessor() {
		d.consumer.Handler.Repeat(change)
		return nil
	}
	return d.consumer.Handler.Change(change)
}

// split counts what has been sent up to a place beside the change at hand.
func (d *delivery) split(cut source.Cut) *split {
	sent := map[event.TableID]int64{}
	if d.resumed != nil {
		maps.Copy(sent, d.resumed.Sent)
	}
	for _, w := range d.changed {
		changes := w.changes
		if w == d.table && cut == source.BeforeChange {
			changes--
		}
		sent[w.id] = max(sent[w.id], changes)
	}
	return &split{identified: d.transaction, Sent: sent}
}

// doubt tells the pipeline of a finding, once in each transaction. It does nothing for a table that has no topic.
func (d *delivery) doubt(w *watchedTable, finding source.Finding) {
	if !w.isCaptured || d.doubted[doubtOfTable{w, finding.Reason}] {
		return
	}
	if d.doubted == nil {
		d.doubted = map[doubtOfTable]bool{}
	}
	d.doubted[doubtOfTable{w, finding.Reason}] = true
	d.consumer.Handler.Doubt(w.id, finding)
}

func (d *delivery) doubtDescendants(w *watchedTable, cascades func(mydb.Ancestor) bool) {
	for _, child := range w.descendants {
		if cascades(child.by) {
			d.doubt(child.table, cascaded(&d.connector.config.Spec, child.table.name, w.name))
		}
	}
}

// loseAll and suspectAll doubt every table, also between two transactions. why is as for lost.
func (d *delivery) loseAll(why string) {
	for _, w := range d.tables.captured {
		d.consumer.Handler.Doubt(w.id, lost(w.name, why))
	}
}

func (d *delivery) suspectAll(why string) {
	for _, w := range d.tables.captured {
		d.consumer.Handler.Doubt(w.id, suspected(w.name, why))
	}
}

func (d *delivery) loseWithDescendants(w *watchedTable, why string) {
	if w.isCaptured {
		d.consumer.Handler.Doubt(w.id, lost(w.name, why))
	}
	for _, child := range w.descendants {
		d.consumer.Handler.Doubt(child.table.id, cascaded(&d.connector.config.Spec, child.table.name, w.name))
	}
}

// loseChanged doubts the tables that the transaction has had changes of.
func (d *delivery) loseChanged(why string) {
	for _, w := range d.changed {
		d.doubt(w, lost(w.name, why))
	}
}

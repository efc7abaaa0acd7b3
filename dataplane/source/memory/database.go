// Package memory is a database that lives in memory, and its adapter. It is for tests of the pipeline, which it lets
// run in milliseconds, and is the shortest example of an adapter.
package memory

import (
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/headgate-cdc/headgate/dataplane/event"
)

// Database has tables whose key is the integer column "id", and whose other columns are text.
// It is safe for concurrent use.
type Database struct {
	// WithoutSnapshots makes it a database that takes no consistent snapshots. It must be set before any use.
	WithoutSnapshots bool
	// Fault, unless it is nil, is called before each use by a pipeline, which fails with its error.
	// It must be set before any use.
	Fault func() error

	mu sync.Mutex
	// log has every transaction, and before them an entry for the tables as they were made.
	log []transaction
	// lost is how many entries can no longer be streamed, and hidden how many of the last no view can see yet.
	lost, hidden int
	confirmed    int
	// changed is closed and replaced whenever there is something new for a stream.
	changed chan struct{}
}

// transaction is an entry of the log.
type transaction struct {
	time    time.Time
	changes []event.Change
	// tables is the whole database after it. Neither the map nor a table is ever changed.
	tables map[event.TableID]*table
}

type table struct {
	shape *event.Table
	rows  map[int]event.Row
	// rewrites counts the changes that have had no events.
	rewrites int
}

// New returns a database with empty tables of some names in the schema "public", which have the columns "id" and "v".
// Their ids are their places among the names, from 1.
func New(names ...string) *Database {
	tables := map[event.TableID]*table{}
	for i, name := range names {
		id := event.TableID(strconv.Itoa(i + 1))
		tables[id] = &table{rows: map[int]event.Row{}, shape: &event.Table{
			ID: id, Schema: "public", Name: name, Columns: []event.Column{
				{ID: 1, Name: "id", Kind: event.Integer, Type: "integer", Logged: true},
				{ID: 2, Name: "v", Kind: event.Text, Type: "text"},
			},
		}}
	}
	return &Database{log: []transaction{{tables: tables}}, changed: make(chan struct{})}
}

// Tx is a transaction under way. Its methods take the names of tables, which must exist.
type Tx struct {
	next   transaction
	unseen bool
}

// Commit runs a transaction.
func (d *Database) Commit(work func(*Tx)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	tx := &Tx{next: transaction{time: time.Now(), tables: map[event.TableID]*table{}}}
	for id, t := range d.log[len(d.log)-1].tables {
		tx.next.tables[id] = &table{shape: t.shape, rows: maps.Clone(t.rows), rewrites: t.rewrites}
	}
	work(tx)
	d.log = append(d.log, tx.next)
	if d.hidden > 0 || tx.unseen {
		d.hidden++
	}
	close(d.changed)
	d.changed = make(chan struct{})
}

// Reveal lets views see all transactions.
func (d *Database) Reveal() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.hidden = 0
}

// LoseLog makes all that has been committed unreadable for streams, as if it had expired.
func (d *Database) LoseLog() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.lost = len(d.log)
}

// Confirmed returns the last position that a stream has confirmed.
func (d *Database) Confirmed() event.Position {
	d.mu.Lock()
	defer d.mu.Unlock()
	return positionAt(d.confirmed)
}

func (tx *Tx) table(name string) *table {
	for _, t := range tx.next.tables {
		if t.shape.Name == name {
			return t
		}
	}
	panic("there is no table " + name)
}

func scalar(text string) event.Value {
	return event.Value{Form: event.Scalar, Text: []byte(text), Raw: []byte(text)}
}

// row returns a row of the table, in which every further column has the same value as "v".
func (t *table) row(id int, value string) event.Row {
	row := slices.Repeat(event.Row{scalar(value)}, len(t.shape.Columns))
	row[0] = scalar(strconv.Itoa(id))
	return row
}

// Put inserts or updates a row, with one value for all of its columns but the key.
func (tx *Tx) Put(name string, id int, value string) {
	t := tx.table(name)
	change := event.Change{Table: t.shape, Op: event.Create, After: t.row(id, value)}
	if t.rows[id] != nil {
		change.Op = event.Update
	}
	t.rows[id] = change.After
	tx.next.changes = append(tx.next.changes, change)
}

// Delete deletes a row that exists.
func (tx *Tx) Delete(name string, id int) {
	t := tx.table(name)
	key := make(event.Row, len(t.shape.Columns))
	key[0] = t.rows[id][0]
	delete(t.rows, id)
	tx.next.changes = append(tx.next.changes, event.Change{Table: t.shape, Op: event.Delete, Before: key})
}

// Truncate empties a table.
func (tx *Tx) Truncate(name string) {
	t := tx.table(name)
	clear(t.rows)
	tx.next.changes = append(tx.next.changes, event.Change{Table: t.shape, Op: event.Truncate})
}

// Silently is work whose changes leave no events, and only a trace in the catalog of a table.
func (tx *Tx) Silently(name string, work func()) {
	logged := len(tx.next.changes)
	work()
	tx.next.changes = tx.next.changes[:logged]
	tx.table(name).rewrites++
}

// AddColumn adds a text column, which is null in the rows that exist.
func (tx *Tx) AddColumn(name, column string) {
	t := tx.table(name)
	shape := *t.shape
	added := event.Column{ID: int16(len(shape.Columns) + 1), Name: column, Kind: event.Text, Type: "text"}
	shape.Columns = append(slices.Clip(shape.Columns), added)
	t.shape = &shape
	for id, row := range t.rows {
		t.rows[id] = append(slices.Clip(row), event.Value{Form: event.Null})
	}
}

// StayUnseen has the transaction streamed as usual, but hidden from views until Reveal is called, and so are all that
// follow it. That happens in a real database while a commit waits for a standby.
func (tx *Tx) StayUnseen() { tx.unseen = true }

// Drop drops a table.
func (tx *Tx) Drop(name string) { delete(tx.next.tables, tx.table(name).shape.ID) }

// moment is the database as a stream or a view finds it.
type moment struct {
	log []transaction
	// lost and visible count entries of the log.
	lost, visible int
	changed       <-chan struct{}
}

// look is each use of the database by a pipeline.
func (d *Database) look() (moment, error) {
	if d.Fault != nil {
		if err := d.Fault(); err != nil {
			return moment{}, err
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return moment{log: d.log, lost: d.lost, visible: len(d.log) - d.hidden, changed: d.changed}, nil
}

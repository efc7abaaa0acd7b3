package mysql

import (
	"errors"
	"fmt"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/column"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/filter"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/mydb"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/rows"
)

// layout is how the row events of one table map are read.
type layout struct {
	// obstacle is nil unless they cannot be, and nothing else is set then.
	obstacle *source.Finding
	decoder  *rows.Decoder
	shape    *event.Table
	// filter is nil if the table has none.
	filter *filter.Bound
}

// readLayout reads a table's last table map.
func (d *delivery) readLayout(w *watchedTable) (*layout, error) {
	parsed, err := rows.ParseTableMap(w.tableMap, d.server)
	if errors.Is(err, rows.ErrNoMetadata) {
		return &layout{obstacle: new(lost(w.name, "its rows were logged without binlog_row_metadata = FULL"))}, nil
	}
	if err != nil {
		return nil, err
	}

	table := d.consumer.Checkpoint.Table(w.id)
	state := tableStateOf(table)
	isUnexplained := table != nil && !state.isAheadOf(d.origin.id) && state.matchByName(table, parsed.Names())
	var present []column.Column
	// Only Debezium's schemas have defaults. A type that is logged as mere bytes is otherwise in the state.
	if table != nil && (isUnexplained || d.connector.config.Spec.Format.Dialect == connectors.Debezium) {
		present, err = d.readColumns(w.name)
		if err != nil {
			return nil, err
		}
	}
	if isUnexplained {
		d.takeUnexplained(w, state, present)
	}
	if table != nil {
		w.basis = d.consumer.Checkpoint.Table(w.id).State
	}

	columns, err := parsed.Columns(func(name string) string {
		if known := state.find(name); known != nil {
			return known.Declared
		}
		return ""
	})
	if err != nil {
		return &layout{obstacle: new(unsendable(fmt.Sprintf("The changes of %s cannot be read: %s.", w.name, err)))}, nil
	}
	for i, c := range columns {
		if now, exists := findColumn(present, c.Name); exists {
			columns[i] = c.WithDefaultOf(now)
		}
	}
	l := &layout{decoder: rows.NewDecoder(parsed, columns), shape: state.shape(w.id, columns, &d.connector.hints)}
	l.filter, err = state.filterFor(table, l.shape, columns)
	if err != nil {
		return &layout{obstacle: new(unsendable(unusableFilter(w.name, err)))}, nil
	}
	return l, nil
}

// takeUnexplained gives a table the columns that its rows have come with, though no statement has told of them.
func (d *delivery) takeUnexplained(w *watchedTable, state *tableState, present []column.Column) {
	for i, known := range state.Columns {
		if now, exists := findColumn(present, known.Name); exists {
			state.Columns[i].Declared = now.Declared()
		}
	}
	d.markAltered(w, state)
	d.doubt(w, suspected(w.name, "its rows have come with other columns"))
}

func findColumn(columns []column.Column, name string) (found column.Column, exists bool) {
	i := slices.IndexFunc(columns, func(c column.Column) bool { return c.Name == name })
	if i < 0 {
		return found, false
	}
	return columns[i], true
}

// readColumns returns a table's as they are now, which may be later than the stream, or none if it has been dropped.
// If the catalog cannot be read, the stream ends, and the next begins before the same transaction.
func (d *delivery) readColumns(name connectors.TableName) (columns []column.Column, err error) {
	err = d.connector.db.Use(d.ctx, func(conn *mydb.Conn) error {
		table, err := mydb.ReadTable(d.ctx, conn, name)
		if err == nil {
			columns = table.Columns
		}
		return err
	})
	if errors.Is(err, mydb.ErrNoTable) {
		return nil, nil
	}
	return columns, mydb.Explain(err)
}

// announcedShape returns the shape that a table was last announced with, for a change that has no table map.
// It returns nil if the catalog no longer has its key as it was.
func (d *delivery) announcedShape(table *source.Table) (*event.Table, error) {
	present, err := d.readColumns(table.Name)
	if err != nil {
		return nil, err
	}
	shape := &event.Table{ID: table.ID, Schema: table.Name.Schema, Name: table.Name.Name}
	for _, announced := range table.Columns {
		c := announced.Event()
		if now, exists := findColumn(present, c.Name); exists && now.Event().Type == c.Type {
			c.Kind = now.Event().Kind
			c.Detail = now.Event().Detail
		} else if table.IsKey(c.Name) {
			return nil, nil
		}
		c.Logged = true
		shape.Columns = append(shape.Columns, c)
	}
	return shape, nil
}

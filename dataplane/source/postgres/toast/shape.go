package toast

import (
	"slices"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/transform"
)

// largeBytes is the least size of a value that is likely to be stored out of line.
const largeBytes = 1000

func isLarge(v *event.Value) bool { return v.LookedUp || len(v.Raw) >= largeBytes }

func hasLargeValue(row event.Row) bool {
	for i := range row {
		if row[i].Form == event.NotSent || isLarge(&row[i]) {
			return true
		}
	}
	return false
}

// shape is what a Resolver knows of one shape of a table.
type shape struct {
	columns *event.Table
	// whole says that the source logs whole old rows, so that no value is ever lacking.
	whole bool

	// The rest follows the table's rules as of its ShapeVersion version. It is zero for a table without a topic.
	version int
	// identity indexes the columns that tell its rows apart, and needed says of each column whether it is read at all.
	identity []int
	needed   []bool
	// traceable says that each change names its row, and that each column is known.
	traceable bool
}

// newShape takes nil for a table that has no topic.
func newShape(columns *event.Table, table *source.Table, isPartitioned bool) *shape {
	s := &shape{columns: columns, needed: make([]bool, len(columns.Columns))}
	// A partition may log less than its table announces.
	s.whole = !isPartitioned && columns.LogsEveryColumn()
	if table != nil {
		s.applyRules(table)
	}
	return s
}

func (s *shape) applyRules(table *source.Table) {
	projection, columns := transform.NewProjection(table.Rules, s.columns), s.columns.Columns
	s.version = table.ShapeVersion
	s.identity = projection.Identity
	for i := range columns {
		s.needed[i] = projection.Needs(i)
	}
	isUnlogged := func(column int) bool { return !columns[column].Logged }
	isUnknown := func(column event.Column) bool { return column.ID == 0 }
	namesRow := projection.MissingKeyColumn == "" && len(s.identity) > 0 && !slices.ContainsFunc(s.identity, isUnlogged)
	s.traceable = namesRow && !slices.ContainsFunc(columns, isUnknown)
}

// lacksValue reports whether a change lacks a value that its record should have.
func (s *shape) lacksValue(change *event.Change) bool {
	for i := range change.After {
		if change.After[i].Form == event.NotSent && s.needed[i] {
			return true
		}
	}
	return false
}

// rowKey names a row by its table and the raw values of its identity.
type rowKey struct {
	table    event.TableID
	identity string
}

// keys returns the row of a change before and after it. A delete has no row after it.
func (s *shape) keys(change *event.Change) (old, now rowKey) {
	if change.After != nil {
		now = rowKey{change.Table.ID, string(change.After.AppendIdentity(nil, s.identity))}
	}
	if change.Before == nil {
		return now, now
	}
	return rowKey{change.Table.ID, string(change.Before.AppendIdentity(nil, s.identity))}, now
}

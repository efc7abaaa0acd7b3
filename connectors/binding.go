package connectors

import (
	"cmp"
	"maps"
	"slices"
)

// Binding records a table's names at one time. Where column numbers outlast a rename, as PostgreSQL's do, two
// bindings of one table tell which columns were renamed between them.
type Binding struct {
	Table TableName `json:"table"`
	// Columns gives each column's number by its name. It may also hold a column's former names.
	// The number 0 stands for a column that has no lasting number.
	Columns map[string]int16 `json:"columns,omitempty"`
	// Former gives, by a name that it has lost, the present name of a column that has no lasting number.
	Former map[string]string `json:"former,omitempty"`
}

// ExcludedTable ties a name in excludeTables to the table that had it, so that a rename does not let a wildcard
// select that table.
type ExcludedTable struct {
	ID   TableID   `json:"id"`
	Name TableName `json:"name"`
	// Columns and Created are set where a table's id is its name. They are then all that a renamed table is known by.
	Columns []string `json:"columns,omitempty"`
	Created string   `json:"created,omitempty"`
}

// UnnumberedColumns returns the names of the columns that have no lasting number, in alphabetical order.
func (b Binding) UnnumberedColumns() (names []string) {
	for name, number := range b.Columns {
		if number == 0 {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Has reports whether there is a column of that name.
func (b Binding) Has(column string) bool {
	_, found := b.Columns[column]
	return found
}

// Resembles reports whether at least half of b's columns are in other under the same name and number.
// Together with an equal TableID, that tells one table from another database's.
func (b Binding) Resembles(other Binding) bool {
	shared := 0
	for name, number := range b.Columns {
		if other.Has(name) && other.Columns[name] == number {
			shared++
		}
	}
	return shared > 0 && 2*shared >= len(b.Columns)
}

// IsNumbered reports whether the columns have numbers that outlast a rename.
func (b Binding) IsNumbered() bool {
	return !slices.Contains(slices.Collect(maps.Values(b.Columns)), 0)
}

// ReportedRenamesUntil is RenamesUntil for columns without lasting numbers. It goes by b's former names, and by the
// renames that a pipeline has reported since, as in TableStatus.RenamedColumns.
func (b Binding) ReportedRenamesUntil(now Binding, reported map[string]string) map[string]string {
	renames := map[string]string{}
	for former, name := range b.Former {
		renames[former] = cmp.Or(reported[name], name)
	}
	maps.Copy(renames, reported)
	maps.DeleteFunc(renames, func(former, name string) bool { return former == name || !now.Has(name) })
	return renames
}

// RenamesUntil returns the present name of each of b's columns that has another one in now.
func (b Binding) RenamesUntil(now Binding) map[string]string {
	present := map[int16]string{}
	for name, number := range now.Columns {
		if number != 0 {
			present[number] = name
		}
	}
	renames := map[string]string{}
	for name, number := range b.Columns {
		if renamed, exists := present[number]; exists && renamed != name {
			renames[name] = renamed
		}
	}
	return renames
}

// WithFormerNames adds the names that columns had in an earlier binding, unless other columns have taken them.
// A spec file that still uses such a name then keeps working.
func (b Binding) WithFormerNames(earlier Binding) Binding {
	columns := maps.Clone(b.Columns)
	for name := range earlier.RenamesUntil(b) {
		if !b.Has(name) {
			columns[name] = earlier.Columns[name]
		}
	}
	return Binding{Table: b.Table, Columns: columns}
}

// Renamed returns the choice with each column under its new name. renames gives that by the old name.
func (c Choice) Renamed(renames map[string]string, syntax Syntax) Choice {
	if len(renames) == 0 {
		return c
	}
	present := func(column string) string {
		if renamed, found := renames[column]; found {
			return renamed
		}
		return column
	}
	rename := func(columns []string) []string {
		var renamed []string
		for _, column := range columns {
			if !slices.Contains(renamed, present(column)) {
				renamed = append(renamed, present(column))
			}
		}
		return renamed
	}
	c.Columns = rename(c.Columns)
	c.Exclude = rename(c.Exclude)
	c.Key = rename(c.Key)
	c.Where = syntax.renameInCondition(c.Where, renames)
	if masks := c.Mask; len(masks) > 0 {
		c.Mask = map[string]Mask{}
		for _, column := range slices.Sorted(maps.Keys(masks)) {
			c.Mask[present(column)] = masks[column]
		}
	}
	return c
}

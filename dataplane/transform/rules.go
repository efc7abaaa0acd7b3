package transform

import (
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
)

// Rules ties the column names in a table's options to the table's columns, so that no migration can reveal a column
// that the spec hides.
//
// Names alone would not do, because columns get renamed, dropped and added again. Ids alone would not do either,
// because the source cannot always tell a streamed column's id. Doubt is therefore resolved towards hiding:
//
//   - An exclusion or a mask applies to every column that may be the one it names. It follows a column through
//     renames, and also covers a later column of the same name.
//   - A list of columns admits only a column that it certainly means.
//   - Beside exclusions or masks, a new column is held back until it is approved, since it may be a copy of a
//     hidden one.
type Rules struct {
	Choice connectors.Choice
	// Bound gives the id that each column named in Choice had when Choice took effect.
	Bound map[string]int16
	// NewestColumn is the highest column id that the table had at that time.
	NewestColumn int16
	// Aliases gives, for each name that Choice hides, the id of every column that has had that name since.
	Aliases map[string][]int16
	// Former gives the id of the column that once had each name.
	Former map[string]int16
	// Approved lists the columns that are not held back as new. Nil stands for all.
	Approved []int16
	// Identity names the columns that tell the source's rows apart. It is empty if none do.
	Identity []string
	// Salt is the secret key of hash masks.
	Salt []byte
}

// Keeps reports whether a column is sent, masked or not.
func (r Rules) Keeps(column event.Column) bool { return r.selects(column) && !r.HoldsBack(column) }

// HoldsBack reports whether a column is held back only because it is new.
func (r Rules) HoldsBack(column event.Column) bool {
	if r.Approved == nil || !r.Choice.HoldsNewColumns() {
		return false
	}
	decidedBySpec := len(r.Choice.Columns) > 0 || r.maskOf(column) != "" || !r.selects(column)
	if decidedBySpec {
		return false
	}
	isNew := func(id int16) bool { return !slices.Contains(r.Approved, id) }
	if column.ID != 0 || len(column.MayBe) == 0 {
		return isNew(column.ID)
	}
	return slices.ContainsFunc(column.MayBe, isNew)
}

// Hides reports whether a column is masked, or not sent.
func (r Rules) Hides(column event.Column) bool { return !r.Keeps(column) || r.maskOf(column) != "" }

// TreatsAlike reports whether other rules send a column just as these do.
func (r Rules) TreatsAlike(other Rules, column event.Column) bool {
	return r.Keeps(column) == other.Keeps(column) && r.maskOf(column) == other.maskOf(column)
}

// selects reports whether a column passes the list of columns and the exclusions.
func (r Rules) selects(column event.Column) bool {
	if slices.ContainsFunc(r.Choice.Exclude, func(name string) bool { return r.mayMean(name, column) }) {
		return false
	}
	if len(r.Choice.Columns) == 0 {
		return true
	}
	return slices.ContainsFunc(r.Choice.Columns, func(name string) bool { return r.means(name, column) })
}

// means reports whether a name in the list of columns stands for a column. That is the column that it was bound to,
// or a later one of that name, but not another old column that was renamed to it.
func (r Rules) means(name string, column event.Column) bool {
	if column.ID == 0 {
		return column.Name == name
	}
	if column.ID == r.Bound[name] {
		return true
	}
	addedLater := column.ID > r.NewestColumn
	return addedLater && column.Name == name
}

// mayMean reports whether a name in an exclusion or a mask could stand for a column.
func (r Rules) mayMean(name string, column event.Column) bool {
	if column.Name == name {
		return true
	}
	return slices.ContainsFunc(r.Aliases[name], func(id int16) bool {
		hadThisName := column.ID == 0 && r.Former[column.Name] == id
		return column.ID == id || hadThisName || slices.Contains(column.MayBe, id)
	})
}

// maskOf returns the strongest of the masks that may be meant for a column, or "".
func (r Rules) maskOf(column event.Column) connectors.Mask {
	var strongest connectors.Mask
	for name, mask := range r.Choice.Mask {
		if !r.mayMean(name, column) {
			continue
		}
		if strongest == "" || exposure(mask) < exposure(strongest) {
			strongest = mask
		}
	}
	return strongest
}

// exposure ranks masks by how much of a value they reveal: nothing, its hash, or its first characters.
func exposure(mask connectors.Mask) int {
	if replacesWhole(mask) {
		return -1
	}
	return mask.Length()
}

// replacesWhole reports whether a mask puts the same text in place of every value.
func replacesWhole(mask connectors.Mask) bool { return mask == connectors.Redact || mask.Stars() > 0 }

package plan

import (
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/checkpoint"
	"github.com/headgate-cdc/headgate/dataplane/source"
)

// bind ties the names in a table's choice to its columns. A name that no column has any more keeps its earlier one.
func bind(t *checkpoint.Table, now source.Description) error {
	earlier := t.Bound
	t.Bound = map[string]int16{}
	t.NewestColumn = 0
	for _, column := range now.AllColumns {
		t.NewestColumn = max(t.NewestColumn, column.ID)
	}
	for _, name := range t.Choice.Named() {
		t.Bound[name] = earlier[name]
		if i := slices.IndexFunc(now.AllColumns, func(c source.Column) bool { return c.Name == name }); i >= 0 {
			t.Bound[name] = now.AllColumns[i].ID
		}
		if t.Bound[name] == 0 {
			return connectors.Block(
				"%s no longer has the column %q that its entry in the spec names. Correct the spec.", now.Name, name)
		}
	}
	return nil
}

// inherit carries over, to a table that has just been described, what still holds of an earlier checkpoint's tables.
// old is what had its topic in this epoch, or nil. removed names the approved columns of one that had it and left.
func inherit(t *checkpoint.Table, earlier *checkpoint.Checkpoint, old *checkpoint.Table, removed []string) {
	var same *checkpoint.Table
	if old != nil && old.ID == t.ID {
		same = old
	}
	approved := removed
	for _, other := range earlier.Tables() {
		if other.Topic == t.Topic || other.ID == t.ID {
			t.KeepHiding(other)
			approved = append(slices.Clip(approved), other.ApprovedNames()...)
		}
		if other.Topic == t.Topic && same == nil {
			keepReading(t, other)
		}
	}
	keepHolding(t, same, approved)
	if same == nil {
		return
	}

	// Only the table's choice is new. Whatever else has happened to it is for a poll of the catalog to find.
	t.Identity = same.Identity
	t.Source = same.Source
	t.Capture.Revision = same.Capture.Revision
	t.Defaults = nil
	t.Former = same.FormerNames(t.Columns)
	if same.Choice.Where == t.Choice.Where {
		t.Capture.ID = same.Capture.ID
	} else {
		t.Refiltered = true
	}
}

// keepReading has the records of another table that had this one's topic read as before, by the columns' names.
func keepReading(t, other *checkpoint.Table) {
	t.KeySchema = other.KeySchema
	newIDs := map[int16]int16{}
	for _, was := range other.Columns {
		if i := slices.IndexFunc(t.Columns, func(c source.Column) bool { return c.Name == was.Name }); i >= 0 {
			newIDs[was.ID] = t.Columns[i].ID
		}
	}
	for name, id := range other.Former {
		t.Former = checkpoint.With(t.Former, name, newIDs[id])
	}
	for id, value := range other.Defaults {
		if newIDs[id] != 0 && other.Choice.Equal(t.Choice) {
			t.Defaults = checkpoint.With(t.Defaults, newIDs[id], value)
		}
	}
}

// keepHolding carries the approvals of columns over. same is the table as it was in this epoch, or nil. Without it,
// columns can only be known by the names that were approved for its topic, which are nil if none were held.
func keepHolding(t, same *checkpoint.Table, names []string) {
	switch {
	case same != nil && same.Approved != nil:
		t.Approve(func(c source.Column) bool {
			return slices.Contains(same.Approved, c.ID) || slices.Contains(same.Choice.Named(), c.Name)
		})
	case same == nil && names != nil:
		t.Approve(func(c source.Column) bool { return slices.Contains(names, c.Name) })
	default:
		t.ApproveAll()
	}
}

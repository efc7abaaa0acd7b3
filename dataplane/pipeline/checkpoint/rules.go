package checkpoint

import (
	"maps"
	"slices"

	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/transform"
)

// This file keeps what a spec hides hidden through migrations. The spec names columns, but a name can move to another
// column, so a rule is tied to the id of every column that has had the name. And a migration can copy a hidden column
// into a new one, so a table that hides something sends only approved columns: those that it had when its rules were
// made, and those that a person has decided on since. The others are held.

// Rules returns the table's choice, tied to its columns. Only rules that mask values need the salt.
func (t *Table) Rules(salt []byte) transform.Rules {
	return transform.Rules{
		Choice:       t.Choice,
		Bound:        t.Bound,
		NewestColumn: t.NewestColumn,
		Aliases:      t.Aliases,
		Former:       t.Former,
		Approved:     t.Approved,
		Identity:     t.Identity,
		Salt:         salt,
	}
}

// Sent returns those of some columns that the table's records have.
func (t *Table) Sent(columns []source.Column) []source.Column {
	rules := t.Rules(nil)
	return slices.DeleteFunc(slices.Clone(columns), func(c source.Column) bool { return !rules.Keeps(c.Event()) })
}

// HidesIdentity reports whether a column that tells the rows apart is masked or not sent.
func (t *Table) HidesIdentity() bool {
	rules := t.Rules(nil)
	return slices.ContainsFunc(t.Columns, func(c source.Column) bool {
		return slices.Contains(t.Identity, c.Name) && rules.Hides(c.Event())
	})
}

// SameColumn reports whether two versions are of one column. Where the source cannot tell, the name decides.
func SameColumn(a, b source.Column) bool {
	if a.ID == 0 || b.ID == 0 {
		return a.Name == b.Name
	}
	return a.ID == b.ID
}

// noteAliases ties each rule that hides to the column that has its name now, beside all that had it before.
func (t *Table) noteAliases() {
	earlier := t.Aliases
	t.Aliases = map[string][]int16{}
	for _, name := range t.Choice.Hidden() {
		t.Aliases[name] = earlier[name]
		for _, c := range t.Columns {
			if c.Name != name || c.ID == 0 {
				continue
			}
			// The stream may yet bring rows from before the column got its name.
			for _, id := range append([]int16{c.ID}, c.MayBe...) {
				t.addAlias(name, id)
			}
		}
	}
}

// addAlias changes Aliases in place, so it needs a map of the table's own, as noteAliases leaves it.
func (t *Table) addAlias(name string, id int16) {
	if id != 0 && !slices.Contains(t.Aliases[name], id) {
		t.Aliases[name] = append(slices.Clip(t.Aliases[name]), id)
	}
}

// KeepHiding carries over what the rules hid of a table that had this one's topic or id, even if only the columns'
// names are alike. It must follow TakeShape.
func (t *Table) KeepHiding(old *Table) {
	for _, name := range t.Choice.Hidden() {
		for _, was := range old.Columns {
			if !slices.Contains(old.Aliases[name], was.ID) {
				continue
			}
			for _, c := range t.Columns {
				sameID := old.ID == t.ID && c.ID == was.ID
				if sameID || c.Name == was.Name {
					t.addAlias(name, c.ID)
				}
			}
		}
	}
}

// FormerNames returns what the table's Former becomes once it has other columns.
func (t *Table) FormerNames(columns []source.Column) map[string]int16 {
	former := maps.Clone(t.Former)
	for _, old := range t.Columns {
		keepsName := func(now source.Column) bool { return now.Name == old.Name && SameColumn(old, now) }
		if !slices.ContainsFunc(columns, keepsName) {
			former = With(former, old.Name, old.ID)
		}
	}
	return former
}

// RenamedColumns gives the present name of each column that the choice calls otherwise.
// It leaves out a name that another column has taken.
func (t *Table) RenamedColumns() (renamed map[string]string) {
	for _, name := range t.Choice.Named() {
		if slices.ContainsFunc(t.Columns, func(c source.Column) bool { return c.Name == name }) {
			continue
		}
		for _, c := range t.Columns {
			hadName := c.ID == t.Bound[name] || slices.Contains(t.Aliases[name], c.ID)
			if c.ID != 0 && hadName {
				renamed = With(renamed, name, c.Name)
			}
		}
	}
	return renamed
}

// HeldColumns names the columns that are held back.
func (t *Table) HeldColumns() (names []string) {
	if t.Approved == nil {
		return nil
	}
	rules := t.Rules(nil)
	for _, c := range t.Columns {
		if c.ID != 0 && rules.HoldsBack(c.Event()) {
			names = append(names, c.Name)
		}
	}
	return names
}

// Approve sets which of its columns the table may send, if its choice holds new ones back.
func (t *Table) Approve(approved func(source.Column) bool) {
	t.Approved = nil
	if !t.Choice.HoldsNewColumns() {
		return
	}
	t.Approved = []int16{}
	for _, c := range t.Columns {
		if approved(c) {
			t.Approved = append(t.Approved, c.ID)
		}
	}
}

// ApproveAll approves every column that the table has now.
func (t *Table) ApproveAll() {
	t.Approve(func(source.Column) bool { return true })
}

// ApprovedNames names the columns that are not held. It returns nil if the table never holds any.
func (t *Table) ApprovedNames() []string {
	if t.Approved == nil {
		return nil
	}
	names := t.Choice.Named()
	for _, c := range t.Columns {
		if slices.Contains(t.Approved, c.ID) {
			names = append(names, c.Name)
		}
	}
	return names
}

// With returns a copy of a map, which may be nil, with one more entry. A checkpoint's maps are never changed in place.
func With[K comparable, V any](entries map[K]V, key K, value V) map[K]V {
	extended := make(map[K]V, len(entries)+1)
	maps.Copy(extended, entries)
	extended[key] = value
	return extended
}

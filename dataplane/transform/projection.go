// Package transform changes events before they are encoded (a table's choice), and records before they have bytes (a spec's transforms).
package transform

import (
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
)

// Rules is a table's choice, tied to its columns.
type Rules struct {
	Choice connectors.Choice
	// Bound gives the id that each column named in Choice had when the choice was made.
	Bound map[string]int16
	// NewestColumn is the highest column id that the table had at that time.
	NewestColumn int16
	// Aliases gives, for each name that Choice hides, every column that has had it since.
	Aliases map[string][]int16
	// Former gives the id of each column that once had a name.
	Former map[string]int16
	// Approved lists the columns that a Choice which holds new ones lets through. Nil stands for all.
	Approved []int16
	// Identity names the columns that tell the source's rows apart. It is empty if none do.
	Identity []string
	Salt     []byte
}

// suspects reports whether column may be the one that the choice calls name. A rule that hides
// applies to every suspect, so it follows a column through renames, and holds for a new one of its name.
func (r Rules) suspects(column event.Column, name string) bool {
	return column.Name == name || slices.ContainsFunc(r.Aliases[name], func(id int16) bool {
		return column.ID == id || slices.Contains(column.MayBe, id) || column.ID == 0 && r.Former[column.Name] == id
	})
}

// Keeps reports whether a column is sent. A list of columns lets through only those that it surely means.
func (r Rules) Keeps(column event.Column) bool { return r.chooses(column) && !r.Holds(column) }

// Holds reports whether a column is kept back only because it is new, and so may be a copy of a hidden one.
// One that the choice masks or lists has been decided on.
func (r Rules) Holds(column event.Column) bool {
	if r.Approved == nil || !r.Choice.HoldsNewColumns() || len(r.Choice.Columns) > 0 || r.mask(column) != "" || !r.chooses(column) {
		return false
	}
	isNew := func(id int16) bool { return !slices.Contains(r.Approved, id) }
	if column.ID != 0 || len(column.MayBe) == 0 {
		return isNew(column.ID)
	}
	return slices.ContainsFunc(column.MayBe, isNew)
}

// Hides reports whether a column is masked, or not sent.
func (r Rules) Hides(column event.Column) bool { return !r.Keeps(column) || r.mask(column) != "" }

// TreatsAlike reports whether other rules send a column just as these do.
func (r Rules) TreatsAlike(other Rules, column event.Column) bool {
	return r.Keeps(column) == other.Keeps(column) && r.mask(column) == other.mask(column)
}

func (r Rules) chooses(column event.Column) bool {
	listed := func(name string) bool {
		id := r.Bound[name]
		return id != 0 && column.ID == id || column.Name == name && (column.ID == 0 || column.ID > r.lastBound())
	}
	return (len(r.Choice.Columns) == 0 || slices.ContainsFunc(r.Choice.Columns, listed)) &&
		!slices.ContainsFunc(r.Choice.Exclude, func(name string) bool { return r.suspects(column, name) })
}

// Newest is the key in Bound of the highest id that the table had. No column has its name.
const Newest = ""

func (r Rules) lastBound() int16 { return max(r.NewestColumn, r.Bound[Newest]) }

// mask returns the strongest of the masks that may be meant for a column, or "".
func (r Rules) mask(column event.Column) (strongest connectors.Mask) {
	for name, mask := range r.Choice.Mask {
		if r.suspects(column, name) && (strongest == "" || weakness(mask) < weakness(strongest)) {
			strongest = mask
		}
	}
	return strongest
}

func weakness(mask connectors.Mask) int {
	if mask == connectors.Redact || mask.Stars() > 0 {
		return -1
	}
	return mask.Length()
}

// Projection applies Rules to the changes of one shape of a table. It is not safe for concurrent use.
type Projection struct {
	// Source is the shape that it takes, and Table the one that it gives.
	Source, Table *event.Table
	// Identity and Key index Source's columns.
	Identity, Key []int
	// Lacks names a column of the identity or key that the shape lacks or would not send. No record can then be made.
	Lacks string

	from   []int
	masks  []connectors.Mask
	masker masker
	whole  bool

	change        event.Change
	before, after event.Row
}

// NewProjection works out once what becomes of each column.
func NewProjection(rules Rules, source *event.Table) *Projection {
	p := &Projection{Source: source, Table: &event.Table{ID: source.ID, Schema: source.Schema, Name: source.Name}, masker: newMasker(rules.Salt)}
	for i, column := range source.Columns {
		if !rules.Keeps(column) {
			continue
		}
		mask := rules.mask(column)
		if mask != "" && (column.Kind != event.Bytes || mask.Length() == 0) {
			column.Kind, column.Detail = event.Text, event.Detail{Required: column.Required, Array: column.Array && weakness(mask) >= 0}
		}
		column.Truncated, column.Starred = mask.Length(), mask.Stars() > 0
		p.from, p.masks, p.Table.Columns = append(p.from, i), append(p.masks, mask), append(p.Table.Columns, column)
	}
	p.whole = len(p.from) == len(source.Columns) && !slices.ContainsFunc(p.masks, func(mask connectors.Mask) bool { return mask != "" })
	p.before, p.after = make(event.Row, len(p.from)), make(event.Row, len(p.from))

	p.Identity = p.find(rules.Identity)
	if p.Key = p.Identity; len(rules.Choice.Key) > 0 {
		p.Key = p.find(rules.Choice.Key)
	}
	for _, i := range p.Key {
		at := slices.Index(p.from, i)
		if at < 0 || p.masks[at] != "" && p.masks[at] != connectors.Hash {
			p.Lacks = source.Columns[i].Name
			continue
		}
		p.Table.Key = append(p.Table.Key, at)
	}
	return p
}

func (p *Projection) find(names []string) (indexes []int) {
	for _, name := range names {
		if i := slices.IndexFunc(p.Source.Columns, func(column event.Column) bool { return column.Name == name }); i >= 0 {
			indexes = append(indexes, i)
		} else {
			p.Lacks = name
		}
	}
	return indexes
}

// Needs reports whether a column of Source is sent, or tells rows apart.
func (p *Projection) Needs(column int) bool {
	return slices.Contains(p.from, column) || slices.Contains(p.Identity, column)
}

// Masks reports whether a column of Table is masked.
func (p *Projection) Masks(column int) bool { return p.masks[column] != "" }

// Apply returns the change as it is sent. The result is valid until the next call.
func (p *Projection) Apply(c *event.Change) *event.Change {
	p.change = *c
	p.change.Table = p.Table
	if !p.whole {
		p.masker.reset()
		p.change.Before, p.change.After = p.project(p.before, c.Before), p.project(p.after, c.After)
	}
	return &p.change
}

func (p *Projection) project(dst, row event.Row) event.Row {
	if row == nil {
		return nil
	}
	for i, from := range p.from {
		if dst[i] = row[from]; p.masks[i] != "" {
			dst[i] = p.masker.mask(p.masks[i], p.Table.Columns[i].Kind, row[from])
		}
	}
	return dst
}

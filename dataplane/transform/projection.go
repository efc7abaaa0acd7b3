package transform

import (
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
)

// Projection applies Rules to the changes of one shape of a table. It is not safe for concurrent use.
type Projection struct {
	// Source is the shape that it takes, and Table the one that it gives.
	Source, Table *event.Table
	// Identity and Key index Source's columns.
	Identity, Key []int
	// MissingKeyColumn names a column of the identity or key that the shape lacks or would not send.
	// No record can then be made.
	MissingKeyColumn string

	// sourceIndexes and masks have one entry for each of Table's columns.
	sourceIndexes []int
	masks         []connectors.Mask
	masker        masker
	// changesRows is false if every column is sent unmasked.
	changesRows bool

	// These hold the result of Apply, so that it does not allocate.
	change        event.Change
	before, after event.Row
}

// NewProjection works out once what becomes of each column.
func NewProjection(rules Rules, source *event.Table) *Projection {
	p := &Projection{
		Source: source,
		Table:  &event.Table{ID: source.ID, Schema: source.Schema, Name: source.Name},
		masker: newMasker(rules.Salt),
	}
	for i, column := range source.Columns {
		if !rules.Keeps(column) {
			p.changesRows = true
			continue
		}
		mask := rules.maskOf(column)
		if mask != "" {
			p.changesRows = true
		}
		p.sourceIndexes = append(p.sourceIndexes, i)
		p.masks = append(p.masks, mask)
		p.Table.Columns = append(p.Table.Columns, maskedColumn(column, mask))
	}
	p.before = make(event.Row, len(p.Table.Columns))
	p.after = make(event.Row, len(p.Table.Columns))
	p.resolveKey(rules)
	return p
}

// maskedColumn describes a column as it is sent under a mask, which may be "". Masked values are text, except
// truncated bytes.
func maskedColumn(column event.Column, mask connectors.Mask) event.Column {
	staysBytes := column.Kind == event.Bytes && mask.Length() > 0
	if mask != "" && !staysBytes {
		column.Kind = event.Text
		column.Detail = event.Detail{Required: column.Required, Array: column.Array && !replacesWhole(mask)}
	}
	column.Truncated = mask.Length()
	column.Starred = mask.Stars() > 0
	return column
}

func (p *Projection) resolveKey(rules Rules) {
	p.Identity = p.findColumns(rules.Identity)
	p.Key = p.Identity
	if len(rules.Choice.Key) > 0 {
		p.Key = p.findColumns(rules.Choice.Key)
	}
	for _, sourceIndex := range p.Key {
		i := slices.Index(p.sourceIndexes, sourceIndex)
		if i < 0 || !keepsValuesDistinct(p.masks[i]) {
			p.MissingKeyColumn = p.Source.Columns[sourceIndex].Name
			continue
		}
		p.Table.Key = append(p.Table.Key, i)
	}
}

func keepsValuesDistinct(mask connectors.Mask) bool { return mask == "" || mask == connectors.Hash }

// findColumns returns the indexes of Source's columns with these names, and sets MissingKeyColumn if need be.
func (p *Projection) findColumns(names []string) []int {
	var indexes []int
	for _, name := range names {
		i := slices.IndexFunc(p.Source.Columns, func(column event.Column) bool { return column.Name == name })
		if i < 0 {
			p.MissingKeyColumn = name
			continue
		}
		indexes = append(indexes, i)
	}
	return indexes
}

// Needs reports whether a column of Source is sent, or tells rows apart.
func (p *Projection) Needs(column int) bool {
	return slices.Contains(p.sourceIndexes, column) || slices.Contains(p.Identity, column)
}

// Masks reports whether a column of Table is masked.
func (p *Projection) Masks(column int) bool { return p.masks[column] != "" }

// Apply returns the change as it is sent. The result is valid until the next call.
func (p *Projection) Apply(c *event.Change) *event.Change {
	p.change = *c
	p.change.Table = p.Table
	if p.changesRows {
		p.masker.reset()
		p.change.Before = p.project(p.before, c.Before)
		p.change.After = p.project(p.after, c.After)
	}
	return &p.change
}

func (p *Projection) project(dst, row event.Row) event.Row {
	if row == nil {
		return nil
	}
	for i, sourceIndex := range p.sourceIndexes {
		if p.masks[i] == "" {
			dst[i] = row[sourceIndex]
		} else {
			dst[i] = p.masker.mask(p.masks[i], p.Table.Columns[i].Kind, row[sourceIndex])
		}
	}
	return dst
}

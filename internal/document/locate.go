package document

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/goccy/go-yaml/ast"

	"github.com/headgate-cdc/headgate/internal/field"
)

// Locate gives each of the faults in err its line. It returns any other error as it is.
func (d Document) Locate(err error) error {
	faults, ok := errors.AsType[field.Errors](err)
	if !ok {
		return err
	}
	faults = slices.Clone(faults)
	slices.SortStableFunc(faults, func(a, b field.Error) int {
		return cmp.Or(cmp.Compare(d.line(a.Field), d.line(b.Field)), cmp.Compare(a.Field, b.Field))
	})
	err = nil
	for _, fault := range faults {
		err = errors.Join(err, fmt.Errorf("line %d: %s", d.line(fault.Field), strings.TrimPrefix(fault.Field+": "+fault.Message, ": ")))
	}
	return err
}

// line returns that of a field such as tables[0].mask, or of the nearest thing around it that is there.
func (d Document) line(name string) int {
	node, line := d.node, d.node.GetToken().Position.Line
	for _, step := range locationStep.FindAllString("."+name, -1) {
		var next ast.Node
		switch parent := node.(type) {
		case *ast.SequenceNode:
			if i, err := strconv.Atoi(strings.Trim(step, "[]")); err == nil && i < len(parent.Values) {
				next, line = parent.Values[i], parent.Values[i].GetToken().Position.Line
			}
		case ast.MapNode:
			for members := parent.MapRange(); members.Next(); {
				if key := members.Key().GetToken(); "."+key.Value == step {
					next, line = members.Value(), key.Position.Line
				}
			}
		}
		node = next
	}
	return d.linesBefore + line
}

package document

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/headgate-cdc/headgate/internal/lib/field"
)

// Locate gives each of the first faults in err its line. It returns any other error as it is.
func (d Document) Locate(err error) error {
	faults, ok := errors.AsType[field.Errors](err)
	if !ok {
		return err
	}
	faults = slices.Clone(faults[:min(len(faults), mostFaults)])
	lines := map[string]int{}
	for _, fault := range faults {
		lines[fault.Field] = d.line(fault.Field)
	}
	slices.SortStableFunc(faults, func(a, b field.Error) int {
		return cmp.Or(cmp.Compare(lines[a.Field], lines[b.Field]), cmp.Compare(a.Field, b.Field))
	})
	located := make([]error, len(faults))
	for i, fault := range faults {
		message := strings.TrimPrefix(fault.Field+": "+fault.Message, ": ")
		located[i] = fmt.Errorf("line %d: %s", lines[fault.Field], message)
	}
	return errors.Join(located...)
}

// line returns the line of a field such as tables[0].mask. If the file lacks the field, it returns the line of the
// nearest enclosing one.
func (d Document) line(name string) int {
	node, line := d.node, d.node.Line
	for _, step := range locationStep.FindAllString("."+name, -1) {
		next := &yaml.Node{}
		switch node.Kind {
		case yaml.SequenceNode:
			if i, err := strconv.Atoi(strings.Trim(step, "[]")); err == nil && i < len(node.Content) {
				next = node.Content[i]
				line = next.Line
			}
		case yaml.MappingNode:
			for pair := range slices.Chunk(node.Content, 2) {
				if pair[0].Value == step[1:] {
					next = pair[1]
					line = pair[0].Line
				}
			}
		}
		node = next
	}
	return line
}

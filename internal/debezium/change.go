package debezium

import (
	"maps"
	"slices"
	"strings"

	"github.com/headgate-cdc/headgate/internal/lib/field"
)

// Unchangeable names the properties because of which c cannot replace old without a new connector.
// Neither config may have a property that is refused.
func (c Config) Unchangeable(old Config) field.Errors {
	before, after := Convert(old), Convert(c)
	if after.canReplace(before) {
		return nil
	}
	// Each property that differs is tried alone, which costs a conversion. The rules for columns are left out: there
	// may be many, and they can always change.
	differing := map[string]bool{}
	for _, finding := range slices.Concat(before.Findings, after.Findings) {
		name := finding.Property
		if finding.Verdict == Honoured && c[name] != old[name] && !strings.HasPrefix(name, "column.") {
			differing[name] = true
		}
	}
	var faults field.Errors
	for _, name := range slices.Sorted(maps.Keys(differing)) {
		changed := maps.Clone(old)
		changed[name] = c[name]
		alone := Convert(changed)
		if alone.Err() == nil && !alone.canReplace(before) {
			faults.Add(name,
				"this change needs a new connector: put the value back, or delete the connector and make it again")
		}
	}
	return faults
}

func (c Conversion) canReplace(old Conversion) bool {
	if c.Class != old.Class || c.Slot != old.Slot || c.Publication != old.Publication {
		return false
	}
	return c.Spec.WithDefaults().Unchangeable(old.Spec.WithDefaults()) == nil
}

package debezium

import (
	"maps"
	"slices"
	"strings"

	"github.com/headgate-cdc/headgate/internal/lib/field"
)

// Unchangeable names the properties for whose sake c cannot replace old without a new connector.
// Neither config has a property that is refused.
func (c Config) Unchangeable(old Config) (faults field.Errors) {
	before, after, differing := Convert(old), Convert(c), map[string]bool{}
	if after.canSucceed(before) {
		return nil
	}
	// Each candidate costs a conversion, so the rules for columns, which may be many and can always change, are none.
	for _, finding := range slices.Concat(before.Findings, after.Findings) {
		if finding.Verdict == Honoured && c[finding.Property] != old[finding.Property] && !strings.HasPrefix(finding.Property, "column.") {
			differing[finding.Property] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(differing)) {
		changed := maps.Clone(old)
		changed[name] = c[name]
		if alone := Convert(changed); alone.Err() == nil && !alone.canSucceed(before) {
			faults.Add(name, "this change needs a new connector: put the value back, or delete the connector and make it again")
		}
	}
	return faults
}

func (c Conversion) canSucceed(old Conversion) bool {
	return c.Slot == old.Slot && c.Publication == old.Publication && c.Spec.WithDefaults().Unchangeable(old.Spec.WithDefaults()) == nil
}

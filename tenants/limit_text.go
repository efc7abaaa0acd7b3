package tenants

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/headgate-cdc/headgate/internal/lib/field"
)

// Typed is one limit as a person would type it, and what that means in words. Both are empty if it is not set.
type Typed struct{ Name, Text, Meaning string }

func typed[T Size | Duration | WhenFull | int](name string, value *T) Typed {
	if value == nil {
		return Typed{Name: name}
	}
	switch value := any(*value).(type) {
	case Size:
		return Typed{name, value.Exact(), value.InWords()}
	case Duration:
		return Typed{name, value.String(), value.InWords()}
	case WhenFull:
		return Typed{name, string(value), value.InWords()}
	default:
		return Typed{name, fmt.Sprint(value), fmt.Sprint(value)}
	}
}

// Typed lists every limit.
func (o Overrides) Typed() []Typed {
	return []Typed{
		typed("storageBytes", o.StorageBytes),
		typed("whenFull", o.WhenFull),
		typed("reclaimAfter", o.ReclaimAfter),
		typed("retention", o.Retention),
		typed("writeBytesPerSecond", o.WriteBytesPerSecond),
		typed("readBytesPerSecond", o.ReadBytesPerSecond),
		typed("maxConnectors", o.MaxConnectors),
		typed("maxPartitions", o.MaxPartitions),
		typed("maxRecordBytes", o.MaxRecordBytes),
		typed("maxWalBytes", o.MaxWALBytes),
		typed("maxSlotIdle", o.MaxSlotIdle),
	}
}

// Typed lists every limit, in the same order as for Overrides.
func (l Limits) Typed() []Typed {
	return Overrides{
		&l.StorageBytes, &l.WhenFull, &l.ReclaimAfter, &l.Retention, &l.WriteBytesPerSecond, &l.ReadBytesPerSecond,
		&l.MaxConnectors, &l.MaxPartitions, &l.MaxRecordBytes, &l.MaxWALBytes, &l.MaxSlotIdle,
	}.Typed()
}

// ChangeFrom returns the change that turns old into o.
func (o Overrides) ChangeFrom(old Overrides) (change LimitsChange, changed []Typed) {
	before := old.Typed()
	for i, limit := range o.Typed() {
		if limit != before[i] {
			changed = append(changed, limit)
		}
	}
	change, _ = ReadLimits(changed...)
	return change, changed
}

// ReadLimits sets each limit that has a text, and resets the others. Its error is field.Errors.
func ReadLimits(limits ...Typed) (LimitsChange, error) {
	var change LimitsChange
	var faults field.Errors
	for _, limit := range limits {
		faults.Check(limit.Name, change.read(limit))
	}
	if len(faults) > 0 {
		return change, faults
	}
	return change, change.Set.Check("").Err()
}

// read adds one typed limit to the change.
func (c *LimitsChange) read(limit Typed) error {
	defaults := DefaultLimits().Typed()
	var names []string
	for _, known := range defaults {
		names = append(names, known.Name)
	}
	nearest, isNear := field.Nearest(limit.Name, names)
	if !isNear {
		return fmt.Errorf("there is no such limit; they are %s", strings.Join(names, ", "))
	}
	if nearest != limit.Name {
		return fmt.Errorf("there is no such limit; did you mean %q?", nearest)
	}

	value := strings.TrimSpace(limit.Text)
	if value == "" {
		c.Reset = append(c.Reset, limit.Name)
		return nil
	}
	// The text is read as JSON, so that it means what it would in a request.
	if _, err := strconv.ParseUint(value, 10, 63); err != nil {
		value = strconv.Quote(value)
	}
	err := json.Unmarshal(fmt.Appendf(nil, `{%q:%s}`, limit.Name, value), &c.Set)
	_, wrongType := errors.AsType[*json.UnmarshalTypeError](err)
	_, notJSON := errors.AsType[*json.SyntaxError](err)
	if wrongType || notJSON {
		return fmt.Errorf("write it like %s", defaults[slices.Index(names, limit.Name)].Text)
	}
	return err
}

// With returns o after a change.
func (o Overrides) With(change LimitsChange) Overrides {
	limits := o.Typed()
	for i, set := range change.Set.Typed() {
		if set.Text != "" || slices.Contains(change.Reset, set.Name) {
			limits[i] = set
		}
	}
	changed, _ := ReadLimits(limits...) // This cannot fail, since Typed has written every text.
	return changed.Set
}

func (o Overrides) String() string { return LimitsChange{Set: o}.String() }

func (c LimitsChange) String() string {
	var parts []string
	for _, limit := range c.Set.Typed() {
		if limit.Text != "" {
			parts = append(parts, limit.Name+" to "+limit.Text)
		} else if slices.Contains(c.Reset, limit.Name) {
			parts = append(parts, limit.Name+" to the plan's value")
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "no limit")
}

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
		typed("storageBytes", o.StorageBytes), typed("whenFull", o.WhenFull), typed("reclaimAfter", o.ReclaimAfter), typed("retention", o.Retention),
		typed("writeBytesPerSecond", o.WriteBytesPerSecond), typed("readBytesPerSecond", o.ReadBytesPerSecond),
		typed("maxConnectors", o.MaxConnectors), typed("maxPartitions", o.MaxPartitions), typed("maxRecordBytes", o.MaxRecordBytes),
		typed("maxWalBytes", o.MaxWALBytes), typed("maxSlotIdle", o.MaxSlotIdle),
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
func ReadLimits(limits ...Typed) (change LimitsChange, err error) {
	var faults field.Errors
	var names []string
	for _, limit := range (Overrides{}).Typed() {
		names = append(names, limit.Name)
	}
	for _, limit := range limits {
		value := strings.TrimSpace(limit.Text)
		if _, err := strconv.ParseUint(value, 10, 63); err != nil {
			value = strconv.Quote(value)
		}
		switch near, isNear := field.Nearest(limit.Name, names); {
		case isNear && near != limit.Name:
			faults.Add(limit.Name, "there is no such limit; did you mean %q?", near)
		case !isNear:
			faults.Add(limit.Name, "there is no such limit; they are %s", strings.Join(names, ", "))
		case value == `""`:
			change.Reset = append(change.Reset, limit.Name)
		default:
			err := json.Unmarshal(fmt.Appendf(nil, `{%q:%s}`, limit.Name, value), &change.Set)
			_, wrongType := errors.AsType[*json.UnmarshalTypeError](err)
			_, noJSON := errors.AsType[*json.SyntaxError](err)
			if wrongType || noJSON {
				err = fmt.Errorf("write it like %s", DefaultLimits().Typed()[slices.Index(names, limit.Name)].Text)
			}
			faults.Check(limit.Name, err)
		}
	}
	if len(faults) > 0 {
		return change, faults
	}
	return change, change.Set.Check("").Err()
}

// With returns o after a change.
func (o Overrides) With(change LimitsChange) Overrides {
	limits := o.Typed()
	for i, set := range change.Set.Typed() {
		if set.Text != "" || slices.Contains(change.Reset, set.Name) {
			limits[i] = set
		}
	}
	changed, _ := ReadLimits(limits...) // every text is one that Typed has written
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

package connectors

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// ChangesFrom lists how the spec differs from old, with no secret shown. Both have their defaults.
func (s Spec) ChangesFrom(old Spec) []string {
	var changes []string
	before := old.settings()
	for i, after := range s.settings() {
		if before[i].text != after.text {
			changes = append(changes, describeChange(after.name, before[i].text, after.text))
		}
	}
	changes = append(changes, s.unshownChangesFrom(old)...)
	changes = append(changes, tableChanges(old, s)...)
	if changes == nil && !s.Equal(old) {
		return []string{"tables: in another order or spelling"}
	}
	return changes
}

func describeChange(name, before, after string) string {
	return fmt.Sprintf("%s: %s → %s", name, cmp.Or(before, "none"), cmp.Or(after, "none"))
}

// unshownChangesFrom lists the changes of the fields whose values are not shown.
func (s Spec) unshownChangesFrom(old Spec) []string {
	var changes []string
	if old.Source.Redacted().URL == s.Source.Redacted().URL && old.Source.URL != s.Source.URL {
		changes = append(changes, "source.url: another password")
	}
	if old.Redacted().Format.Registry == s.Redacted().Format.Registry && old.Format.Registry != s.Format.Registry {
		changes = append(changes, "format.registry: another password")
	}
	if !reflect.DeepEqual(old.Source.Offset, s.Source.Offset) {
		changes = append(changes, "source.offset: another")
	}
	if old.Source.TLS != s.Source.TLS {
		changes = append(changes, "source.tls: other certificates")
	}
	return changes
}

func tableChanges(old, next Spec) []string {
	before, after := describeEntries(old), describeEntries(next)
	names := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(names)
	var changes []string
	for _, name := range slices.Compact(names) {
		switch {
		case before[name] == "":
			changes = append(changes, "tables: with "+after[name])
		case after[name] == "":
			changes = append(changes, "tables: without "+before[name])
		case before[name] != after[name]:
			changes = append(changes, describeChange("tables", before[name], after[name]))
		}
	}
	return changes
}

// describeEntries returns each entry in words, by its name as the catalog would spell it.
func describeEntries(spec Spec) map[string]string {
	syntax := spec.Syntax()
	byName := map[string]string{}
	for _, entry := range spec.Tables {
		entry.Name = syntax.Spelled(entry.Name)
		byName[entry.Name] += entry.Describe()
	}
	return byName
}

// inWords writes JSON without its quotes and escapes, like "filter (condition: id > 2)".
func inWords(value gjson.Result) string {
	if !value.IsObject() && !value.IsArray() {
		return value.String()
	}
	var parts []string
	for name, part := range value.ForEach {
		switch {
		case value.IsArray():
			parts = append(parts, inWords(part))
		case part.IsObject() || part.IsArray():
			parts = append(parts, fmt.Sprintf("%s (%s)", name, inWords(part)))
		default:
			parts = append(parts, fmt.Sprintf("%s: %s", name, part))
		}
	}
	return strings.Join(parts, ", ")
}

type setting struct{ name, text string }

func (s Spec) settings() []setting {
	var wal, heartbeat string
	if s.MaxWALBytes != nil {
		wal = s.MaxWALBytes.Exact()
	}
	if s.Heartbeat != nil {
		heartbeat = s.Heartbeat.String()
	}
	return []setting{
		{"source.url", s.Source.Redacted().URL},
		{"source.debeziumPublication", s.Source.DebeziumPublication},
		{"format.registry", WithoutPassword(s.Format.Registry)},
		{"excludeTables", strings.Join(s.ExcludeTables, ", ")},
		{"transforms", inWords(gjson.Parse(jsonOf(s.Transforms)))},
		{"snapshot.mode", string(s.Snapshot.Mode)},
		{"topics.partitions", strconv.Itoa(s.Topics.Partitions)},
		{"topics.compact", strconv.FormatBool(s.Topics.Compact)},
		{"truncates", s.Truncates},
		{"onBadRecord", s.OnBadRecord},
		{"onGap", s.OnGap},
		{"onDrop", s.OnDrop},
		{"cascades", s.Cascades},
		{"maxWalBytes", wal},
		{"signalTable", s.SignalTable},
		{"transactions", strconv.FormatBool(s.Transactions)},
		{"messages", strconv.FormatBool(s.Messages)},
		{"heartbeat", heartbeat},
	}
}

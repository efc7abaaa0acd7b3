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

// Forecast is a preflight's findings, and what the spec would then do.
type Forecast struct {
	Report
	Changes []string       `json:"changes,omitempty" doc:"How it differs from the connector's spec, if there is one."`
	Tables  []PlannedTable `json:"tables" nullable:"false"`
}

// Action is what a spec would do to a table.
type Action string

// The actions.
const (
	WillCopy     Action = "copy"
	WillStream   Action = "stream" // without a copy
	WillKeep     Action = "keep"
	WillRepair   Action = "repair"
	WillNeedCopy Action = "needs-copy"
	WillRemove   Action = "remove"
)

// PlannedTable is one table of a Forecast.
type PlannedTable struct {
	Table  string  `json:"table"`
	Topic  string  `json:"topic"`
	Action Action  `json:"action" enum:"copy,stream,keep,repair,needs-copy,remove"`
	Rows   int64   `json:"rows" doc:"By the source's statistics."`
	Rules  *Choice `json:"rules,omitempty" doc:"What would be sent of it, with any rules that it keeps from before. Absent for all of it."`
}

// Describe says the action in plain words.
func (a Action) Describe() string {
	return map[Action]string{
		WillCopy: "copied, then streamed", WillStream: "streamed, without a copy", WillKeep: "streams on",
		WillRepair:   "streams on, and the rows that differ are sent again",
		WillNeedCopy: "streams on, and needs a new copy", WillRemove: "stops; its topic is kept",
	}[a]
}

// ChangesFrom lists how the spec differs from old, with no secret shown. Both have their defaults.
func (s Spec) ChangesFrom(old Spec) (changes []string) {
	note := func(name, before, after string) {
		if before != after {
			changes = append(changes, fmt.Sprintf("%s: %s → %s", name, cmp.Or(before, "none"), cmp.Or(after, "none")))
		}
	}
	before, after := old.settings(), s.settings()
	for i := range after {
		note(after[i].name, before[i].text, after[i].text)
	}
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
	entries := func(list []TableEntry) map[string]string {
		byName := map[string]string{}
		for _, entry := range list {
			entry.Name = entry.Spelled()
			byName[entry.Name] += entry.Describe()
		}
		return byName
	}
	was, now := entries(old.Tables), entries(s.Tables)
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(was)), maps.Keys(now))))) {
		switch {
		case was[name] == "":
			changes = append(changes, "tables: with "+now[name])
		case now[name] == "":
			changes = append(changes, "tables: without "+was[name])
		default:
			note("tables", was[name], now[name])
		}
	}
	if changes == nil && !s.Equal(old) {
		changes = []string{"tables: in another order or spelling"}
	}
	return changes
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
		{"maxWalBytes", wal},
		{"signalTable", s.SignalTable},
		{"transactions", strconv.FormatBool(s.Transactions)},
		{"messages", strconv.FormatBool(s.Messages)},
		{"heartbeat", heartbeat},
	}
}

// Package connectors defines a connector: its spec, its states, and the names of its topics. It does no I/O.
package connectors

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"
	"unicode"

	"github.com/headgate-cdc/headgate/internal/lib/field"
	"github.com/headgate-cdc/headgate/tenants"
)

// Bounds of a spec.
const (
	MaxTables          = 2000
	maxTablePartitions = 1000
)

// Spec is what a tenant asks for.
type Spec struct {
	Name          string            `json:"name" example:"shop"`
	Source        Source            `json:"source"`
	Tables        []TableEntry      `json:"tables" nullable:"false"`
	ExcludeTables []string          `json:"excludeTables,omitempty" minItems:"1" maxItems:"2000" doc:"Tables that no wildcard selects."`
	Snapshot      SnapshotOptions   `json:"snapshot,omitzero"`
	Topics        TopicOptions      `json:"topics,omitzero"`
	Format        FormatOptions     `json:"format,omitzero"`
	Truncates     string            `json:"truncates,omitempty" enum:"auto,emit,delete,skip" doc:"A TRUNCATE goes as a truncate in every partition (emit), as a delete of each key (delete), or not at all. auto is emit for a topic of one partition, and else delete."`
	OnBadRecord   string            `json:"onBadRecord,omitempty" enum:"block,dead-letter"`
	OnGap         string            `json:"onGap,omitempty" enum:"repair,wait,recopy" doc:"For a table that has changed without events: compare it with its topic and send the differences, wait for a person, or copy it anew."`
	OnDrop        string            `json:"onDrop,omitempty" enum:"ask,delete,keep" doc:"What becomes of rows that vanish without events, as with a dropped partition."`
	MaxWALBytes   *tenants.Size     `json:"maxWalBytes,omitempty" doc:"Replaces the tenant's limit for this source."`
	SignalTable   string            `json:"signalTable,omitempty" example:"public.debezium_signal"`
	Transactions  bool              `json:"transactions,omitempty" doc:"Send each transaction's BEGIN and END, and fill the records' transaction block."`
	Messages      bool              `json:"messages,omitempty" doc:"Send what pg_logical_emit_message writes."`
	Heartbeat     *tenants.Duration `json:"heartbeat,omitempty" doc:"Send a heartbeat this often."`
	Transforms    []Transform       `json:"transforms,omitempty" minItems:"0" maxItems:"20"`
}

// DeadLetter is the value of OnBadRecord that is not its default.
const DeadLetter = "dead-letter"

// The values of Truncates.
const (
	AutoTruncates   = "auto"
	EmitTruncates   = "emit"
	DeleteTruncates = "delete"
	SkipTruncates   = "skip"
)

// The values of OnGap.
const (
	Repair = "repair"
	Wait   = "wait"
	Recopy = "recopy"
)

// The values of OnDrop.
const (
	AskOnDrop    = "ask"
	DeleteOnDrop = "delete"
	KeepOnDrop   = "keep"
)

// OnDropOf returns what holds for a table: the onDrop of the entry that names it, or else of the first wildcard that matches it and has one, or else the spec's.
func (s Spec) OnDropOf(table TableName) string {
	var byName, byWildcard string
	for _, entry := range s.Tables {
		if entry.OnDrop == "" {
			continue
		}
		switch pattern, _ := ParsePattern(entry.Name); {
		case !pattern.Matches(table):
		case pattern.IsWildcard():
			byWildcard = cmp.Or(byWildcard, entry.OnDrop)
		default:
			byName = entry.OnDrop
		}
	}
	return cmp.Or(byName, byWildcard, s.OnDrop, AskOnDrop)
}

// TableEntry selects tables. In JSON it may be just its name.
type TableEntry struct {
	Name       string    `json:"name" doc:"In SQL spelling, where * is a wildcard, or a regular expression between slashes." example:"public.orders"`
	Partitions int       `json:"partitions,omitempty" doc:"Overrides topics.partitions."`
	OnDrop     string    `json:"onDrop,omitempty" enum:"ask,delete,keep" doc:"Overrides the spec's onDrop."`
	KeptRules  KeptRules `json:"keptRules,omitempty" enum:"ignore,restored" doc:"A table that returns to a kept topic gets back the rules that it had, unless this is ignore. Headgate writes restored where it has added rules."`
	Choice
}

type longTableEntry TableEntry

// UnmarshalJSON implements json.Unmarshaler.
func (e *TableEntry) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &e.Name)
	}
	return json.Unmarshal(data, (*longTableEntry)(e))
}

// MarshalJSON implements json.Marshaler, with the short form where it says everything.
func (e TableEntry) MarshalJSON() ([]byte, error) {
	if e.isJustName() {
		return json.Marshal(e.Name)
	}
	return json.Marshal(longTableEntry(e))
}

func (e TableEntry) isJustName() bool {
	return e.Partitions == 0 && e.OnDrop == "" && e.KeptRules == "" && e.NewColumns == "" && e.Equal(Choice{})
}

// Spelled returns the entry's name as the catalog's listing would spell it.
func (e TableEntry) Spelled() string {
	if pattern, err := ParsePattern(e.Name); err == nil && !pattern.IsWildcard() {
		name, _ := pattern.Exact()
		return name.String()
	}
	return e.Name
}

func (e TableEntry) String() string {
	if e.isJustName() {
		return e.Name
	}
	text, _ := json.Marshal(e)
	return string(text)
}

// SnapshotMode says what becomes of the rows that exist before the connector does.
type SnapshotMode string

// The snapshot modes.
const (
	SnapshotInitial     SnapshotMode = "initial"
	SnapshotIncremental SnapshotMode = "incremental"
	SnapshotNever       SnapshotMode = "never"
	SnapshotOnly        SnapshotMode = "only"
)

// SnapshotOptions configures the first copy.
type SnapshotOptions struct {
	Mode SnapshotMode `json:"mode,omitempty" enum:"initial,incremental,never,only"`
}

// TopicOptions configures the connector's topics.
type TopicOptions struct {
	Prefix     string `json:"prefix,omitempty" doc:"In place of the tenant's and the connector's name. Unless it is in the tenant's namespace, the tenant's name is put in front."`
	Partitions int    `json:"partitions,omitempty"`
	Delimiter  string `json:"delimiter,omitempty" enum:".,_"`
	Compact    bool   `json:"compact" required:"false"`
}

// WithDefaults fills what the spec leaves out. Specs are stored filled, so a default can change
// without changing a running connector.
func (s Spec) WithDefaults() Spec {
	if s.Source.Slot != "" {
		s.Snapshot.Mode = cmp.Or(s.Snapshot.Mode, SnapshotNever)
	}
	s.Snapshot.Mode = cmp.Or(s.Snapshot.Mode, SnapshotInitial)
	s.Topics.Partitions = cmp.Or(s.Topics.Partitions, 1)
	s.Topics.Delimiter = cmp.Or(s.Topics.Delimiter, ".")
	s.Format = s.Format.withDefaults()
	s.Truncates = cmp.Or(s.Truncates, AutoTruncates)
	s.OnBadRecord = cmp.Or(s.OnBadRecord, "block")
	s.OnGap = cmp.Or(s.OnGap, Repair)
	s.OnDrop = cmp.Or(s.OnDrop, AskOnDrop)
	return s
}

// WithoutDefaults leaves out what WithDefaults would fill, for people to read.
func (s Spec) WithoutDefaults() Spec {
	d := Spec{Source: s.Source}.WithDefaults()
	s.Snapshot, s.Format = unless(s.Snapshot, d.Snapshot), s.Format.withoutDefaults()
	s.Topics.Partitions, s.Topics.Delimiter = unless(s.Topics.Partitions, d.Topics.Partitions), unless(s.Topics.Delimiter, d.Topics.Delimiter)
	s.Truncates, s.OnBadRecord, s.OnGap = unless(s.Truncates, d.Truncates), unless(s.OnBadRecord, d.OnBadRecord), unless(s.OnGap, d.OnGap)
	s.OnDrop = unless(s.OnDrop, d.OnDrop)
	return s
}

func unless[T comparable](value, usual T) (kept T) {
	if value != usual {
		kept = value
	}
	return kept
}

// Equal reports whether the two say the same.
func (s Spec) Equal(other Spec) bool {
	a, _ := json.Marshal(s)
	b, _ := json.Marshal(other)
	return bytes.Equal(a, b)
}

// reservedName is a path of its own beside the connectors' paths.
const reservedName = "check"

// Validate returns, as field.Errors, all that is wrong with the spec beyond what its schema (the tags above) says.
func (s Spec) Validate() error {
	var faults field.Errors
	faults.Check("name", tenants.CheckName(s.Name))
	if s.Name == reservedName {
		faults.Add("name", "%q is reserved: choose another name", reservedName)
	}
	s.Source.validate(&faults)
	s.Format.validate(&faults)
	if s.Source.Slot != "" && s.Snapshot.Mode == SnapshotOnly {
		faults.Add("source.slot", "remove it: a connector that only copies would drop the slot unread")
	}
	if prefix := s.Topics.Prefix; prefix != "" {
		faults.Check("topics.prefix", tenants.CheckKafkaName(prefix))
	}
	validateTransforms(&faults, s.Transforms)
	for i, name := range s.ExcludeTables {
		_, err := ParsePattern(name)
		faults.Check(fmt.Sprintf("excludeTables[%d]", i), err)
	}
	faults = append(faults, tenants.Overrides{MaxWALBytes: s.MaxWALBytes}.Check("")...)
	checkPartitions(&faults, "topics.partitions", s.Topics.Partitions)
	if pattern, err := ParsePattern(s.SignalTable); s.SignalTable != "" && (err != nil || pattern.IsWildcard()) {
		faults.Add("signalTable", "name one table in SQL spelling, like public.debezium_signal")
	}
	if s.Heartbeat != nil && (*s.Heartbeat < tenants.Duration(time.Second) || *s.Heartbeat > tenants.Day) {
		faults.Add("heartbeat", "choose a value from 1s to 1d")
	}
	if len(s.Tables) == 0 || len(s.Tables) > MaxTables {
		faults.Add("tables", `list 1 to %d tables, like ["public.orders"]`, MaxTables)
		return faults
	}
	for i, entry := range s.Tables {
		_, err := ParsePattern(entry.Name)
		faults.Check(fmt.Sprintf("tables[%d]", i), err)
		checkPartitions(&faults, fmt.Sprintf("tables[%d].partitions", i), entry.Partitions)
		entry.validate(&faults, fmt.Sprintf("tables[%d]", i))
	}
	return faults.Err()
}

// ValidateChange is Validate for a spec that is to replace old. Both have their defaults.
func (s Spec) ValidateChange(old Spec) error {
	faults, _ := errors.AsType[field.Errors](s.Validate())
	return append(faults, s.Unchangeable(old)...).Err()
}

// Unchangeable returns the differences from old that need a new connector. Both have their defaults.
func (s Spec) Unchangeable(old Spec) (faults field.Errors) {
	for _, fixed := range []struct {
		field   string
		changed bool
	}{
		{"name", s.Name != old.Name},
		{"source.publication", s.Source.Publication != old.Source.Publication},
		{"snapshot.mode", (s.Snapshot.Mode == SnapshotOnly) != (old.Snapshot.Mode == SnapshotOnly)},
		{"source.slot", s.Source.Slot != old.Source.Slot},
		{"format", !reflect.DeepEqual(s.Format.fixedPart(), old.Format.fixedPart())},
		{"transforms", fixedPart(s.Transforms) != fixedPart(old.Transforms)},
		{"topics.prefix", s.Topics.Prefix != old.Topics.Prefix},
		{"topics.delimiter", s.Topics.Delimiter != old.Topics.Delimiter},
	} {
		if fixed.changed {
			faults.Add(fixed.field, "this change needs a new connector: put the value back, or delete the connector and make it again")
		}
	}
	return faults
}

func checkPartitions(faults *field.Errors, name string, partitions int) {
	if partitions < 0 || partitions > maxTablePartitions {
		faults.Add(name, "choose a value from 1 to %d", maxTablePartitions)
	}
}

func hasControl(text string) bool { return strings.ContainsFunc(text, unicode.IsControl) }

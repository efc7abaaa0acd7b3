// Package connectors defines a connector: its spec, its states, and the names of its topics. It does no I/O.
//
// A [Spec] is what a tenant writes. Provisioning turns it into a [ResolvedSpec], in which wildcards have become
// tables and every topic has its name, and that is what a worker runs. A [Connector] is a spec with its [Status], as
// the API returns it.
package connectors

import (
	"bytes"
	"cmp"
	"encoding/json"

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
	Cascades      string            `json:"cascades,omitempty" enum:"refuse,repair" doc:"MySQL only. For a table that foreign keys change without the server logging it: refuse it in the preflight, which is the default, or compare it with its topic after each such change."`
	MaxWALBytes   *tenants.Size     `json:"maxWalBytes,omitempty" doc:"PostgreSQL only. Replaces the tenant's limit for this source."`
	SignalTable   string            `json:"signalTable,omitempty" example:"public.debezium_signal"`
	Transactions  bool              `json:"transactions,omitempty" doc:"Send each transaction's BEGIN and END, and fill the records' transaction block."`
	Messages      bool              `json:"messages,omitempty" doc:"PostgreSQL only. Send what pg_logical_emit_message writes."`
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

// OnDropOf returns the onDrop that holds for a table. That is the first that is set of: the entry that names the
// table, the wildcards that match it, and the spec.
func (s Spec) OnDropOf(table TableName) string {
	own := s.settingOf(table, func(entry TableEntry) string { return entry.OnDrop })
	return cmp.Or(own, s.OnDrop, AskOnDrop)
}

// The values of Cascades. The default is to refuse.
const (
	RefuseCascades = "refuse"
	RepairCascades = "repair"
)

// RepairsCascades reports whether a table may be the target of foreign-key cascades that the source does not log.
// The setting is looked for in the same order as in OnDropOf.
func (s Spec) RepairsCascades(table TableName) bool {
	own := s.settingOf(table, func(entry TableEntry) string { return entry.Cascades })
	return cmp.Or(own, s.Cascades) == RepairCascades
}

// settingOf returns a setting of the entry that names a table, or else of the first matching wildcard that has it.
func (s Spec) settingOf(table TableName, setting func(TableEntry) string) string {
	syntax := s.Syntax()
	var byName, byWildcard string
	for _, entry := range s.Tables {
		value := setting(entry)
		if value == "" {
			continue
		}
		pattern, _ := syntax.ParsePattern(entry.Name)
		switch {
		case !pattern.Matches(table):
		case pattern.IsWildcard():
			byWildcard = cmp.Or(byWildcard, value)
		default:
			byName = value
		}
	}
	return cmp.Or(byName, byWildcard)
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

// SnapshotOptions configures the first snapshot.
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
	if s.Source.TakesOver() {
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
	s.Snapshot = unless(s.Snapshot, d.Snapshot)
	s.Format = s.Format.withoutDefaults()
	s.Topics.Partitions = unless(s.Topics.Partitions, d.Topics.Partitions)
	s.Topics.Delimiter = unless(s.Topics.Delimiter, d.Topics.Delimiter)
	s.Truncates = unless(s.Truncates, d.Truncates)
	s.OnBadRecord = unless(s.OnBadRecord, d.OnBadRecord)
	s.OnGap = unless(s.OnGap, d.OnGap)
	s.OnDrop = unless(s.OnDrop, d.OnDrop)
	return s
}

// unless returns the value, or the zero value if it is the usual one.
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

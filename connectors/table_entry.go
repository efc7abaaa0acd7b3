package connectors

import (
	"encoding/json"
)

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

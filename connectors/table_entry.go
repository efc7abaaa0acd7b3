package connectors

import (
	"encoding/json"
)

// TableEntry selects tables. In JSON it may be just its name.
type TableEntry struct {
	Name       string    `json:"name" doc:"In SQL spelling, where * is a wildcard, or a regular expression between slashes." example:"public.orders"`
	Partitions int       `json:"partitions,omitempty" doc:"Overrides topics.partitions."`
	OnDrop     string    `json:"onDrop,omitempty" enum:"ask,delete,keep" doc:"Overrides the spec's onDrop."`
	Cascades   string    `json:"cascades,omitempty" enum:"refuse,repair" doc:"Overrides the spec's cascades."`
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
	overridesSpec := e.Partitions != 0 || e.OnDrop != "" || e.Cascades != ""
	return !overridesSpec && e.KeptRules == "" && e.NewColumns == "" && e.Equal(Choice{})
}

func (e TableEntry) String() string {
	if e.isJustName() {
		return e.Name
	}
	text, _ := json.Marshal(e)
	return string(text)
}

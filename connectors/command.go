package connectors

import (
	"slices"

	"github.com/headgate-cdc/headgate/internal/lib/field"
)

// Command is a request to a running pipeline: a signal that has been read, or a request of the API's.
type Command struct {
	// Serial numbers the commands that do not come by the signal table, so that each is carried out once.
	Serial int64      `json:"serial,omitempty"`
	ID     string     `json:"id,omitempty"`
	Type   SignalType `json:"type"`
	// Tables holds patterns for Selector. None stands for all tables.
	Tables     []string    `json:"tables,omitempty"`
	Conditions []Condition `json:"conditions,omitempty"`
	Blocking   bool        `json:"blocking,omitempty"`
	// Stale narrows a snapshot to the tables that need one. OrAll undoes that if none does.
	Stale   bool   `json:"stale,omitempty"`
	OrAll   bool   `json:"orAll,omitempty"`
	Repair  bool   `json:"repair,omitempty"`
	Message string `json:"message,omitempty"`
	DrainRequest
}

// The types of command that are not signals.
const (
	Verify SignalType = "verify"
	Drain  SignalType = "drain"
	Accept SignalType = "accept"
)

// AcceptRequest takes some tables' topics as they are, and releases their held columns.
type AcceptRequest struct {
	Tables []string `json:"tables,omitempty" minItems:"1" maxItems:"2000" doc:"In SQL spelling. By default all that need a copy; held columns are released only for the tables that are listed."`
}

// DrainRequest asks for a connector to deliver all that its source has, and to let go of it.
type DrainRequest struct {
	Cancel        bool `json:"cancel,omitempty" doc:"Calls off a drain that has not ended."`
	SkipChecksums bool `json:"skipChecksums,omitempty" doc:"Spares reading every table, here and at attach. Whatever is written between the two is then lost unnoticed."`
}

// Condition narrows a snapshot of the tables that a pattern selects.
type Condition struct {
	Table  string `json:"data-collection"`
	Filter string `json:"filter"`
}

// SnapshotRequest asks for a snapshot beside the stream, or for a gap to be healed.
type SnapshotRequest struct {
	Tables []string `json:"tables,omitempty" maxItems:"2000" doc:"In SQL spelling. By default those that need a copy, or if none does, all."`
	Type   string   `json:"type,omitempty" enum:"incremental,blocking"`
	Where  string   `json:"where,omitempty" minLength:"1" doc:"Copy only the rows for which this SQL condition holds."`
}

// Command reads the request. seen is what was last reported of the connector's tables. The error is field.Errors.
func (r SnapshotRequest) Command(seen []TableStatus, syntax Syntax) (Command, error) {
	command := Command{
		Type:     ExecuteSnapshot,
		Tables:   r.Tables,
		Blocking: r.Type == "blocking",
		Stale:    len(r.Tables) == 0 && r.Where == "",
		OrAll:    !slices.ContainsFunc(seen, TableStatus.NeedsCopy),
	}
	if r.Where == "" {
		return command, nil
	}
	var faults field.Errors
	faults.Check("where", syntax.CheckCondition(r.Where))
	command.Conditions = []Condition{{".*", r.Where}}
	return command, faults.Err()
}

// EveryTable is the pattern by which a request asks for a snapshot of all tables, even if only some need one.
const EveryTable = "*.*"

// IsWhole reports whether the request leaves out no table and no row.
func (r SnapshotRequest) IsWhole() bool {
	allTables := len(r.Tables) == 0 || slices.Contains(r.Tables, EveryTable)
	return allTables && r.Where == ""
}

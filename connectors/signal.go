package connectors

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/headgate-cdc/headgate/internal/lib/field"
)

// SignalType is what a signal asks for, by Debezium's name.
type SignalType string

// The types of signal.
const (
	ExecuteSnapshot SignalType = "execute-snapshot"
	StopSnapshot    SignalType = "stop-snapshot"
	PauseSnapshot   SignalType = "pause-snapshot"
	ResumeSnapshot  SignalType = "resume-snapshot"
	Log             SignalType = "log"
	RefreshSchemas  SignalType = "schema-changes"
)

var signalTypes = []SignalType{ExecuteSnapshot, StopSnapshot, PauseSnapshot, ResumeSnapshot, Log, RefreshSchemas}

// Signal is a row of Debezium's signal table.
type Signal struct {
	ID   string          `json:"id,omitempty" maxLength:"100"`
	Type SignalType      `json:"type" enum:"execute-snapshot,stop-snapshot,pause-snapshot,resume-snapshot,log,schema-changes"`
	Data json.RawMessage `json:"data,omitempty" doc:"An object as in Debezium, or a text that holds one. For log, also plain text."`
}

// Command is a signal, or another request to a running engine, as read.
type Command struct {
	// Serial numbers the orders that do not come by the signal table, so that each is carried out once.
	Serial int64      `json:"serial,omitempty"`
	ID     string     `json:"id,omitempty"`
	Type   SignalType `json:"type"`
	// Tables holds patterns for Selector. None stands for all tables.
	Tables     []string    `json:"tables,omitempty"`
	Conditions []Condition `json:"conditions,omitempty"`
	Blocking   bool        `json:"blocking,omitempty"`
	// Stale narrows a snapshot to the tables that need a copy. OrAll undoes that if none does.
	Stale   bool   `json:"stale,omitempty"`
	OrAll   bool   `json:"orAll,omitempty"`
	Repair  bool   `json:"repair,omitempty"`
	Message string `json:"message,omitempty"`
	DrainRequest
}

// The types of order that are no signals.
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

const maxSignalBytes = 64 << 10

// Command reads a signal. Its error is field.Errors, and repeats nothing of the data.
func (s Signal) Command() (Command, error) {
	order := Command{ID: fmt.Sprintf("%.100s", s.ID), Type: SignalType(strings.ToLower(strings.TrimSpace(string(s.Type))))}
	if !slices.Contains(signalTypes, order.Type) {
		return order, field.Invalid("type", "choose one of %v", signalTypes)
	}
	if len(s.Data) > maxSignalBytes {
		return order, field.Invalid("data", "keep it within %d bytes", maxSignalBytes)
	}
	text := string(s.Data)
	_ = json.Unmarshal(s.Data, &text) // a JSON string holds what the table's column would
	var data struct {
		Message      *string     `json:"message"`
		Tables       []string    `json:"data-collections"`
		Type         string      `json:"type"`
		Conditions   []Condition `json:"additional-conditions"`
		OldCondition string      `json:"additional-condition"`
	}
	err := json.Unmarshal([]byte(cmp.Or(strings.TrimSpace(text), "{}")), &data)
	switch order.Type {
	case Log:
		if order.Message = text; err == nil && data.Message != nil {
			order.Message = *data.Message
		}
		order.Message = fmt.Sprintf("%.2000s", order.Message)
		return order, nil
	case ExecuteSnapshot, StopSnapshot:
	default:
		return order, nil
	}

	if err != nil {
		return order, field.Invalid("data", `write it as JSON, like {"data-collections": ["public.orders"]}`)
	}
	var faults field.Errors
	order.Tables, order.Conditions, order.Blocking = data.Tables, data.Conditions, strings.EqualFold(data.Type, "blocking")
	if order.Type == ExecuteSnapshot && len(order.Tables) == 0 {
		faults.Add("data.data-collections", `list the tables to copy, like ["public.orders"] or ["public\\..*"]`)
	}
	if !order.Blocking && data.Type != "" && !strings.EqualFold(data.Type, "incremental") {
		faults.Add("data.type", "choose incremental or blocking")
	}
	if data.OldCondition != "" {
		order.Conditions = append(order.Conditions, Condition{".*", data.OldCondition})
	}
	for i, condition := range order.Conditions {
		order.Conditions[i].Filter = wholeSelect.ReplaceAllString(condition.Filter, "")
		faults.Check(fmt.Sprintf("data.additional-conditions[%d].filter", i), CheckCondition(order.Conditions[i].Filter))
		if condition.Table == "" {
			faults.Add(fmt.Sprintf("data.additional-conditions[%d].data-collection", i), "name the table that it is for")
		}
	}
	if len(order.Tables)+len(order.Conditions) > MaxTables {
		faults.Add("data.data-collections", "list at most %d", MaxTables)
	}
	return order, faults.Err()
}

// wholeSelect is what precedes the condition in the filter of Debezium's blocking snapshot.
var wholeSelect = regexp.MustCompile(`(?is)^\s*select\s+\*\s+from\s+(?:"[^"]*"|[^\s"])+\s+where\s`)

// SnapshotRequest asks for a copy beside the stream, or for a gap to be healed.
type SnapshotRequest struct {
	Tables []string `json:"tables,omitempty" maxItems:"2000" doc:"In SQL spelling. By default those that need a copy, or if none does, all."`
	Type   string   `json:"type,omitempty" enum:"incremental,blocking"`
	Where  string   `json:"where,omitempty" minLength:"1" doc:"Copy only the rows for which this SQL condition holds."`
}

// Command reads the request, for a connector whose tables were last seen so. Its error is field.Errors.
func (r SnapshotRequest) Command(seen []TableStatus) (Command, error) {
	order := Command{Type: ExecuteSnapshot, Tables: r.Tables, Blocking: r.Type == "blocking", Stale: len(r.Tables) == 0 && r.Where == ""}
	order.OrAll = !slices.ContainsFunc(seen, TableStatus.NeedsCopy)
	if r.Where == "" {
		return order, nil
	}
	var faults field.Errors
	faults.Check("where", CheckCondition(r.Where))
	order.Conditions = []Condition{{".*", r.Where}}
	return order, faults.Err()
}

// EveryTable is the pattern by which a request has all tables copied, even if only some need it.
const EveryTable = "*.*"

// IsWhole reports whether the request leaves out no table and no row.
func (r SnapshotRequest) IsWhole() bool {
	return (len(r.Tables) == 0 || slices.Contains(r.Tables, EveryTable)) && r.Where == ""
}

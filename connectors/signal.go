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

const maxSignalBytes = 64 << 10

// signalData is the column data of Debezium's signal table.
type signalData struct {
	Message    *string     `json:"message"`
	Tables     []string    `json:"data-collections"`
	Type       string      `json:"type"`
	Conditions []Condition `json:"additional-conditions"`
	// OldCondition is the form that older versions of Debezium had: one condition for all the tables.
	OldCondition string `json:"additional-condition"`
}

// Command reads a signal. Its error is field.Errors, and repeats nothing of the data.
func (s Signal) Command(syntax Syntax) (Command, error) {
	command := Command{
		ID:   fmt.Sprintf("%.100s", s.ID),
		Type: SignalType(strings.ToLower(strings.TrimSpace(string(s.Type)))),
	}
	if !slices.Contains(signalTypes, command.Type) {
		return command, field.Invalid("type", "choose one of %v", signalTypes)
	}
	if len(s.Data) > maxSignalBytes {
		return command, field.Invalid("data", "keep it within %d bytes", maxSignalBytes)
	}
	// If the data is a JSON string, that holds the text which the table's column would. Otherwise it is that text.
	text := string(s.Data)
	_ = json.Unmarshal(s.Data, &text)
	var data signalData
	err := json.Unmarshal([]byte(cmp.Or(strings.TrimSpace(text), "{}")), &data)

	switch command.Type {
	case Log:
		if err == nil && data.Message != nil {
			text = *data.Message
		}
		command.Message = fmt.Sprintf("%.2000s", text)
		return command, nil
	case ExecuteSnapshot, StopSnapshot:
		if err != nil {
			return command, field.Invalid("data", `write it as JSON, like {"data-collections": ["public.orders"]}`)
		}
		return data.snapshotCommand(command, syntax)
	default:
		return command, nil
	}
}

// snapshotCommand completes a command that starts or stops a snapshot.
func (d signalData) snapshotCommand(command Command, syntax Syntax) (Command, error) {
	var faults field.Errors
	command.Tables = d.Tables
	command.Conditions = d.Conditions
	command.Blocking = strings.EqualFold(d.Type, "blocking")
	if command.Type == ExecuteSnapshot && len(command.Tables) == 0 {
		faults.Add("data.data-collections", `list the tables to copy, like ["public.orders"] or ["public\\..*"]`)
	}
	if !command.Blocking && d.Type != "" && !strings.EqualFold(d.Type, "incremental") {
		faults.Add("data.type", "choose incremental or blocking")
	}
	if d.OldCondition != "" {
		command.Conditions = append(command.Conditions, Condition{".*", d.OldCondition})
	}
	for i := range command.Conditions {
		condition := &command.Conditions[i]
		condition.Filter = wholeSelect.ReplaceAllString(condition.Filter, "")
		at := fmt.Sprintf("data.additional-conditions[%d]", i)
		faults.Check(at+".filter", syntax.CheckCondition(condition.Filter))
		if condition.Table == "" {
			faults.Add(at+".data-collection", "name the table that it is for")
		}
	}
	if len(command.Tables)+len(command.Conditions) > MaxTables {
		faults.Add("data.data-collections", "list at most %d", MaxTables)
	}
	return command, faults.Err()
}

// wholeSelect is what precedes the condition in the filter of Debezium's blocking snapshot.
// In it, \x60 is a backtick.
var wholeSelect = regexp.MustCompile(`(?is)^\s*select\s+\*\s+from\s+(?:"[^"]*"|\x60[^\x60]*\x60|[^\s"])+\s+where\s`)

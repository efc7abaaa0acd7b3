package pipeline

import (
	"encoding/json"
	"slices"
	"strings"
	"sync"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/checkpoint"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/emit"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/tenants"
)

// mailbox holds what the pipeline's owner has to say to it.
type mailbox struct {
	mu           sync.Mutex
	commands     []connectors.Command
	acknowledged int64
}

// Submit replaces the commands that wait, which come by rising Serial. The pipeline carries out each once, even across
// restarts, and Status.LastCommand says how far it is. It may be called from any goroutine.
func (p *Pipeline) Submit(commands ...connectors.Command) {
	p.mailbox.mu.Lock()
	defer p.mailbox.mu.Unlock()
	p.mailbox.commands = commands
}

// Acknowledge lets the pipeline forget its notifications up to a serial. It may be called from any goroutine.
func (p *Pipeline) Acknowledge(serial int64) {
	p.mailbox.mu.Lock()
	defer p.mailbox.mu.Unlock()
	p.mailbox.acknowledged = serial
}

// since returns the commands after a serial, and the serial of the last notification that has been acknowledged.
func (m *mailbox) since(serial int64) (commands []connectors.Command, acknowledged int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	isDone := func(command connectors.Command) bool { return command.Serial <= serial }
	return slices.DeleteFunc(slices.Clone(m.commands), isDone), m.acknowledged
}

// carryOut carries out a command that came at a position.
func carryOut(e *emit.Emitter, command connectors.Command, position event.Position) {
	cp := e.Checkpoint
	switch command.Type {
	case connectors.ExecuteSnapshot:
		e.Planner.ExecuteSnapshot(command)
	case connectors.StopSnapshot:
		e.Planner.StopSnapshot(command)
	case connectors.PauseSnapshot, connectors.ResumeSnapshot:
		e.Planner.PauseSnapshots(command.Type == connectors.PauseSnapshot)
	case connectors.Log:
		cp.Notifyf(tenants.SignalLogged, "%s", strings.ReplaceAll(command.Message, "{}", position.String()))
	case connectors.RefreshSchemas:
		for _, t := range cp.Select(func(t *checkpoint.Table) bool { return t.Divergence < source.Dropped }) {
			e.PublishSchema(t, nil, position)
		}
	case connectors.Drain:
		drain := &command.DrainRequest
		if command.Cancel {
			drain = nil
		}
		cp.EditSetup(func(s *checkpoint.Setup) { s.Drain = drain })
	case connectors.Accept:
		accept(e, command.Tables)
	case connectors.Verify:
		cp.EditSetup(func(s *checkpoint.Setup) { s.Verifications = append(s.Verifications, command) })
	}
}

// accept takes the selected tables' topics as they are, or releases the held columns of those that are listed.
// Keeping rows and revealing a column are two decisions, so no one request makes both for a table.
func accept(e *emit.Emitter, patterns []string) {
	for _, t := range e.Planner.Selected(patterns) {
		switch {
		case t.DivergenceReason != "" && t.Snapshot == nil:
			e.Planner.Accept(t.Topic)
		case len(patterns) > 0:
			e.ReleaseHeldColumns(t)
		}
	}
}

// takeSignal carries out a new row of the signal table. As in Debezium, its columns go by their position.
func takeSignal(e *emit.Emitter, change *event.Change) {
	const idColumn, typeColumn, dataColumn = 0, 1, 2
	text := func(column int) string {
		if column < len(change.After) && change.After[column].Form == event.Scalar {
			return string(change.After[column].Text)
		}
		return ""
	}
	data, _ := json.Marshal(text(dataColumn)) // A string cannot fail.
	signal := connectors.Signal{ID: text(idColumn), Type: connectors.SignalType(text(typeColumn)), Data: data}
	command, err := signal.Command(e.Policy.Resolved.Spec.Syntax())
	if err != nil {
		e.Planner.Refuse(command, "%s", err)
		return
	}
	carryOut(e, command, change.At())
}

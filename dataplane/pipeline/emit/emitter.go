// Package emit turns changes into records in a buffer, and keeps the checkpoint that will be true of them.
package emit

import (
	"errors"
	"fmt"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/buffer"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/checkpoint"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/plan"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/tenants"
)

// ErrBadRecord is the cause of an error at a change that cannot be sent. Only another spec or limit can help.
var ErrBadRecord = errors.New("a record cannot be sent")

// Emitter is the reader's side of the buffer.
//
// It owns the working checkpoint: the one that will be true once all that has been added to the buffer is committed.
// Whoever adds records changes that checkpoint to match, and the two are then marked together. So a snapshot's
// cursor, a schema change or a notification takes effect exactly when the records around it do.
//
// That holds only if one goroutine does both. So only the goroutine that reads the stream has the Emitter. Work in
// the background never keeps it: such work hands in a schedule.Task, which is given the Emitter when it runs.
type Emitter struct {
	Checkpoint *checkpoint.Checkpoint
	// Planner changes Checkpoint.
	Planner *plan.Planner
	Policy  *plan.Policy
	Dialect source.Dialect
	Format  format.Options

	buffer   *buffer.Buffer
	metadata map[connectors.MetadataKind]*format.MetadataEncoder
	routes   map[event.TableID]*Route
	// full says that WaitForRoom must wait before the next change.
	full bool
	// messageRefusedAt is when the tenant was last told of a message that could not be sent.
	messageRefusedAt time.Time
}

// New returns an emitter that goes on from a checkpoint. It may wait for a schema registry.
func New(
	from checkpoint.Checkpoint, policy *plan.Policy, dialect source.Dialect, options format.Options, out *buffer.Buffer,
) (*Emitter, error) {
	e := &Emitter{
		Checkpoint: &from,
		Planner:    plan.New(policy, &from),
		Policy:     policy,
		Dialect:    dialect,
		Format:     options,
		buffer:     out,
		metadata:   map[connectors.MetadataKind]*format.MetadataEncoder{},
		routes:     map[event.TableID]*Route{},
	}
	for kind, topic := range policy.Resolved.MetadataTopics {
		encoder, err := format.NewMetadataEncoder(options, kind, topic)
		if err != nil {
			return nil, fmt.Errorf("register %s schemas: %w", kind, err)
		}
		e.metadata[kind] = encoder
	}
	for _, t := range from.Tables() {
		e.routes[t.ID] = &Route{Table: t, version: from.TablesVersion()}
	}
	return e, nil
}

// Mark says that the records so far may be committed with the working checkpoint.
func (e *Emitter) Mark(urgency buffer.Urgency) { e.buffer.Mark(*e.Checkpoint, urgency) }

// Buffer returns the buffer, for those who mark it with another checkpoint or draw on its memory.
func (e *Emitter) Buffer() *buffer.Buffer { return e.buffer }

// WaitForRoom must follow every change. It waits while the buffer is full, and may then mark it with the checkpoint
// that here returns, which must be true of all that has been sent.
func (e *Emitter) WaitForRoom(here func() checkpoint.Checkpoint) error {
	if !e.full {
		return nil
	}
	e.full = false
	return e.buffer.WaitForRoom(here)
}

// Current returns the working checkpoint. It serves WaitForRoom between two transactions.
func (e *Emitter) Current() checkpoint.Checkpoint { return *e.Checkpoint }

// Send sends a change of the shape that a route is prepared for.
func (e *Emitter) Send(r *Route, change *event.Change) error {
	return e.SendProjected(r, r.Projection.Apply(change))
}

// SendSnapshotted sends a change that belongs to no transaction, and gives it its serial.
func (e *Emitter) SendSnapshotted(r *Route, change *event.Change) error {
	if change.Op == event.Truncate && !e.Policy.Routing(r.Table).Truncates {
		e.Checkpoint.Notifyf(tenants.ConnectorGap, "The snapshot of %s sends every row anew, but its transforms leave "+
			"no way to take back what was sent before. Have its consumers start from empty.", r.Table.Name)
		return nil
	}
	change.Serial = e.NextSerial()
	return e.Send(r, change)
}

// NextSerial returns the number of one more record that has no place in the source's log.
func (e *Emitter) NextSerial() uint64 {
	e.Checkpoint.Serial++
	return e.Checkpoint.Serial
}

// TrySend adds the records of a change that the route's projection has been applied to.
// If the change is at fault, it adds none, and returns a format.Refusal.
func (e *Emitter) TrySend(r *Route, projected *event.Change) (err error) {
	e.full, err = e.buffer.Add(r.Encoder, projected)
	if err == nil && r.OnSent != nil {
		r.OnSent(projected)
	}
	return err
}

// TrySendRemoval is TrySend for the delete of a key that a topic has and its table lacks.
func (e *Emitter) TrySendRemoval(r *Route, deletion *event.Change, orphan format.Orphan) (err error) {
	e.full, err = e.buffer.AddUnlocked(deletion.Time, func(records *format.Batch) error {
		return r.Encoder.AppendRemoval(records, deletion, orphan, deletion.Time)
	})
	if err == nil && r.OnRemoved != nil {
		r.OnRemoved(orphan.Key)
	}
	return err
}

// SendProjected is TrySend that has a dead letter stand for a refused change, if the spec allows that.
func (e *Emitter) SendProjected(r *Route, projected *event.Change) error {
	err := e.TrySend(r, projected)
	if err == nil {
		return nil
	}
	refusal, refused := errors.AsType[*format.Refusal](err)
	if !refused {
		return err
	}
	r.DeadLetters++
	letter := e.Format.DeadLetter(projected, r.Table.Topic, refusal)
	if err := e.sendDeadLetter(letter, fmt.Sprint("A change to ", r.Table.Name), refusal, &r.refusedAt); err != nil {
		return err
	}
	return e.removeOldKey(r, projected)
}

// removeOldKey deletes the key that a refused change has taken from its row, which the key alone is enough for.
func (e *Emitter) removeOldKey(r *Route, refused *event.Change) error {
	if refused.Before == nil || len(refused.Table.Key) == 0 {
		return nil
	}
	if refused.After != nil && r.Encoder.SameKey(refused.Before, refused.After) {
		return nil
	}
	removal := *refused
	removal.Op = event.Delete
	removal.WholeBefore = false
	removal.Before = make(event.Row, len(refused.Before))
	removal.After = nil
	for _, i := range refused.Table.Key {
		removal.Before[i] = refused.Before[i]
	}
	// If even the key is refused, it was never in the topic.
	if err := e.TrySend(r, &removal); !format.IsRefusal(err) {
		return err
	}
	return nil
}

// sendDeadLetter sends a letter in place of what was refused, or without a topic for it, returns the error that stops
// the stream. It notifies the tenant unless that was last done, at notifiedAt, within a minute.
func (e *Emitter) sendDeadLetter(
	letter format.MetadataRecord, what string, refusal *format.Refusal, notifiedAt *time.Time,
) error {
	letters := e.metadata[connectors.DeadLetters]
	if letters == nil {
		err := connectors.Block("%s cannot be sent: %s. Have any such limit raised, leave the column out or mend the "+
			"transform, or set onBadRecord to dead-letter; the stream then goes on from this change.", what, refusal.Reason)
		if !refusal.Passing {
			err.Cause = ErrBadRecord
		}
		if refusal.Key != nil {
			err.RowData = fmt.Sprintf("The row's key is %.200s.", refusal.Key)
		}
		return err
	}

	e.SendMetadata(connectors.DeadLetters, letter)
	if time.Since(*notifiedAt) > time.Minute {
		*notifiedAt = time.Now()
		e.Checkpoint.Notifyf(tenants.RecordDeadLettered,
			"%s could not be sent: %s. The topic %s names it, and any that follow.", what, refusal.Reason, letters.Topic.Name)
	}
	return nil
}

// SendMetadata sends a record to a metadata topic. It does nothing if the spec does not ask for that topic.
func (e *Emitter) SendMetadata(kind connectors.MetadataKind, record format.MetadataRecord) {
	encoder := e.metadata[kind]
	if encoder == nil {
		return
	}
	e.full, _ = e.buffer.AddUnlocked(time.Now(), func(records *format.Batch) error {
		records.AppendMetadata(encoder.Topic, encoder.Encode(record))
		return nil
	})
}

// SendMessage sends what an application has written to the log, or a dead letter if it is too large.
func (e *Emitter) SendMessage(m *event.Message) error {
	encoder, limit := e.metadata[connectors.Messages], e.Format.MaxRecordBytes
	size := len(m.Content) + len(m.Prefix)
	if size <= limit {
		record := e.Format.Message(m, time.Now())
		encoded := encoder.Encode(record)
		size = len(encoded.Key) + len(encoded.Value)
		if size <= limit {
			e.SendMetadata(connectors.Messages, record)
			return nil
		}
	}

	refused := m.Change
	refused.Table = &event.Table{}
	refused.Op = 'm'
	refusal := format.TooLarge(size, limit)
	letter := e.Format.DeadLetter(&refused, encoder.Topic.Name, refusal)
	return e.sendDeadLetter(letter, fmt.Sprint("The message at ", refused.At()), refusal, &e.messageRefusedAt)
}

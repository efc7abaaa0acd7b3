package pipeline

import (
	"fmt"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/format"
)

func (f *follower) Message(m *event.Message) error {
	if !f.inTransaction {
		end := pglogrepl.LSN(m.Position.LSN)
		if end > f.cp.LSN && end <= f.until && !f.awaited && !f.sentBefore(&m.Change) {
			if err := f.sendMessage(m); err != nil {
				return err
			}
		}
		if err := f.reach(end, eventually); err != nil {
			return err
		}
		return f.relieve(f.current)
	}

	if !f.admitted {
		if err := f.admit(); err != nil {
			return err
		}
	}
	f.latest = m.Position
	if f.replayed || !f.isNew(m.Position) || f.sentBefore(&m.Change) {
		return nil
	}
	if err := f.sendMessage(m); err != nil {
		return err
	}
	return f.relieve(f.splitHere)
}

func (f *follower) sendMessage(m *event.Message) error {
	m.Previous = uint64(f.cp.LSN)
	size := len(m.Content) + len(m.Prefix)
	if size <= f.options.MaxRecordBytes {
		record := format.Message(f.options, m, time.Now())
		wrapped := f.sides[connectors.Messages].Encode(record)
		if size = len(wrapped.Key) + len(wrapped.Value); size <= f.options.MaxRecordBytes {
			f.sendSide(connectors.Messages, record)
			return nil
		}
	}
	refusal := format.TooLarge(size, f.options.MaxRecordBytes)
	m.Table, m.Op = &event.Table{}, 'm'
	return f.deadLetter(format.DeadLetter(&m.Change, f.sides[connectors.Messages].Topic.Name, refusal), fmt.Sprint("The message at ", pglogrepl.LSN(m.Position.LSN)), refusal, &f.messageRefusedAt)
}

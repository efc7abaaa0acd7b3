package memory

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source"
)

// log is the source.Log. Like a MySQL binlog, it is read from wherever the reader asks, and may expire unread.
type log connection

func (l log) Start(context.Context) (source.Offset, error) {
	now, err := l.db.look()
	return source.Offset{Position: positionAt(now.visible), State: state{}}, err
}

func (log) Resume(context.Context, source.Offset) (source.State, error) { return nil, nil }

func (l log) CheckPosition(_ context.Context, from source.Offset) error {
	now, err := l.db.look()
	if err != nil {
		return err
	}
	return now.requireLog(entriesBefore(from.Position))
}

func (m moment) requireLog(from int) error {
	if from < m.lost {
		return connectors.Gap("The log has expired before it was read.")
	}
	return nil
}

func (log) CheckCapture(context.Context, source.State) error { return nil }

func (l log) Measure(context.Context) (source.Backlog, error) {
	now, err := l.db.look()
	reading := connectors.SlotReading{WAL: connectors.WAL{MeasuredAt: time.Now()}}
	return source.Backlog{Reading: reading, End: positionAt(len(now.log))}, err
}

func (log) Inspect(context.Context) error { return nil }

func (log) Tidy(context.Context) {}

func (l log) Open(_ context.Context, request source.StreamRequest) (source.Stream, error) {
	s := &stream{db: l.db, captured: []event.TableID{l.signalTable}, nudged: make(chan struct{}, 1)}
	for _, t := range request.Tables {
		s.captured = append(s.captured, t.ID)
	}
	s.next.Store(int64(entriesBefore(request.From.Position)))
	return s, nil
}

// stream is the source.Stream.
type stream struct {
	db       *Database
	captured []event.TableID
	nudged   chan struct{}
	// next is the entry of the log that is being read or waited for. at is the change at hand.
	next atomic.Int64
	at   origin
}

// origin is the event.Origin: an entry of the log, and a change's index in it.
type origin struct {
	entry, index int
}

func (o *origin) At() event.Position { return positionAt(o.entry) }

func (s *stream) Read(ctx context.Context, consumer source.Consumer) error {
	// A real source, too, tells its position now and then.
	const keepalive = 2 * time.Second
	// The stream may have been asked to end just where it begins.
	if err := consumer.Handler.Reached(s.ReadUpTo(), source.Busy); err != nil {
		return err
	}
	for {
		now, err := s.db.look()
		if err != nil {
			return err
		}
		if err := s.catchUp(now, consumer); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-now.changed:
		case <-s.nudged:
		case <-time.After(keepalive):
		}
	}
}

func (s *stream) catchUp(now moment, consumer source.Consumer) error {
	if err := now.requireLog(int(s.next.Load())); err != nil {
		return err
	}
	for entry := int(s.next.Load()); entry < len(now.log); entry++ {
		if err := s.send(entry, now.log[entry], consumer); err != nil {
			return err
		}
		s.next.Add(1)
		if err := consumer.Handler.Reached(s.ReadUpTo(), source.Busy); err != nil {
			return err
		}
	}
	return consumer.Handler.Reached(s.ReadUpTo(), source.Idle)
}

func (s *stream) send(entry int, tx transaction, consumer source.Consumer) error {
	delivered := consumer.Checkpoint.Offset().State.(state).Split
	for index, change := range tx.changes {
		if !slices.Contains(s.captured, change.Table.ID) {
			continue
		}
		s.at = origin{entry: entry, index: index}
		change.Position = positionAt(entry)
		change.Origin = &s.at
		change.Time = tx.time
		if index < delivered {
			consumer.Handler.Repeat(&change)
		} else if err := consumer.Handler.Change(&change); err != nil {
			return err
		}
	}
	consumer.Handler.Commit()
	consumer.Checkpoint.SetState(state{Streamed: entry + 1})
	return nil
}

func (s *stream) Split(_ source.State, cut source.Cut) source.State {
	split := state{Streamed: s.at.entry + 1, Split: s.at.index}
	if cut == source.AfterChange {
		split.Split++
	}
	return split
}

func (s *stream) Confirm(position event.Position) {
	s.db.mu.Lock()
	defer s.db.mu.Unlock()
	s.db.confirmed = entriesBefore(position)
}

func (s *stream) Nudge() {
	select {
	case s.nudged <- struct{}{}:
	default:
	}
}

func (s *stream) ReadUpTo() event.Position { return positionAt(int(s.next.Load())) }

func (*stream) Close() {}

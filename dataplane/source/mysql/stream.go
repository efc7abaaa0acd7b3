package mysql

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/connection"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/binlog"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/gtid"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/mydb"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/rows"
)

// stream is the source.Stream. It reads the binlog's events, and keeps the position. A transaction's own events are
// dealt with in transaction.go.
type stream struct {
	connector *connector
	consumer  source.Consumer
	// dump is replaced when the stream connects again.
	dump atomic.Pointer[mydb.Dump]

	parser       binlog.Parser
	decompressor *binlog.Decompressor
	// hasBegun says that the server has accepted the request, and described a file.
	hasBegun bool
	history  history

	// position precedes the transaction under way, and read publishes it to other goroutines.
	position *position
	read     atomic.Pointer[position]
	// state is true of the position.
	state state

	tx       transaction
	tables   *watchList
	prepared preparedTransactions
	delivery delivery
}

func newStream(c *connector, server rows.Server, request source.StreamRequest) *stream {
	s := &stream{
		connector:    c,
		decompressor: binlog.NewDecompressor(c.config.ReserveMessage),
		position:     &position{set: nativeOf(request.From.Position).set},
		state:        stateOf(request.From.State),
		tables:       newWatchList(c, request.Tables),
	}
	s.read.Store(s.position)
	s.tx.held = newHeldEvents(c.config.ReserveMessage)
	s.delivery = delivery{
		connector: c, server: server, tables: s.tables, decompressor: binlog.NewDecompressor(c.config.ReserveMessage),
	}
	return s
}

// connect asks the server for all that follows the position.
func (s *stream) connect(ctx context.Context) error {
	db := s.connector.db
	purged, err := mydb.Read(ctx, db, func(ctx context.Context, conn *mydb.Conn) (gtid.Set, error) {
		return readPurged(ctx, conn, s.position.set)
	})
	if err != nil {
		return err
	}
	s.history = newHistory(s.position.set, s.state, purged)
	s.state.Prepared = s.history.prepared
	dump, err := db.OpenDump(ctx, s.connector.replica(), s.history.replayFrom)
	if err != nil {
		return mydb.Explain(err)
	}
	s.dump.Store(dump)
	return nil
}

// reconnect forgets all that has been read beyond the position, none of which may have been delivered.
func (s *stream) reconnect(ctx context.Context) error {
	s.dump.Load().Close()
	s.prepared.close()
	s.prepared = nil
	s.parser = binlog.Parser{}
	s.hasBegun = false
	s.tx.isUnderWay = false
	if err := s.tx.held.clear(); err != nil {
		return err
	}
	if err := s.connect(ctx); err != nil {
		return err
	}
	// If ctx has just ended, that has disconnected only the old dump.
	return ctx.Err()
}

func (s *stream) Read(ctx context.Context, consumer source.Consumer) error {
	defer context.AfterFunc(ctx, func() { s.dump.Load().Disconnect() })()
	s.consumer = consumer
	s.delivery.ctx = ctx
	s.delivery.consumer = consumer
	err := s.advance(s.position)
	for err == nil {
		err = s.readEvent()
		// The pipeline may hold the stream up in order to heal a table, and would have to begin that again.
		if errors.Is(err, mydb.ErrStalled) && (!s.tx.isUnderWay || !s.tx.isSending) {
			err = s.reconnect(ctx)
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return explainContent(err)
}

// readEvent deals with one event, or returns once the stream has been nudged.
func (s *stream) readEvent() error {
	if !s.tx.isUnderWay && s.dump.Load().IsDrained() {
		if err := s.consumer.Handler.Reached(event.PositionAt(s.position), source.Idle); err != nil {
			return err
		}
		hasMore, err := s.dump.Load().Await()
		if !hasMore {
			return s.explainFailure(err)
		}
	}
	raw, err := s.dump.Load().Next()
	if errors.Is(err, mydb.ErrTooLarge) {
		return s.skipLargeEvent(raw)
	}
	if err != nil {
		return s.explainFailure(err)
	}
	e, err := s.parser.Parse(raw)
	if err != nil {
		return err
	}
	return s.dispatch(&e)
}

func (s *stream) dispatch(e *binlog.Event) error {
	switch e.Type {
	case binlog.GTID, binlog.TaggedGTID, binlog.MariaDBGTID:
		return s.begin(e)
	case binlog.AnonymousGTID:
		return errNoGTID
	case binlog.FormatDescription:
		s.hasBegun = true
		return nil
	case binlog.Rotate:
		return s.rotate(e)
	case binlog.Heartbeat:
		if s.tx.isUnderWay || string(e.Body) != s.position.file {
			return nil
		}
		return s.pass(e)
	case binlog.TransactionPayload:
		return s.unpack(e)
	default:
		return s.collect(e)
	}
}

// unpack reads a compressed transaction, which may take long without a word from the server.
func (s *stream) unpack(payload *binlog.Event) error {
	err := s.decompressor.EachInPayload(payload, func(e *binlog.Event) error {
		if err := s.delivery.ctx.Err(); err != nil {
			return err
		}
		return s.collect(e)
	})
	if errors.Is(err, binlog.ErrTooLarge) {
		return s.skipLarge(payload)
	}
	return err
}

func (s *stream) rotate(e *binlog.Event) error {
	file, err := binlog.ParseRotate(e.Body)
	if err != nil || file == s.position.file {
		return err
	}
	// A server that crashes in the middle of a transaction begins a new file. It gives that GTID out again.
	if s.tx.isUnderWay {
		s.doubtRolledBack()
		s.tx.isUnderWay = false
		if err := s.tx.held.clear(); err != nil {
			return err
		}
	}
	return s.advance(&position{set: s.position.set, at: mydb.CoordinateIn(file, 0), file: file})
}

// after returns the position that follows an event, for the same transactions.
//
// An event's offset wraps at 4 GiB, and is then too low. That only delays whoever waits for it until the next file,
// which begins right after so large a transaction.
func (s *stream) after(e *binlog.Event) *position {
	next := *s.position
	next.at.Offset = max(next.at.Offset, uint64(e.End))
	return &next
}

// pass moves past an event that is between two transactions.
func (s *stream) pass(e *binlog.Event) error { return s.advance(s.after(e)) }

// advance gives the pipeline a position, with the state that is true of it.
func (s *stream) advance(to *position) error {
	s.position = to
	s.read.Store(to)
	s.state.streamed = to
	s.consumer.Checkpoint.SetState(new(s.state))
	return s.consumer.Handler.Reached(event.PositionAt(to), source.Busy)
}

// skipLargeEvent takes the beginning of one that is too large to read.
func (s *stream) skipLargeEvent(beginning []byte) error {
	e, err := binlog.ParseHeader(beginning)
	if err != nil || e.IsIgnorable() {
		return err
	}
	return s.skipLarge(&e)
}

// skipLarge doubts the tables that an event may have changed, so that it holds up no other.
func (s *stream) skipLarge(e *binlog.Event) error {
	why := fmt.Sprintf("the binlog has a row or a transaction of over %d MiB in one piece", connection.MaxMessageBytes>>20)
	if !s.tx.isUnderWay {
		return binlog.ErrMalformed
	}
	if rows.IsRowsEvent(byte(e.Type)) {
		changes, err := rows.ParseEvent(byte(e.Type), e.Body)
		if table := s.tables.byNumber[changes.TableID]; table != nil && !s.tx.isReplayed {
			s.delivery.loseWithDescendants(table, why)
		}
		return err
	}
	if !s.tx.isReplayed {
		s.delivery.loseAll(why)
	}
	if s.tx.IsOpen && e.Type != binlog.TransactionPayload {
		return nil
	}
	return s.end(e, rolledBack)
}

func (s *stream) Split(current source.State, cut source.Cut) source.State {
	next := stateOf(current)
	next.Split = s.delivery.split(cut)
	return &next
}

// Confirm has nothing to tell the server, which purges its binlog by age alone.
func (*stream) Confirm(event.Position) {}

func (s *stream) Nudge() { s.dump.Load().Interrupt() }

func (s *stream) ReadUpTo() event.Position { return event.PositionAt(s.read.Load()) }

func (s *stream) Close() {
	s.dump.Load().Close()
	s.tx.held.close()
	s.prepared.close()
	s.decompressor.Close()
	s.delivery.decompressor.Close()
}

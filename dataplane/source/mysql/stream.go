package mysql

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/headgate-cdc/headgate/connectors"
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
	dump      *mydb.Dump
	consumer  source.Consumer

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

func newStream(c *connector, server rows.Server, request source.StreamRequest, purged gtid.Set) *stream {
	s := &stream{
		connector:    c,
		decompressor: binlog.NewDecompressor(c.config.ReserveMessage),
		position:     &position{set: nativeOf(request.From.Position).set},
		state:        stateOf(request.From.State),
		tables:       newWatchList(c, request.Tables),
	}
	s.history = newHistory(s.position.set, s.state, purged)
	s.state.Prepared = s.history.prepared
	s.read.Store(s.position)
	s.tx.held = newHeldEvents(c.config.ReserveMessage)
	s.delivery = delivery{
		connector: c, server: server, tables: s.tables, decompressor: binlog.NewDecompressor(c.config.ReserveMessage),
	}
	return s
}

func (s *stream) Read(ctx context.Context, consumer source.Consumer) error {
	defer context.AfterFunc(ctx, s.dump.Disconnect)()
	s.consumer = consumer
	s.delivery.ctx = ctx
	s.delivery.consumer = consumer
	err := s.advance(s.position)
	for err == nil {
		err = s.readEvent()
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return explainContent(err)
}

// readEvent deals with one event, or returns once the stream has been nudged.
func (s *stream) readEvent() error {
	if !s.tx.isUnderWay && s.dump.IsDrained() {
		if err := s.consumer.Handler.Reached(event.PositionAt(s.position), source.Idle); err != nil {
			return err
		}
		hasMore, err := s.dump.Await()
		if !hasMore {
			return s.explainFailure(err)
		}
	}
	raw, err := s.dump.Next()
	if errors.Is(err, mydb.ErrTooLarge) {
		return s.skipLarge(raw)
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
		return connectors.Gap("The source's binlog has a transaction without a GTID. Set gtid_mode to ON.")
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
		return s.decompressor.EachInPayload(e, s.collect)
	default:
		return s.collect(e)
	}
}

func (s *stream) rotate(e *binlog.Event) error {
	file, err := binlog.ParseRotate(e.Body)
	if err != nil || file == s.position.file {
		return err
	}
	// A server that crashes in the middle of a transaction begins a new file, and has not committed it.
	if s.tx.isUnderWay {
		if err := s.end(e, rolledBack); err != nil {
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

// skipLarge takes the beginning of an event that is too large to read, which is no harm if it is another table's.
func (s *stream) skipLarge(beginning []byte) error {
	s.tx.takeover.next++
	e, err := binlog.ParseHeader(beginning)
	if err != nil || e.IsIgnorable() {
		return err
	}
	if rows.IsRowsEvent(byte(e.Type)) {
		changes, err := rows.ParseEvent(byte(e.Type), e.Body)
		if err != nil || s.tables.byNumber[changes.TableID] == nil {
			return err
		}
	}
	return binlog.ErrTooLarge
}

// mariaDBSameID is MariaDB's error for a reader that another has replaced.
const mariaDBSameID = 4052

// explainFailure takes an error of the connection, or nil.
func (s *stream) explainFailure(err error) error {
	refusal, isRefusal := errors.AsType[*mydb.ServerError](err)
	switch {
	case !isRefusal:
	case refusal.Code == mariaDBSameID:
		return connectors.Retry("Another reader of the source's binlog has the server id %d, and has taken Headgate's "+
			"place. Give this connector another, by ?server_id= in source.url.", s.connector.replica().ServerID)
	case refusal.Code == mysql.ER_MASTER_FATAL_ERROR_READING_BINLOG && !s.hasBegun:
		return connectors.Gap("The source cannot send its binlog from where Headgate stopped. It says: %.500s",
			refusal.Message)
	}
	return mydb.Explain(err)
}

// explainContent puts into a tenant's words what was wrong with an event. It returns any other error as it is.
func explainContent(err error) error {
	switch {
	case errors.Is(err, binlog.ErrTooLarge):
		return connectors.Block("The source's binlog has a row or a compressed transaction of over %d MiB, which cannot "+
			"be read. Take its table out of the spec, or delete the connector and make it again.",
			connection.MaxMessageBytes>>20).Because(err)
	case errors.Is(err, binlog.ErrChecksum), errors.Is(err, binlog.ErrMalformed), errors.Is(err, rows.ErrMalformed):
		return connectors.Retry("The source has sent a damaged binlog event. Headgate asks for it again.").Because(err)
	default:
		return err
	}
}

func (s *stream) Split(current source.State, cut source.Cut) source.State {
	next := stateOf(current)
	next.Split = s.delivery.split(cut)
	return &next
}

// Confirm has nothing to tell the server, which purges its binlog by age alone.
func (*stream) Confirm(event.Position) {}

func (s *stream) Nudge() { s.dump.Interrupt() }

func (s *stream) ReadUpTo() event.Position { return event.PositionAt(s.read.Load()) }

func (s *stream) Close() {
	s.dump.Close()
	s.tx.held.close()
	s.prepared.close()
	s.decompressor.Close()
	s.delivery.decompressor.Close()
}

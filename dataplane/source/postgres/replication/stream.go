package replication

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
)

const statusInterval = 2 * time.Second

// Stream is an open replication slot. It sends status updates by itself, so the server keeps the
// connection while a Handler blocks.
type Stream struct {
	reader Reader
	conn   *pgconn.PgConn
	socket *socket

	confirmed atomic.Uint64
	reached   atomic.Uint64
	statusDue chan struct{}
	nudged    atomic.Bool
	closing   chan struct{}
	reporter  sync.WaitGroup
}

// OpenStream takes the slot from any session that has it, and streams from the slot's own position. Asking for a later
// one would hide that the source has been restored. accept can refuse the server that answers, by returning an error.
func (r Reader) OpenStream(ctx context.Context, messages bool, accept func(pgdb.Server) error) (*Stream, error) {
	ctx, cancel := context.WithTimeout(ctx, silenceLimit/2)
	defer cancel()
	if err := r.DB.FreeSlot(ctx, r.Slot); err != nil {
		return nil, err
	}
	s := &Stream{reader: r, statusDue: make(chan struct{}, 1), closing: make(chan struct{})}
	conn, err := r.DB.Replicate(ctx, func(conn net.Conn) net.Conn {
		s.socket = &socket{Conn: conn}
		return s.socket
	})
	if err != nil {
		return nil, err
	}
	s.conn = conn
	if err := s.start(ctx, messages, accept); err != nil {
		pgdb.CloseConn(conn)
		return nil, err
	}
	s.socket.streaming.Store(true)
	s.reporter.Go(s.report)
	return s, nil
}

// start checks the server, and asks it to stream.
func (s *Stream) start(ctx context.Context, messages bool, accept func(pgdb.Server) error) error {
	server, err := s.reader.DB.IdentifyOn(ctx, s.conn)
	if err != nil {
		return err
	}
	if err := accept(server); err != nil {
		return err
	}
	publication := strings.ReplaceAll(connectors.QuoteIdentifier(s.reader.Publication), "'", "''")
	options := pglogrepl.StartReplicationOptions{PluginArgs: []string{
		"proto_version '1'",
		"publication_names '" + publication + "'",
		"messages '" + strconv.FormatBool(messages) + "'",
	}}
	err = pglogrepl.StartReplication(ctx, s.conn, connectors.QuoteIdentifier(s.reader.Slot), 0, options)
	return pgdb.Explain(err)
}

// Confirm lets the server forget every transaction that commits before position. It does not block.
func (s *Stream) Confirm(position pglogrepl.LSN) {
	s.confirmed.Store(uint64(position))
	s.sendStatusSoon()
}

// Reached returns a position before which every commit has been passed to the Handler. Any goroutine may call it.
func (s *Stream) Reached() pglogrepl.LSN { return pglogrepl.LSN(s.reached.Load()) }

// Nudge has the server tell its position, so that an idle Handler is called. It does not block.
func (s *Stream) Nudge() {
	s.nudged.Store(true)
	s.sendStatusSoon()
}

// Close sends a last status and disconnects. Read must have returned.
func (s *Stream) Close() {
	close(s.closing)
	s.reporter.Wait()
	pgdb.CloseConn(s.conn)
}

func (s *Stream) sendStatusSoon() {
	select {
	case s.statusDue <- struct{}{}:
	default:
	}
}

// report sends status updates until the stream closes, and then a last one.
func (s *Stream) report() {
	ticker := time.NewTicker(statusInterval)
	defer ticker.Stop()
	for last := false; !last; {
		wantReply := false
		select {
		case <-ticker.C:
			wantReply = true
		case <-s.statusDue:
		case <-s.closing:
			last = true
		}
		// One position serves as written, flushed and applied: pglogrepl would pass off a written
		// position as flushed while the flushed one is zero. Zero confirms nothing.
		status := pglogrepl.StandbyStatusUpdate{
			WALWritePosition: pglogrepl.LSN(s.confirmed.Load()),
			ReplyRequested:   s.nudged.Swap(false) || wantReply,
		}
		_ = s.socket.SetWriteDeadline(time.Now().Add(5 * statusInterval))
		if pglogrepl.SendStandbyStatusUpdate(context.Background(), s.conn, status) != nil {
			s.socket.interrupt()
			return
		}
	}
}

// Read passes the stream to handler until either fails or ctx ends. It is called once.
func (s *Stream) Read(ctx context.Context, captured map[uint32]pgdb.Capture, handler Handler) error {
	defer context.AfterFunc(ctx, s.socket.interrupt)()
	d := &decoder{
		handler:   handler,
		captured:  captured,
		types:     newTypeCatalog(s.reader.DB, s.reader.DB.Catalog()),
		relations: map[uint32]*relation{},
		values:    newValueReader(s.reader.MaxRecordBytes, s.conn),
		attributes: func(ctx context.Context, table uint32) ([]pgdb.Attribute, error) {
			return pgdb.Attributes(ctx, s.reader.DB.Catalog(), s.reader.Publication, table)
		},
	}
	for {
		message, err := s.conn.Frontend().Receive()
		if err != nil {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			return pgdb.Explain(fmt.Errorf("receive from stream: %w", err))
		}
		switch message := message.(type) {
		case *pgproto3.CopyData:
			err = s.dispatch(ctx, d, message.Data)
		case *pgproto3.ErrorResponse:
			err = explainStreamError(message)
		case *pgproto3.NoticeResponse:
			// Where earlier versions fail on a missing publication, PostgreSQL 18 warns and skips the changes.
			if message.Code == pgerrcode.ObjectNotInPrerequisiteState && message.Routine == "LoadPublications" {
				err = errPublicationMissing
			}
		case *pgproto3.CopyDone, *pgproto3.CommandComplete:
			err = connectors.Retry("The source is shutting down.")
		}
		if err != nil {
			return err
		}
	}
}

var errPublicationMissing = connectors.Gap(
	"The publication did not exist when some changes were made, so the source cannot send them.")

func explainStreamError(message *pgproto3.ErrorResponse) error {
	if message.Code == pgerrcode.UndefinedObject && message.Routine == "get_publication_oid" {
		return errPublicationMissing
	}
	return pgdb.Explain(pgconn.ErrorResponseToPgError(message))
}

// dispatch handles one message of the replication protocol, which is either WAL data or a keepalive.
func (s *Stream) dispatch(ctx context.Context, d *decoder, data []byte) error {
	if len(data) > 0 && data[0] == pglogrepl.XLogDataByteID {
		xlog, err := pglogrepl.ParseXLogData(data[1:])
		if err != nil {
			return errMalformed
		}
		err = d.decode(ctx, xlog.WALStart, xlog.WALData)
		if err == nil && !d.inTransaction {
			s.reached.Store(uint64(xlog.WALStart))
		}
		return err
	}
	if len(data) == 0 || data[0] != pglogrepl.PrimaryKeepaliveMessageByteID {
		return errMalformed
	}
	keepalive, err := pglogrepl.ParsePrimaryKeepaliveMessage(data[1:])
	if err != nil {
		return errMalformed
	}
	if keepalive.ReplyRequested {
		s.sendStatusSoon()
	}
	if d.inTransaction {
		return nil
	}
	if err := d.handler.Progress(keepalive.ServerWALEnd, keepalive.ReplyRequested); err != nil {
		return err
	}
	s.reached.Store(uint64(keepalive.ServerWALEnd))
	return nil
}

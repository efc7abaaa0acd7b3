package mysql

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/headgate-cdc/headgate/dataplane/source/mysql/binlog"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/gtid"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/rows"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/statement"
)

// sendEarlyBytes is how much of one of MySQL's transactions is held before it is sent without waiting for its end.
// It is below what a spill.File keeps in memory.
const sendEarlyBytes = 192 << 10

// transaction is the one whose events are being read.
//
// The binlog has rows that were never committed: those of an XA transaction that is still undecided, and those that
// were rolled back in a transaction which had also done something that cannot be. So the events of the watched tables
// are held until the transaction's end. MariaDB gives no warning of a rollback. MySQL logs one only to a savepoint, so
// a large transaction that has none is sent as it comes.
type transaction struct {
	isUnderWay bool
	binlog.Start
	serverID, thread uint32
	// isReplayed says that the checkpoint has it already.
	isReplayed bool
	// digest is of its rows and their time, on MariaDB. hasContent says that it has been given any.
	digest     xxhash.Digest
	hasContent bool

	held *heldEvents
	// savepoints gives how much was held at each, by a hash of its name.
	savepoints map[uint64]int64
	// isSending says that some of it has been delivered.
	isSending bool
	takeover  takeover
}

// outcome is how a transaction ends.
type outcome int

const (
	committed outcome = iota
	rolledBack
)

func (t *transaction) identified() identified {
	if t.ID.IsDomain {
		return identified{ID: t.ID, Fingerprint: t.digest.Sum64() | 1}
	}
	return identified{ID: t.ID, Fingerprint: uint64(t.Micros) | 1}
}

// noteContent adds to the digest. A replica keeps the time of each statement and the bytes of each row.
func (t *transaction) noteContent(e *binlog.Event, content []byte) {
	if !t.hasContent {
		var seconds [4]byte
		binary.LittleEndian.PutUint32(seconds[:], e.Seconds)
		_, _ = t.digest.Write(seconds[:]) // It never fails.
		t.hasContent = true
	}
	_, _ = t.digest.Write(content)
}

func (s *stream) begin(e *binlog.Event) error {
	start, err := binlog.ParseStart(e)
	if err != nil {
		return err
	}
	if s.tx.isUnderWay {
		return fmt.Errorf("%w: the transaction %s has no end", binlog.ErrMalformed, s.tx.ID)
	}
	isReplayed := s.position.set.Contains(start.ID)
	if err := s.history.checkStart(start.ID, isReplayed); err != nil {
		return err
	}
	s.tx = transaction{isUnderWay: true, Start: start, serverID: e.ServerID, isReplayed: isReplayed, held: s.tx.held}
	s.tx.digest.Reset()
	s.tx.takeover = takeoverOf(s.state.Predecessor, e, s.position.file)
	s.tables.refresh(s.consumer.Checkpoint)
	return nil
}

// collect takes any event but those that frame transactions and files.
func (s *stream) collect(e *binlog.Event) error {
	e.SentRows = s.tx.takeover.sentRows(e)
	switch {
	case !s.tx.isUnderWay:
		if !e.IsIgnorable() && s.history.expected.ID.IsZero() {
			s.delivery.loseAll(unknownEvent(e))
		}
		return s.pass(e)
	case e.Type == binlog.TableMap:
		table, err := s.tables.noteMap(e.Body)
		if table == nil {
			return err
		}
		return s.hold(e, table.index)
	case rows.IsRowsEvent(byte(e.Type)):
		return s.collectRows(e)
	case e.Type == binlog.XID:
		return s.end(e, committed)
	case e.Type == binlog.Query, e.Type == binlog.CompressedQuery, e.Type == binlog.ExecuteLoadQuery:
		return s.collectStatement(e)
	case e.Type == binlog.XAPrepare:
		return s.prepare(e)
	case e.IsIgnorable():
		return nil
	}
	if !s.tx.isReplayed {
		s.delivery.loseAll(unknownEvent(e))
	}
	if s.tx.IsOpen {
		return nil
	}
	return s.end(e, committed)
}

func unknownEvent(e *binlog.Event) string {
	if e.Type == binlog.Incident {
		return "the server has logged an incident, by which it says that its binlog lacks changes"
	}
	return fmt.Sprintf("the binlog has an event of the type %d, which Headgate does not know", e.Type)
}

func (s *stream) collectRows(e *binlog.Event) error {
	changes, err := rows.ParseEvent(byte(e.Type), e.Body)
	if err != nil {
		return err
	}
	if s.tx.ID.IsDomain {
		content, err := inflateRows(s.delivery.decompressor, e.Type, changes.Rows)
		if errors.Is(err, binlog.ErrTooLarge) {
			return s.skipLarge(e)
		}
		if err != nil {
			return err
		}
		s.tx.noteContent(e, content)
	}
	if table := s.tables.byNumber[changes.TableID]; table != nil {
		return s.hold(e, table.index)
	}
	return nil
}

func (s *stream) collectStatement(e *binlog.Event) error {
	query, err := binlog.ParseStatement(e.Type, e.Body)
	if err != nil {
		return err
	}
	s.tx.thread = query.Thread
	// Each of MySQL's transactions has one of these, so it is spared the parser.
	if string(query.SQL) == "BEGIN" {
		s.tx.IsOpen = true
		return nil
	}
	parsed, err := s.delivery.parse(e)
	if err != nil {
		return err
	}
	switch parsed.Kind {
	case statement.Begin, statement.XAStart:
		s.tx.IsOpen = true
		s.tx.IsXA = parsed.Kind == statement.XAStart
		return nil
	case statement.Commit:
		return s.end(e, committed)
	case statement.Rollback:
		return s.end(e, rolledBack)
	case statement.Savepoint:
		return s.setSavepoint(parsed.Name)
	case statement.RollbackToSavepoint:
		return s.rollBackTo(parsed.Name)
	case statement.XACommit, statement.XARollback:
		return s.decide(e, parsed)
	case statement.Truncate:
		// A temporary table hides the table of its name from its own session.
		if e.UsesTemporaryTable() && !s.tx.isReplayed {
			s.tx.IsVoid = true
			s.delivery.suspectAll("a table was truncated that may have been a temporary one")
		}
	}

	if !s.tx.IsOpen {
		s.tx.noteContent(e, nil)
	}
	if !s.tx.IsVoid {
		if err := s.hold(e, noTable); err != nil {
			return err
		}
	}
	if s.tx.IsOpen {
		return nil
	}
	return s.end(e, committed)
}

// hold keeps an event until the transaction's end, or delivers it if that is safe and the transaction is large.
func (s *stream) hold(e *binlog.Event, table int) error {
	tx := &s.tx
	if tx.isReplayed && !slices.Contains(s.state.Prepared, tx.ID) {
		return nil
	}
	isLarge := tx.isSending || tx.held.size()+int64(len(e.Body)) > sendEarlyBytes
	if !isLarge || tx.ID.IsDomain || tx.IsXA || tx.savepoints != nil {
		return tx.held.add(e, table)
	}
	if err := s.sendHeld(tx.held, s.position.file); err != nil {
		return err
	}
	return s.delivery.deliver(e, table)
}

// sendHeld delivers some events as part of the transaction, and forgets them. file is the one that they were in.
func (s *stream) sendHeld(held *heldEvents, file string) error {
	if held.isEmpty() && s.tx.isSending {
		return nil
	}
	if !s.tx.isSending {
		s.tx.isSending = true
		if err := s.delivery.begin(&s.tx, s.position, s.state.Split); err != nil {
			return err
		}
	}
	if held.hasOverflowed {
		s.delivery.loseAll("a transaction was too large to hold until its commit")
	}
	s.delivery.origin.file = file
	return held.drain(s.delivery.deliver)
}

func (s *stream) setSavepoint(name string) error {
	// Each name is kept until the transaction's end. Applications make a new one for each nested block.
	const maxSavepoints = 1 << 18
	if s.tx.savepoints == nil {
		s.tx.savepoints = map[uint64]int64{}
	}
	if len(s.tx.savepoints) >= maxSavepoints {
		return s.tx.held.overflow()
	}
	s.tx.savepoints[xxhash.Sum64String(name)] = s.tx.held.size()
	return nil
}

// rollBackTo takes a savepoint that the binlog lacks to be from before the transaction's first change.
func (s *stream) rollBackTo(name string) error {
	size, isKnown := s.tx.savepoints[xxhash.Sum64String(name)]
	if !isKnown {
		s.doubtRolledBack()
	}
	return s.tx.held.truncate(size)
}

func (s *stream) doubtRolledBack() {
	if s.tx.isSending {
		s.delivery.loseChanged("a large transaction was rolled back after part of it had been sent")
	}
}

// end takes the transaction's last event.
func (s *stream) end(e *binlog.Event, how outcome) error {
	tx := &s.tx
	if how == rolledBack {
		s.doubtRolledBack()
		if err := tx.held.clear(); err != nil {
			return err
		}
	}
	if !tx.held.isEmpty() && !tx.isReplayed {
		if err := s.sendHeld(tx.held, s.position.file); err != nil {
			return err
		}
	}
	if tx.isSending {
		s.consumer.Handler.Commit()
	}
	tx.isUnderWay = false
	s.state.Predecessor = nil

	next := s.after(e)
	if !tx.isReplayed {
		next.set = next.set.With(tx.ID)
		if next.set.IsTooLarge() {
			return gtid.ErrTooLarge
		}
	} else if err := s.history.checkReplayed(tx.identified()); err != nil {
		return err
	}
	if !tx.isReplayed || tx.ID == s.state.Last.ID {
		s.state.Last = tx.identified()
	}
	if split := s.state.Split; split != nil && split.ID == tx.ID {
		if split.identified != tx.identified() {
			return errOtherHistory
		}
		s.state.Split = nil
	}
	return s.advance(next)
}

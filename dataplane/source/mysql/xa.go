package mysql

import (
	"slices"

	"github.com/headgate-cdc/headgate/dataplane/source/mysql/binlog"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/gtid"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/statement"
)

// An XA transaction is logged as two, each with a GTID: its rows when it is prepared, and later whether it was
// committed. The rows are held between the two, and are sent as changes of the second.

const (
	maxPrepared = 1024
	// maxPreparedBytes bounds the memory of them all. What a large one has on disk does not count.
	maxPreparedBytes = 32 << 20
)

// preparedTransaction is the first phase of one.
type preparedTransaction struct {
	id   gtid.ID
	held *heldEvents
	file string
}

// preparedTransactions has the undecided ones by name. The zero value is ready.
type preparedTransactions map[string]preparedTransaction

func (p preparedTransactions) hasRoomFor(held *heldEvents) bool {
	memory, size := held.memory(), held.size()
	for _, other := range p {
		memory += other.held.memory()
		size += other.held.size()
	}
	return len(p) < maxPrepared && memory <= maxPreparedBytes && size <= maxHeldBytes
}

func (p preparedTransactions) close() {
	for _, prepared := range p {
		prepared.held.close()
	}
}

// prepare ends the first phase. One that there is no room for is forgotten, and its commit then doubts every table.
func (s *stream) prepare(e *binlog.Event) error {
	prepare, err := binlog.ParsePrepare(e.Body)
	if err != nil {
		return err
	}
	if prepare.IsCommit {
		return s.end(e, committed)
	}
	tx := &s.tx
	isUndecided := !tx.isReplayed || slices.Contains(s.state.Prepared, tx.ID)
	if isUndecided {
		s.forgetPrepared(prepare.Name)
	}
	if isUndecided && s.prepared.hasRoomFor(tx.held) {
		if s.prepared == nil {
			s.prepared = preparedTransactions{}
		}
		s.prepared[prepare.Name] = preparedTransaction{id: tx.ID, held: tx.held, file: s.position.file}
		tx.held = newHeldEvents(s.connector.config.ReserveMessage)
		if !tx.isReplayed {
			s.state.Prepared = append(slices.Clip(s.state.Prepared), tx.ID)
		}
	}
	return s.end(e, rolledBack)
}

// decide takes the second phase.
func (s *stream) decide(e *binlog.Event, decision statement.Statement) error {
	if s.tx.isReplayed {
		return s.end(e, committed)
	}
	prepared, isKnown := s.prepared[decision.Name]
	switch {
	case decision.Kind == statement.XARollback:
	case !isKnown:
		s.delivery.suspectAll("an XA transaction was committed whose rows Headgate has not read")
	case !prepared.held.isEmpty():
		if err := s.sendHeld(prepared.held, prepared.file); err != nil {
			return err
		}
	}
	s.forgetPrepared(decision.Name)
	return s.end(e, committed)
}

func (s *stream) forgetPrepared(name string) {
	prepared, isKnown := s.prepared[name]
	if !isKnown {
		return
	}
	prepared.held.close()
	delete(s.prepared, name)
	isIt := func(id gtid.ID) bool { return id == prepared.id }
	s.state.Prepared = slices.DeleteFunc(slices.Clone(s.state.Prepared), isIt)
}

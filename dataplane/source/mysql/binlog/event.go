// Package binlog reads the framing of a binlog's events, and those events that begin and end transactions.
// Package rows reads the events that hold rows. Neither does I/O, and neither trusts its input.
package binlog

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
)

// Type is an event's.
type Type byte

// The types that are read here. Those from 160 on are MariaDB's.
const (
	Query              Type = 2
	Rotate             Type = 4
	FormatDescription  Type = 15
	XID                Type = 16
	ExecuteLoadQuery   Type = 18
	TableMap           Type = 19
	Incident           Type = 26
	Heartbeat          Type = 27
	GTID               Type = 33
	AnonymousGTID      Type = 34
	XAPrepare          Type = 38
	TransactionPayload Type = 40
	TaggedGTID         Type = 42
	MariaDBGTID        Type = 162
	CompressedQuery    Type = 165
)

// The types that say nothing of rows or transactions.
const (
	stop               Type = 3
	intVar             Type = 5
	appendBlock        Type = 9
	deleteFile         Type = 11
	randomSeed         Type = 13
	userVar            Type = 14
	beginLoadQuery     Type = 17
	ignorable          Type = 28
	rowsQuery          Type = 29
	previousGTIDs      Type = 35
	transactionContext Type = 36
	viewChange         Type = 37
	heartbeatV2        Type = 41
	annotateRows       Type = 160
	binlogCheckpoint   Type = 161
	gtidList           Type = 163
	startEncryption    Type = 164
)

// HeaderBytes is the size of every event's header.
const HeaderBytes = 19

// ErrMalformed says that an event is not as its type requires.
var ErrMalformed = errors.New("malformed binlog event")

// ErrChecksum says that an event is damaged.
var ErrChecksum = errors.New("a binlog event has a wrong checksum")

var order = binary.LittleEndian

// Event is one event. It borrows the bytes that it was read from.
type Event struct {
	Type Type
	// Seconds is when its statement began.
	Seconds  uint32
	ServerID uint32
	// Start and End are its offsets in its file. They wrap at 4 GiB, and are 0 where the server has left them out.
	Start, End uint32
	flags      uint16
	// Body has neither the header nor the checksum.
	Body []byte
	// SentRows is not in the binlog. The event's reader notes here how many of its changes somebody else has sent.
	SentRows uint32
}

// IsIgnorable reports whether the event changes nothing, by its type or by the server's own word.
func (e *Event) IsIgnorable() bool {
	const ignorableFlag = 0x80
	switch e.Type {
	case stop, intVar, appendBlock, deleteFile, randomSeed, userVar, beginLoadQuery, ignorable, rowsQuery, previousGTIDs,
		transactionContext, viewChange, heartbeatV2, annotateRows, binlogCheckpoint, gtidList, startEncryption:
		return true
	default:
		return e.flags&ignorableFlag != 0
	}
}

// UsesTemporaryTable reports whether the event is a statement that depends on its session, as one on such a table does.
func (e *Event) UsesTemporaryTable() bool {
	const threadSpecificFlag = 0x4
	return e.flags&threadSpecificFlag != 0
}

// ParseHeader reads an event that has no checksum, or that has been cut short.
func ParseHeader(raw []byte) (Event, error) {
	if len(raw) < HeaderBytes {
		return Event{}, ErrMalformed
	}
	e := Event{
		Seconds:  order.Uint32(raw),
		Type:     Type(raw[4]),
		ServerID: order.Uint32(raw[5:]),
		End:      order.Uint32(raw[13:]),
		flags:    order.Uint16(raw[17:]),
		Body:     raw[HeaderBytes:],
	}
	if e.End != 0 {
		e.Start = e.End - order.Uint32(raw[9:])
	}
	return e, nil
}

// Parser reads the events of one connection, in order.
type Parser struct {
	// hasChecksums is as the description of the present file says.
	hasChecksums bool
}

// Parse checks an event's checksum, and reads its header.
func (p *Parser) Parse(raw []byte) (Event, error) {
	const crc32Algorithm = 1
	e, err := ParseHeader(raw)
	switch {
	case err != nil:
		return e, err
	// A description always ends with the algorithm and room for a checksum. The server edits it as it sends it.
	case e.Type == FormatDescription && len(e.Body) > crc32.Size:
		p.hasChecksums = raw[len(raw)-crc32.Size-1] == crc32Algorithm
		return e, nil
	case !p.hasChecksums:
		return e, nil
	case len(e.Body) < crc32.Size:
		return e, ErrMalformed
	}
	end := len(raw) - crc32.Size
	if crc32.ChecksumIEEE(raw[:end]) != order.Uint32(raw[end:]) {
		return e, ErrChecksum
	}
	e.Body = raw[HeaderBytes:end]
	return e, nil
}

// ParseRotate returns the name of the file whose events follow.
func ParseRotate(body []byte) (file string, err error) {
	const offsetBytes = 8
	if len(body) <= offsetBytes {
		return "", ErrMalformed
	}
	return string(body[offsetBytes:]), nil
}

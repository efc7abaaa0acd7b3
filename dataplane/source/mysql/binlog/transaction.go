package binlog

import (
	"fmt"
	"math/bits"

	"github.com/google/uuid"

	"github.com/headgate-cdc/headgate/dataplane/source/mysql/gtid"
)

// Start is the event that begins a transaction.
type Start struct {
	ID gtid.ID
	// Micros is when it was committed where it began, and is the same on every replica. MariaDB gives whole seconds.
	Micros int64
	// IsOpen says that it lasts until a commit, without the BEGIN that MySQL logs. Otherwise it is one statement.
	IsOpen bool
	// IsXA says that it ends in an XA PREPARE, where MySQL logs an XA START.
	IsXA bool
	// IsVoid says that it only announces an ALTER TABLE, or takes that back.
	IsVoid bool
}

// ParseStart reads an event of the type GTID, TaggedGTID or MariaDBGTID.
func ParseStart(e *Event) (start Start, err error) {
	switch e.Type {
	case MariaDBGTID:
		start, err = parseMariaDBStart(e)
	case TaggedGTID:
		start, err = parseTaggedStart(e.Body)
	default:
		start, err = parseMySQLStart(e.Body)
	}
	if start.Micros == 0 {
		start.Micros = int64(e.Seconds) * 1e6
	}
	if err == nil && (start.ID.IsZero() || start.ID.Number >= 1<<63) {
		err = ErrMalformed
	}
	return start, err
}

func parseMySQLStart(body []byte) (Start, error) {
	// After a byte of flags come the UUID, the number, 17 bytes for parallel replicas, and times of 7 bytes each.
	const uuidAt, numberAt, timeAt, timeBytes = 1, 17, 42, 7
	if len(body) < timeAt {
		return Start{}, ErrMalformed
	}
	var start Start
	start.ID.UUID = uuid.UUID(body[uuidAt:numberAt])
	start.ID.Number = order.Uint64(body[numberAt:])
	// The first time is this server's. Its highest bit says that the original one differs, and follows.
	const hasOriginal = 1 << 55
	for times := body[timeAt:]; len(times) >= timeBytes; times = times[timeBytes:] {
		start.Micros = int64(littleEndian(times[:timeBytes]))
		if start.Micros&hasOriginal == 0 {
			break
		}
	}
	return start, nil
}

func littleEndian(data []byte) (n uint64) {
	for i, b := range data {
		n |= uint64(b) << (8 * i)
	}
	return n
}

// varints reads the numbers of MySQL's newer events. The ones at the low end of the first byte count those that follow.
type varints struct {
	data  []byte
	isCut bool
}

func (v *varints) next() uint64 {
	if len(v.data) == 0 {
		v.isCut = true
		return 0
	}
	size := bits.TrailingZeros8(^v.data[0]) + 1
	number := v.take(uint64(size))
	if len(number) > 8 {
		return littleEndian(number[1:])
	}
	return littleEndian(number) >> size
}

func (v *varints) take(length uint64) []byte {
	if length > uint64(len(v.data)) {
		v.isCut = true
		v.data = nil
		return nil
	}
	taken := v.data[:length]
	v.data = v.data[length:]
	return taken
}

// parseTaggedStart reads a list of numbered fields, which follows a version, a size and the last required field.
func parseTaggedStart(body []byte) (Start, error) {
	const uuidField, numberField, tagField, timeField, originalTimeField = 1, 2, 3, 6, 7
	v := varints{data: body}
	for range 3 {
		v.next()
	}
	var start Start
	for field := v.next(); field <= originalTimeField && !v.isCut; field = v.next() {
		switch field {
		case uuidField:
			for i := range start.ID.UUID {
				start.ID.UUID[i] = byte(v.next())
			}
		case numberField:
			start.ID.Number = v.next() >> 1 // The lowest bit is a sign.
		case tagField:
			start.ID.Tag = string(v.take(v.next()))
		case timeField, originalTimeField:
			start.Micros = int64(v.next())
		default:
			v.next()
		}
	}
	if v.isCut || start.ID.Tag != "" && !gtid.IsTag(start.ID.Tag) {
		return Start{}, ErrMalformed
	}
	return start, nil
}

func parseMariaDBStart(e *Event) (Start, error) {
	const (
		domainAt, flagsAt = 8, 12

		standalone, hasCommitID, preparesXA, completesXA = 1, 2, 64, 128
		// These are among the further flags.
		startsAlter, rollsBackAlter = 2, 8
	)
	if len(e.Body) <= flagsAt {
		return Start{}, ErrMalformed
	}
	flags := e.Body[flagsAt]
	origin := gtid.Origin{IsDomain: true, Domain: order.Uint32(e.Body[domainAt:])}
	start := Start{
		ID:     gtid.ID{Origin: origin, Number: order.Uint64(e.Body), Server: e.ServerID},
		IsOpen: flags&standalone == 0,
		IsXA:   flags&preparesXA != 0,
	}
	furtherAt := flagsAt + 1
	if flags&hasCommitID != 0 {
		furtherAt += 8
	}
	if flags&(preparesXA|completesXA) == 0 && furtherAt < len(e.Body) {
		start.IsVoid = e.Body[furtherAt]&(startsAlter|rollsBackAlter) != 0
	}
	return start, nil
}

// Prepare is the event that ends the first phase of an XA transaction.
type Prepare struct {
	// Name is the transaction's id, as package statement gives it for the second phase.
	Name string
	// IsCommit says that there is no second phase.
	IsCommit bool
}

// ParsePrepare reads the body of an event of the type XAPrepare.
func ParsePrepare(body []byte) (Prepare, error) {
	const formatAt, globalLengthAt, branchLengthAt, idAt = 1, 5, 9, 13
	if len(body) < idAt {
		return Prepare{}, ErrMalformed
	}
	id := varints{data: body[idAt:]}
	global := id.take(uint64(order.Uint32(body[globalLengthAt:])))
	branch := id.take(uint64(order.Uint32(body[branchLengthAt:])))
	const maxPartBytes = 64
	if id.isCut || max(len(global), len(branch)) > maxPartBytes {
		return Prepare{}, ErrMalformed
	}
	name := fmt.Sprintf("%x,%x,%d", global, branch, order.Uint32(body[formatAt:]))
	return Prepare{Name: name, IsCommit: body[0] != 0}, nil
}

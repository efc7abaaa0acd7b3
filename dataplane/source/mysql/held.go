package mysql

import (
	"encoding/binary"
	"fmt"
	"io"

	"github.com/headgate-cdc/headgate/dataplane/source/connection"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/binlog"
	"github.com/headgate-cdc/headgate/internal/lib/spill"
)

const (
	// maxHeldBytes bounds the disk that one transaction takes.
	maxHeldBytes = 8 << 30
	// noTable stands for the table of an event that is a statement.
	noTable = -1
	// A held event begins with its type, and then four bytes each for its table, its offset, its body's length
	// and its SentRows.
	heldHeaderBytes = 17
)

// heldEvents is some of a transaction's events, each with the index of its table in the watchList.
// They are in memory, or if they are many, in a temporary file.
type heldEvents struct {
	file spill.File
	// hasOverflowed says that the transaction could not be held, and that all of its events are dropped.
	hasOverflowed bool

	header [heldHeaderBytes]byte
	body   connection.Buffer
	event  binlog.Event
}

func newHeldEvents(allow connection.Allowance) *heldEvents {
	return &heldEvents{body: connection.Buffer{Allow: allow}}
}

func (h *heldEvents) size() int64 { return h.file.Size() }

func (h *heldEvents) memory() int64 { return int64(h.file.Memory()) }

func (h *heldEvents) isEmpty() bool { return h.size() == 0 && !h.hasOverflowed }

func (h *heldEvents) add(e *binlog.Event, table int) error {
	if h.hasOverflowed || h.size() > maxHeldBytes {
		return h.overflow()
	}
	h.header[0] = byte(e.Type)
	binary.LittleEndian.PutUint32(h.header[1:], uint32(table))
	binary.LittleEndian.PutUint32(h.header[5:], e.Start)
	binary.LittleEndian.PutUint32(h.header[9:], uint32(len(e.Body)))
	binary.LittleEndian.PutUint32(h.header[13:], e.SentRows)
	for _, part := range [...][]byte{h.header[:], e.Body} {
		if _, err := h.file.Append(part); err != nil {
			return fmt.Errorf("hold event: %w", err)
		}
	}
	return nil
}

func (h *heldEvents) overflow() error {
	h.hasOverflowed = true
	return h.truncate(0)
}

// truncate goes back to an earlier size.
func (h *heldEvents) truncate(size int64) error {
	if err := h.file.Truncate(min(size, h.size())); err != nil {
		return fmt.Errorf("drop held events: %w", err)
	}
	return nil
}

func (h *heldEvents) clear() error {
	h.hasOverflowed = false
	return h.truncate(0)
}

// drain passes on each event, and then forgets them all.
func (h *heldEvents) drain(deliver func(e *binlog.Event, table int) error) error {
	for left := h.size(); left > 0; left -= int64(heldHeaderBytes + len(h.event.Body)) {
		if err := h.readEvent(); err != nil {
			return fmt.Errorf("read held event: %w", err)
		}
		err := deliver(&h.event, int(int32(binary.LittleEndian.Uint32(h.header[1:]))))
		h.body.Release()
		if err != nil {
			return err
		}
	}
	h.event.Body = nil
	return h.clear()
}

func (h *heldEvents) readEvent() error {
	if _, err := io.ReadFull(&h.file, h.header[:]); err != nil {
		return err
	}
	body, err := h.body.Resize(int(binary.LittleEndian.Uint32(h.header[9:])))
	if err != nil {
		return err
	}
	h.event = binlog.Event{Type: binlog.Type(h.header[0]), Start: binary.LittleEndian.Uint32(h.header[5:]), Body: body}
	h.event.SentRows = binary.LittleEndian.Uint32(h.header[13:])
	_, err = io.ReadFull(&h.file, body)
	return err
}

func (h *heldEvents) close() {
	h.body.Release()
	h.file.Close()
}

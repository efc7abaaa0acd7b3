package mydb

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/headgate-cdc/headgate/dataplane/source/connection"
)

const (
	// A packet's header has three bytes of length and a sequence number.
	headerBytes = 4
	// maxFragmentBytes is the length of a packet that another continues.
	maxFragmentBytes = 1<<24 - 1
	bufferBytes      = 64 << 10
)

// ErrTooLarge says that a packet has over connection.MaxMessageBytes. The next one can still be read.
var ErrTooLarge = fmt.Errorf("a message has over %d MiB", connection.MaxMessageBytes>>20)

var errEmptyPacket = errors.New("empty packet")

// packetReader reads a connection's packets, most of them without copying.
type packetReader struct {
	from *bufio.Reader
	// large holds the last packet if it did not fit the buffer.
	large connection.Buffer
}

func lengthOf(header []byte) int { return int(header[0]) | int(header[1])<<8 | int(header[2])<<16 }

// next returns a payload that is not empty, and is valid until the next call.
// With ErrTooLarge it returns the payload's beginning.
func (r *packetReader) next() ([]byte, error) {
	r.large.Release()
	header, err := r.from.Peek(headerBytes)
	if err != nil {
		return nil, err
	}
	length := lengthOf(header)
	switch {
	case length == 0:
		return nil, errEmptyPacket
	case headerBytes+length > bufferBytes:
		return r.nextLarge()
	}
	packet, err := r.from.Peek(headerBytes + length)
	if err != nil {
		return nil, err
	}
	_, err = r.from.Discard(len(packet))
	return packet[headerBytes:], err
}

func (r *packetReader) nextLarge() ([]byte, error) {
	var payload []byte
	isTooLarge := false
	for length := maxFragmentBytes; length == maxFragmentBytes; {
		var header [headerBytes]byte
		if _, err := io.ReadFull(r.from, header[:]); err != nil {
			return nil, err
		}
		length = lengthOf(header[:])
		isTooLarge = isTooLarge || len(payload)+length > connection.MaxMessageBytes
		if isTooLarge {
			if _, err := r.from.Discard(length); err != nil {
				return nil, err
			}
			continue
		}
		start := len(payload)
		var err error
		payload, err = r.large.Resize(start + length)
		if err != nil {
			return nil, err
		}
		if _, err := io.ReadFull(r.from, payload[start:]); err != nil {
			return nil, err
		}
	}
	if isTooLarge {
		return slices.Clip(payload), ErrTooLarge
	}
	return payload, nil
}

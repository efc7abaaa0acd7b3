package pgdb

import (
	"encoding/binary"
	"io"

	"github.com/headgate-cdc/headgate/dataplane/source/connection"
)

// MeterLargeMessages has a connection fail rather than read a large message that is not allowed.
// It must be called before the first connection is made.
func (d *DB) MeterLargeMessages(allow connection.Allowance) { d.sockets.allow = allow }

// headerBytes is the size of a message's header: a byte for its kind, and a length that counts its own four bytes.
const headerBytes = 1 + 4

// meter sets memory aside for each large message from the server. It must follow the framing of messages on the
// wire, because the driver allocates a whole message as soon as it has read the header.
type meter struct {
	from io.Reader
	// hold replaces what is set aside for the connection, and reports whether that is allowed.
	hold func(bytes int) bool

	// header collects the next message's header, which can span two reads.
	header []byte
	// unread counts the bytes of the current message that are still to come.
	unread int
	// large says that the current message is large, and holding that memory is set aside.
	large, holding bool
}

func (m *meter) Read(p []byte) (int, error) {
	// The driver reads again only when it is done with every complete message that it has.
	withinLarge := m.large && m.unread > 0
	if m.holding && !withinLarge {
		m.holding = !m.hold(0)
	}
	n, err := m.from.Read(p)
	if !m.follow(p[:n]) {
		return 0, connection.ErrNoMemory
	}
	return n, err
}

// follow goes through bytes that have been read. It returns false at the header of a message that is not allowed.
func (m *meter) follow(data []byte) bool {
	for {
		bodyPart := min(m.unread, len(data))
		m.unread -= bodyPart
		data = data[bodyPart:]

		headerPart := min(headerBytes-len(m.header), len(data))
		m.header = append(m.header, data[:headerPart]...)
		data = data[headerPart:]
		if len(m.header) < headerBytes {
			return true
		}

		m.unread = max(int(binary.BigEndian.Uint32(m.header[1:]))-4, 0)
		m.header = m.header[:0]
		// The driver itself refuses a message beyond connection.MaxMessageBytes.
		m.large = m.unread > connection.LargeMessageBytes && m.unread <= connection.MaxMessageBytes
		if m.large {
			m.holding = m.hold(m.unread)
			if !m.holding {
				return false
			}
		}
	}
}

package pgdb

import (
	"encoding/binary"
	"io"

	"github.com/headgate-cdc/headgate/connectors"
)

// largeMessageBytes is the size beyond which a message needs an Allowance.
const largeMessageBytes = 1 << 20

// Allowance sets memory aside for a message until release is called. It returns nil if there is none.
type Allowance func(bytes int) (release func())

// MeterLargeMessages has a connection fail rather than read a large message that is not allowed. It must come before any use.
func (d *DB) MeterLargeMessages(allow Allowance) { d.sockets.allow = allow }

var errNoMemory = connectors.Retry("The worker has no memory to spare for a row of over 1 MiB just now. Nothing is lost; if this lasts, tell the operator.")

// meter follows the framing of a server's messages, since the driver makes room for a whole one as soon as it has the header.
type meter struct {
	from io.Reader
	// hold replaces what is set aside for the connection, and reports whether that is allowed.
	hold func(bytes int) bool

	header []byte
	// unread is what remains of the current message, and large says whether it is.
	unread         int
	large, holding bool
}

func (m *meter) Read(p []byte) (int, error) {
	const headerBytes = 1 + 4 // a kind, and a length that counts itself
	// The driver reads on only when it is done with every message that it has whole.
	if m.holding && (!m.large || m.unread == 0) {
		m.holding = !m.hold(0)
	}
	n, err := m.from.Read(p)
	for rest := p[:n]; ; {
		skipped := min(m.unread, len(rest))
		rest, m.unread = rest[skipped:], m.unread-skipped
		taken := min(headerBytes-len(m.header), len(rest))
		if m.header, rest = append(m.header, rest[:taken]...), rest[taken:]; len(m.header) < headerBytes {
			return n, err
		}
		m.unread, m.header = max(int(binary.BigEndian.Uint32(m.header[1:]))-4, 0), m.header[:0]
		// One beyond the limit is refused by the driver.
		if m.large = m.unread > largeMessageBytes && m.unread <= MaxMessageBytes; m.large {
			if m.holding = m.hold(m.unread); !m.holding {
				return 0, errNoMemory
			}
		}
	}
}

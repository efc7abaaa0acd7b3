package replication

import (
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
)

const (
	readBufferBytes = 64 << 10
	// After a read of less than quietBytes, the stream counts as quiet, and the next read takes no buffer.
	quietBytes = 2 << 10
	// gatherPause lets messages gather. The walsender writes each one by itself, and waking a reader
	// for each costs it more than decoding does.
	gatherPause = time.Millisecond

	// silenceLimit is how long a connection may bring nothing before we give it up. Every status
	// asks for a reply, and even a busy walsender answers within half its own timeout.
	silenceLimit = pgdb.SenderTimeout
)

// readBuffers is shared, so that a quiet stream holds none.
var readBuffers = sync.Pool{New: func() any { return new([readBufferBytes]byte) }}

// socket is a replication connection's socket. Once it is streaming, it reads many messages at a time through a buffer,
// and fails if the server is silent for too long.
type socket struct {
	net.Conn
	streaming   atomic.Bool
	interrupted atomic.Bool

	// unread is the part of buffer that has not been passed on. lastRead is the size of the last read from the network.
	buffer   *[readBufferBytes]byte
	unread   []byte
	lastRead int
}

func (s *socket) Read(p []byte) (n int, err error) {
	if !s.streaming.Load() {
		return s.Conn.Read(p)
	}
	if len(s.unread) == 0 {
		if s.lastRead < quietBytes {
			if s.buffer != nil {
				readBuffers.Put(s.buffer)
				s.buffer = nil
				s.unread = nil
			}
			return s.receive(p)
		}
		if s.buffer == nil {
			s.buffer = readBuffers.Get().(*[readBufferBytes]byte)
		}
		n, err = s.receive(s.buffer[:])
		s.unread = s.buffer[:n]
	}
	n = copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, err
}

// receive reads from the network once. It first waits for messages to gather, unless the last read suggests a backlog.
func (s *socket) receive(p []byte) (n int, err error) {
	if s.lastRead < readBufferBytes/2 {
		time.Sleep(gatherPause)
	}
	// In this order, an interruption either is seen here or overrides this deadline.
	if err := s.SetReadDeadline(time.Now().Add(silenceLimit)); err != nil || s.interrupted.Load() {
		return 0, os.ErrDeadlineExceeded
	}
	n, err = s.Conn.Read(p)
	s.lastRead = n
	// If p was filled, more may be waiting, however small p is. TLS can ask for very little.
	if n == len(p) {
		s.lastRead = readBufferBytes
	}
	return n, err
}

// interrupt fails the current read and all later ones. Writing goes on working.
func (s *socket) interrupt() {
	s.interrupted.Store(true)
	_ = s.SetReadDeadline(time.Now())
}

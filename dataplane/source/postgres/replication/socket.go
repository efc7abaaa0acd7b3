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
	gulpBytes = 64 << 10
	// After a gulp of less than quietBytes, the next one does without a buffer.
	quietBytes = 2 << 10
	// gulpPause lets messages gather. The walsender writes each one by itself, and waking a reader
	// for each costs it more than decoding does.
	gulpPause = time.Millisecond

	// silenceLimit is how long a connection may bring nothing before we give it up. Every status
	// asks for a reply, and even a busy walsender answers within half its own timeout.
	silenceLimit = pgdb.SenderTimeout
)

// gulpBuffers is shared, so that a quiet stream holds none.
var gulpBuffers = sync.Pool{New: func() any { return new([gulpBytes]byte) }}

// socket is a replication connection's socket. Once streaming, it reads in gulps, and gives up on silence.
type socket struct {
	net.Conn
	streaming   atomic.Bool
	interrupted atomic.Bool

	// unread is in buffer, and gulped is the size of the last gulp.
	buffer *[gulpBytes]byte
	unread []byte
	gulped int
}

func (s *socket) Read(p []byte) (n int, err error) {
	if !s.streaming.Load() {
		return s.Conn.Read(p)
	}
	if len(s.unread) == 0 {
		if s.gulped < quietBytes {
			if s.buffer != nil {
				gulpBuffers.Put(s.buffer)
				s.buffer, s.unread = nil, nil
			}
			return s.gulp(p)
		}
		if s.buffer == nil {
			s.buffer = gulpBuffers.Get().(*[gulpBytes]byte)
		}
		n, err = s.gulp(s.buffer[:])
		s.unread = s.buffer[:n]
	}
	n = copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, err
}

func (s *socket) gulp(p []byte) (n int, err error) {
	if s.gulped < gulpBytes/2 { // it has left little or nothing behind
		time.Sleep(gulpPause)
	}
	// In this order, an interruption either is seen here or overrides this deadline.
	if err := s.SetReadDeadline(time.Now().Add(silenceLimit)); err != nil || s.interrupted.Load() {
		return 0, os.ErrDeadlineExceeded
	}
	n, err = s.Conn.Read(p)
	if s.gulped = n; n == len(p) { // however small p is, as that of TLS can be, more may be waiting
		s.gulped = gulpBytes
	}
	return n, err
}

// interrupt fails the current read and all later ones. Writing goes on working.
func (s *socket) interrupt() {
	s.interrupted.Store(true)
	_ = s.SetReadDeadline(time.Now())
}

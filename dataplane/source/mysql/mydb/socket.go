package mydb

import (
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"time"
)

// errInterrupted ends a wait for the server. The connection is still good.
var errInterrupted = errors.New("the wait was interrupted")

// socket gives up on a server that has been silent for too long, and lets a wait for the server be interrupted.
type socket struct {
	net.Conn
	// silence is how long a read may wait.
	silence time.Duration
	// isInterruptible says that a read may fail with errInterrupted.
	isInterruptible bool
	interrupted     atomic.Bool
	// wasInterrupted says that the next read goes on with the last one's wait, and so keeps its deadline.
	wasInterrupted bool
	deadline       time.Time
	// stall, unless it is nil, runs out once nothing has been read for stallTimeout.
	stall *time.Timer
}

func (s *socket) Read(p []byte) (int, error) {
	if s.stall != nil {
		s.stall.Stop()
		defer s.stall.Reset(stallTimeout)
	}
	if !s.wasInterrupted {
		s.deadline = time.Now().Add(s.silence)
	}
	for {
		// The deadline is set before the flag is looked at, and interrupt does the reverse, so none is missed.
		if err := s.SetReadDeadline(s.deadline); err != nil {
			return 0, err
		}
		s.wasInterrupted = s.isInterruptible && s.interrupted.Swap(false)
		if s.wasInterrupted {
			return 0, errInterrupted
		}
		n, err := s.Conn.Read(p)
		if !errors.Is(err, os.ErrDeadlineExceeded) || time.Now().After(s.deadline) {
			return n, err
		}
		if n > 0 {
			return n, nil
		}
	}
}

// interrupt may be called from any goroutine.
func (s *socket) interrupt() {
	s.interrupted.Store(true)
	_ = s.SetReadDeadline(time.Unix(1, 0)) // It fails only on a closed connection, which no read is waiting for.
}

// maxLoginBytes is far more than any login takes, with its certificates.
const maxLoginBytes = 1 << 20

// loginConn bounds what a server can send before the login has ended, since the client library does not.
type loginConn struct {
	net.Conn
	left       int
	isLoggedIn bool
}

func (c *loginConn) Read(p []byte) (int, error) {
	if !c.isLoggedIn && c.left <= 0 {
		return 0, io.ErrUnexpectedEOF
	}
	n, err := c.Conn.Read(p)
	if !c.isLoggedIn {
		c.left -= n
	}
	return n, err
}

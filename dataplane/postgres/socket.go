package postgres

import (
	"bufio"
	"net"
	"os"
	"sync/atomic"
	"time"

	"github.com/headgate-cdc/headgate/internal/source"
)

const (
	gulpBytes = 128 << 10
	// gulpPause lets messages gather. The walsender writes each one by itself, and waking a reader
	// for each costs it more than decoding does.
	gulpPause = time.Millisecond

	// silenceLimit is how long a connection may bring nothing before we give it up. Every status
	// asks for a reply, and even a busy walsender answers within half its own timeout.
	silenceLimit = source.SenderTimeout
)

// socket is a replication connection's socket. Once streaming, it reads in gulps, and gives up on silence.
type socket struct {
	net.Conn
	buffer      *bufio.Reader
	streaming   atomic.Bool
	interrupted atomic.Bool
	drained     bool // the last gulp left little or nothing behind
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func newSocket(conn net.Conn) *socket {
	s := &socket{Conn: conn}
	s.buffer = bufio.NewReaderSize(readerFunc(s.gulp), gulpBytes)
	return s
}

func (s *socket) Read(p []byte) (int, error) { return s.buffer.Read(p) }

func (s *socket) gulp(p []byte) (int, error) {
	if !s.streaming.Load() {
		return s.Conn.Read(p)
	}
	if s.drained {
		time.Sleep(gulpPause)
	}
	// In this order, an interruption either is seen here or overrides this deadline.
	if err := s.SetReadDeadline(time.Now().Add(silenceLimit)); err != nil || s.interrupted.Load() {
		return 0, os.ErrDeadlineExceeded
	}
	n, err := s.Conn.Read(p)
	s.drained = n < gulpBytes/2
	return n, err
}

// interrupt fails the current read and all later ones. Writing goes on working.
func (s *socket) interrupt() {
	s.interrupted.Store(true)
	_ = s.SetReadDeadline(time.Now())
}

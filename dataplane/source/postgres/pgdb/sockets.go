package pgdb

import (
	"context"
	"crypto/tls"
	"io"
	"maps"
	"net"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
)

// stallLimit is how long a connection may wait for a server that has nothing left to do for it.
const stallLimit = 10 * time.Second

// sockets is a Database's open connections.
type sockets struct {
	mu   sync.Mutex
	open map[*socket]struct{}
	// allow is nil if large messages are not metered.
	allow Allowance
}

type socket struct {
	net.Conn
	owner   *sockets
	server  *pgx.ConnConfig
	backend atomic.Uint32
	// streams says that an idle walsender would answer its status updates.
	streams atomic.Bool
	// readingSince is in Unix nanoseconds, or 0 between two reads.
	readingSince atomic.Int64
	// release is nil unless it holds a large message. The owner's mutex guards it.
	release func()
}

func (s *sockets) dialer(server *pgx.ConnConfig, dial DialFunc) pgconn.DialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		opened := &socket{Conn: conn, owner: s, server: server}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.open[opened] = struct{}{}
		return opened, nil
	}
}

func (s *socket) Read(p []byte) (int, error) {
	s.readingSince.Store(time.Now().UnixNano())
	defer s.readingSince.Store(0)
	return s.Conn.Read(p)
}

func (s *socket) Close() error {
	s.owner.mu.Lock()
	delete(s.owner.open, s)
	s.owner.mu.Unlock()
	s.hold(0)
	return s.Conn.Close()
}

// hold is a meter's.
func (s *socket) hold(bytes int) bool {
	s.owner.mu.Lock()
	defer s.owner.mu.Unlock()
	if s.release != nil {
		s.release()
		s.release = nil
	}
	if _, open := s.owner.open[s]; open && bytes > 0 {
		s.release = s.owner.allow(bytes)
	}
	return bytes == 0 || s.release != nil
}

// socketOf returns the one that a connection runs over, or nil.
func socketOf(conn io.Writer) *socket {
	if encrypted, ok := conn.(*tls.Conn); ok {
		conn = encrypted.NetConn()
	}
	s, _ := conn.(*socket)
	return s
}

func (s *sockets) buildFrontend(r io.Reader, conn io.Writer) *pgproto3.Frontend {
	if s.allow != nil {
		r = &meter{from: r, hold: socketOf(conn).hold}
	}
	return pgproto3.NewFrontend(r, conn)
}

const backendKey = "backend"

// Backend returns the id of a connection's server process. PgConn.PID may be one that a provider's proxy has made up.
func Backend(conn *pgconn.PgConn) uint32 {
	backend, _ := conn.CustomData()[backendKey].(uint32)
	return backend
}

func noteBackend(ctx context.Context, conn *pgconn.PgConn) error {
	results, err := conn.Exec(ctx, "SELECT pg_backend_pid()").ReadAll()
	if err != nil || len(results) != 1 || len(results[0].Rows) != 1 || len(results[0].Rows[0]) != 1 {
		return err
	}
	backend, _ := strconv.ParseUint(string(results[0].Rows[0][0]), 10, 32)
	conn.CustomData()[backendKey] = uint32(backend)
	if s := socketOf(conn.Conn()); s != nil {
		s.backend.Store(uint32(backend))
	}
	return nil
}

func (s *sockets) list() []*socket {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.open))
}

func (s *sockets) closeAll() {
	for _, open := range s.list() {
		_ = open.Close()
	}
}

// watch runs until ctx ends. It closes each connection that has long waited for a backend which is gone, or is
// itself waiting for us: something between the two has stopped forwarding. No deadline could tell that from a slow scan.
func (s *sockets) watch(ctx context.Context) {
	for tick := time.Tick(stallLimit / 5); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		var asking sync.WaitGroup
		for _, open := range s.list() {
			if since := open.readingSince.Load(); since != 0 && open.backend.Load() != 0 && time.Since(time.Unix(0, since)) > stallLimit {
				asking.Go(func() {
					if !open.isServed(ctx) && open.readingSince.Load() == since {
						_ = open.Close()
					}
				})
			}
		}
		asking.Wait()
	}
}

// isServed asks on a new connection. A server that refuses one is given the benefit of the doubt.
func (s *socket) isServed(ctx context.Context) (working bool) {
	ctx, cancel := context.WithTimeout(ctx, stallLimit)
	defer cancel()
	conn, err := connectAside(ctx, s.server)
	if err == nil {
		defer Hangup(conn.PgConn())
		err = conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_stat_activity
			WHERE pid = $1::int8 AND coalesce(wait_event, '') NOT IN ('ClientRead', 'ClientWrite') AND NOT ($2 AND coalesce(wait_event, '') LIKE 'WalSender%'))`,
			s.backend.Load(), s.streams.Load()).Scan(&working)
	}
	return working || Code(err) != ""
}

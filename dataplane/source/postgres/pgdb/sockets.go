package pgdb

import (
	"context"
	"crypto/tls"
	"fmt"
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

	"github.com/headgate-cdc/headgate/dataplane/source/connection"
	"github.com/headgate-cdc/headgate/internal/lib/retry"
)

// stallLimit is how long a connection may wait for a server that has nothing left to do for it.
const stallLimit = 10 * time.Second

// sockets tracks a DB's open network connections, in order to close those that stall and to meter large messages.
type sockets struct {
	mu   sync.Mutex
	open map[*socket]struct{}
	// allow is nil if large messages are not metered.
	allow connection.Allowance
}

type socket struct {
	net.Conn
	owner  *sockets
	server *pgx.ConnConfig
	// backend is the id of the server process, or 0 until that is known.
	backend atomic.Uint32
	// streams says that it carries a replication stream. An idle walsender answers status updates, so a long
	// silence from one means a stall.
	streams atomic.Bool
	// readingSince is in Unix nanoseconds, or 0 between two reads.
	readingSince atomic.Int64
	// release gives back the memory of a large message, and is nil if there is none. The owner's mutex guards it.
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

// hold replaces the memory that is set aside for the socket, and reports whether that many bytes are allowed.
func (s *socket) hold(bytes int) bool {
	s.owner.mu.Lock()
	defer s.owner.mu.Unlock()
	if s.release != nil {
		s.release()
		s.release = nil
	}
	if bytes == 0 {
		return true
	}
	if _, open := s.owner.open[s]; !open { // Nothing would give the memory back.
		return false
	}
	s.release = s.owner.allow(bytes)
	return s.release != nil
}

// socketOf returns the socket that a connection runs over, or nil.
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

// recordBackend asks for the id that Backend returns. It leaves that at 0 if the answer has an unexpected shape.
func recordBackend(ctx context.Context, conn *pgconn.PgConn) error {
	results, err := conn.Exec(ctx, "SELECT pg_backend_pid()").ReadAll()
	if err != nil {
		return fmt.Errorf("read backend pid: %w", err)
	}
	if len(results) != 1 || len(results[0].Rows) != 1 || len(results[0].Rows[0]) != 1 {
		return nil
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

// watch closes stalled connections until ctx ends.
//
// No deadline can tell a stalled connection from a slow scan. So when a read has waited for long, the server is asked
// what the backend is doing. If that is gone, or is itself waiting for Headgate, then something between the two has
// stopped forwarding.
func (s *sockets) watch(ctx context.Context) {
	for retry.Sleep(ctx, stallLimit/5) {
		var checks sync.WaitGroup
		for _, open := range s.list() {
			since := open.readingSince.Load()
			waitedLong := since != 0 && time.Since(time.Unix(0, since)) > stallLimit
			if !waitedLong || open.backend.Load() == 0 {
				continue
			}
			checks.Go(func() {
				// The read may end while the server is being asked.
				if !open.backendIsWorking(ctx) && open.readingSince.Load() == since {
					_ = open.Close()
				}
			})
		}
		checks.Wait()
	}
}

// backendIsWorking asks on a new connection. If the server answers with an error, as when it has too many
// connections, the backend is assumed to be working.
func (s *socket) backendIsWorking(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, stallLimit)
	defer cancel()
	conn, err := connectForProbe(ctx, s.server)
	if err != nil {
		return Code(err) != ""
	}
	defer CloseConn(conn.PgConn())
	const query = `SELECT EXISTS (SELECT FROM pg_stat_activity
			WHERE pid = $1::int8 AND coalesce(wait_event, '') NOT IN ('ClientRead', 'ClientWrite')
				AND NOT ($2 AND coalesce(wait_event, '') LIKE 'WalSender%'))`
	var working bool
	if err := conn.QueryRow(ctx, query, s.backend.Load(), s.streams.Load()).Scan(&working); err != nil {
		return Code(err) != ""
	}
	return working
}

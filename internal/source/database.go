// Package source is a tenant's PostgreSQL database: connecting, the preflight, its slot and its
// publication. Errors leave it as a connectors.Halt.
package source

import (
	"context"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/headgate-cdc/headgate/connectors"
)

const (
	// MaxMessageBytes bounds what the server can make us hold for one message, such as one row.
	MaxMessageBytes = 128 << 20

	// SenderTimeout is our walsender's wal_sender_timeout.
	SenderTimeout = time.Minute
)

// DialFunc opens a network connection. For a tenant's database it is an egress.Guard's.
type DialFunc func(ctx context.Context, network, address string) (net.Conn, error)

// Database is safe for concurrent use. It connects when first used.
type Database struct {
	address      connectors.Address
	locator      *locator
	sockets      sockets
	stopWatching func()
	pool         *pgxpool.Pool
}

// blank spells out each setting that pgx would take from our environment and that Open does not set itself.
const blank = `host=blank port=5432 user=blank password=blank dbname=blank connect_timeout=0
	sslmode=disable sslrootcert='' sslcert='' sslkey='' sslcertmode=allow sslnegotiation=postgres
	target_session_attrs=any channel_binding=prefer require_auth='' min_protocol_version=3.0 max_protocol_version=3.0`

// Open prepares to connect to src through dial.
func Open(src connectors.Source, dial DialFunc) (*Database, error) {
	address, err := connectors.ParseAddress(src.URL)
	if err != nil {
		return nil, connectors.Block("source.url: %s.", err)
	}
	poolConfig, err := pgxpool.ParseConfig(blank)
	if err != nil {
		return nil, err
	}
	d := &Database{address: address, locator: &locator{}, sockets: sockets{open: map[*socket]struct{}{}}}
	for _, at := range address.Endpoints {
		config := poolConfig.ConnConfig.Copy()
		config.Host, config.Port, config.Database = at.Host, at.Port, address.Database
		config.User, config.Password = address.User, address.Password
		config.ConnectTimeout, config.ChannelBinding = address.ConnectTimeout, address.ChannelBinding
		config.DialFunc = d.sockets.dialer(config, dial)
		config.BuildFrontend, config.MaxProtocolMessageBodyLen = d.sockets.buildFrontend, MaxMessageBytes
		// pgx lays out both caches in full, by default in 90 kB for each connection.
		config.StatementCacheCapacity, config.DescriptionCacheCapacity = 40, 0
		config.RuntimeParams = sessionSettings(address)
		config.AfterConnect = adjustSession
		if err := configureTLS(&config.Config, address, at, src.TLS); err != nil {
			return nil, connectors.Block("source.tls: %s.", err)
		}
		d.locator.servers = append(d.locator.servers, config)
	}
	poolConfig.BeforeConnect = func(ctx context.Context, config *pgx.ConnConfig) error {
		*config = *d.locator.locate(ctx)
		return nil
	}
	poolConfig.MaxConns = 5 // most connectors need one
	poolConfig.MaxConnIdleTime = time.Minute
	if d.pool, err = pgxpool.NewWithConfig(context.Background(), poolConfig); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	var watcher sync.WaitGroup
	watcher.Go(func() { d.sockets.watch(ctx) })
	d.stopWatching = func() {
		cancel()
		watcher.Wait()
	}
	return d, nil
}

// Name returns the database's name.
func (d *Database) Name() string { return d.address.Database }

// HasSeveralServers reports whether the connection string names more than one.
func (d *Database) HasSeveralServers() bool { return len(d.address.Endpoints) > 1 }

// ReadsStandby reports whether the connection string asks to read from a standby.
func (d *Database) ReadsStandby() bool { return d.address.Standby }

// Close comes last, after the connections that Connect and Replicate handed out are closed.
func (d *Database) Close() {
	d.stopWatching()
	// The pool would wait for a server that has gone silent.
	defer time.AfterFunc(time.Second, d.sockets.closeAll).Stop()
	d.pool.Close()
}

// sessionSettings overrides whatever the role or database sets that would change the text of a
// value, hide rows, or cut a long session short. They go in the startup message, not in SET, so
// that a pooler refuses them rather than passing them on to the application's sessions.
// lc_monetary is left alone, because it says what a stored amount of money means.
func sessionSettings(address connectors.Address) map[string]string {
	settings := map[string]string{
		"application_name":                    address.ApplicationName,
		"client_encoding":                     "UTF8",
		"DateStyle":                           "ISO",
		"TimeZone":                            "UTC",
		"IntervalStyle":                       "iso_8601",
		"extra_float_digits":                  "3",
		"bytea_output":                        "hex",
		"quote_all_identifiers":               "off",
		"search_path":                         "pg_catalog",
		"standard_conforming_strings":         "on",
		"row_security":                        "off",
		"default_transaction_isolation":       "read committed",
		"statement_timeout":                   "0",
		"lock_timeout":                        "0",
		"idle_in_transaction_session_timeout": "0",
		"idle_session_timeout":                "0",
		"wal_sender_timeout":                  strconv.FormatInt(SenderTimeout.Milliseconds(), 10),
		"tcp_keepalives_idle":                 "10", // so that a dead worker's session lets go of its locks
		"tcp_keepalives_interval":             "5",
		"tcp_keepalives_count":                "4",
		"client_min_messages":                 "warning",
		"jit":                                 "off",
	}
	if address.Options != "" {
		settings["options"] = address.Options
	}
	return settings
}

// adjustSession makes the settings that depend on the server.
func adjustSession(ctx context.Context, conn *pgconn.PgConn) error {
	ctx, cancel := context.WithTimeout(ctx, stallLimit)
	defer cancel()
	err := noteBackend(ctx, conn)
	if err == nil && majorVersion(conn) >= 17 {
		err = conn.Exec(ctx, "SET transaction_timeout = 0").Close()
	}
	// Asked for UTF-8, such a server fails the whole stream at one bad byte. We would rather name the row.
	if err == nil && conn.ParameterStatus("server_encoding") == "SQL_ASCII" {
		err = conn.Exec(ctx, "SET client_encoding = 'SQL_ASCII'").Close()
	}
	return err
}

// SendsAnyBytes reports whether a connection's texts may not be UTF-8.
func SendsAnyBytes(conn *pgconn.PgConn) bool {
	return conn.ParameterStatus("client_encoding") != "UTF8"
}

func majorVersion(conn *pgconn.PgConn) int {
	version := conn.ParameterStatus("server_version")
	digits := len(version) - len(strings.TrimLeft(version, "0123456789"))
	major, _ := strconv.Atoi(version[:digits])
	return major
}

// Connect opens an ordinary connection, which the caller closes.
func (d *Database) Connect(ctx context.Context) (*pgx.Conn, error) {
	conn, err := pgx.ConnectConfig(ctx, d.locator.locate(ctx))
	return conn, Explain(err)
}

// connectAside opens a connection for a question whose answer is short. Many can be open at once, so none takes a large message.
func connectAside(ctx context.Context, server *pgx.ConnConfig) (*pgx.Conn, error) {
	config := server.Copy()
	config.MaxProtocolMessageBodyLen = 64 << 10
	return pgx.ConnectConfig(ctx, config)
}

// Borrow takes a connection from the pool until release is called.
func (d *Database) Borrow(ctx context.Context) (conn *pgx.Conn, release func(), err error) {
	borrowed, err := d.pool.Acquire(ctx)
	if err != nil {
		return nil, nil, Explain(err)
	}
	return borrowed.Conn(), borrowed.Release, nil
}

// EndSession ends one of our own sessions, if that can be done within a moment.
func (d *Database) EndSession(backend uint32) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_, _ = d.pool.Exec(ctx, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid = $1 AND application_name LIKE '% copy'`, backend)
}

// Replicate opens a replication connection, which the caller closes. If wrap is not nil, the
// connection runs over what wrap makes of the socket.
func (d *Database) Replicate(ctx context.Context, wrap func(net.Conn) net.Conn) (*pgconn.PgConn, error) {
	config := &d.locator.locate(ctx).Config
	config.RuntimeParams["replication"] = "database"
	if dial := config.DialFunc; wrap != nil {
		config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dial(ctx, network, address)
			if s, ok := conn.(*socket); ok {
				s.Conn = wrap(s.Conn)
				s.streams.Store(true)
			}
			return conn, err
		}
	}
	conn, err := pgconn.ConnectConfig(ctx, config)
	return conn, Explain(err)
}

// Hangup closes a connection within a moment, whatever the state of its context or its server.
func Hangup(conn *pgconn.PgConn) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	_ = conn.Close(ctx)
	// After a cancelled statement, this waits for pgx to have told the server.
	select {
	case <-conn.CleanupDone():
	case <-ctx.Done():
	}
}

// Querier is a connection, a transaction or a pool.
type Querier interface {
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
}

// Catalog returns connections for short reads of the catalog.
func (d *Database) Catalog() Querier { return d.pool }

func (d *Database) version(ctx context.Context) (major int, err error) {
	err = d.pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
		major = majorVersion(conn.Conn().PgConn())
		return nil
	})
	return major, err
}

// Package pgdb is a tenant's PostgreSQL database: connecting, its slot, publication and catalog, the
// preflight, and the topics for the tables that the preflight finds. Errors leave it as a connectors.Halt.
package pgdb

import (
	"context"
	"net"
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

// DB is safe for concurrent use. It connects when first used.
type DB struct {
	address      connectors.Address
	locator      *locator
	sockets      sockets
	stopWatching func()
	pool         *pgxpool.Pool
	// casts has Cast's answers, as []byte by castKey.
	casts sync.Map
}

// blank spells out each setting that pgx would take from our environment and that Open does not set itself.
const blank = `host=blank port=5432 user=blank password=blank dbname=blank connect_timeout=0
	sslmode=disable sslrootcert='' sslcert='' sslkey='' sslcertmode=allow sslnegotiation=postgres
	target_session_attrs=any channel_binding=prefer require_auth='' min_protocol_version=3.0 max_protocol_version=3.0`

// Open prepares to connect to src through dial.
func Open(src connectors.Source, dial DialFunc) (*DB, error) {
	address, err := connectors.ParseAddress(src.URL)
	if err != nil {
		return nil, connectors.Block("source.url: %s.", err)
	}
	poolConfig, err := pgxpool.ParseConfig(blank)
	if err != nil {
		return nil, err
	}
	d := &DB{address: address, locator: &locator{}, sockets: sockets{open: map[*socket]struct{}{}}}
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
func (d *DB) Name() string { return d.address.Database }

// HasSeveralServers reports whether the connection string names more than one.
func (d *DB) HasSeveralServers() bool { return len(d.address.Endpoints) > 1 }

// ReadsStandby reports whether the connection string asks to read from a standby.
func (d *DB) ReadsStandby() bool { return d.address.Standby }

// Close comes last, after the connections that Connect and Replicate handed out are closed.
func (d *DB) Close() {
	d.stopWatching()
	// The pool would wait for a server that has gone silent.
	defer time.AfterFunc(time.Second, d.sockets.closeAll).Stop()
	d.pool.Close()
}

// Connect opens an ordinary connection, which the caller closes.
func (d *DB) Connect(ctx context.Context) (*pgx.Conn, error) {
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
func (d *DB) Borrow(ctx context.Context) (conn *pgx.Conn, release func(), err error) {
	borrowed, err := d.pool.Acquire(ctx)
	if err != nil {
		return nil, nil, Explain(err)
	}
	return borrowed.Conn(), borrowed.Release, nil
}

// Replicate opens a replication connection, which the caller closes. If wrap is not nil, the
// connection runs over what wrap makes of the socket.
func (d *DB) Replicate(ctx context.Context, wrap func(net.Conn) net.Conn) (*pgconn.PgConn, error) {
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
func (d *DB) Catalog() Querier { return d.pool }

func (d *DB) version(ctx context.Context) (major int, err error) {
	err = d.pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
		major = MajorVersion(conn.Conn().PgConn())
		return nil
	})
	return major, err
}

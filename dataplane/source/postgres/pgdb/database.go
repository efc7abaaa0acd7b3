// Package pgdb connects to a tenant's PostgreSQL database, manages its slot and publication, and reads its catalog.
//
// The methods of DB return a connectors.StatusError: a reason for the tenant, with a cause for the operator's log
// that names the failed step. Most functions that take a Querier or a transaction leave that to their callers, who
// pass the error to Explain.
package pgdb

import (
	"context"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source/connection"
)

// SenderTimeout is the wal_sender_timeout of Headgate's replication connections.
const SenderTimeout = time.Minute

// DialFunc opens a network connection. For a tenant's database it is an egress.Guard's.
type DialFunc func(ctx context.Context, network, address string) (net.Conn, error)

// DB is one source database. It is safe for concurrent use, and connects when first used.
//
// The server is a tenant's, so it may be slow, broken or hostile, and its application must come to no harm.
// Every connection therefore goes through the same parts:
//
//   - The locator chooses the primary, if the connection string names several servers.
//   - The session gets fixed settings, and inherits none from Headgate's environment.
//   - The socket is watched, so that a stalled connection is closed, and its messages are bounded in size.
//
// Short statements share a small pool. Streams and snapshots get connections of their own.
type DB struct {
	address      connectors.Address
	locator      *locator
	sockets      sockets
	stopWatching func()
	pool         *pgxpool.Pool
	// casts caches the results of Cast, as []byte by castKey.
	casts sync.Map
}

// neutralSettings gives a value to each setting that pgx would otherwise take from Headgate's environment.
const neutralSettings = `host=blank port=5432 user=blank password=blank dbname=blank connect_timeout=0
	sslmode=disable sslrootcert='' sslcert='' sslkey='' sslcertmode=allow sslnegotiation=postgres
	target_session_attrs=any channel_binding=prefer require_auth='' min_protocol_version=3.0 max_protocol_version=3.0`

// Open prepares to connect to src through dial.
func Open(src connectors.Source, dial DialFunc) (*DB, error) {
	address, err := connectors.ParseAddress(src.URL)
	if err != nil {
		return nil, connectors.Block("source.url: %s.", err)
	}
	poolConfig, err := pgxpool.ParseConfig(neutralSettings)
	if err != nil {
		return nil, fmt.Errorf("make connection settings: %w", err)
	}
	d := &DB{address: address, locator: &locator{}, sockets: sockets{open: map[*socket]struct{}{}}}
	for _, endpoint := range address.Endpoints {
		config := poolConfig.ConnConfig.Copy()
		d.configure(config, endpoint, dial)
		if err := configureTLS(&config.Config, address, endpoint, src.TLS); err != nil {
			return nil, connectors.Block("source.tls: %s.", err)
		}
		d.locator.servers = append(d.locator.servers, config)
	}
	poolConfig.BeforeConnect = func(ctx context.Context, config *pgx.ConnConfig) error {
		*config = *d.locator.locate(ctx)
		return nil
	}
	poolConfig.MaxConns = 5 // Most connectors need only one.
	poolConfig.MaxConnIdleTime = time.Minute
	d.pool, err = pgxpool.NewWithConfig(context.Background(), poolConfig)
	if err != nil {
		return nil, fmt.Errorf("make connection pool: %w", err)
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

// configure sets all but TLS for the connections to one server.
func (d *DB) configure(config *pgx.ConnConfig, endpoint connectors.Endpoint, dial DialFunc) {
	config.Host = endpoint.Host
	config.Port = endpoint.Port
	config.Database = d.address.Database
	config.User = d.address.User
	config.Password = d.address.Password
	config.ConnectTimeout = d.address.ConnectTimeout
	config.ChannelBinding = d.address.ChannelBinding
	config.RuntimeParams = sessionSettings(d.address)
	config.AfterConnect = adjustSession
	config.DialFunc = d.sockets.dialer(config, dial)
	config.BuildFrontend = d.sockets.buildFrontend
	config.MaxProtocolMessageBodyLen = connection.MaxMessageBytes
	// pgx allocates both caches in full, which by default takes 90 kB for each connection.
	config.StatementCacheCapacity = 40
	config.DescriptionCacheCapacity = 0
}

// Address returns the parsed connection string.
func (d *DB) Address() connectors.Address { return d.address }

// CurrentEndpoint returns the server that connections go to at present, and the sslmode that they use there.
func (d *DB) CurrentEndpoint(pem connectors.TLS) (connectors.Endpoint, connectors.SSLMode) {
	endpoint := d.locator.current()
	return endpoint, connection.SSLMode(d.address, endpoint, pem)
}

// Name returns the database's name.
func (d *DB) Name() string { return d.address.Database }

// HasSeveralServers reports whether the connection string names more than one.
func (d *DB) HasSeveralServers() bool { return len(d.address.Endpoints) > 1 }

// ReadsStandby reports whether the connection string asks to read from a standby.
func (d *DB) ReadsStandby() bool { return d.address.Standby }

// Close closes the pool. The caller must first close the connections that Connect and Replicate have returned.
func (d *DB) Close() {
	d.stopWatching()
	// The pool would wait for a server that has gone silent.
	forceClose := time.AfterFunc(time.Second, d.sockets.closeAll)
	defer forceClose.Stop()
	d.pool.Close()
}

// Connect opens an ordinary connection, which the caller closes.
func (d *DB) Connect(ctx context.Context) (*pgx.Conn, error) {
	conn, err := pgx.ConnectConfig(ctx, d.locator.locate(ctx))
	return conn, explainStep("connect", err)
}

// connectForProbe opens a connection to one particular server, for a query with a short result.
// Many can be open at once, so they accept only small messages.
func connectForProbe(ctx context.Context, server *pgx.ConnConfig) (*pgx.Conn, error) {
	config := server.Copy()
	config.MaxProtocolMessageBodyLen = 64 << 10
	return pgx.ConnectConfig(ctx, config)
}

// Borrow takes a connection from the pool until release is called.
func (d *DB) Borrow(ctx context.Context) (conn *pgx.Conn, release func(), err error) {
	borrowed, err := d.pool.Acquire(ctx)
	if err != nil {
		return nil, nil, explainStep("acquire connection", err)
	}
	return borrowed.Conn(), borrowed.Release, nil
}

// Replicate opens a replication connection, which the caller closes. If wrap is not nil, the
// connection runs over what wrap makes of the socket.
func (d *DB) Replicate(ctx context.Context, wrap func(net.Conn) net.Conn) (*pgconn.PgConn, error) {
	config := &d.locator.locate(ctx).Config
	config.RuntimeParams["replication"] = "database"
	if wrap != nil {
		dial := config.DialFunc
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
	return conn, explainStep("connect for replication", err)
}

// CloseConn closes a connection within two seconds, whatever the state of its context or its server.
func CloseConn(conn *pgconn.PgConn) {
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

// majorVersion returns the server's major version, such as 17.
func (d *DB) majorVersion(ctx context.Context) (int, error) {
	conn, release, err := d.Borrow(ctx)
	if err != nil {
		return 0, err
	}
	defer release()
	return MajorVersion(conn.PgConn()), nil
}

// Package store is the control database: what tenants have asked for, what Headgate has made for them, and status,
// leases, usage and activity.
//
// A connector is kept in three tables, by who writes them and how often:
//
//   - connectors has the spec, and the flags from which its Phase follows. They change only with an event.
//   - connector_status has what is observed, which its worker rewrites every few seconds.
//   - leases says which worker runs it.
//
// The type Connector is a row of the view connector_details, which joins the three. Locking that row locks them all.
//
// The files named *.sql.go are generated from the folder queries by `make generate`.
package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/lib/retry"
)

// ErrNotFound is what a query for one row returns if there is none.
var ErrNotFound = pgx.ErrNoRows

// IsReferenced reports whether err says that a row cannot go because others refer to it.
func IsReferenced(err error) bool { return hasCode(err, pgerrcode.ForeignKeyViolation) }

func hasCode(err error, code string) bool {
	server, ok := errors.AsType[*pgconn.PgError](err)
	return ok && server.Code == code
}

// Store is a pool of connections to the control database. It is safe for concurrent use.
type Store struct {
	*Queries
	pool *pgxpool.Pool
}

// Open returns a store that connects when it is first used.
func Open(url string) (*Store, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		// The parser's own error could quote a password.
		return nil, errors.New("the control database's URL cannot be read: " +
			"write it like postgres://user:password@host/database")
	}
	// PostgreSQL's own default would accept any certificate, or no TLS at all.
	host := config.ConnConfig.Host
	isLocal := strings.HasPrefix(host, "/") || connectors.Endpoint{Host: host}.IsLoopback()
	choosesTLS := strings.Contains(url, "sslmode") || os.Getenv("PGSSLMODE") != ""
	if !isLocal && !choosesTLS {
		return nil, errors.New("the control database's URL does not say how to secure the connection: " +
			"add ?sslmode=verify-full, or sslmode=disable for none")
	}
	config.PingTimeout = pingTimeout
	config.ConnConfig.Tracer = deadlines{}
	config.ConnConfig.ConnectTimeout = cmp.Or(config.ConnConfig.ConnectTimeout, queryTimeout/2)
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	if err != nil {
		return nil, fmt.Errorf("open control database: %w", err)
	}
	return &Store{Queries: New(pool), pool: pool}, nil
}

// Close waits for the queries under way and ends all connections.
func (s *Store) Close() { s.pool.Close() }

// Ping reports whether the database answers.
func (s *Store) Ping(ctx context.Context) error { return s.pool.Ping(ctx) }

// InTransaction commits what f does, unless it returns an error. f must wait for nothing but the database: the server
// ends a transaction that lies idle, so that a frozen process cannot keep rows locked.
func (s *Store) InTransaction(ctx context.Context, f func(*Queries) error) error {
	return s.atomically(ctx, f)
}

// atomically runs f in the transaction that q belongs to, or else in one of its own.
func (q *Queries) atomically(ctx context.Context, f func(*Queries) error) error {
	pool, isPool := q.db.(*pgxpool.Pool)
	if !isPool {
		return f(q)
	}
	options := pgx.TxOptions{BeginQuery: "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '8s'"}
	return pgx.BeginTxFunc(ctx, pool, options, func(tx pgx.Tx) error { return f(q.WithTx(tx)) })
}

// Channel is a PostgreSQL notification channel that the schema's triggers use.
type Channel string

// The channels.
const (
	LeaseChanges Channel = "headgate_workers"   // A lease may have to be taken or given up.
	WorkflowDue  Channel = "headgate_workflows" // A stream waits for its workflow.
)

// Listen calls changed at each notification, and whenever some may have been missed, until ctx ends.
// It reports no errors, because it only saves time: every listener also polls, and reports any trouble from there.
func (s *Store) Listen(ctx context.Context, channel Channel, changed func()) {
	_ = retry.Policy{Pause: time.Second}.Do(ctx, func() error { return s.listenOnce(ctx, channel, changed) })
}

// listenOnce listens on one connection until that fails.
func (s *Store) listenOnce(ctx context.Context, channel Channel, changed func()) error {
	conn, err := pgx.ConnectConfig(ctx, s.pool.Config().ConnConfig)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, "LISTEN "+string(channel)); err != nil {
		return err
	}
	for {
		changed()
		if _, err := conn.WaitForNotification(ctx); err != nil {
			return err
		}
	}
}

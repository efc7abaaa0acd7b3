// Package store is the control database: desired state, status, the ledger, leases, usage and activity.
// The files named *.sql.go are generated from the folder queries by `make generate`.
package store

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/headgate-cdc/headgate/connectors"
)

// ErrNotFound is what a query for one row returns if there is none.
var ErrNotFound = pgx.ErrNoRows

// IsReferenced reports whether err says that a row cannot go because others refer to it.
func IsReferenced(err error) bool { return hasCode(err, pgerrcode.ForeignKeyViolation) }

func hasCode(err error, code string) bool {
	server, ok := errors.AsType[*pgconn.PgError](err)
	return ok && server.Code == code
}

// LeaseTimeout is how long a worker may be silent before its leases end.
const LeaseTimeout = 10 * time.Second

// Store is safe for concurrent use.
type Store struct {
	*Queries
	pool *pgxpool.Pool
}

// Open connects when the store is first used.
func Open(url string) (*Store, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, errors.New("the control database's URL cannot be read: write it like postgres://user:password@host/database")
	}
	// PostgreSQL's own default would take any certificate, or none.
	host := config.ConnConfig.Host
	if local := strings.HasPrefix(host, "/") || (connectors.Endpoint{Host: host}).IsLoopback(); !local && !strings.Contains(url, "sslmode") && os.Getenv("PGSSLMODE") == "" {
		return nil, errors.New("the control database's URL does not say how to secure the connection: add ?sslmode=verify-full, or sslmode=disable for none")
	}
	config.ConnConfig.Tracer, config.PingTimeout = deadlines{}, pingTimeout
	config.ConnConfig.ConnectTimeout = cmp.Or(config.ConnConfig.ConnectTimeout, queryTimeout/2)
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	if err != nil {
		return nil, err
	}
	return &Store{Queries: New(pool), pool: pool}, nil
}

// Close waits for the queries under way and ends all connections.
func (s *Store) Close() { s.pool.Close() }

// Ping reports whether the database answers.
func (s *Store) Ping(ctx context.Context) error { return s.pool.Ping(ctx) }

// InTransaction commits what f does, unless it returns an error. f must wait for nothing else: the server
// ends a transaction that lies idle, so that a frozen process keeps no row from the others.
func (s *Store) InTransaction(ctx context.Context, f func(*Queries) error) error {
	options := pgx.TxOptions{BeginQuery: "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '8s'"}
	return pgx.BeginTxFunc(ctx, s.pool, options, func(tx pgx.Tx) error { return f(s.WithTx(tx)) })
}

// Channel is what the schema's triggers notify.
type Channel string

// The channels.
const (
	LeaseChanges Channel = "headgate_workers"   // a lease may have to be taken or given up
	WorkflowDue  Channel = "headgate_workflows" // a stream waits for its workflow
)

// Listen calls changed at each notification, and whenever some may have been missed, until ctx ends.
// It only saves time: whoever listens also looks now and then, and tells of any trouble.
func (s *Store) Listen(ctx context.Context, channel Channel, changed func()) {
	for ctx.Err() == nil {
		if conn, err := pgx.ConnectConfig(ctx, s.pool.Config().ConnConfig); err == nil {
			for _, err = conn.Exec(ctx, "LISTEN "+string(channel)); err == nil; _, err = conn.WaitForNotification(ctx) {
				changed()
			}
			_ = conn.Close(ctx)
		}
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
}

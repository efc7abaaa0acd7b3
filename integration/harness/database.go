package harness

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5"
)

// Database runs each statement on a new connection, so it outlasts restarts of its server.
type Database struct {
	TB  testing.TB
	URL string
}

// Session returns a connection that lasts until the test ends.
func (d *Database) Session() *pgx.Conn {
	d.TB.Helper()
	conn := Must(pgx.Connect(d.TB.Context(), d.URL))(d.TB)
	d.TB.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

// With calls f with a connection, and then closes that.
func (d *Database) With(f func(*pgx.Conn) error) error {
	conn, err := pgx.Connect(d.TB.Context(), d.URL)
	if err != nil {
		return err
	}
	defer conn.Close(d.TB.Context())
	return f(conn)
}

// Exec runs each text as a transaction of its own.
func (d *Database) Exec(statements ...string) {
	d.TB.Helper()
	Check(d.TB, d.With(func(conn *pgx.Conn) error {
		for _, sql := range statements {
			if _, err := conn.Exec(d.TB.Context(), sql); err != nil {
				return err
			}
		}
		return nil
	}))
}

// Begin leaves a transaction open after sql, and returns it.
func (d *Database) Begin(sql string) pgx.Tx {
	d.TB.Helper()
	tx := Must(d.Session().Begin(d.TB.Context()))(d.TB)
	Must(tx.Exec(d.TB.Context(), sql))(d.TB)
	return tx
}

// Query returns the one value of a query's one row.
func Query[T any](d *Database, sql string, args ...any) (value T) {
	d.TB.Helper()
	Check(d.TB, d.With(func(conn *pgx.Conn) error { return conn.QueryRow(d.TB.Context(), sql, args...).Scan(&value) }))
	return value
}

// Await waits until a query returns true.
func (d *Database) Await(sql string, args ...any) {
	d.TB.Helper()
	conn := Must(pgx.Connect(d.TB.Context(), d.URL))(d.TB)
	defer conn.Close(d.TB.Context())
	Eventually(d.TB, func() error {
		var ok *bool
		err := conn.QueryRow(d.TB.Context(), sql, args...).Scan(&ok)
		return Unless(ok != nil && *ok, "not true: %s %v (%v)", sql, args, err)
	})
}

// ReplicationLeftovers lists the slots, the publications and Headgate's sessions. It needs a superuser.
func (d *Database) ReplicationLeftovers() []string {
	return Query[[]string](d, `SELECT ARRAY(
		SELECT 'slot ' || slot_name FROM pg_replication_slots UNION ALL SELECT 'publication ' || pubname FROM pg_publication
		UNION ALL SELECT 'session ' || query FROM pg_stat_activity WHERE application_name LIKE 'headgate%')`)
}

// WriteWAL writes about that many megabytes to a table that no connector captures.
func (d *Database) WriteWAL(megabytes int) {
	d.TB.Helper()
	d.Exec(`CREATE SCHEMA IF NOT EXISTS other; CREATE TABLE IF NOT EXISTS other.noise (filler text)`)
	Check(d.TB, d.With(func(conn *pgx.Conn) error {
		_, err := conn.Exec(d.TB.Context(),
			`INSERT INTO other.noise SELECT repeat('x', 1900) FROM generate_series(1, $1 * 530)`, megabytes)
		return err
	}))
}

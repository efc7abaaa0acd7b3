package harness

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"github.com/headgate-cdc/headgate/internal/localstack"
)

const SourcePassword = "planted-source-password"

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

// Source is a tenant's own PostgreSQL. Its methods act as app, who owns the database and may
// replicate but is no superuser.
type Source struct {
	*Database
	Admin  *Database
	Server *localstack.Postgres
}

func NewSource(tb testing.TB, schema string, settings ...string) *Source {
	tb.Helper()
	return NewSourceFrom(tb, Programs(tb).PostgresBin, schema, settings...)
}

// NewestSource is of a version that has row filters, failover slots, and slots on standbys.
func NewestSource(t *testing.T, schema string) *Source {
	t.Helper()
	return NewSourceFrom(t, ExtendedPostgres(t), schema)
}

var templates sync.Map

// templateOf returns a data folder to copy, which is much quicker than initdb. So all sources of one version have one system id.
func templateOf(bin string) (string, error) {
	template, _ := templates.LoadOrStore(bin, sync.OnceValues(func() (string, error) {
		port := localstack.FreePort()
		server := &localstack.Postgres{Bin: bin, Dir: filepath.Join(scratch, fmt.Sprint("template-", port)), Port: port, Password: "superuser"}
		defer server.Stop()
		err := server.Start(context.Background())
		if err == nil {
			_, err = server.EnsureDatabase(context.Background(), "app", SourcePassword)
		}
		return server.DataDir(), err
	}))
	return template.(func() (string, error))()
}

func NewSourceFrom(tb testing.TB, bin, schema string, settings ...string) *Source {
	tb.Helper()
	s := &Source{Server: &localstack.Postgres{
		Bin: bin, Dir: tb.TempDir(), Port: localstack.FreePort(), Password: "superuser",
		Settings: append([]string{"fsync=off", "max_connections=40"}, settings...),
	}}
	tb.Cleanup(func() { s.Server.Crash() })
	Check(tb, exec.CommandContext(tb.Context(), "cp", "-Rp", Must(templateOf(bin))(tb), s.Server.DataDir()).Run())
	Check(tb, s.Server.Start(tb.Context()))
	s.Database = &Database{tb, s.Server.URL("app", SourcePassword, "app")}
	s.Admin = &Database{tb, s.Server.SuperuserURL("app")}
	s.Exec(schema)
	return s
}

func (s *Source) Start() {
	s.TB.Helper()
	Check(s.TB, s.Server.Start(s.TB.Context()))
}

// RequireCleanShutdown shuts the source down, and fails if it has to wait for Headgate.
func (s *Source) RequireCleanShutdown() {
	s.TB.Helper()
	RequireCleanShutdown(s.TB, s.Server)
}

// RequireCleanShutdown asks a server for a fast shutdown, which waits for the reader of every walsender.
func RequireCleanShutdown(tb testing.TB, server *localstack.Postgres) {
	tb.Helper()
	postmaster := server.Process()
	postmaster.Signal(syscall.SIGINT)
	select {
	case <-postmaster.Done():
	case <-time.After(WaitLimit):
		tb.Fatal("the fast shutdown is waiting for Headgate")
	}
}

// DiskSnapshot copies the stopped server's files, and returns a function that stops it and puts them back.
func (s *Source) DiskSnapshot() (restore func()) {
	s.TB.Helper()
	saved := filepath.Join(s.Server.Dir, "saved")
	s.Server.Stop()
	Check(s.TB, exec.CommandContext(s.TB.Context(), "cp", "-Rp", s.Server.DataDir(), saved).Run())
	s.Start()
	return func() {
		s.Server.Stop()
		Check(s.TB, exec.CommandContext(s.TB.Context(), "sh", "-c", `rm -r "$1" && mv "$2" "$1"`, "sh", s.Server.DataDir(), saved).Run())
	}
}

func (s *Source) LSN(sql string, args ...any) pglogrepl.LSN {
	s.TB.Helper()
	return Must(pglogrepl.ParseLSN(Query[string](s.Database, sql, args...)))(s.TB)
}

func (s *Source) CurrentLSN() pglogrepl.LSN {
	return s.LSN(`SELECT pg_current_wal_flush_lsn()::text`)
}

func (s *Source) ConfirmedLSN(slot string) pglogrepl.LSN {
	return s.LSN(`SELECT confirmed_flush_lsn::text FROM pg_replication_slots WHERE slot_name = $1`, slot)
}

// AwaitConfirmed waits until the slot has confirmed all that has been committed.
func (s *Source) AwaitConfirmed(slot string) {
	s.TB.Helper()
	s.Await(`SELECT confirmed_flush_lsn >= $2::text::pg_lsn FROM pg_replication_slots WHERE slot_name = $1`, slot, s.CurrentLSN().String())
}

// AwaitStatusUpdates waits until the worker has been sent all that has been committed, and has reported twice since.
func (s *Source) AwaitStatusUpdates() {
	s.TB.Helper()
	s.Admin.Await(`SELECT sent_lsn >= $1::text::pg_lsn FROM pg_stat_replication`, s.CurrentLSN().String())
	for range 2 {
		s.Admin.Await(`SELECT reply_time > $1::text::timestamptz FROM pg_stat_replication`, Query[string](s.Admin, `SELECT now()::text`))
	}
}

// Leftovers lists the source's slots, its publications and Headgate's sessions.
func (s *Source) Leftovers() []string { return s.Admin.ReplicationLeftovers() }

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
		_, err := conn.Exec(d.TB.Context(), `INSERT INTO other.noise SELECT repeat('x', 1900) FROM generate_series(1, $1 * 530)`, megabytes)
		return err
	}))
}

func (s *Source) AwaitNoLeftovers() {
	s.TB.Helper()
	Eventually(s.TB, func() error { return Unless(len(s.Leftovers()) == 0, "the source still has %q", s.Leftovers()) })
}

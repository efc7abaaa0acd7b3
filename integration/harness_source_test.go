package integration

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

const sourcePassword = "planted-source-password"

// database runs each statement on a new connection, so it outlasts restarts of its server.
type database struct {
	tb  testing.TB
	url string
}

// session returns a connection that lasts until the test ends.
func (d *database) session() *pgx.Conn {
	d.tb.Helper()
	conn := must(pgx.Connect(d.tb.Context(), d.url))(d.tb)
	d.tb.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

func (d *database) with(f func(*pgx.Conn) error) error {
	conn, err := pgx.Connect(d.tb.Context(), d.url)
	if err != nil {
		return err
	}
	defer conn.Close(d.tb.Context())
	return f(conn)
}

// exec runs each text as a transaction of its own.
func (d *database) exec(statements ...string) {
	d.tb.Helper()
	check(d.tb, d.with(func(conn *pgx.Conn) error {
		for _, sql := range statements {
			if _, err := conn.Exec(d.tb.Context(), sql); err != nil {
				return err
			}
		}
		return nil
	}))
}

// begin leaves a transaction open after sql, and returns it.
func (d *database) begin(sql string) pgx.Tx {
	d.tb.Helper()
	tx := must(d.session().Begin(d.tb.Context()))(d.tb)
	must(tx.Exec(d.tb.Context(), sql))(d.tb)
	return tx
}

func query[T any](d *database, sql string, args ...any) (value T) {
	d.tb.Helper()
	check(d.tb, d.with(func(conn *pgx.Conn) error { return conn.QueryRow(d.tb.Context(), sql, args...).Scan(&value) }))
	return value
}

// await waits until a query returns true.
func (d *database) await(sql string, args ...any) {
	d.tb.Helper()
	conn := must(pgx.Connect(d.tb.Context(), d.url))(d.tb)
	defer conn.Close(d.tb.Context())
	eventually(d.tb, func() error {
		var ok *bool
		err := conn.QueryRow(d.tb.Context(), sql, args...).Scan(&ok)
		return unless(ok != nil && *ok, "not true: %s %v (%v)", sql, args, err)
	})
}

// sourceServer is a tenant's own PostgreSQL. Its methods act as app, who owns the database and may
// replicate but is no superuser.
type sourceServer struct {
	*database
	admin  *database
	server *localstack.Postgres
}

func newSource(tb testing.TB, schema string, settings ...string) *sourceServer {
	tb.Helper()
	return newSourceFrom(tb, programs.PostgresBin, schema, settings...)
}

// newestSource is of a version that has row filters, failover slots, and slots on standbys.
func newestSource(t *testing.T, schema string) *sourceServer {
	t.Helper()
	return newSourceFrom(t, must(extendedPostgres())(t), schema)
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
			_, err = server.EnsureDatabase(context.Background(), "app", sourcePassword)
		}
		return server.DataDir(), err
	}))
	return template.(func() (string, error))()
}

func newSourceFrom(tb testing.TB, bin, schema string, settings ...string) *sourceServer {
	tb.Helper()
	s := &sourceServer{server: &localstack.Postgres{
		Bin: bin, Dir: tb.TempDir(), Port: localstack.FreePort(), Password: "superuser",
		Settings: append([]string{"fsync=off", "max_connections=40"}, settings...),
	}}
	tb.Cleanup(func() { s.server.Crash() })
	check(tb, exec.CommandContext(tb.Context(), "cp", "-Rp", must(templateOf(bin))(tb), s.server.DataDir()).Run())
	check(tb, s.server.Start(tb.Context()))
	s.database = &database{tb, s.server.URL("app", sourcePassword, "app")}
	s.admin = &database{tb, s.server.SuperuserURL("app")}
	s.exec(schema)
	return s
}

func (s *sourceServer) start() {
	s.tb.Helper()
	check(s.tb, s.server.Start(s.tb.Context()))
}

// requireCleanShutdown asks for a fast shutdown, which waits for every walsender's reader.
func (s *sourceServer) requireCleanShutdown() {
	s.tb.Helper()
	postmaster := s.server.Process()
	postmaster.Signal(syscall.SIGINT)
	select {
	case <-postmaster.Done():
	case <-time.After(patience):
		s.tb.Fatal("the fast shutdown is waiting for us")
	}
}

// diskSnapshot copies the stopped server's files, and returns a function that stops it and puts them back.
func (s *sourceServer) diskSnapshot() (restore func()) {
	s.tb.Helper()
	saved := filepath.Join(s.server.Dir, "saved")
	s.server.Stop()
	check(s.tb, exec.CommandContext(s.tb.Context(), "cp", "-Rp", s.server.DataDir(), saved).Run())
	s.start()
	return func() {
		s.server.Stop()
		check(s.tb, exec.CommandContext(s.tb.Context(), "sh", "-c", `rm -r "$1" && mv "$2" "$1"`, "sh", s.server.DataDir(), saved).Run())
	}
}

func (s *sourceServer) lsn(sql string, args ...any) pglogrepl.LSN {
	s.tb.Helper()
	return must(pglogrepl.ParseLSN(query[string](s.database, sql, args...)))(s.tb)
}

func (s *sourceServer) currentLSN() pglogrepl.LSN {
	return s.lsn(`SELECT pg_current_wal_flush_lsn()::text`)
}

func (s *sourceServer) confirmedLSN(slot string) pglogrepl.LSN {
	return s.lsn(`SELECT confirmed_flush_lsn::text FROM pg_replication_slots WHERE slot_name = $1`, slot)
}

// awaitConfirmed waits until the slot has confirmed all that has been committed.
func (s *sourceServer) awaitConfirmed(slot string) {
	s.tb.Helper()
	s.await(`SELECT confirmed_flush_lsn >= $2::text::pg_lsn FROM pg_replication_slots WHERE slot_name = $1`, slot, s.currentLSN().String())
}

// awaitStatusUpdates waits until the worker has been sent all that has been committed, and has reported twice since.
func (s *sourceServer) awaitStatusUpdates() {
	s.tb.Helper()
	s.admin.await(`SELECT sent_lsn >= $1::text::pg_lsn FROM pg_stat_replication`, s.currentLSN().String())
	for range 2 {
		s.admin.await(`SELECT reply_time > $1::text::timestamptz FROM pg_stat_replication`, query[string](s.admin, `SELECT now()::text`))
	}
}

// leftovers lists the slots, the publications and our sessions.
func (s *sourceServer) leftovers() []string {
	return query[[]string](s.admin, `SELECT ARRAY(
		SELECT 'slot ' || slot_name FROM pg_replication_slots UNION ALL SELECT 'publication ' || pubname FROM pg_publication
		UNION ALL SELECT 'session ' || query FROM pg_stat_activity WHERE application_name LIKE 'headgate%')`)
}

// writeWAL writes about that many megabytes to a table that no connector captures.
func (d *database) writeWAL(megabytes int) {
	d.tb.Helper()
	d.exec(`CREATE SCHEMA IF NOT EXISTS other; CREATE TABLE IF NOT EXISTS other.noise (filler text)`)
	check(d.tb, d.with(func(conn *pgx.Conn) error {
		_, err := conn.Exec(d.tb.Context(), `INSERT INTO other.noise SELECT repeat('x', 1900) FROM generate_series(1, $1 * 530)`, megabytes)
		return err
	}))
}

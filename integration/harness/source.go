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

	"github.com/headgate-cdc/headgate/internal/localstack"
)

// SourcePassword is the password of every source's role app. Tests check that it appears in no log.
const SourcePassword = "planted-source-password"

// Source is a tenant's own PostgreSQL server. Its methods act as app, who owns the database and may replicate but is no
// superuser. Admin acts as the superuser.
type Source struct {
	*Database
	Admin  *Database
	Server *localstack.Postgres
}

// NewSource starts a server with settings such as "name=value", and runs schema in its database.
func NewSource(tb testing.TB, schema string, settings ...string) *Source {
	tb.Helper()
	return NewSourceFrom(tb, Programs(tb).PostgresBin, schema, settings...)
}

// NewestSource is NewSource with a PostgreSQL that has row filters, failover slots, and slots on standbys.
func NewestSource(t *testing.T, schema string) *Source {
	t.Helper()
	return NewSourceFrom(t, ExtendedPostgres(t), schema)
}

var templates sync.Map

// templateOf returns a data folder to copy, which is much quicker than initdb. So all sources of one version have one
// system id.
func templateOf(bin string) (string, error) {
	template, _ := templates.LoadOrStore(bin, sync.OnceValues(func() (string, error) {
		port := localstack.FreePort()
		server := &localstack.Postgres{
			Bin: bin, Dir: filepath.Join(scratch, fmt.Sprint("template-", port)), Port: port, Password: "superuser",
		}
		defer server.Stop()
		err := server.Start(context.Background())
		if err == nil {
			_, err = server.EnsureDatabase(context.Background(), "app", SourcePassword)
		}
		return server.DataDir(), err
	}))
	return template.(func() (string, error))()
}

// NewSourceFrom is NewSource with the PostgreSQL in the folder bin.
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

// Start starts the server again after it has stopped.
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
		Check(s.TB, exec.CommandContext(s.TB.Context(), "sh", "-c", `rm -r "$1" && mv "$2" "$1"`, "sh", s.Server.DataDir(),
			saved).Run())
	}
}

// LSN returns the result of a query that gives an LSN as text.
func (s *Source) LSN(sql string, args ...any) pglogrepl.LSN {
	s.TB.Helper()
	return Must(pglogrepl.ParseLSN(Query[string](s.Database, sql, args...)))(s.TB)
}

// CurrentLSN returns the end of the WAL that has been flushed.
func (s *Source) CurrentLSN() pglogrepl.LSN {
	return s.LSN(`SELECT pg_current_wal_flush_lsn()::text`)
}

// ConfirmedLSN returns the position that a slot's reader has confirmed.
func (s *Source) ConfirmedLSN(slot string) pglogrepl.LSN {
	return s.LSN(`SELECT confirmed_flush_lsn::text FROM pg_replication_slots WHERE slot_name = $1`, slot)
}

// AwaitConfirmed waits until the slot has confirmed all that has been committed.
func (s *Source) AwaitConfirmed(slot string) {
	s.TB.Helper()
	s.Await(`SELECT confirmed_flush_lsn >= $2::text::pg_lsn FROM pg_replication_slots WHERE slot_name = $1`, slot,
		s.CurrentLSN().String())
}

// AwaitStatusUpdates waits until the worker has been sent all that has been committed, and has reported twice since.
func (s *Source) AwaitStatusUpdates() {
	s.TB.Helper()
	s.Admin.Await(`SELECT sent_lsn >= $1::text::pg_lsn FROM pg_stat_replication`, s.CurrentLSN().String())
	for range 2 {
		s.Admin.Await(`SELECT reply_time > $1::text::timestamptz FROM pg_stat_replication`,
			Query[string](s.Admin, `SELECT now()::text`))
	}
}

// Leftovers lists the source's slots, its publications and Headgate's sessions.
func (s *Source) Leftovers() []string { return s.Admin.ReplicationLeftovers() }

// AwaitNoLeftovers waits until the source has nothing of Headgate's.
func (s *Source) AwaitNoLeftovers() {
	s.TB.Helper()
	Eventually(s.TB, func() error { return Unless(len(s.Leftovers()) == 0, "the source still has %q", s.Leftovers()) })
}

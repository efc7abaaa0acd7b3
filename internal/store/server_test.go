package store

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/headgate-cdc/headgate/internal/localstack"
)

var (
	// server is started by the first test that needs it.
	server      localstack.Postgres
	startServer = sync.OnceValue(func() error {
		programs, err := localstack.FindPrograms(context.Background(), io.Discard)
		if err != nil {
			return err
		}
		dir, err := os.MkdirTemp("", "headgate-store-")
		if err != nil {
			return err
		}
		server = localstack.Postgres{
			Bin:      programs.PostgresBin,
			Dir:      dir,
			Port:     localstack.FreePort(),
			Password: "superuser",
			Settings: []string{"fsync=off"},
		}
		return server.Start(context.Background())
	})
	databases atomic.Int64
)

func TestMain(m *testing.M) {
	m.Run()
	if server.Process() != nil {
		server.Crash()
	}
	if server.Dir != "" {
		_ = os.RemoveAll(server.Dir)
	}
}

// emptyStore returns a store on a database of its own that has no schema.
func emptyStore(t *testing.T) *Store {
	t.Helper()
	if testing.Short() {
		t.Skip("it needs PostgreSQL")
	}
	check(t, startServer())
	url, err := server.EnsureDatabase(t.Context(), fmt.Sprint("control", databases.Add(1)), "password")
	check(t, err)
	s, err := Open(url)
	check(t, err)
	t.Cleanup(s.Close)
	return s
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func exec(t *testing.T, s *Store, sql string) {
	t.Helper()
	_, err := s.pool.Exec(t.Context(), sql)
	check(t, err)
}

func query[T any](t *testing.T, s *Store, sql string) T {
	t.Helper()
	var value T
	check(t, s.pool.QueryRow(t.Context(), sql).Scan(&value))
	return value
}

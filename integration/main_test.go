// Package integration tests Headgate's own processes against real PostgreSQL, Temporal and Kafka.
//
// All tests share one Kafka, one Temporal and one server for control databases. Each has its own
// installation (a site) and its own source server, so it may break either.
package integration

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/headgate-cdc/headgate/internal/localstack"
)

var (
	programs localstack.Programs
	stack    *localstack.Stack
	scratch  string

	// binary has the race detector if the tests do. releaseBinary never has, for tests of size.
	binary, releaseBinary func() (string, error)

	extendedPostgres = sync.OnceValues(func() (string, error) { return localstack.FindExtendedPostgres(context.Background(), os.Stderr) })
)

func TestMain(m *testing.M) {
	code, err := runTests(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, "the services did not start:", err)
		code = 1
	}
	os.Exit(code)
}

func runTests(m *testing.M) (code int, err error) {
	ctx := context.Background()
	http.DefaultTransport.(*http.Transport).TLSClientConfig = &tls.Config{RootCAs: sitePool()}
	if scratch, err = os.MkdirTemp("", "headgate-test-"); err != nil {
		return 0, err
	}
	defer os.RemoveAll(scratch)

	releaseBinary = builder("headgate", "../cmd/headgate")
	binary = releaseBinary
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		binary = builder("headgate-race", "-race", "../cmd/headgate")
	}
	if _, err := binary(); err != nil {
		return 0, err
	}
	if programs, err = localstack.FindPrograms(ctx, os.Stderr); err != nil {
		return 0, err
	}
	if stack, err = localstack.Start(ctx, scratch, programs); err != nil {
		return 0, err
	}
	defer stack.Stop()
	return m.Run(), nil
}

func builder(name string, what ...string) func() (string, error) {
	return sync.OnceValues(func() (string, error) {
		path := filepath.Join(scratch, name)
		args := append([]string{"build", "-o", path}, what...)
		if out, err := exec.CommandContext(context.Background(), "go", args...).CombinedOutput(); err != nil {
			return "", fmt.Errorf("%w: %s", err, out)
		}
		return path, nil
	})
}

// must ends the test on an error: must(f())(t) is f's value.
func must[T any](value T, err error) func(testing.TB) T {
	return func(tb testing.TB) T {
		tb.Helper()
		check(tb, err)
		return value
	}
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// patience only ends a test that hangs. No test depends on it for its verdict.
const patience = 2 * time.Minute

// eventually waits until condition returns nil.
func eventually(tb testing.TB, condition func() error) {
	tb.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		err := condition()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			tb.Fatalf("still waiting after %s: %v", patience, err)
		}
	}
}

func unless(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}

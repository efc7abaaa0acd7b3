// Package harness runs Headgate's own processes against real PostgreSQL, Temporal and Kafka, for the
// tests in the folders beside it.
//
// The tests of one package share one Kafka, one Temporal and one server for control databases. These
// start when a test first needs them, so a run in which no test matches starts nothing. Each test has
// its own installation (a [Site]) and its own source server (a [Source] or a [MySQL]), so it may break either.
//
// A helper ends the test when something fails, and all that it starts stops with the test. Helpers named
// Await wait for a condition, and those named Require check one at once.
//
// Every package that uses the harness needs this function:
//
//	func TestMain(m *testing.M) { harness.Main(m) }
package harness

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/headgate-cdc/headgate/internal/localstack"
)

// scratch holds the services' state and the programs that were built. Main makes and removes it.
var scratch string

// Main runs a package's tests, and then stops the services that they started.
func Main(m *testing.M) {
	http.DefaultTransport.(*http.Transport).TLSClientConfig = &tls.Config{RootCAs: sitePool()}
	dir, err := os.MkdirTemp("", "headgate-test-")
	if err != nil {
		fmt.Fprintln(os.Stderr, "make a temporary folder:", err)
		os.Exit(1)
	}
	scratch = dir
	defer os.RemoveAll(scratch)
	defer stopStack()
	defer killSharedMySQL()
	m.Run()
}

var findPrograms = sync.OnceValues(func() (localstack.Programs, error) {
	return localstack.FindPrograms(context.Background(), os.Stderr)
})

// Programs says where the services' programs are. It installs those that are missing.
func Programs(tb testing.TB) localstack.Programs {
	tb.Helper()
	requireMain(tb)
	return Must(findPrograms())(tb)
}

func requireMain(tb testing.TB) {
	tb.Helper()
	if scratch == "" {
		tb.Fatal("the package's TestMain must call harness.Main")
	}
}

// runningStack is nil until a test has needed the services.
var runningStack atomic.Pointer[localstack.Stack]

var startStack = sync.OnceValues(func() (*localstack.Stack, error) {
	programs, err := findPrograms()
	if err != nil {
		return nil, err
	}
	stack, err := localstack.Start(context.Background(), scratch, programs)
	if err != nil {
		return nil, fmt.Errorf("the services did not start: %w", err)
	}
	runningStack.Store(stack)
	return stack, nil
})

// Stack returns the services that the package's tests share. The first call starts them.
func Stack(tb testing.TB) *localstack.Stack {
	tb.Helper()
	Programs(tb)
	return Must(startStack())(tb)
}

func stopStack() {
	stack := runningStack.Load()
	if stack != nil {
		stack.Stop()
	}
}

// ExtendedPostgres returns the folder of programs of the newest PostgreSQL, with PostGIS and pgvector.
func ExtendedPostgres(tb testing.TB) string {
	tb.Helper()
	return Must(localstack.FindExtendedPostgres(tb.Context(), os.Stderr))(tb)
}

// Jars returns the folder of jars that a pom.xml depends on. They are downloaded once for each name.
func Jars(tb testing.TB, name string, pom []byte) string {
	tb.Helper()
	return Must(localstack.FindJars(tb.Context(), os.Stderr, Programs(tb).Java, name, pom))(tb)
}

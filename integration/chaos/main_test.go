// Package chaos runs whole installations of Headgate through faults, and has package checker judge what they deliver.
// docs/guarantees.md describes a run.
package chaos

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/headgate-cdc/headgate/internal/localstack"
)

var (
	seeds        = flag.Int("seeds", 1, "how many installations to run")
	firstSeed    = flag.Int("seed", 1, "the first one's seed")
	faultCount   = flag.Int("faults", 5, "how many faults each meets")
	faultFilter  = flag.String("fault", "", "a regular expression that chooses the faults")
	phaseFilter  = flag.String("phase", "", "a regular expression that chooses the phases")
	versions     = flag.String("postgres", "", "the sources' major versions, which the seeds take in turn; by default the machine's")
	transactions = flag.Int("transactions", 0, "how many Kafka transactions one more installation passes on one id")
	logFolder    = flag.String("logs", "", "a folder that keeps a failed installation's logs")

	programs localstack.Programs
	headgate string
)

func TestMain(m *testing.M) {
	code, err := runTests(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, "the run did not start:", err)
		code = 1
	}
	os.Exit(code)
}

func runTests(m *testing.M) (int, error) {
	scratch, err := os.MkdirTemp("", "headgate-chaos-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(scratch)
	headgate = filepath.Join(scratch, "headgate")
	if out, err := exec.CommandContext(context.Background(), "go", "build", "-o", headgate, "../../cmd/headgate").CombinedOutput(); err != nil {
		return 0, fmt.Errorf("%w: %s", err, out)
	}
	if programs, err = localstack.FindPrograms(context.Background(), os.Stderr); err != nil {
		return 0, err
	}
	defer tally.print(os.Stdout)
	return m.Run(), nil
}

// must ends the test on an error: must(f())(t) is f's value.
func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

const (
	// patience only ends a run that hangs.
	patience   = 3 * time.Minute
	tryTimeout = 40 * time.Second
)

// await repeats try until it returns nil, and otherwise returns its last error.
func await(t *testing.T, try func(context.Context) error) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		ctx, cancel := context.WithTimeout(t.Context(), tryTimeout)
		err := try(ctx)
		if cancel(); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

func eventually(t *testing.T, try func(context.Context) error) {
	t.Helper()
	if err := await(t, try); err != nil {
		t.Fatalf("still waiting after %s: %v", patience, err)
	}
}

func unless(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}

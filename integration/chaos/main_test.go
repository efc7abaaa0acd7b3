// Package chaos runs whole installations of Headgate through faults, and has package checker judge what they deliver.
// docs/guarantees.md describes a run.
package chaos

import (
	"context"
	"flag"
	"os"
	"testing"
	"time"

	"github.com/headgate-cdc/headgate/integration/harness"
)

const sourceWords = "postgres (the machine's), a major version of PostgreSQL, mysql, mysql-8.0, mysql-9 and mariadb"

var (
	seeds       = flag.Int("seeds", 1, "how many installations to run")
	firstSeed   = flag.Int("seed", 1, "the first one's seed")
	faultCount  = flag.Int("faults", 5, "how many faults each meets")
	faultFilter = flag.String("fault", "", "a regular expression that chooses the faults")
	phaseFilter = flag.String("phase", "", "a regular expression that chooses the phases")
	sources     = flag.String("sources", "postgres,mysql,mariadb",
		"the kinds of source, which the seeds take in turn: "+sourceWords)
	transactions = flag.Int("transactions", 0, "how many Kafka transactions one more installation passes on one id")
	logFolder    = flag.String("logs", "", "a folder that keeps a failed installation's logs")
)

func TestMain(m *testing.M) {
	harness.Main(m)
	tally.print(os.Stdout)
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
		cancel()
		if err == nil || time.Now().After(deadline) {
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

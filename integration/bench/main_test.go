// Package bench holds the benchmarks that docs/performance.md reports.
package bench

import (
	"flag"
	"testing"

	"github.com/headgate-cdc/headgate/integration/harness"
)

func TestMain(m *testing.M) {
	// Each flavor takes minutes, so only one is measured unless the command line names others.
	if err := flag.Set("mysql", string(harness.MySQL84)); err != nil {
		panic(err)
	}
	harness.Main(m)
}

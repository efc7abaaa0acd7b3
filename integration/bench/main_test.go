// Package bench holds the benchmarks that docs/performance.md reports.
package bench

import (
	"testing"

	"github.com/headgate-cdc/headgate/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

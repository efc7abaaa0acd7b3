// Package sources runs the conformance suite of package sourcetest on each real database.
package sources

import (
	"testing"

	"github.com/headgate-cdc/headgate/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// Package deploy tests the ways to run Headgate: `headgate dev`, `headgate run`, embedding, Compose, Helm,
// systemd, monitoring and upgrades.
package deploy

import (
	"testing"

	"github.com/headgate-cdc/headgate/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

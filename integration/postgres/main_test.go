// Package postgres tests the PostgreSQL source: positions, slots, snapshots, failovers, gaps and the preflight.
package postgres

import (
	"testing"

	"github.com/headgate-cdc/headgate/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

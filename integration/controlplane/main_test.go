// Package controlplane tests the API, the CLI and the workflows: tenants, keys, limits and the
// life of a connector.
package controlplane

import (
	"testing"

	"github.com/headgate-cdc/headgate/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

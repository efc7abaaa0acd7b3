// Package healing tests what follows a change of a table or a spec: schema changes, hidden columns,
// verification and repair.
package healing

import (
	"testing"

	"github.com/headgate-cdc/headgate/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

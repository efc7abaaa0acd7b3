// Package console tests the web console, mostly in headless Chromium.
package console

import (
	"testing"

	"github.com/headgate-cdc/headgate/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// Package formats tests the records: values, encodings, transforms, and their likeness to Debezium's.
package formats

import (
	"testing"

	"github.com/headgate-cdc/headgate/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

package connectors

import (
	"strings"
	"testing"
	"time"

	"github.com/headgate-cdc/headgate/tenants"
)

func TestRetentionWarnsOnceAtEachMarkUntilTheConnectorCatchesUp(t *testing.T) {
	reading := SlotReading{Retention: tenants.Duration(100 * time.Hour)}
	warned := 0
	for i, step := range []struct {
		hoursBehind time.Duration
		warning     string
	}{
		{0, ""},
		{49, ""},
		{50, "50% of the time for which the source keeps its log (4 days 4 hours)"},
		{45, ""},
		{79, ""},
		{80, "may expire in 20 h"},
		{500, ""},
		{60, ""},
		{0, ""},
		{500, "100%"},
		{55, ""},
	} {
		var warning string
		warned, warning = reading.RetentionAt(step.hoursBehind * time.Hour).Judge(warned)
		if (warning == "") != (step.warning == "") || !strings.Contains(warning, step.warning) {
			t.Errorf("step %d: got %q", i, warning)
		}
	}
}

func TestLogThatIsKeptForEverNeverWarns(t *testing.T) {
	retention := SlotReading{}.RetentionAt(1000 * time.Hour)
	if warned, warning := retention.Judge(80); retention != nil || warned != 0 || warning != "" {
		t.Errorf("got %v, %d and %q", retention, warned, warning)
	}
}

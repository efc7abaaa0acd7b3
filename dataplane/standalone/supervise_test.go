package standalone

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/pipeline"
	"github.com/headgate-cdc/headgate/tenants"
)

func TestRunWarnsOnceAtEachMarkBeforeItsLogExpires(t *testing.T) {
	var log strings.Builder
	s := supervisor{runner: &runner{log: slog.New(slog.NewTextHandler(&log, nil))}}
	status := pipeline.Status{Slot: connectors.SlotReading{Retention: tenants.Duration(10 * time.Hour)}}
	s.warnOfExpiry(t.Context(), status)
	if log.Len() > 0 {
		t.Fatalf("a lag that is not known yet gives: %s", &log)
	}
	for _, hoursBehind := range []time.Duration{1, 6, 7, 9, 9} {
		status.CurrentAsOf = time.Now().Add(-hoursBehind * time.Hour)
		s.warnOfExpiry(t.Context(), status)
	}
	if strings.Count(log.String(), "kind=log.expiring") != 2 {
		t.Errorf("the log is: %s", &log)
	}
}

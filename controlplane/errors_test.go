package controlplane

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/lib/field"
)

func TestWrappedRefusalKeepsItsStatusAndItsOwnWords(t *testing.T) {
	explainer := &Explainer{log: slog.New(slog.DiscardHandler)}
	explain := func(err error) Failure { return explainer.Explain(t.Context(), fmt.Errorf("some step: %w", err)) }

	got := explain(refuse(Conflict, "It is taken."))
	if got.Status != http.StatusConflict || got.Message != "It is taken." {
		t.Errorf("a refusal gives %+v", got)
	}
	got = explain(make(field.Errors, MaxFaults+1))
	if got.Status != http.StatusUnprocessableEntity || len(got.Faults) != MaxFaults {
		t.Errorf("faults give the status %d, and %d of them", got.Status, len(got.Faults))
	}
	got = explain(&PreflightError{Failed: connectors.Checks{{Name: "role", Message: "It cannot replicate."}}})
	if len(got.Checks) != 1 || strings.Contains(got.Message, "some step") {
		t.Errorf("failed checks give %+v", got)
	}
}

func TestCauseOfAnInternalErrorGoesOnlyToTheLog(t *testing.T) {
	var log strings.Builder
	explainer := &Explainer{log: slog.New(slog.NewTextHandler(&log, nil))}
	cause := errors.New("control-db.internal refuses")

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if got := explainer.Explain(cancelled, cause); got.Status != statusClientClosedRequest || log.Len() > 0 {
		t.Errorf("a cancelled request gives %+v, and logs %q", got, log.String())
	}

	got := explainer.Explain(t.Context(), cause)
	if got.Status != http.StatusInternalServerError || strings.Contains(got.Message, "control-db") {
		t.Errorf("the caller gets %+v", got)
	}
	if !strings.Contains(log.String(), "control-db") {
		t.Errorf("the log has %q", log.String())
	}
}

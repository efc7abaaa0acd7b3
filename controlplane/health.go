package controlplane

import (
	"context"
	"strings"

	"golang.org/x/sync/singleflight"

	"github.com/headgate-cdc/headgate/dataplane/broker"
	"github.com/headgate-cdc/headgate/internal/lib/health"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/workflows"
)

// Health says whether the services that a server needs are answering.
type Health struct {
	checks  health.Checks
	running singleflight.Group
}

func newHealth(db *store.Store, temporal *workflows.Client, kafka *broker.Admin) *Health {
	return &Health{checks: health.Checks{
		{Dependency: health.Database, Try: db.Ping},
		{Dependency: health.Temporal, Try: temporal.Ready},
		{Dependency: health.Kafka, Try: kafka.Ready},
	}}
}

// Checks returns one check for each service.
func (h *Health) Checks() health.Checks { return h.checks }

// Ready returns an error that names the services which fail their checks. Unless only is empty, it checks just that
// service. Anyone may ask, so requests that arrive together share one run of the checks.
func (h *Health) Ready(ctx context.Context, only health.Dependency) error {
	_, err, _ := h.running.Do(string(only), func() (any, error) {
		return nil, h.check(context.WithoutCancel(ctx), only)
	})
	return err
}

func (h *Health) check(ctx context.Context, only health.Dependency) error {
	var sentences []string
	for _, failure := range h.checks.Failures(ctx, only) {
		sentences = append(sentences, failure.Dependency.Title()+" does not answer.")
	}
	if len(sentences) > 0 {
		return refuse(Unavailable, "%s Try again; if this lasts, tell the operator.", strings.Join(sentences, " "))
	}
	return nil
}

package controlplane

import (
	"context"
	"strings"

	"github.com/headgate-cdc/headgate/internal/lib/health"
)

// Checks returns what a server needs.
func (s *Service) Checks() health.Checks {
	return health.Checks{{Dependency: health.Database, Try: s.Store.Ping}, {Dependency: health.Temporal, Try: s.Workflows.Ready}, {Dependency: health.Kafka, Try: s.Broker.Ready}}
}

// Ready returns an error that names the services that fail their checks, of all or of only one.
// Anyone may ask, so those who ask at once share one answer.
func (s *Service) Ready(ctx context.Context, only health.Dependency) error {
	_, err, _ := s.readiness.Do(string(only), func() (any, error) { return nil, s.ready(context.WithoutCancel(ctx), only) })
	return err
}

func (s *Service) ready(ctx context.Context, only health.Dependency) error {
	failed := each(s.Checks().Failures(ctx, only), func(f health.Failure) string { return f.Dependency.Title() + " does not answer." })
	if len(failed) > 0 {
		return refuse(Unavailable, "%s Try again; if this lasts, tell the operator.", strings.Join(failed, " "))
	}
	return nil
}

package controlplane

import (
	"context"
	"log/slog"
	"time"

	"github.com/headgate-cdc/headgate/dataplane/broker"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

const groupsTimeout = 10 * time.Second

// Groups reads tenants' consumer groups from Kafka.
type Groups struct {
	store    *store.Store
	broker   *broker.Admin
	throttle *throttle
	log      *slog.Logger
}

// List returns a tenant's consumer groups with their lag, by name.
func (s *Groups) List(ctx context.Context, caller Caller, tenant string) ([]tenants.Group, error) {
	t, err := findTenant(ctx, s.store, caller, Read, tenant)
	if err != nil {
		return nil, err
	}
	var groups []tenants.Group
	err = s.throttle.dial(ctx, caller, t.ID, func() (err error) {
		bounded, cancel := context.WithTimeout(ctx, groupsTimeout)
		defer cancel()
		groups, err = s.broker.Lags(bounded, t.Namespace(), t.OwnsGroup)
		return kafkaUnavailable(ctx, s.log, err)
	})
	return groups, err
}

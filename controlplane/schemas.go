package controlplane

import (
	"context"
	"errors"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/headgate-cdc/headgate/dataplane/registry"
	"github.com/headgate-cdc/headgate/tenants"
)

// registries keeps the built-in registries of the tenants that have asked lately.
type registries struct {
	mu       sync.Mutex
	byTenant map[tenants.ID]*registry.Topic
}

func (s *Service) registry(ctx context.Context, caller Caller, tenant string) (*registry.Topic, error) {
	t, err := s.tenant(ctx, caller, Read, tenant)
	if err != nil {
		return nil, err
	}
	const most = 16
	r := &s.registries
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byTenant[t.ID] == nil {
		if r.byTenant == nil || len(r.byTenant) >= most {
			r.byTenant = map[tenants.ID]*registry.Topic{}
		}
		r.byTenant[t.ID] = registry.InTopic(s.Broker.Cluster(), t.Namespace().SchemaTopic())
	}
	return r.byTenant[t.ID], nil
}

// Schemas returns all that a tenant's built-in registry has.
func (s *Service) Schemas(ctx context.Context, caller Caller, tenant string) (versions []registry.Version, err error) {
	r, err := s.registry(ctx, caller, tenant)
	if err == nil {
		versions, err = r.Versions(ctx)
	}
	return versions, s.registryError(ctx, err)
}

// Schema returns one of those, or "".
func (s *Service) Schema(ctx context.Context, caller Caller, tenant string, id int32) (schema string, err error) {
	r, err := s.registry(ctx, caller, tenant)
	if err == nil {
		schema, err = r.Schema(ctx, id)
	}
	return schema, s.registryError(ctx, err)
}

func (s *Service) registryError(ctx context.Context, err error) error {
	if errors.Is(err, kerr.UnknownTopicOrPartition) { // no connector has used Avro yet
		return nil
	}
	return s.unavailable(ctx, err)
}

package controlplane

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/headgate-cdc/headgate/dataplane/broker"
	"github.com/headgate-cdc/headgate/dataplane/registry"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// maxCachedRegistries bounds the memory of the cache, which is emptied when it is full.
const maxCachedRegistries = 16

// Schemas reads tenants' built-in schema registries.
type Schemas struct {
	store  *store.Store
	broker *broker.Admin
	log    *slog.Logger

	mu sync.Mutex
	// cached has the registries of the tenants that have asked lately.
	cached map[tenants.ID]*registry.Topic
}

// List returns every version of every subject in a tenant's registry.
func (s *Schemas) List(ctx context.Context, caller Caller, tenant string) ([]registry.Version, error) {
	t, err := findTenant(ctx, s.store, caller, Read, tenant)
	if err != nil {
		return nil, err
	}
	versions, err := s.registryOf(t).Versions(ctx)
	return versions, s.registryError(ctx, err)
}

// Get returns the text of the schema with an id, or "" if the registry has none.
func (s *Schemas) Get(ctx context.Context, caller Caller, tenant string, id int32) (string, error) {
	t, err := findTenant(ctx, s.store, caller, Read, tenant)
	if err != nil {
		return "", err
	}
	schema, err := s.registryOf(t).Schema(ctx, id)
	return schema, s.registryError(ctx, err)
}

func (s *Schemas) registryOf(t store.Tenant) *registry.Topic {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cached[t.ID] == nil {
		if s.cached == nil || len(s.cached) >= maxCachedRegistries {
			s.cached = map[tenants.ID]*registry.Topic{}
		}
		s.cached[t.ID] = registry.InTopic(s.broker.Cluster(), t.Namespace().SchemaTopic())
	}
	return s.cached[t.ID]
}

func (s *Schemas) registryError(ctx context.Context, err error) error {
	// The registry's topic does not exist until a connector uses Avro. Until then the registry is empty.
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return nil
	}
	return kafkaUnavailable(ctx, s.log, err)
}

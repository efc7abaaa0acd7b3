package dataplane

import (
	"context"
	"fmt"
	"slices"

	"github.com/headgate-cdc/headgate/dataplane/quota"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// tenantState is what the worker keeps for a tenant of which it runs connectors.
type tenantState struct {
	// version is the lease's TenantVersion at which row and writer were read.
	version int64
	row     store.Tenant
	writer  store.KafkaUser

	// All the tenant's streams on this worker share these quotas.
	share                  *quota.Share
	buffers, largeMessages *quota.Account
}

// startupSettings stands for everything of the tenant's that a pipeline reads only when it starts.
// When it changes, the tenant's streams must start again.
func (t *tenantState) startupSettings() string {
	return fmt.Sprintf("%d %q %q %s %x",
		t.row.Limits().MaxRecordBytes, t.row.Networks, t.row.TopicPrefixes, t.writer.Username, t.writer.Password)
}

// refreshTenants keeps a state for each tenant among the leases, with its latest limits.
// A tenant that cannot be read keeps the state that it had, if any.
func (w *Worker) refreshTenants(ctx context.Context, leases []store.ConnectorLeasesRow) {
	fresh := map[tenants.ID]*tenantState{}
	for _, lease := range leases {
		if fresh[lease.TenantID] != nil {
			continue
		}
		tenant := w.tenants[lease.TenantID]
		if tenant == nil || tenant.version != lease.TenantVersion {
			w.forConnector(ctx, lease.ID, func(ctx context.Context) error {
				next, err := w.readTenant(ctx, lease)
				if err != nil {
					return err
				}
				next.inheritQuotas(tenant)
				tenant = next
				return nil
			})
		}
		if tenant != nil {
			tenant.share.SetLimits(w.quotaLimits(tenant.row.Limits(), lease))
			fresh[lease.TenantID] = tenant
		}
	}
	w.tenants = fresh
}

// quotaLimits returns this worker's part of a tenant's limits.
func (w *Worker) quotaLimits(limits tenants.Limits, lease store.ConnectorLeasesRow) quota.Limits {
	// Each worker that has a connector of the tenant takes an equal part of its write rate.
	workers := tenants.Size(max(lease.TenantWorkers, 1))
	part := quota.Limits{
		Rate:     max(limits.WriteBytesPerSecond/workers, 1),
		ReadRate: limits.ReadBytesPerSecond,
		WAL:      limits.MaxWALBytes,
	}
	if !w.access.WithoutSizes {
		part.Storage = limits.StorageBytes
	}
	if limits.WhenFull != tenants.Pause {
		part.Credit = lease.StorageCredit
	}
	return part
}

// inheritQuotas keeps the quotas that running streams have from the tenant's earlier state, which may be nil.
func (t *tenantState) inheritQuotas(earlier *tenantState) {
	if earlier == nil {
		return
	}
	t.buffers = earlier.buffers
	t.largeMessages = earlier.largeMessages
	// A share measures the topics under the prefixes that it was made with.
	if slices.Equal(earlier.row.TopicPrefixes, t.row.TopicPrefixes) {
		t.share = earlier.share
	}
}

func (w *Worker) readTenant(ctx context.Context, lease store.ConnectorLeasesRow) (*tenantState, error) {
	row, err := w.store.Tenant(ctx, lease.TenantID)
	if err != nil {
		return nil, fmt.Errorf("read tenant: %w", err)
	}
	writer, err := w.store.Writer(ctx, lease.TenantID)
	if err != nil {
		return nil, fmt.Errorf("read writer: %w", err)
	}
	return &tenantState{
		version:       lease.TenantVersion,
		row:           row,
		writer:        writer,
		share:         quota.NewShare(row.Namespace(), w.topicLister(row)),
		buffers:       w.buffers.Open(),
		largeMessages: w.largeMessages.Open(),
	}, nil
}

// topicLister returns a function that names a tenant's topics from the control database, or names none while that does
// not answer. It returns nil for a tenant with granted prefixes, under which others may make topics too.
func (w *Worker) topicLister(t store.Tenant) quota.TopicLister {
	if len(t.TopicPrefixes) > 0 {
		return nil
	}
	return func(ctx context.Context) []string {
		if w.lastPass.Load().err != nil {
			return nil
		}
		ctx, cancel := context.WithTimeout(ctx, passInterval)
		defer cancel()
		topics, _ := w.store.PossibleTopics(ctx, t.ID, t.Namespace().PrivatePrefix())
		return topics
	}
}

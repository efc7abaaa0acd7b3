package dataplane

import (
	"context"
	"fmt"
	"slices"

	"github.com/headgate-cdc/headgate/dataplane/quota"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// tenancy is what the worker knows of a tenant of which it runs connectors.
type tenancy struct {
	version int64
	tenant  store.Tenant
	writer  store.KafkaUser
	share   *quota.Share

	buffers, largeMessages *quota.Account
}

// terms stands for all of a tenancy that an engine takes only when it starts.
func (t *tenancy) terms() string {
	return fmt.Sprintf("%d %q %q %s %x", t.tenant.Limits().MaxRecordBytes, t.tenant.Networks, t.tenant.TopicPrefixes, t.writer.Username, t.writer.Password)
}

// refreshTenancies keeps a tenancy for each tenant among the leases, with its latest limits.
// A tenant that cannot be read keeps the tenancy that it had, if any.
func (w *Worker) refreshTenancies(ctx context.Context, leases []store.ConnectorLeasesRow) {
	fresh := map[tenants.ID]*tenancy{}
	for _, lease := range leases {
		if fresh[lease.TenantID] != nil {
			continue
		}
		t := w.tenancies[lease.TenantID]
		if t == nil || t.version != lease.TenantVersion {
			w.attend(ctx, lease.ID, func(ctx context.Context) error {
				next, err := w.readTenancy(ctx, lease)
				if err == nil {
					next.inherit(t)
					t = next
				}
				return err
			})
		}
		if t == nil {
			continue
		}
		limits := t.tenant.Limits()
		// Each worker that has a connector of the tenant takes an equal part of its rate.
		share := quota.Limits{Rate: max(limits.WriteBytesPerSecond/tenants.Size(max(lease.TenantWorkers, 1)), 1), ReadRate: limits.ReadBytesPerSecond, WAL: limits.MaxWALBytes}
		if !w.access.WithoutSizes {
			share.Storage = limits.StorageBytes
		}
		if limits.WhenFull != tenants.Pause {
			share.Credit = lease.StorageCredit
		}
		t.share.SetLimits(share)
		fresh[lease.TenantID] = t
	}
	w.tenancies = fresh
}

// inherit keeps the accounts that running streams have from an earlier tenancy, which may be nil.
func (t *tenancy) inherit(earlier *tenancy) {
	if earlier == nil {
		return
	}
	t.buffers, t.largeMessages = earlier.buffers, earlier.largeMessages
	if slices.Equal(earlier.tenant.TopicPrefixes, t.tenant.TopicPrefixes) {
		t.share = earlier.share
	}
}

func (w *Worker) readTenancy(ctx context.Context, lease store.ConnectorLeasesRow) (*tenancy, error) {
	tenant, err := w.store.Tenant(ctx, lease.TenantID)
	if err != nil {
		return nil, err
	}
	writer, err := w.store.Writer(ctx, lease.TenantID)
	return &tenancy{
		version: lease.TenantVersion, tenant: tenant, writer: writer,
		share: quota.NewShare(tenant.Namespace(), w.ledgerOf(tenant)), buffers: w.buffers.Open(), largeMessages: w.largeMessages.Open(),
	}, err
}

// ledgerOf returns nil for a tenant with granted prefixes, under which others may make topics.
func (w *Worker) ledgerOf(t store.Tenant) quota.Ledger {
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

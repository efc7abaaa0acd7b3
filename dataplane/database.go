package dataplane

import (
	"context"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// controlDatabase is all that a worker asks of *store.Store. Tests put one in memory in its place.
type controlDatabase interface {
	RequireSchema(context.Context) error
	RequireKeys(context.Context, *secret.Keyring) error
	Listen(ctx context.Context, channel store.Channel, changed func())
	leaseStore
	configStore
	statusStore
}

// leaseStore shares out the work among workers.
type leaseStore interface {
	Heartbeat(ctx context.Context, worker, host, version string) error
	ExpireWorkers(ctx context.Context, silence time.Duration) error
	DeleteWorker(ctx context.Context, worker string) error
	WorkerLoads(context.Context) ([]store.WorkerLoadsRow, error)
	CountRunnable(context.Context) (int64, error)
	ClaimLeases(ctx context.Context, worker string, count int32) error
	ConnectorLeases(ctx context.Context, worker string) ([]store.ConnectorLeasesRow, error)
	ReleaseLease(ctx context.Context, kind store.LeaseKind, id, worker string) error
}

// configStore says what a leased connector is to do.
type configStore interface {
	Tenant(context.Context, tenants.ID) (store.Tenant, error)
	Writer(context.Context, tenants.ID) (store.KafkaUser, error)
	PossibleTopics(ctx context.Context, tenant tenants.ID, checkpointPrefix string) ([]string, error)
	ConnectorWithTenant(context.Context, connectors.ID) (store.ConnectorWithTenantRow, error)
	ResolvedSpec(context.Context, connectors.ID) (connectors.ResolvedSpec, error)
	Commands(context.Context, connectors.ID) ([]connectors.Command, error)
}

// statusStore takes what a stream has to report.
type statusStore interface {
	ReportStatus(context.Context, store.ReportStatusParams) error
	RecordWritten(ctx context.Context, id connectors.ID, bytes, events int64) error
	RecordNotifications(context.Context, store.NotificationBatch) error
	DeleteAppliedCommands(ctx context.Context, id connectors.ID, serial int64) error
	DeclareGap(ctx context.Context, t store.Tenant, id connectors.ID, epoch int64, gap string) (int64, error)
	WantTopics(ctx context.Context, id connectors.ID, revision int64, topics []string) error
	NoteUnrouted(ctx context.Context, id connectors.ID, revision int64, fingerprint string) error
	ForgetSkipped(ctx context.Context, id connectors.ID, revision int64) error
	OverrideStop(ctx context.Context, id connectors.ID, generation int64, entry store.Entry) error
	FinishStream(
		ctx context.Context, id connectors.ID, revision int64, tables []connectors.TableStatus, written tenants.Written,
	) error
}

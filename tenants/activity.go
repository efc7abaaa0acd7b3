package tenants

import "time"

// Kind is the kind of event that an entry of the activity log records.
type Kind string

// The kinds of entry for what people do.
const (
	TenantCreated         Kind = "tenant.created"
	TenantChanged         Kind = "tenant.changed"
	TenantDeleted         Kind = "tenant.deleted"
	LimitsChanged         Kind = "limits.changed"
	PlanChanged           Kind = "plan.changed"
	KeyChanged            Kind = "key.changed"
	CredentialChanged     Kind = "credential.changed" //nolint:gosec // A kind, not a credential.
	WebhookChanged        Kind = "webhook.changed"
	TopicDeleted          Kind = "topic.deleted"
	TopicPurged           Kind = "topic.purged"
	ConnectorCreated      Kind = "connector.created"
	ConnectorChanged      Kind = "connector.changed"
	ConnectorPaused       Kind = "connector.paused"
	ConnectorResumed      Kind = "connector.resumed"
	ConnectorDrained      Kind = "connector.drained"
	ConnectorAttached     Kind = "connector.attached"
	ConnectorDeleted      Kind = "connector.deleted"
	CopyRequested         Kind = "copy.requested"
	SignalSent            Kind = "signal.sent"
	VerificationRequested Kind = "verification.requested"
	TableAccepted         Kind = "table.accepted"
	RowDataSeen           Kind = "row-data.seen"
)

// The kinds of entry for what Headgate does and finds.
const (
	StorageWarning     Kind = "storage.warning"
	StorageFull        Kind = "storage.full"
	StorageReclaimed   Kind = "storage.reclaimed"
	RecordsExpiring    Kind = "records.expiring"
	LogExpiring        Kind = "log.expiring"
	SlotWarning        Kind = "slot.warning"
	SlotDropped        Kind = "slot.dropped"
	SlotForeign        Kind = "slot.foreign"
	SlotAbandoned      Kind = "slot.abandoned"
	ConnectorBlocked   Kind = "connector.blocked"
	ConnectorThrottled Kind = "connector.throttled"
	ConnectorRecovered Kind = "connector.recovered"
	ConnectorGap       Kind = "connector.gap"
	TableAdded         Kind = "table.added"
	TableSkipped       Kind = "table.skipped"
	TableTruncated     Kind = "table.truncated"
	TableChecked       Kind = "table.checked"
	ColumnHeld         Kind = "column.held"
	SchemaChanged      Kind = "schema.changed"
	CopyChanged        Kind = "copy.changed"
	SignalLogged       Kind = "signal.logged"
	SignalRefused      Kind = "signal.refused"
	RecordDeadLettered Kind = "record.dead-lettered"
	VerificationEnded  Kind = "verification.ended"
	DriftFound         Kind = "drift.found"
	WebhookFailed      Kind = "webhook.failed"
	WebhookTest        Kind = "webhook.test"
)

// Alerts returns the kinds that a webhook can be sent.
func Alerts() []Kind {
	return []Kind{
		StorageWarning, StorageFull, RecordsExpiring, SlotWarning, SlotDropped, LogExpiring,
		ConnectorBlocked, ConnectorThrottled, ConnectorRecovered, ConnectorGap,
		TableSkipped, ColumnHeld, RecordDeadLettered,
	}
}

// Headgate is the actor of the entries for what no person did.
const Headgate = "headgate"

// Activity is one entry of the activity log. It never holds row data or a secret.
type Activity struct {
	ID        int64     `json:"id"`
	At        time.Time `json:"at"`
	Kind      Kind      `json:"kind" example:"slot.warning"`
	Actor     string    `json:"actor" example:"operator/ci" doc:"headgate, or whose key it was and the key's name."`
	Tenant    string    `json:"tenant,omitempty"`
	Connector string    `json:"connector,omitempty"`
	Message   string    `json:"message"`
}

package tenants

import (
	"encoding/csv"
	"io"
	"strconv"
	"time"
)

// Usage is how much of its limits a tenant uses at present.
type Usage struct {
	StorageBytes Size             `json:"storageBytes" doc:"On the brokers' disks, for one replica."`
	Partitions   int              `json:"partitions"`
	Connectors   int              `json:"connectors"`
	Written                       // By all its connectors, deleted ones too.
	ByConnector  []ConnectorUsage `json:"byConnector" nullable:"false"`
	MeasuredAt   time.Time        `json:"measuredAt,omitzero" doc:"When storage was last measured."`
}

// Written counts committed records.
type Written struct {
	Bytes  int64 `json:"bytesWritten" doc:"Keys, values and headers, before compression."`
	Events int64 `json:"eventsWritten" doc:"Records, tombstones included."`
}

// Plus returns the sum.
func (w Written) Plus(more Written) Written {
	return Written{w.Bytes + more.Bytes, w.Events + more.Events}
}

// ConnectorUsage is one connector's part of Usage, with that of any earlier ones of its name.
type ConnectorUsage struct {
	Connector    string `json:"connector"`
	Deleted      bool   `json:"deleted,omitempty" doc:"No connector has this name now."`
	StorageBytes Size   `json:"storageBytes"`
	Partitions   int    `json:"partitions"`
	Written
}

// HourlyUsage is what one connector used in one hour.
type HourlyUsage struct {
	Hour         time.Time `json:"hour" doc:"Its beginning, in UTC."`
	Tenant       string    `json:"tenant"`
	TenantID     ID        `json:"tenantId" doc:"Tells a tenant from an earlier one of the same name."`
	Connector    string    `json:"connector"`
	StorageBytes Size      `json:"storageBytes" doc:"The most that was measured in the hour."`
	Written
}

// NewUsageFile begins a CSV file of HourlyUsage records.
func NewUsageFile(w io.Writer) *csv.Writer {
	out := csv.NewWriter(w)
	_ = out.Write([]string{"hour", "tenant", "connector", "storageBytes", "bytesWritten", "eventsWritten", "tenantId"})
	return out
}

// Record returns the hour as a line for NewUsageFile.
func (h HourlyUsage) Record() []string {
	return []string{
		h.Hour.Format(time.RFC3339), h.Tenant, h.Connector,
		strconv.FormatInt(int64(h.StorageBytes), 10),
		strconv.FormatInt(h.Bytes, 10),
		strconv.FormatInt(h.Events, 10),
		string(h.TenantID),
	}
}

// HeldTopic is one of a tenant's topics.
type HeldTopic struct {
	Name         string     `json:"name"`
	Connector    string     `json:"connector"`
	Table        string     `json:"table,omitempty" doc:"Absent for a side topic."`
	State        TopicState `json:"state" enum:"in-use,kept,deleting"`
	Partitions   int32      `json:"partitions"`
	Compact      bool       `json:"compact"`
	StorageBytes Size       `json:"storageBytes"`
}

// TopicState says whether a connector writes to a topic.
type TopicState string

// The states of a topic.
const (
	TopicInUse    TopicState = "in-use"
	TopicKept     TopicState = "kept"
	TopicDeleting TopicState = "deleting"
)

package connectors

import (
	"time"

	"github.com/headgate-cdc/headgate/tenants"
)

// ID tells a connector from every other, even from an earlier one of the same name.
type ID string

// ObjectName returns the name of the connector's slot, and of its publication. It comes from the
// id because a slot's name is short, of few characters, and shared by the whole server.
func (id ID) ObjectName() string { return "headgate_" + string(id) }

// CheckpointTopic returns the connector's checkpoint topic, which is also its transactional id.
func (id ID) CheckpointTopic(tenant tenants.Namespace) string {
	return tenant.PrivatePrefix() + string(id)
}

// State is what a connector is doing.
type State string

// The states of a connector. All but the first three come with a reason.
const (
	Provisioning State = "provisioning"
	Snapshotting State = "snapshotting"
	Streaming    State = "streaming"
	Paused       State = "paused"
	Retrying     State = "retrying"   // clears by itself
	Blocked      State = "blocked"    // goes on once a person has removed the cause
	NeedsCopy    State = "needs-copy" // changes may have been lost
	Deleting     State = "deleting"
)

// Connector is a connector as the API shows it: the spec without its secrets, and the status.
type Connector struct {
	Spec
	Status    Status    `json:"status"`
	CreatedAt time.Time `json:"createdAt"`
}

// Status is what was last seen of a connector.
type Status struct {
	State       State   `json:"state" enum:"provisioning,snapshotting,streaming,paused,retrying,blocked,needs-copy,deleting"`
	Reason      string  `json:"reason,omitempty"`
	Slot        string  `json:"slot"`
	Publication string  `json:"publication"`
	Topics      []Topic `json:"topics" nullable:"false"`
	LagSeconds  float64 `json:"lagSeconds" doc:"How far the topics may be behind the tables."`
	WAL
	Copy *CopyProgress `json:"copy,omitempty" doc:"Present until the copy is complete."`
}

// Topic says where a table's changes go.
type Topic struct {
	Table      string `json:"table"`
	Name       string `json:"name"`
	Partitions int32  `json:"partitions"`
}

// WAL is what a slot costs its server.
type WAL struct {
	LagBytes          int64        `json:"lagBytes" doc:"WAL beyond the position that Headgate has confirmed."`
	RetainedWALBytes  int64        `json:"retainedWalBytes" doc:"WAL that the server keeps for the slot."`
	OldestTransaction *Transaction `json:"oldestTransaction,omitempty" doc:"An open transaction that keeps the slot from releasing WAL."`
	MeasuredAt        time.Time    `json:"measuredAt,omitzero"`
}

// Transaction is an open transaction of the application's. PostgreSQL tells when it began only to
// a role that has pg_read_all_stats, or is the same.
type Transaction struct {
	XID         uint32    `json:"xid"`
	PID         int32     `json:"pid,omitempty" doc:"Absent for a prepared transaction."`
	Role        string    `json:"role"`
	Application string    `json:"application,omitempty" doc:"Its application_name, or a prepared transaction's name."`
	Since       time.Time `json:"since,omitzero"`
}

// CopyProgress says how far a copy is.
type CopyProgress struct {
	Tables     int    `json:"tables"`
	TablesDone int    `json:"tablesDone"`
	Table      string `json:"table,omitempty" doc:"The table being copied."`
	Rows       int64  `json:"rows" doc:"Its rows that are in Kafka."`
}

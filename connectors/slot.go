package connectors

import (
	"fmt"
	"time"

	"github.com/headgate-cdc/headgate/tenants"
)

// WAL is what a slot costs its server.
type WAL struct {
	LagBytes          int64        `json:"lagBytes" doc:"Log beyond the position that Headgate has confirmed."`
	RetainedWALBytes  int64        `json:"retainedWalBytes" doc:"WAL that the server keeps for the slot. Always 0 without one."`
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

func (t *Transaction) String() string {
	if t.PID == 0 {
		return fmt.Sprintf("the prepared transaction %q of role %q", t.Application, t.Role)
	}
	return fmt.Sprintf("the open transaction %d (pid %d, role %q, application %q)", t.XID, t.PID, t.Role, t.Application)
}

// ForeignSlot is an inactive slot beside a connector's.
type ForeignSlot struct {
	Name             string `json:"name"`
	RetainedWALBytes int64  `json:"retainedWalBytes"`
}

// SlotReading is one measurement of a connector's slot, or of the log of a source that has no slots.
type SlotReading struct {
	WAL
	// Gone says that the slot does not exist, and Lost that the server has invalidated it.
	Gone      bool   `json:"gone,omitempty"`
	Lost      bool   `json:"lost,omitempty"`
	Confirmed uint64 `json:"confirmed"`
	// Position is the checkpoint's, in the source's notation. Only a worker knows it.
	Position string `json:"position,omitempty"`
	// Inactive is the server's other inactive slots, Headgate's among them.
	Inactive []ForeignSlot `json:"inactive,omitempty"`
	// Retention is how long the server keeps its log, whether or not the connector has read it.
	// It is 0 if the log is kept for ever or for the connector, or if the time is not known.
	Retention tenants.Duration `json:"retention,omitempty"`
}

// Gap returns a StatusError if the slot can no longer send what it held.
func (r SlotReading) Gap(slot string) error {
	switch {
	case r.Gone:
		return Gap("The slot %s is gone: it was dropped, or the source failed over without it.", slot)
	case r.Lost:
		return Gap(
			"The source has invalidated the slot %s, most likely at max_slot_wal_keep_size or, on a standby, "+
				"for want of hot_standby_feedback.",
			slot,
		)
	}
	return nil
}

// SlotBudget says how near a slot is to being dropped.
type SlotBudget struct {
	MaxWALBytes       tenants.Size     `json:"maxWalBytes"`
	MaxSlotIdle       tenants.Duration `json:"maxSlotIdle"`
	IdleSeconds       int64            `json:"idleSeconds" doc:"How long the sweep has seen nobody drain the slot."`
	WALBytesPerSecond int64            `json:"walBytesPerSecond" doc:"How fast the lag has lately grown."`
	SecondsLeft       *int64           `json:"secondsLeft,omitempty" doc:"Until the slot is dropped, at that rate. Absent while it keeps up."`
}

// Percent returns how much of the budget a slot has used, by the nearer of its two limits.
func (b SlotBudget) Percent(wal WAL) int {
	if b.MaxWALBytes == 0 { // There is no slot.
		return 0
	}
	ofWAL := float64(wal.RetainedWALBytes) / float64(b.MaxWALBytes)
	ofIdle := float64(b.IdleSeconds) / time.Duration(b.MaxSlotIdle).Seconds()
	return int(100 * max(ofWAL, ofIdle))
}

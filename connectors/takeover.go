package connectors

import (
	"regexp"
	"strings"
	"time"

	"github.com/headgate-cdc/headgate/internal/lib/field"
	"github.com/headgate-cdc/headgate/tenants"
)

// Offset is how far Debezium has read a slot.
type Offset struct {
	Commit uint64 `json:"commit,omitempty" doc:"Debezium's lsn_commit. Every transaction that commits before it has been sent."`
	TxID   uint32 `json:"txId,omitempty" doc:"The transaction of the last change that was sent."`
	LSN    uint64 `json:"lsn,omitempty" doc:"Where that change stands."`
	Events uint64 `json:"events,omitempty" doc:"Debezium's lsn_events_processed: how many of the changes at lsn were sent. By default 1."`
}

// Covers reports whether Debezium has sent a change, and whether that was the last that it sent. The change is of the
// transaction xid, which commits at commit. Of the changes at its lsn, it is number index, counted from 0.
func (o *Offset) Covers(commit uint64, xid uint32, lsn, index uint64) (sent, last bool) {
	if o == nil {
		return false, false
	}
	if commit < o.Commit {
		return true, false
	}
	if xid != o.TxID {
		return false, false
	}
	if lsn != o.LSN {
		return lsn < o.LSN, false
	}
	events := max(o.Events, 1)
	return index < events, index == events-1
}

// SlotName returns the slot that a connector reads in an epoch. A slot that was taken over serves only the first.
func (s Source) SlotName(id ID, epoch int64) string {
	if s.Slot != "" && epoch == 0 {
		return s.Slot
	}
	return id.ObjectName()
}

var slotName = regexp.MustCompile(`^[a-z0-9_]{1,63}$`)

func (s Source) validateTakeover(faults *field.Errors) {
	switch {
	case s.Slot == "" && s.Offset != nil:
		faults.Add("source.offset", "name the slot that it belongs to in source.slot, or remove it")
	case s.Slot == "":
	case !slotName.MatchString(s.Slot):
		faults.Add("source.slot", "give the name as pg_replication_slots.slot_name has it")
	case strings.HasPrefix(s.Slot, ID("").ObjectName()):
		faults.Add(
			"source.slot",
			"this is the name of a slot that Headgate made: take over a copy of it, made by pg_copy_logical_replication_slot",
		)
	case s.Publication == "":
		faults.Add(
			"source.publication",
			"name the publication that the slot has been read with: a new one would not cover the changes that wait in it",
		)
	}
}

// ExistingTopic is a topic that Kafka has, and that Headgate did not make.
type ExistingTopic struct {
	Partitions int32
	Compact    bool
	// Retention is negative if it keeps records for ever.
	Retention time.Duration
	Bytes     tenants.Size
}

// ConnectView is what Kafka Connect's API has to remember of a connector.
type ConnectView struct {
	// Config is Debezium's properties as they were given, without secrets. It is nil if the spec has come another way.
	Config  map[string]string `json:"config,omitempty"`
	Stopped bool              `json:"stopped,omitempty"`
}

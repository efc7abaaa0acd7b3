package connectors

import (
	"regexp"
	"strings"
	"time"

	"github.com/headgate-cdc/headgate/internal/lib/field"
	"github.com/headgate-cdc/headgate/tenants"
)

// Offset is how far Debezium has read. The first four fields are for PostgreSQL, and the others for MySQL.
type Offset struct {
	Commit uint64 `json:"commit,omitempty" doc:"Debezium's lsn_commit. Every transaction that commits before it has been sent."`
	TxID   uint32 `json:"txId,omitempty" doc:"The transaction of the last change that was sent."`
	LSN    uint64 `json:"lsn,omitempty" doc:"Where that change stands."`
	Events uint64 `json:"events,omitempty" doc:"Debezium's lsn_events_processed: how many of the changes at lsn were sent. By default 1."`

	GTIDs string `json:"gtids,omitempty" doc:"MySQL: the transactions that have been sent in full, as in Debezium's offset."`
	File  string `json:"file,omitempty" doc:"MySQL: the binlog file of the transaction at which Debezium would go on."`
	Pos   uint64 `json:"pos,omitempty" doc:"MySQL: where in that file."`
	Event uint64 `json:"event,omitempty" doc:"MySQL: Debezium's count of the events of that transaction to skip."`
	Row   uint64 `json:"row,omitempty" doc:"MySQL: Debezium's count of the rows of the next event to skip."`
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

// TakesOver reports whether a connector begins where another reader of the database has stopped. It then adopts that
// reader's topics, and by default takes no snapshot.
func (s Source) TakesOver() bool { return s.Slot != "" || s.Offset != nil }

// SlotName returns the slot that a connector reads in an epoch, or "" if the source has no slots.
// A slot that was taken over serves only the first epoch.
func (s Source) SlotName(id ID, epoch int64) string {
	if !s.Kind().HasSlots() {
		return ""
	}
	if s.Slot != "" && epoch == 0 {
		return s.Slot
	}
	return id.ObjectName()
}

var slotName = regexp.MustCompile(`^[a-z0-9_]{1,63}$`)

// gtidText has the characters of a set of GTIDs, in MySQL's notation and in MariaDB's.
var gtidText = regexp.MustCompile(`^[\w\s:,-]*$`)

const (
	maxGTIDBytes       = 64 << 10
	maxBinlogNameBytes = 512
)

// ofPostgreSQL returns the offset without the fields that are for other kinds of source.
func (o *Offset) ofPostgreSQL() Offset {
	return Offset{Commit: o.Commit, TxID: o.TxID, LSN: o.LSN, Events: o.Events}
}

func (o *Offset) validateForMySQL(faults *field.Errors) {
	hasGTIDs := strings.TrimSpace(o.GTIDs) != ""
	switch {
	case o.ofPostgreSQL() != Offset{}:
		faults.Add("source.offset", "commit, txId, lsn and events are for PostgreSQL: give gtids, file, pos, event and row")
	case !hasGTIDs && (o.File == "" || o.Pos == 0):
		faults.Add("source.offset", "give gtids, or file and pos, as Debezium's offset has them")
	}
	if len(o.GTIDs) > maxGTIDBytes || !gtidText.MatchString(o.GTIDs) {
		faults.Add("source.offset.gtids", "give the set of GTIDs as Debezium's offset has it")
	}
	if len(o.File) > maxBinlogNameBytes || hasControl(o.File) {
		faults.Add("source.offset.file", "give the binlog's name as Debezium's offset has it, like binlog.000042")
	}
}

func (s Source) validateSlotTakeover(faults *field.Errors) {
	if s.Offset != nil && *s.Offset != s.Offset.ofPostgreSQL() {
		faults.Add("source.offset", "gtids, file, pos, event and row are for MySQL: give commit, txId, lsn and events")
	}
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

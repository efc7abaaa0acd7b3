package connectors

import (
	"cmp"
	"fmt"
	"reflect"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/headgate-cdc/headgate/tenants"
)

// ID tells a connector from every other, even from an earlier one of the same name.
type ID string

// ObjectName returns the name of the connector's slot, and of its publication. It comes from the id and not from the
// connector's name, because a slot's name must be short, use few kinds of character, and be unique on its server.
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
	Throttled    State = "throttled"  // A limit holds it back.
	Retrying     State = "retrying"   // The cause clears by itself.
	Blocked      State = "blocked"    // It goes on once a person has removed the cause.
	NeedsCopy    State = "needs-copy" // Changes may have been lost.
	Deleting     State = "deleting"
)

// Checking is the state of a table while it is compared with its topic. Its changes flow, and it needs no person.
// No connector is ever in this state.
const Checking State = "checking"

// Connector is a connector as the API shows it: the spec without its secrets, and the status.
type Connector struct {
	Spec
	// The ETag follows the spec, and not the status.
	tenants.Tagged
	Status    Status    `json:"status"`
	CreatedAt time.Time `json:"createdAt"`
}

// Status is what was last seen of a connector.
type Status struct {
	State         State          `json:"state" enum:"provisioning,snapshotting,streaming,paused,throttled,retrying,blocked,needs-copy,deleting"`
	Reason        string         `json:"reason,omitempty"`
	Slot          string         `json:"slot,omitempty" doc:"Absent for a source without slots, as are publication and slotBudget."`
	Publication   string         `json:"publication,omitempty"`
	Topics        []Topic        `json:"topics" nullable:"false"`
	SideTopics    []string       `json:"sideTopics" nullable:"false" doc:"For schema changes, and for whatever else the spec asks for."`
	RoutedTopics  []string       `json:"routedTopics,omitempty" doc:"All that transforms have sent records to."`
	Skipped       []SkippedTable `json:"skipped,omitempty" doc:"Tables that a wildcard matches and that cannot be captured as they are."`
	HeldColumns   []HeldColumns  `json:"heldColumns,omitempty" doc:"New columns that are not sent until they are accepted, masked or excluded."`
	Pending       string         `json:"pending,omitempty" doc:"Present until every change, snapshot and signal that was asked for has been taken up."`
	Changing      bool           `json:"changing,omitempty" doc:"The state is from before the last request, which nothing holds up."`
	Drained       bool           `json:"drained,omitempty" doc:"It has let go of its source, and waits to be attached."`
	Gap           bool           `json:"gap,omitempty" doc:"The whole connector has stopped, and only a new copy starts it again."`
	DeletesTopics bool           `json:"deletesTopics,omitempty" doc:"It is being deleted with its topics, which no later request undoes."`
	LagSeconds    float64        `json:"lagSeconds" doc:"How far the topics may be behind the tables."`
	WAL
	Budget       SlotBudget    `json:"slotBudget,omitzero"`
	Retention    *LogRetention `json:"retention,omitempty" doc:"Present if the source deletes its log after a time, read or not, as MySQL does."`
	ForeignSlots []ForeignSlot `json:"foreignSlots,omitempty" doc:"Inactive slots on the same server that are not Headgate's. It never touches them."`
	Copy         *CopyProgress `json:"copy,omitempty" doc:"Present until the copy is complete."`
}

// Topic says where a table's changes go.
type Topic struct {
	Table      string `json:"table"`
	Name       string `json:"name"`
	Partitions int32  `json:"partitions"`
	State      State  `json:"state,omitempty" enum:"snapshotting,checking,needs-copy" doc:"Absent while the table simply streams."`
	Reason     string `json:"reason,omitempty"`
	Dropped    bool   `json:"dropped,omitempty" doc:"The table no longer exists, so no copy can help."`
	OldValues  bool   `json:"oldValues,omitempty" doc:"Records from before its rules were tightened may still show what is now hidden. A purge deletes them."`
	Purging    bool   `json:"purging,omitempty" doc:"Its older records are deleted once a new copy is complete."`
}

// TableStatus is what a pipeline reports of one table.
// It reports nothing of a table that simply streams under the name that it had at first.
type TableStatus struct {
	Topic   string    `json:"topic"`
	Name    TableName `json:"name"`
	Copying bool      `json:"copying,omitempty"`
	Dropped bool      `json:"dropped,omitempty"`
	// Stale says why the table needs a snapshot.
	Stale string `json:"stale,omitempty"`
	// Checking says why it is being compared with its topic.
	Checking    string   `json:"checking,omitempty"`
	HeldColumns []string `json:"heldColumns,omitempty"`
	// RenamedColumns gives the present name of each column that the table's entry names by an earlier one.
	RenamedColumns map[string]string `json:"renamedColumns,omitempty"`
	// SnapshotCommand is the serial of the last command for which every row has been sent.
	SnapshotCommand int64 `json:"copiedOrder,omitempty"`
}

// Equal reports whether the two say the same.
func (t TableStatus) Equal(other TableStatus) bool { return reflect.DeepEqual(t, other) }

// NeedsCopy reports whether the topic may differ from the table, and no snapshot is on its way.
func (t TableStatus) NeedsCopy() bool { return t.Stale != "" }

// HeldColumns lists the new columns that are kept back from one table's records.
type HeldColumns struct {
	Table   string   `json:"table"`
	Columns []string `json:"columns"`
}

// SkippedTable is a table that the spec selects and the preflight refuses.
type SkippedTable struct {
	Table  string `json:"table"`
	Reason string `json:"reason"`
}

// CopyProgress says how far a snapshot is.
type CopyProgress struct {
	Tables      int    `json:"tables"`
	TablesDone  int    `json:"tablesDone"`
	Table       string `json:"table,omitempty" doc:"The table being copied."`
	Rows        int64  `json:"rows" doc:"Its rows that are in Kafka."`
	Type        string `json:"type" enum:"consistent,incremental"`
	Paused      bool   `json:"paused,omitempty"`
	RowsDone    int64  `json:"rowsDone" doc:"Of all the tables."`
	RowsLeft    int64  `json:"rowsLeft" doc:"Of all the tables, by the source's statistics."`
	SecondsLeft *int64 `json:"secondsLeft,omitempty" doc:"At the rate so far."`
}

func (p CopyProgress) String() string {
	text := fmt.Sprintf("%d of %d tables done", p.TablesDone, p.Tables)
	if p.Table != "" {
		text += fmt.Sprintf(", %s rows of %s", humanize.Comma(p.Rows), p.Table)
	}
	if p.RowsLeft > 0 {
		text += fmt.Sprintf(", about %s rows left", humanize.Comma(p.RowsLeft))
	}
	if p.Paused {
		return text + ", paused"
	}
	if p.SecondsLeft != nil && *p.SecondsLeft > 0 {
		text += " (" + tenants.Roughly(float64(*p.SecondsLeft)) + ")"
	}
	return text
}

// Fraction returns how much of the snapshot is done, from 0 to 1.
func (p CopyProgress) Fraction() float64 {
	return float64(p.RowsDone) / float64(max(p.RowsDone+p.RowsLeft, 1))
}

// StateOf returns the state of one of the connector's tables.
func (s Status) StateOf(table Topic) State {
	running := s.State == Streaming || s.State == Snapshotting
	switch {
	case table.State == NeedsCopy:
		return NeedsCopy
	case running:
		return cmp.Or(table.State, Streaming)
	default:
		return s.State
	}
}

// DescribeLog says in a few words what matters most of the source's log: how much of it a slot retains, or else how
// long the connector has until it expires.
func (s Status) DescribeLog() string {
	switch {
	case s.Slot != "":
		return tenants.Size(s.RetainedWALBytes).String() + " retained"
	case s.Retention != nil:
		return tenants.Roughly(float64(s.Retention.SecondsLeft)) + " left"
	default:
		return ""
	}
}

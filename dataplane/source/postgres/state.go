package postgres

import (
	"cmp"
	"slices"

	"github.com/jackc/pglogrepl"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/replication"
)

// state is PostgreSQL's source.State. The checkpoint's position is the end of the last whole transaction.
type state struct {
	// SystemID and Timeline name the history that has been read.
	SystemID string `json:"systemId"`
	Timeline int32  `json:"timeline"`
	// Publication is pgdb's PublicationOptions, which differs once any of them has been set.
	Publication string `json:"publication"`
	// Last is the latest transaction that changed a published table, or zero if that is not known.
	Last delivered `json:"last,omitzero"`
	// ReconfiguredAt is where the connector's tables last changed. What the slot replays before it may differ from
	// what was sent.
	ReconfiguredAt pglogrepl.LSN `json:"reconfiguredAt,omitempty"`
	// Unseen lists the streamed transactions that no snapshot is known to have seen. A commit can be in the stream
	// before it is visible, as while it waits for a synchronous standby.
	Unseen []uint32 `json:"unseen,omitempty"`
	// Horizon is pgdb.Visibility's at the last poll of the catalog. A row older than that was in the file that it saw.
	Horizon uint32 `json:"horizon,omitempty"`
}

// delivered is a transaction that has been sent: all of it, or up to and including the change at Split.
type delivered struct {
	Commit pglogrepl.LSN      `json:"commit"`
	XID    uint32             `json:"xid"`
	Micros int64              `json:"micros"`
	Split  *replication.Place `json:"split,omitempty"`
}

// stateOf returns a copy of a state, or the zero state for nil.
func stateOf(s source.State) state {
	if s == nil {
		return state{}
	}
	return *s.(*state)
}

// SentUpTo implements source.State.
func (s *state) SentUpTo(position event.Position) event.Position {
	return replication.Position(max(replication.LSN(position), s.Last.Commit))
}

// forgetSeen takes the transactions that a snapshot has seen out of Unseen.
func (s *state) forgetSeen(v pgdb.Visibility) {
	s.Unseen = slices.DeleteFunc(slices.Clone(s.Unseen), v.Sees)
}

// tableState is PostgreSQL's source.TableState.
type tableState struct {
	Partitioned bool `json:"partitioned,omitempty"`
	// Metadata is what the last poll of the catalog saw.
	Metadata pgdb.TableMetadata `json:"metadata"`
	// TruncatedBy is the last transaction that the stream saw truncate the table.
	TruncatedBy uint32 `json:"truncatedBy,omitempty"`
	// FirstWriters gives the first transaction that the stream saw change each partition that Metadata lacks.
	FirstWriters map[uint32]uint32 `json:"firstWriters,omitempty"`
}

// tableStateOf returns a copy of a state, or the zero state for nil.
func tableStateOf(s source.TableState) tableState {
	if s == nil {
		return tableState{}
	}
	return *s.(*tableState)
}

// Fingerprint implements source.TableState.
func (s *tableState) Fingerprint() string { return s.Metadata.Fingerprint }

// IsPartlyCaptured implements source.TableState.
func (s *tableState) IsPartlyCaptured() bool {
	return slices.ContainsFunc(s.Metadata.Leaves, func(leaf pgdb.Leaf) bool { return leaf.Unfit })
}

// findLeaf looks among the tables that hold a table's rows: its partitions, or itself.
func findLeaf(metadata pgdb.TableMetadata, oid uint32) (leaf pgdb.Leaf, found bool) {
	i, found := slices.BinarySearchFunc(metadata.Leaves, oid, func(leaf pgdb.Leaf, oid uint32) int {
		return cmp.Compare(leaf.OID, oid)
	})
	if !found {
		return pgdb.Leaf{}, false
	}
	return metadata.Leaves[i], true
}

func findAttribute(attributes []pgdb.Attribute, id int16) (attribute pgdb.Attribute, found bool) {
	if i := slices.IndexFunc(attributes, func(a pgdb.Attribute) bool { return a.ID == id }); i >= 0 {
		return attributes[i], true
	}
	return pgdb.Attribute{}, false
}

func oidsOf(tables []*source.Table) []uint32 {
	oids := make([]uint32, len(tables))
	for i, t := range tables {
		oids[i] = pgdb.OID(t.ID)
	}
	return oids
}

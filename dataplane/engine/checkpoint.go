package engine

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pglogrepl"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/dataplane/postgres"
	"github.com/headgate-cdc/headgate/tenants"
)

const checkpointVersion = 1

// The checkpoint is two records. The tables can be many and seldom change, so most commits write the position only.
const (
	positionKey = "position"
	tablesKey   = "tables"
)

// checkpoint says what is in Kafka. It is a value: what it points to is replaced, never changed.
type checkpoint struct {
	Version  int    `json:"version"`
	Epoch    int64  `json:"epoch,omitempty"`
	SystemID string `json:"systemId"`
	Timeline int32  `json:"timeline"`
	// LSN says that every transaction that commits before it is dealt with.
	LSN pglogrepl.LSN `json:"lsn"`
	// Last is the latest transaction that changed a captured table.
	Last *delivered `json:"last,omitempty"`
	// Copy is how far the table in state copyStarted has come.
	Copy copyPosition `json:"copy,omitzero"`
	// Gap is why the connector needs a new copy.
	Gap string `json:"gap,omitempty"`
	// Written counts every record ever committed, so that usage is as exact as delivery.
	Written tenants.Written `json:"written"`

	tables *[]table
}

// delivered is a transaction that is in Kafka: all of it, or up to and including the change at Split.
type delivered struct {
	Commit pglogrepl.LSN `json:"commit"`
	XID    uint32        `json:"xid"`
	Micros int64         `json:"micros"`
	Split  *changeMark   `json:"split,omitempty"`
}

type changeMark struct {
	LSN   uint64 `json:"lsn"`
	Index uint64 `json:"index"`
}

type copyPosition struct {
	Cursor *postgres.Cursor `json:"cursor,omitempty"`
	Rows   int64            `json:"rows"`
}

type copyState string

const (
	copyDone    copyState = ""
	copyPending copyState = "pending" // none of its rows or changes is in Kafka
	copyStarted copyState = "started"
)

// table is a captured table, with all that a gap would change.
type table struct {
	OID   uint32               `json:"oid"`
	Name  connectors.TableName `json:"name"`
	Key   []string             `json:"key,omitempty"`
	Entry string               `json:"entry"`

	Topic      string `json:"topic"`
	TopicID    string `json:"topicId"`
	Partitions int32  `json:"partitions"`
	Compact    bool   `json:"compact,omitempty"`

	Copy copyState `json:"copy,omitempty"`
	// Stale says that consumers may hold rows from before a gap, so the copy begins with a truncate.
	Stale bool `json:"stale,omitempty"`
}

// startsOver reports whether the next copy stands for all of the table's past, so that the changes before it are not sent.
func (t table) startsOver() bool {
	return t.Copy == copyPending || t.Copy == copyStarted && len(t.Key) == 0
}

// withCopy returns c with the copy of table i in a new state.
func (c checkpoint) withCopy(i int, state copyState, position copyPosition) checkpoint {
	if (*c.tables)[i].Copy != state {
		tables := slices.Clone(*c.tables)
		tables[i].Copy, tables[i].Stale = state, false
		c.tables = &tables
	}
	c.Copy = position
	return c
}

// copyProgress returns nil if there is nothing to copy.
func (c checkpoint) copyProgress() *connectors.CopyProgress {
	progress := connectors.CopyProgress{Tables: len(*c.tables), Rows: c.Copy.Rows}
	for i := range *c.tables {
		switch t := &(*c.tables)[i]; t.Copy {
		case copyDone:
			progress.TablesDone++
		case copyStarted:
			progress.Table = t.Name.String()
		case copyPending:
		}
	}
	if progress.TablesDone == progress.Tables {
		return nil
	}
	return &progress
}

// entries returns the records that turn the stored checkpoint into c.
func (c checkpoint) entries(stored checkpoint) ([]kafka.Entry, error) {
	position, err := json.Marshal(c)
	entries := []kafka.Entry{{Key: positionKey, Value: position}}
	if err != nil || c.tables == stored.tables {
		return entries, err
	}
	tables, err := json.Marshal(c.tables)
	return append(entries, kafka.Entry{Key: tablesKey, Value: tables}), err
}

var errNoCheckpoint = connectors.Gap("The connector's checkpoint is missing from Kafka, so nobody knows which changes were delivered.")

func decodeCheckpoint(entries map[string][]byte) (c checkpoint, err error) {
	if entries[positionKey] == nil || entries[tablesKey] == nil {
		return c, errNoCheckpoint
	}
	err = json.Unmarshal(entries[positionKey], &c)
	if c.Version > checkpointVersion {
		return c, connectors.Block("The checkpoint was written by a newer Headgate (format %d). Ask the operator to upgrade every worker.", c.Version)
	}
	if err := errors.Join(err, json.Unmarshal(entries[tablesKey], &c.tables)); err != nil {
		return c, fmt.Errorf("read checkpoint: %w", err)
	}
	return c, nil
}

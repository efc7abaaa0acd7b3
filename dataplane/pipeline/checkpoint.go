package pipeline

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pglogrepl"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/tenants"
)

// checkpointVersion is 2 since tables hold columns back, which a worker that knows only format 1 would send.
const checkpointVersion = 2

// The checkpoint is several records, of which most commits write only the position.
const (
	positionKey    = "position"
	setupKey       = "setup"
	tableKeyPrefix = "table/"
)

// checkpoint says what is in Kafka. It is a value: what it points to is replaced, never changed.
type checkpoint struct {
	Version  int    `json:"version"`
	Epoch    int64  `json:"epoch,omitempty"`
	SystemID string `json:"systemId"`
	Timeline int32  `json:"timeline"`
	// LSN says that every transaction that commits before it is dealt with.
	LSN pglogrepl.LSN `json:"lsn"`
	// Last is the latest transaction that changed a published table.
	Last *delivered `json:"last,omitempty"`
	// Unseen lists the streamed transactions that no snapshot is known to have seen.
	Unseen []uint32 `json:"unseen,omitempty"`
	// Horizon is source.Visibility's at the last survey. A row older than that was in the file that the survey saw.
	Horizon uint32 `json:"horizon,omitempty"`
	// Serial counts the records that have no place in the WAL, for their ids.
	Serial uint64 `json:"serial,omitempty"`
	// Copy is how far the table being copied has come.
	Copy copyPosition `json:"copy,omitzero"`
	// Gap is why the connector must begin anew.
	Gap string `json:"gap,omitempty"`
	// Written counts every record ever committed, so that usage is as exact as delivery.
	Written tenants.Written `json:"written"`

	setup  *setup
	tables *[]*table // by topic
}

// setup is what seldom changes and belongs to no one table.
type setup struct {
	Revision     int64 `json:"revision"`
	SpecRevision int64 `json:"specRevision,omitempty"`
	// Relaid is where the layout last changed. What the slot replays before it may differ from what was sent.
	Relaid pglogrepl.LSN `json:"relaid,omitempty"`
	// Publication is source.Database's PublicationOptions, and OtherIDs gives the ids of the side topics and outlets, by name.
	Publication string            `json:"publication"`
	OtherIDs    map[string]string `json:"otherIds"`
	Salt        []byte            `json:"salt"`

	// Order is the serial of the last one that was taken.
	Order  int64 `json:"order,omitempty"`
	Paused bool  `json:"paused,omitempty"`
	// Drain is a request that is due, and Drained says that it has been carried out.
	Drain   *connectors.DrainRequest `json:"drain,omitempty"`
	Drained bool                     `json:"drained,omitempty"`
	// Exposed says that a sink without transactions may have had rows of a copy of which the checkpoint knows nothing.
	Exposed       bool                 `json:"exposed,omitempty"`
	CopiesDone    int                  `json:"copiesDone,omitempty"`
	RowsDone      int64                `json:"rowsDone,omitempty"`
	Verifications []connectors.Command `json:"verifications,omitempty"`
	// Notices are those that nobody has acknowledged, of Told in all.
	Notices []connectors.Notification `json:"notices,omitempty"`
	Told    int64                     `json:"told,omitempty"`
	// Merging and Checked are what has yet to become a notice.
	Merging []mergedNotice `json:"merging,omitempty"`
	Checked checkTally     `json:"checked,omitzero"`
	// Departed has, by topic, the approved columns of the tables that held new ones and have left the layout.
	Departed map[string][]string `json:"departed,omitempty"`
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
	Topic  string        `json:"topic,omitempty"`
	Cursor *storedCursor `json:"cursor,omitempty"`
	// UpTo is the greatest key when an incremental copy began. The stream brings those beyond it.
	UpTo *storedCursor `json:"upTo,omitempty"`
	Rows int64         `json:"rows,omitempty"`
}

func (c *checkpoint) find(topic string) (int, bool) {
	return slices.BinarySearchFunc(*c.tables, topic, func(t *table, topic string) int { return strings.Compare(t.Topic, topic) })
}

// table returns nil if there is none.
func (c *checkpoint) table(topic string) *table {
	if i, found := c.find(topic); found {
		return (*c.tables)[i]
	}
	return nil
}

// edit replaces a table by a changed copy, and returns that.
func (c *checkpoint) edit(topic string, change func(*table)) *table {
	i, _ := c.find(topic)
	tables, t := slices.Clone(*c.tables), *(*c.tables)[i]
	change(&t)
	tables[i], c.tables = &t, &tables
	return &t
}

func (c *checkpoint) editSetup(change func(*setup)) {
	s := *c.setup
	s.Notices, s.Verifications = slices.Clip(s.Notices), slices.Clip(s.Verifications)
	change(&s)
	c.setup = &s
}

// sentUpTo returns a position that no record's transaction commits beyond, not even one that was split.
func (c *checkpoint) sentUpTo() pglogrepl.LSN {
	if c.Last != nil {
		return max(c.LSN, c.Last.Commit)
	}
	return c.LSN
}

// upgrade brings a checkpoint to the present format. A table of format 1 goes on sending the columns that it has.
func (c *checkpoint) upgrade() {
	if c.Version == checkpointVersion {
		return
	}
	c.Version = checkpointVersion
	for _, t := range *c.tables {
		c.edit(t.Topic, func(t *table) {
			t.approve(everyColumn)
			t.RulesSince = c.sentUpTo()
		})
	}
}

// entries returns the records that turn the stored checkpoint into c.
func (c *checkpoint) entries(stored checkpoint) (entries []kafka.Entry, err error) {
	add := func(key string, value []byte, failure error) {
		entries, err = append(entries, kafka.Entry{Key: key, Value: value}), errors.Join(err, failure)
	}
	value, failure := json.Marshal(c)
	if add(positionKey, value, failure); c.setup != stored.setup {
		value, failure = json.Marshal(c.setup)
		add(setupKey, value, failure)
	}
	if c.tables == stored.tables {
		return entries, err
	}
	if stored.tables == nil {
		stored.tables = &[]*table{}
	}
	for _, t := range *c.tables {
		if stored.table(t.Topic) != t {
			value, failure = json.Marshal(t)
			add(tableKeyPrefix+t.Topic, value, failure)
		}
	}
	for _, t := range *stored.tables {
		if c.table(t.Topic) == nil {
			add(tableKeyPrefix+t.Topic, nil, nil)
		}
	}
	return entries, err
}

var errNoCheckpoint = connectors.Gap("The connector's checkpoint is missing, so nobody knows which changes were delivered.")

// decodeCheckpoint returns whatever it finds, even with an error.
func decodeCheckpoint(entries map[string][]byte) (c checkpoint, err error) {
	c.tables = &[]*table{}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if topic, ok := strings.CutPrefix(key, tableKeyPrefix); ok && entries[key] != nil {
			t := &table{Route: connectors.Route{Topic: topic}}
			*c.tables, err = append(*c.tables, t), errors.Join(err, json.Unmarshal(entries[key], t))
		}
	}
	if entries[setupKey] != nil {
		err = errors.Join(err, json.Unmarshal(entries[setupKey], &c.setup))
	}
	if entries[positionKey] == nil {
		return c, errNoCheckpoint
	}
	if err = errors.Join(err, json.Unmarshal(entries[positionKey], &c)); c.Version > checkpointVersion {
		return c, connectors.Block("The checkpoint was written by a newer Headgate (format %d). Upgrade every worker.", c.Version)
	}
	if entries[setupKey] == nil {
		return c, errNoCheckpoint
	}
	if err != nil {
		return c, fmt.Errorf("read checkpoint: %w", err)
	}
	return c, nil
}

package pipeline

import (
	"encoding/json"
	"slices"

	"github.com/jackc/pglogrepl"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/dataplane/transform"
)

// table is a captured table, as of the checkpoint's position.
type table struct {
	connectors.Route
	TopicID     string `json:"topicId"`
	Partitioned bool   `json:"partitioned,omitempty"`
	// Identity, Entry and Stamp are pgdb.Capture's Key, Entry and Stamp.
	Identity []string `json:"identity,omitempty"`
	Entry    string   `json:"entry"`
	Stamp    string   `json:"stamp,omitempty"`

	// Name and Columns are the shape last announced, which holds from Since on. Reshaped counts its changes.
	Name     connectors.TableName `json:"name"`
	Columns  []column             `json:"columns"`
	Since    pglogrepl.LSN        `json:"since"`
	Reshaped int                  `json:"reshaped,omitempty"`
	// Bound, Aliases and Former are as in transform.Rules.
	Bound   map[string]int16   `json:"bound,omitempty"`
	Aliases map[string][]int16 `json:"aliases,omitempty"`
	Former  map[string]int16   `json:"former,omitempty"`
	// Approved is as in transform.Rules. HeldTold names the held columns that have been told of.
	Approved []int16  `json:"approved,omitzero"`
	HeldTold []string `json:"heldTold,omitempty"`
	// RulesSince is where the choice last changed. Earlier records may show what is masked now.
	RulesSince pglogrepl.LSN `json:"rulesSince,omitempty"`
	// Refiltered says that the topic may still have rows that a new row filter hides.
	Refiltered bool `json:"refiltered,omitempty"`
	// Defaults has, by column, the announced JSON value that records from before the column was added stand for.
	Defaults map[int16]json.RawMessage `json:"defaults,omitempty"`

	KeySchema format.KeySchema `json:"keySchema,omitzero"`

	// Traits is what the last survey saw, and TruncatedBy the last transaction that the stream saw truncate it.
	Traits      pgdb.TableMetadata `json:"traits"`
	TruncatedBy uint32             `json:"truncatedBy,omitempty"`
	// Begun gives the first transaction that the stream saw change each partition that the last survey did not know.
	Begun map[uint32]uint32 `json:"begun,omitempty"`

	// From is where its changes begin to be sent. A copy stands for the earlier ones.
	From pglogrepl.LSN `json:"from,omitempty"`
	// Stale says why the topic may differ from the table, and Damage how.
	Stale  string    `json:"stale,omitempty"`
	Damage damage    `json:"damage,omitempty"`
	Copy   *copyPlan `json:"copy,omitempty"`
	Check  *check    `json:"check,omitempty"`
	// Suspected says that rows may also have vanished from a table that needs a copy, so that a check must follow the copy.
	Suspected bool `json:"suspected,omitempty"`
	// Unfit says that the damage is its replica identity, and has been told of.
	Unfit bool `json:"unfit,omitempty"`
	// Vanished stands for the keys that the last check found only in the topic, and Kept for those that a person has chosen to keep.
	Vanished   uint64         `json:"vanished,omitempty"`
	Kept       uint64         `json:"kept,omitempty"`
	Incomplete incompleteKeys `json:"incomplete,omitzero"`

	// CopiedOrder is the Order of the last copy of every row that has run to its end. A purge waits for it.
	CopiedOrder int64 `json:"copiedOrder,omitempty"`

	// Checksum is set by a drain, unless the table was stale.
	Checksum string `json:"checksum,omitempty"`
}

type column struct {
	ID     int16   `json:"id"`
	MayBe  []int16 `json:"mayBe,omitempty"`
	Name   string  `json:"name"`
	Type   string  `json:"type"`
	TypeID string  `json:"typeId,omitempty"`
}

func (c column) event() event.Column {
	return event.Column{ID: c.ID, MayBe: c.MayBe, Name: c.Name, Type: c.Type}
}

func (c column) isSame(other column) bool {
	return c.ID == other.ID && c.Name == other.Name && c.Type == other.Type
}

func columnsOf(shape *event.Table) []column {
	columns := make([]column, len(shape.Columns))
	for i, c := range shape.Columns {
		columns[i] = column{c.ID, c.MayBe, c.Name, c.Type, c.TypeID}
	}
	return columns
}

// damage is how a topic differs from its table. Each includes the ones before it.
type damage int

const (
	intact        damage = iota
	valuesChanged        // sending every row again mends it
	rowsLost             // the topic may also hold rows that the table lacks
	unkeyed              // its changes cannot be matched to its rows, and are not sent
	dropped
)

// copyPlan is a copy that is due or under way.
type copyPlan struct {
	Stage copyStage `json:"stage,omitempty"`
	// Remedy is what follows the stage describing.
	Remedy remedy `json:"remedy,omitempty"`
	// Consistent asks for one snapshot, for which the stream waits.
	Consistent bool `json:"consistent,omitempty"`
	// Silent says that the table's changes are not sent until the copy begins, which stands for them.
	Silent bool   `json:"silent,omitempty"`
	Where  string `json:"where,omitempty"`
	// Owed marks a first copy or a healing one. The topic is not the table until it has ended, and it
	// may empty the topic, and start over by itself.
	Owed bool `json:"owed,omitempty"`
	// Asked marks a first copy, or one by a request that names the table. No other sends an outbox's rows.
	Asked bool `json:"asked,omitempty"`
	// Truncate says that a truncate has yet to precede the rows, and Prune that deletes must follow them.
	Truncate bool `json:"truncate,omitempty"`
	Prune    bool `json:"prune,omitempty"`
	// Expected, unless it is empty, has no row sent: the table is only compared with this checksum.
	Expected string `json:"expected,omitempty"`
	// Order is the serial of the order that asked for it, or 0.
	Order int64 `json:"order,omitempty"`
	// Saved is its position while another table is being copied.
	Saved copyPosition `json:"saved,omitzero"`
}

// remedy is how a topic is healed.
type remedy string

const (
	copyWhole remedy = ""
	// Both kinds of repair are by comparison where that can be, and else by a copy. Only one that is requested may always delete.
	repairUnasked     remedy = "repair"
	repairAsRequested remedy = "requested-repair"
	// copyUnasked is repairUnasked for a table whose comparison has shown that it cannot be compared.
	copyUnasked  remedy = "copy-unasked"
	acceptAsItIs remedy = "accept"
)

type copyStage string

const (
	describing copyStage = "describing" // waits for a survey, whose findings it will mend
	copying    copyStage = ""
	confirming copyStage = "confirming" // waits for a survey, in case the table was altered meanwhile
	pruning    copyStage = "pruning"
)

func (t *table) rules(salt []byte) transform.Rules {
	return transform.Rules{Choice: t.Choice, Bound: t.Bound, Aliases: t.Aliases, Former: t.Former, Approved: t.Approved, Identity: t.Identity, Salt: salt}
}

// sends reports whether the table's changes in a transaction go to its topic.
func (t *table) sends(commit pglogrepl.LSN) bool {
	return t.Damage < unkeyed && commit >= t.From && (t.Copy == nil || !t.Copy.Silent)
}

func (t *table) at(stage copyStage) bool { return t.Copy != nil && t.Copy.Stage == stage }

// willBeEmptied reports whether a copy is planned that takes out of the topic all that it does not send.
func (t *table) willBeEmptied() bool { return t.Copy != nil && (t.Copy.Truncate || t.Copy.Prune) }

func (t *table) awaitsSnapshot() bool { return t.at(copying) && t.Copy.Consistent }

func (t *table) awaitsComparison() bool { return t.Copy != nil && t.Copy.Expected != "" }

// isKey reports whether a column is in the records' key.
func (t *table) isKey(name string) bool {
	if len(t.Choice.Key) > 0 {
		return slices.Contains(t.Choice.Key, name)
	}
	return slices.Contains(t.Identity, name)
}

// hasUniqueKey reports whether no two rows are known to be able to share a record's key.
func (t *table) hasUniqueKey() bool {
	return len(t.Identity) > 0 && !slices.ContainsFunc(t.Identity, func(name string) bool { return !t.isKey(name) })
}

func (t *table) keyed() bool { return len(t.Identity)+len(t.Choice.Key) > 0 }

// only returns, in a new slice, the tables that keep chooses.
func only(tables []*table, keep func(*table) bool) []*table {
	return slices.DeleteFunc(slices.Clone(tables), func(t *table) bool { return !keep(t) })
}

// description is a table as the catalog has it.
type description struct {
	pgdb.Capture
	traits pgdb.TableMetadata
	shape  *event.Table
}

// absorb takes a description as the state that the topic will be brought to, from position on.
func (t *table) absorb(d description, position pglogrepl.LSN) {
	t.Partitioned, t.Identity, t.Entry, t.Traits = d.Partitioned, d.Key, d.Entry, d.traits
	t.Stamp = d.Stamp
	t.Name, t.Columns, t.Since = d.Name, columnsOf(d.shape), position
	t.Reshaped++
	t.noteAliases()
}

// noteAliases ties each rule that hides to the column that has its name now, beside all that had it before.
func (t *table) noteAliases() {
	earlier := t.Aliases
	t.Aliases = map[string][]int16{}
	for _, name := range t.Choice.Hidden() {
		t.Aliases[name] = earlier[name]
		for _, c := range t.Columns {
			if c.Name == name {
				t.alias(name, c.ID)
			}
		}
	}
}

// alias needs a map of the table's own, as noteAliases leaves it.
func (t *table) alias(name string, id int16) {
	if id != 0 && !slices.Contains(t.Aliases[name], id) {
		t.Aliases[name] = append(slices.Clip(t.Aliases[name]), id)
	}
}

// keepHiding carries over what the rules hid of a table that had this one's topic or OID, even if only the names are alike.
func (t *table) keepHiding(old *table) {
	for _, name := range t.Choice.Hidden() {
		for _, was := range old.Columns {
			for _, c := range t.Columns {
				if slices.Contains(old.Aliases[name], was.ID) && (old.OID == t.OID && c.ID == was.ID || c.Name == was.Name) {
					t.alias(name, c.ID)
				}
			}
		}
	}
}

func tableOIDs(tables []*table) []uint32 {
	oids := make([]uint32, len(tables))
	for i, t := range tables {
		oids[i] = t.OID
	}
	return oids
}

// renamedColumns is connectors.TableStatus's RenamedColumns. It leaves out a name that another column has taken.
func (t *table) renamedColumns() (renamed map[string]string) {
	for _, name := range t.Choice.Named() {
		if slices.ContainsFunc(t.Columns, func(c column) bool { return c.Name == name }) {
			continue
		}
		for _, c := range t.Columns {
			if c.ID != 0 && (c.ID == t.Bound[name] || slices.Contains(t.Aliases[name], c.ID)) {
				renamed = withEntry(renamed, name, c.Name)
			}
		}
	}
	return renamed
}

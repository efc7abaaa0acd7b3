package checkpoint

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// Format 1 is that of release 0.1.0, which read only PostgreSQL. It had that adapter's state among its own fields,
// positions as numbers, and other names. This file rewrites its JSON as format 2.

// isFormat1 goes by any record that there is, since the position may be missing.
func isFormat1(records Records) bool {
	if records[positionKey] != nil {
		return gjson.GetBytes(records[positionKey], "version").Int() == 1
	}
	for key, value := range records {
		if gjson.GetBytes(value, "otherIds").Exists() {
			return true
		}
		if strings.HasPrefix(key, tableKeyPrefix) && gjson.GetBytes(value, "oid").Exists() {
			return true
		}
	}
	return false
}

func migrateFormat1(records Records) (Records, error) {
	var failures error
	objects := map[string]object{}
	for key, value := range records {
		isPart := key == positionKey || key == setupKey || strings.HasPrefix(key, tableKeyPrefix)
		if isPart && value != nil {
			var o object
			failures = errors.Join(failures, json.Unmarshal(value, &o))
			objects[key] = o
		}
	}

	// Two fields of the setup are the adapter's, so they join the rest of its state.
	state := object{}
	objects[setupKey].move(state, "publication")
	objects[setupKey].move(state, "relaid")
	state.rename("relaid", "reconfiguredAt")

	migrated := Records{}
	for key, o := range objects {
		switch {
		case o == nil:
			continue
		case key == positionKey:
			failures = errors.Join(failures, migratePosition(o, state))
		case key == setupKey:
			migrateSetup(o)
		default:
			failures = errors.Join(failures, migrateTable(o))
		}
		migrated[key] = o.json()
	}
	return migrated, failures
}

func migratePosition(position, state object) error {
	for _, name := range []string{"systemId", "timeline", "last", "unseen", "horizon"} {
		position.move(state, name)
	}
	position["source"] = state.json()
	position.rename("copy", "snapshot")
	return position.renameLSN("lsn", "position")
}

func migrateSetup(setup object) {
	setup.rename("otherIds", "topicIds")
	setup.rename("order", "lastCommand")
	setup.rename("paused", "snapshotsPaused")
	setup.rename("exposed", "uncommittedRows")
	setup.rename("copiesDone", "snapshotsDone")
	setup.rename("notices", "notifications")
	setup.rename("told", "lastNotification")
}

func migrateTable(table object) error {
	table["id"] = quoted(string(table["oid"]))
	table.rename("table", "routedName")
	table.rename("reshaped", "shapeVersion")
	table.rename("stale", "divergenceReason")
	table.rename("damage", "divergence")

	capture := object{}
	table.move(capture, "entry")
	capture.rename("entry", "id")
	table["capture"] = capture.json()

	state := object{}
	for _, name := range []string{"partitioned", "traits", "truncatedBy", "begun"} {
		table.move(state, name)
	}
	state.rename("traits", "metadata")
	state.rename("begun", "firstWriters")
	table["source"] = state.json()

	// The highest column id was kept among the bound names, under a name that no column has.
	bound, boundErr := table.take("bound")
	if bound != nil {
		bound.move(table, "")
		table.rename("", "newestColumn")
		table["bound"] = bound.json()
	}

	snapshot, snapshotErr := table.take("copy")
	if snapshot != nil {
		migrateSnapshot(snapshot)
		table["snapshot"] = snapshot.json()
	}
	sinceErr := table.renameLSN("since", "shapeSince")
	fromErr := table.renameLSN("from", "streamFrom")
	return errors.Join(boundErr, snapshotErr, sinceErr, fromErr)
}

func migrateSnapshot(snapshot object) {
	if snapshot["stage"] == nil {
		snapshot["stage"] = quoted(string(Reading))
	}
	// A snapshot of no rows had a condition that none meets.
	if string(snapshot["where"]) == `"false"` {
		delete(snapshot, "where")
		snapshot["skipRows"] = json.RawMessage("true")
	}
	snapshot.rename("silent", "streamSuppressed")
	snapshot.rename("owed", "required")
	snapshot.rename("asked", "requested")
	snapshot.rename("truncate", "truncateFirst")
	snapshot.rename("prune", "pruneAfter")
	snapshot.rename("expected", "expectedChecksum")
}

// completeFormat1 fills in what format 1 did not know. Its tables go on sending the columns that they have, and
// hold later ones back. It did not note when their rules last changed, so that may have been just now.
func (c *Checkpoint) completeFormat1() {
	c.outdated = true
	for _, t := range c.Tables() {
		t.ApproveAll()
		if c.Source != nil {
			t.RulesSince = c.SentUpTo()
		}
	}
}

// object is a JSON object whose members are moved about unread.
type object map[string]json.RawMessage

func (o object) json() json.RawMessage {
	text, _ := json.Marshal(o) // Every member has been parsed before.
	return text
}

func (o object) move(to object, name string) {
	if value, has := o[name]; has {
		to[name] = value
		delete(o, name)
	}
}

func (o object) rename(from, to string) {
	if value, has := o[from]; has {
		o[to] = value
		delete(o, from)
	}
}

// take removes a member that is an object, and returns it, or nil if there is none.
func (o object) take(name string) (member object, err error) {
	if value, has := o[name]; has {
		err = json.Unmarshal(value, &member)
		delete(o, name)
	}
	return member, err
}

// renameLSN also turns the number into PostgreSQL's notation. The LSN 0 becomes the zero position.
func (o object) renameLSN(from, to string) error {
	number, has := o[from]
	delete(o, from)
	if !has || string(number) == "0" {
		return nil
	}
	lsn, err := strconv.ParseUint(string(number), 10, 64)
	o[to] = quoted(fmt.Sprintf("%X/%X", lsn>>32, uint32(lsn)))
	return err
}

func quoted(text string) json.RawMessage { return json.RawMessage(strconv.Quote(text)) }

package checkpoint

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/tenants"
)

// Format is the version of the stored form. A worker refuses a later one, and migrates an earlier one.
const Format = 2

// A checkpoint is stored as several JSON records of a compacted topic. Most commits write only the position.
const (
	positionKey    = "position"
	setupKey       = "setup"
	tableKeyPrefix = "table/"
	// stopKey holds the lowest generation of the connector that may run. It is no part of a Checkpoint.
	stopKey = "stop"
)

// ErrMissing says that there is no checkpoint.
var ErrMissing = connectors.Gap("The connector's checkpoint is missing, so nobody knows which changes were delivered.")

// Records is the last value of each key in a checkpoint's topic.
type Records map[string][]byte

// Encode returns the records that turn the stored checkpoint into c.
func (c *Checkpoint) Encode(stored *Checkpoint) ([]kafka.Entry, error) {
	position, err := json.Marshal(struct {
		Version int `json:"version"`
		*Checkpoint
	}{Format, c})
	if err != nil {
		return nil, fmt.Errorf("encode position: %w", err)
	}
	entries := []kafka.Entry{{Key: positionKey, Value: position}}

	if c.setup != stored.setup || stored.outdated {
		setup, err := json.Marshal(c.setup)
		if err != nil {
			return nil, fmt.Errorf("encode setup: %w", err)
		}
		entries = append(entries, kafka.Entry{Key: setupKey, Value: setup})
	}

	if c.tables == stored.tables && !stored.outdated {
		return entries, nil
	}
	for _, t := range c.Tables() {
		if stored.Table(t.Topic) == t && !stored.outdated {
			continue
		}
		table, err := json.Marshal(t)
		if err != nil {
			return nil, fmt.Errorf("encode table: %w", err)
		}
		entries = append(entries, kafka.Entry{Key: tableKeyPrefix + t.Topic, Value: table})
	}
	for _, t := range stored.Tables() {
		if c.Table(t.Topic) == nil {
			entries = append(entries, kafka.Entry{Key: tableKeyPrefix + t.Topic})
		}
	}
	return entries, nil
}

// IsOutdated reports whether the checkpoint is stored in an earlier format. Its next commit replaces all of that.
func (c *Checkpoint) IsOutdated() bool { return c.outdated }

// NoteCommitted says that Encode's records have been committed.
func (c *Checkpoint) NoteCommitted() { c.outdated = false }

// Decode reads a checkpoint of this or an earlier format. With ErrMissing it returns whatever parts there are, since
// they may still hold the salt and what the rules have hidden.
func Decode(records Records, codec source.Codec) (Checkpoint, error) {
	var header struct {
		Version int `json:"version"`
	}
	_ = json.Unmarshal(records[positionKey], &header) // Any fault shows below.
	if header.Version > Format {
		return Checkpoint{}, connectors.Block(
			"The checkpoint was written by a newer Headgate (format %d). Upgrade every worker.", header.Version)
	}

	d := decoder{codec: codec}
	c := d.decode(records)
	switch {
	case records[positionKey] == nil || records[setupKey] == nil:
		return c, ErrMissing
	case d.err != nil:
		return c, fmt.Errorf("read checkpoint: %w", d.err)
	}
	return c, nil
}

// decoder collects its errors, so that one damaged record does not hide the others.
type decoder struct {
	codec source.Codec
	err   error
}

func (d *decoder) note(err error) { d.err = errors.Join(d.err, err) }

func (d *decoder) decode(records Records) Checkpoint {
	outdated := isFormat1(records)
	if outdated {
		migrated, err := migrateFormat1(records)
		d.note(err)
		records = migrated
	}

	c := d.decodePosition(records[positionKey])
	if records[setupKey] != nil {
		d.note(json.Unmarshal(records[setupKey], &c.setup))
	}
	var tables []*Table
	for key, value := range records {
		if topic, isTable := strings.CutPrefix(key, tableKeyPrefix); isTable && value != nil {
			tables = append(tables, d.decodeTable(topic, value))
		}
	}
	c.SetTables(tables)
	if outdated {
		c.completeFormat1()
	}
	return c
}

// decodePosition, like decodeTable, shadows each field that only the adapter can parse by one of the same JSON name.
func (d *decoder) decodePosition(record []byte) Checkpoint {
	if record == nil {
		return Checkpoint{}
	}
	var stored struct {
		Checkpoint
		Position string          `json:"position"`
		Source   json.RawMessage `json:"source"`
	}
	d.note(json.Unmarshal(record, &stored))
	c := stored.Checkpoint
	c.Position = d.position(stored.Position)
	state, err := d.codec.ParseState(stored.Source)
	d.note(err)
	c.Source = state
	return c
}

func (d *decoder) decodeTable(topic string, record []byte) *Table {
	var stored struct {
		Table
		Source     json.RawMessage `json:"source"`
		ShapeSince string          `json:"shapeSince"`
		RulesSince string          `json:"rulesSince"`
		StreamFrom string          `json:"streamFrom"`
		Incomplete struct {
			IncompleteKeys
			Until string `json:"until"`
		} `json:"incomplete"`
	}
	d.note(json.Unmarshal(record, &stored))
	t := stored.Table
	t.Topic = topic
	t.ShapeSince = d.position(stored.ShapeSince)
	t.RulesSince = d.position(stored.RulesSince)
	t.StreamFrom = d.position(stored.StreamFrom)
	t.Incomplete = stored.Incomplete.IncompleteKeys
	t.Incomplete.Until = d.position(stored.Incomplete.Until)
	if stored.Source != nil {
		state, err := d.codec.ParseTableState(stored.Source)
		d.note(err)
		t.Source = state
	}
	return &t
}

func (d *decoder) position(text string) event.Position {
	if text == "" {
		return event.Position{}
	}
	position, err := d.codec.ParsePosition(text)
	d.note(err)
	return position
}

// Written returns what the connector has written, as far as the records still tell. It reads any format.
func (r Records) Written() tenants.Written {
	var position struct {
		Written tenants.Written `json:"written"`
	}
	_ = json.Unmarshal(r[positionKey], &position) // Without a readable position, nothing is known to have been written.
	return position.Written
}

// Bar returns the record that keeps every generation below one from running.
func Bar(generation int64) kafka.Entry {
	return kafka.Entry{Key: stopKey, Value: strconv.AppendInt(nil, generation, 10)}
}

// Bars reports whether the records keep a generation from running.
func (r Records) Bars(generation int64) bool {
	lowest, _ := strconv.ParseInt(string(r[stopKey]), 10, 64) // Without the record, none is barred.
	return generation < lowest
}

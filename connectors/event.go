package connectors

import (
	"bytes"
	"cmp"
	"encoding/json"
	"time"

	"github.com/tidwall/gjson"
)

// Event is one record of a connector's topics.
type Event struct {
	Topic     string            `json:"topic"`
	Partition int32             `json:"partition"`
	Offset    int64             `json:"offset"`
	Time      time.Time         `json:"time"`
	Key       json.RawMessage   `json:"key"`
	Value     json.RawMessage   `json:"value" doc:"Null for a tombstone."`
	Headers   map[string]string `json:"headers"`
}

// Tail says which of a connector's records to follow.
type Tail struct {
	// Tables holds patterns for Selector. None stands for all tables.
	Tables []string
	// Last is how many of the records that are there already come first.
	Last int
}

// MostLast bounds Tail.Last.
const MostLast = 100

// Op is what an Event tells of, in a word.
type Op string

// The operations.
const (
	Copied    Op = "copy"
	Inserted  Op = "insert"
	Updated   Op = "update"
	Deleted   Op = "delete"
	Truncated Op = "truncate"
	Tombstone Op = "tombstone"
	Sent      Op = "record"
)

// Change is an Event as people read it.
type Change struct {
	Op Op
	// Table is the topic if the record does not say.
	Table     string
	HasBefore bool
	Columns   []ChangedColumn
}

// ChangedColumn holds two JSON texts, each empty if the record lacks it.
type ChangedColumn struct{ Name, Before, After string }

// Changed reports whether both values are there and differ.
func (c ChangedColumn) Changed() bool { return c.Before != "" && c.After != "" && c.Before != c.After }

// Payload returns a record's key or value without any schema around it.
func Payload(text []byte) gjson.Result {
	whole := gjson.ParseBytes(text)
	if bytes.HasPrefix(text, []byte(`{"schema":{"type":`)) || bytes.HasPrefix(text, []byte(`{"schema":null,"payload":`)) {
		return whole.Get("payload")
	}
	return whole
}

// Change reads the event's envelope.
func (e Event) Change() Change {
	value := Payload(e.Value)
	ops := map[string]Op{"r": Copied, "c": Inserted, "u": Updated, "d": Deleted, "t": Truncated}
	change := Change{Op: cmp.Or(ops[value.Get("op").Str], Tombstone), Table: e.Topic, HasBefore: value.Get("before").IsObject()}
	if !value.Get("source.connector").Exists() && value.Type != gjson.Null { // a transform has replaced the envelope
		if change.Op, change.HasBefore = Sent, false; !value.IsObject() {
			value = gjson.Parse(`{"value":` + value.Raw + "}")
		}
		value = gjson.Parse(`{"after":` + value.Raw + "}")
	}
	if table := value.Get("source.table"); table.Exists() {
		change.Table = TableName{value.Get("source.schema").Str, table.Str}.String()
	}
	at := map[string]int{}
	for _, side := range []string{"after", "before"} {
		if row := value.Get(side); row.IsObject() {
			for name, text := range row.ForEach {
				if _, seen := at[name.Str]; !seen {
					at[name.Str], change.Columns = len(change.Columns), append(change.Columns, ChangedColumn{Name: name.Str})
				}
				if column := &change.Columns[at[name.Str]]; side == "after" {
					column.After = text.Raw
				} else {
					column.Before = text.Raw
				}
			}
		}
	}
	return change
}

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
	// Last is how many of the existing records are shown before the new ones.
	Last int
}

// MostLast bounds Tail.Last.
const MostLast = 100

// Op is the operation that an Event records, in a word.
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
	hasSchema := bytes.HasPrefix(text, []byte(`{"schema":{"type":`))
	hasNullSchema := bytes.HasPrefix(text, []byte(`{"schema":null,"payload":`))
	if hasSchema || hasNullSchema {
		return whole.Get("payload")
	}
	return whole
}

// Change reads the event's envelope.
func (e Event) Change() Change {
	value := Payload(e.Value)
	// A transform has replaced the envelope if the value is no tombstone and has no source block.
	if value.Type != gjson.Null && !value.Get("source.connector").Exists() {
		if !value.IsObject() {
			value = gjson.Parse(`{"value":` + value.Raw + "}")
		}
		return Change{Op: Sent, Table: e.Topic, Columns: changedColumns(gjson.Result{}, value)}
	}

	ops := map[string]Op{"r": Copied, "c": Inserted, "u": Updated, "d": Deleted, "t": Truncated}
	before := value.Get("before")
	change := Change{
		Op:        cmp.Or(ops[value.Get("op").Str], Tombstone),
		Table:     e.Topic,
		HasBefore: before.IsObject(),
		Columns:   changedColumns(before, value.Get("after")),
	}
	if table := value.Get("source.table"); table.Exists() {
		schema := cmp.Or(value.Get("source.schema").Str, value.Get("source.db").Str) // MySQL has no schemas.
		change.Table = TableName{schema, table.Str}.String()
	}
	return change
}

// changedColumns lists the columns of after in their order, and then those that only before has.
func changedColumns(before, after gjson.Result) []ChangedColumn {
	var columns []ChangedColumn
	indexes := map[string]int{}
	column := func(name string) *ChangedColumn {
		if _, seen := indexes[name]; !seen {
			indexes[name] = len(columns)
			columns = append(columns, ChangedColumn{Name: name})
		}
		return &columns[indexes[name]]
	}
	if after.IsObject() {
		for name, value := range after.ForEach {
			column(name.Str).After = value.Raw
		}
	}
	if before.IsObject() {
		for name, value := range before.ForEach {
			column(name.Str).Before = value.Raw
		}
	}
	return columns
}

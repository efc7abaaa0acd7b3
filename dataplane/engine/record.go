package engine

import (
	"encoding/json"

	"github.com/tidwall/gjson"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/format"
)

// Record is one record, as Kafka would have it.
type Record struct {
	Topic string
	// Key is nil for a table that has none, and Value for a tombstone.
	Key, Value json.RawMessage
	Headers    map[string]string
}

// ID is the same each time that a streamed change comes.
func (r Record) ID() string { return r.Headers[format.HeaderID] }

// Op is what has happened, by Debezium's letter.
type Op string

// The operations.
const (
	Copied    Op = "r"
	Inserted  Op = "c"
	Updated   Op = "u"
	Deleted   Op = "d"
	Truncated Op = "t" // All rows of the table are gone, or a new snapshot of it follows.
)

// Change is a table's record, taken apart.
type Change struct {
	Op            Op
	Schema, Table string
	// After is the row, or nil. Unless the table's replica identity is FULL,
	// Before is nil or has only the key's values.
	Before, After json.RawMessage
}

// Change takes the record apart. It reports false for a tombstone, for a record that belongs to no table, and for one
// that a transform has taken out of its envelope.
func (r Record) Change() (Change, bool) {
	value := connectors.Payload(r.Value)
	row := func(row gjson.Result) json.RawMessage {
		if !row.IsObject() {
			return nil
		}
		return json.RawMessage(row.Raw)
	}
	source := value.Get("source")
	change := Change{
		Op:     Op(value.Get("op").Str),
		Schema: source.Get("schema").Str,
		Table:  source.Get("table").Str,
		Before: row(value.Get("before")),
		After:  row(value.Get("after")),
	}
	return change, change.Table != "" && value.Get("after").Exists()
}

package verify

import (
	"github.com/tidwall/gjson"

	"github.com/headgate-cdc/headgate/connectors"
)

// Record is one record of the topic.
type Record struct {
	Partition int32
	Offset    int64
	// Value is JSON. TxID comes from a header, and is needed only if the record is Flat.
	Key, Value, ID, TxID []byte
	// Flat says that Value is a row, and not an envelope.
	Flat bool
	// EarlierRules says that it may have been written under other masks than the table has now.
	EarlierRules bool
}

// content is the parts of a record's envelope that a comparison reads.
type content struct {
	before, after, source gjson.Result
	truncate              bool
}

func (r Record) content() (c content) {
	payload := connectors.Payload(r.Value)
	if r.Flat {
		if payload.Get(connectors.DeletedField).Str != "true" {
			c.after = payload
		}
		return c
	}
	hasOp := false
	payload.ForEach(func(name, value gjson.Result) bool {
		switch name.Str {
		case "before":
			c.before = value
		case "after":
			c.after = value
		case "source":
			c.source = value
		case "op":
			hasOp = true
			c.truncate = value.Str == "t"
		}
		return !hasOp || !c.after.Exists()
	})
	return c
}

// IsTruncate reports whether the record says that its table was truncated.
func (r Record) IsTruncate() bool { return r.content().truncate }

// LastRow is the row in a key's last record.
type LastRow struct {
	JSON      []byte
	Partition int32
	// EarlierRules is as in Record.
	EarlierRules bool
}

package connectors

import (
	"encoding/json"
	"strconv"
)

// TableID tells a table from the others of its source. Only the source's adapter knows what the text means: for
// PostgreSQL it is the OID in decimal, which outlasts a rename, and for MySQL it is the table's name.
// The empty id stands for no table.
type TableID string

// UnmarshalJSON implements json.Unmarshaler. It also reads a number, which is how release 0.1.0 stored an id.
func (id *TableID) UnmarshalJSON(data []byte) error {
	number, err := strconv.ParseUint(string(data), 10, 32)
	switch {
	case err != nil:
		return json.Unmarshal(data, (*string)(id))
	case number == 0:
		*id = ""
	default:
		*id = TableID(data)
	}
	return nil
}

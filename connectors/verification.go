package connectors

import (
	"encoding/json"
	"fmt"
	"time"
)

// VerificationRequest asks for topics to be compared with their tables.
type VerificationRequest struct {
	Tables []string `json:"tables,omitempty" maxItems:"2000" doc:"In SQL spelling. By default all."`
	Repair bool     `json:"repair,omitempty" doc:"Send the records that mend what differs."`
}

// Outcome is what a verification has found.
type Outcome string

// The outcomes.
const (
	Pending      Outcome = "running"
	Equal        Outcome = "equal"
	Different    Outcome = "different"
	Repaired     Outcome = "repaired"
	Inconclusive Outcome = "inconclusive" // Nothing differs, but some rows could not be judged.
)

// Verification is one comparison of a connector's topics with its tables.
type Verification struct {
	ID     string  `json:"id"`
	State  Outcome `json:"state" enum:"running,equal,different,repaired,inconclusive"`
	Repair bool    `json:"repair"`
	Note   string  `json:"note,omitempty"`
	Counts
	Tables     []TableVerification `json:"tables,omitempty"`
	CreatedAt  time.Time           `json:"createdAt,omitzero"`
	FinishedAt time.Time           `json:"finishedAt,omitzero"`
}

// Counts says how the keys of a table and its topic compare.
type Counts struct {
	Rows      int64 `json:"rows" doc:"In the table, at the point of comparison."`
	Missing   int64 `json:"missing" doc:"In the table and not in the topic."`
	Extra     int64 `json:"extra" doc:"In the topic and not in the table."`
	Different int64 `json:"different"`
	// Superseded keys are no alarm: the stream has sent them again since.
	Superseded int64 `json:"superseded" doc:"Not shown to be equal at the point, and changed since."`
	Unjudged   int64 `json:"unjudged" doc:"Rows of which nothing can be said; the table's note says why."`
	Kept       int64 `json:"kept,omitempty" doc:"In the topic and not in the table, as onDrop: keep asks."`
}

// Differences counts the keys that are wrong.
func (c Counts) Differences() int64 { return c.Missing + c.Extra + c.Different }

// TableVerification is one table's part of a Verification. Its lists hold the first few keys.
type TableVerification struct {
	Table string  `json:"table"`
	Topic string  `json:"topic"`
	State Outcome `json:"state" enum:"equal,different,repaired,inconclusive"`
	Note  string  `json:"note,omitempty"`
	Counts
	MissingKeys   []json.RawMessage `json:"missingKeys,omitempty"`
	ExtraKeys     []json.RawMessage `json:"extraKeys,omitempty"`
	DifferentKeys []json.RawMessage `json:"differentKeys,omitempty"`
}

// Add counts a table in. The verification's state is the worst of its tables'.
func (v *Verification) Add(table TableVerification) {
	v.Tables = append(v.Tables, table)
	v.Rows += table.Rows
	v.Missing += table.Missing
	v.Extra += table.Extra
	v.Different += table.Different
	v.Superseded += table.Superseded
	v.Unjudged += table.Unjudged
	v.Kept += table.Kept
	severity := map[Outcome]int{Equal: 1, Repaired: 2, Inconclusive: 3, Different: 4}
	if severity[table.State] > severity[v.State] {
		v.State = table.State
	}
}

// Summary describes the outcome in two sentences. It names no key, so it may go to the activity log.
func (v *Verification) Summary() string {
	return fmt.Sprintf(
		"The verification %s ended as %s. Of %d rows, %d were missing, %d different and %d not judged, "+
			"and %d keys were extra.",
		v.ID,
		v.State,
		v.Rows,
		v.Missing,
		v.Different,
		v.Unjudged,
		v.Extra,
	)
}

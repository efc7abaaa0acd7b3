package connectors

import (
	"time"

	"github.com/headgate-cdc/headgate/tenants"
)

// Standing is how one tenant is doing, for the operator.
type Standing struct {
	Tenant       string        `json:"tenant"`
	State        tenants.State `json:"state" enum:"provisioning,active,suspended,deleting"`
	Reason       string        `json:"reason,omitempty"`
	Plan         string        `json:"plan"`
	StorageBytes tenants.Size  `json:"storageBytes"`
	StorageLimit tenants.Size  `json:"storageLimit"`
	Connectors   int           `json:"connectors"`
	SlotPercent  int           `json:"slotPercent" doc:"How much of its budget the slot that is nearest to being dropped has used."`
	LagSeconds   float64       `json:"lagSeconds" doc:"Of the connector that is furthest behind."`
	NeedPerson   int           `json:"needPerson" doc:"Its connectors that are blocked or need a copy, of all their tables or of some."`
	Troubled     int           `json:"troubled" doc:"Its connectors that are blocked, throttled or retrying, need a copy, or have used half of their slot's budget or of their log's retention."`
	Troubles     []Trouble     `json:"troubles" nullable:"false" doc:"The worst three of those."`
}

// NeedsPerson reports whether a connector or a table stays in the state until someone acts.
func (s State) NeedsPerson() bool { return s == Blocked || s == NeedsCopy }

// Trouble is a connector that is not well.
type Trouble struct {
	Connector        string `json:"connector"`
	State            State  `json:"state"`
	Reason           string `json:"reason"`
	SlotPercent      int    `json:"slotPercent"`
	RetentionPercent int    `json:"retentionPercent,omitempty" doc:"How much it is behind, of the time for which its source keeps its log."`
}

// Severity is 0 for a connector that is well. It is on the scale of percentages, so that nearly full storage and
// slots can be ranked among the states.
func (t Trouble) Severity() int {
	severity := map[State]int{NeedsCopy: 130, Blocked: 120, Throttled: 100, Retrying: 75}[t.State]
	if percent := max(t.SlotPercent, t.RetentionPercent); percent >= 50 {
		severity = max(severity, percent+45)
	}
	return severity
}

// StoragePercent returns how full the tenant's storage is.
func (s Standing) StoragePercent() int {
	return tenants.Storage{Limit: s.StorageLimit, Stored: s.StorageBytes}.Percent()
}

// Severity ranks tenants: the higher it is, the sooner the operator should look.
func (s Standing) Severity() int {
	severity := max(s.StoragePercent(), s.SlotPercent)
	if len(s.Troubles) > 0 {
		severity = max(severity, s.Troubles[0].Severity())
	}
	if s.Reason != "" {
		severity = max(severity, 110)
	}
	return severity
}

// Fleet is the tenants that are doing worst, and totals over all.
type Fleet struct {
	Items      []Standing `json:"items" nullable:"false"`
	Next       string     `json:"next,omitempty" doc:"Pass it as after for the next page. Absent on the last."`
	Tenants    int        `json:"tenants"`
	Connectors int        `json:"connectors"`
	Troubled   int        `json:"troubled"`
	Workers    int        `json:"workers"`
}

// Worker is one process of the data plane.
type Worker struct {
	ID         string    `json:"id"`
	Host       string    `json:"host"`
	Version    string    `json:"version"`
	Live       bool      `json:"live" doc:"Whether it has been heard of lately."`
	Connectors int64     `json:"connectors"`
	Tenants    int64     `json:"tenants"`
	StartedAt  time.Time `json:"startedAt"`
	SeenAt     time.Time `json:"seenAt"`
}

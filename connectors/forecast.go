package connectors

// Forecast is a preflight's findings, and what the spec would then do.
type Forecast struct {
	Report
	Changes []string       `json:"changes,omitempty" doc:"How it differs from the connector's spec, if there is one."`
	Tables  []PlannedTable `json:"tables" nullable:"false"`
}

// Action is what a spec would do to a table.
type Action string

// The actions.
const (
	WillCopy     Action = "copy"
	WillStream   Action = "stream" // It gets no snapshot.
	WillKeep     Action = "keep"
	WillRepair   Action = "repair"
	WillNeedCopy Action = "needs-copy"
	WillRemove   Action = "remove"
)

// PlannedTable is one table of a Forecast.
type PlannedTable struct {
	Table  string  `json:"table"`
	Topic  string  `json:"topic"`
	Action Action  `json:"action" enum:"copy,stream,keep,repair,needs-copy,remove"`
	Rows   int64   `json:"rows" doc:"By the source's statistics."`
	Rules  *Choice `json:"rules,omitempty" doc:"What would be sent of it, with any rules that it keeps from before. Absent for all of it."`
}

// Describe says the action in plain words.
func (a Action) Describe() string {
	return map[Action]string{
		WillCopy:     "copied, then streamed",
		WillStream:   "streamed, without a copy",
		WillKeep:     "streams on",
		WillRepair:   "streams on, and the rows that differ are sent again",
		WillNeedCopy: "streams on, and needs a new copy",
		WillRemove:   "stops; its topic is kept",
	}[a]
}

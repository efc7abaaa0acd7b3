package connectors

// PurgeRequest asks for tables to be copied again, and for their topics' records from before that copy to be deleted.
type PurgeRequest struct {
	Tables []string `json:"tables,omitempty" minItems:"1" maxItems:"2000" doc:"In SQL spelling. By default those that have oldValues."`
}

// PurgeProgress is what is known of a topic's purge once its copy has been ordered.
type PurgeProgress struct {
	// Epoch and SpecRevision are the connector's at that time. If either changes, the purge starts over.
	Epoch        int64 `json:"epoch"`
	SpecRevision int64 `json:"specRevision"`
	// Command is the serial of the order for the copy.
	Command int64 `json:"order"`
	// Ends has, by partition, the end offset from before the order. The records below it are to be deleted.
	Ends []int64 `json:"ends"`
}

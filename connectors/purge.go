package connectors

// PurgeRequest asks for a new snapshot of some tables, and for their topics' records from before it to be deleted.
type PurgeRequest struct {
	Tables []string `json:"tables,omitempty" minItems:"1" maxItems:"2000" doc:"In SQL spelling. By default those that have oldValues."`
}

// PurgeProgress is what is known of a topic's purge once its snapshot has been asked for.
type PurgeProgress struct {
	// Epoch and SpecRevision are the connector's at that time. If either changes, the purge starts over.
	Epoch        int64 `json:"epoch"`
	SpecRevision int64 `json:"specRevision"`
	// Command is the serial of the command for the snapshot.
	Command int64 `json:"order"`
	// Ends has, by partition, the end offset from before that command. The records below it are to be deleted.
	Ends []int64 `json:"ends"`
}

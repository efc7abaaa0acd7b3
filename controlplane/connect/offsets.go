package connect

import (
	"net/http"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/controlplane"
)

// offset is a position as Debezium stores it.
type offset struct {
	Partition sourcePartition `json:"partition"`
	Offset    sourceOffset    `json:"offset"`
}

type sourcePartition struct {
	Server string `json:"server"`
}

// sourceOffset has either PostgreSQL's fields or a binlog's.
type sourceOffset struct {
	LSN       uint64 `json:"lsn,omitempty"`
	Processed uint64 `json:"lsn_proc,omitempty"`
	Commit    uint64 `json:"lsn_commit,omitempty"`
	*binlogOffset
}

// binlogOffset always has a file and a position, since Debezium requires them even where it goes by the GTIDs.
type binlogOffset struct {
	GTIDs string `json:"gtids,omitempty"`
	File  string `json:"file"`
	Pos   uint64 `json:"pos"`
	Event uint64 `json:"event,omitempty"`
	Row   uint64 `json:"row,omitempty"`
}

type offsets struct {
	Offsets []offset `json:"offsets"`
}

type offsetsChanged struct {
	Message string `json:"message"`
}

func (s server) addOffsets() {
	s.handle("GET "+connectorPath+"/offsets", show(offsetsOf))
	s.handle("PATCH "+connectorPath+"/offsets", withConnector(alterOffsets))
	s.handle("DELETE "+connectorPath+"/offsets", withConnector(resetOffsets))
}

// offsetsOf returns the connector's position as it was last seen. Everything before that is in Kafka.
// Until one has been seen, it returns the offset that the connector was given, if any.
func offsetsOf(c controlplane.Configured) offsets {
	position := slotOffsetOf(c)
	if c.Config.Class().ReadsBinlog() {
		position = sourceOffset{binlogOffset: binlogOffsetOf(c)}
	}
	if position == (sourceOffset{}) {
		return offsets{Offsets: []offset{}}
	}
	return offsets{Offsets: []offset{{Partition: sourcePartition{Server: c.Server}, Offset: position}}}
}

func slotOffsetOf(c controlplane.Configured) sourceOffset {
	position := sourceOffset{LSN: c.Confirmed, Commit: c.Confirmed}
	if given := c.Source.Offset; given != nil && c.Confirmed == 0 {
		position = sourceOffset{LSN: max(given.LSN, given.Commit), Commit: given.Commit}
	}
	position.Processed = position.LSN
	return position
}

func binlogOffsetOf(c controlplane.Configured) *binlogOffset {
	given := c.Source.Offset
	switch {
	case c.Position != "":
		return &binlogOffset{GTIDs: c.Position}
	case given != nil:
		return &binlogOffset{GTIDs: given.GTIDs, File: given.File, Pos: given.Pos, Event: given.Event, Row: given.Row}
	default:
		return nil
	}
}

var errNotStopped = refusal{
	http.StatusBadRequest,
	"Connectors must be in the STOPPED state before their offsets can be modified.",
}

// alterOffsets tells a connector that has not started where Debezium stopped.
func alterOffsets(c *call, found controlplane.Configured) error {
	if !found.Stopped {
		return errNotStopped
	}
	if found.Started {
		return refusal{
			http.StatusBadRequest,
			"The connector has begun, and keeps its own position. To send the tables again, DELETE the offsets.",
		}
	}
	body, err := c.body()
	if err != nil {
		return err
	}
	given, err := found.Config.Class().ParseOffset(body.Raw, found.Server)
	if err != nil {
		return refusal{http.StatusBadRequest, "The body cannot be used: " + err.Error() + "."}
	}
	return setOffset(c, found, given)
}

// resetOffsets clears the offset of a connector that has not started. One that has started cannot go back in the log,
// so it gets a snapshot of every table, which is what a reset is used for in Debezium.
func resetOffsets(c *call, found controlplane.Configured) error {
	if !found.Stopped {
		return errNotStopped
	}
	if !found.Started {
		return setOffset(c, found, nil)
	}
	request := connectors.SnapshotRequest{Tables: []string{connectors.EveryTable}}
	if _, err := c.service.Commands.Snapshot(c.r.Context(), c.caller, c.pathOf(found), request); err != nil {
		return err
	}
	const message = "The tables will be copied again, and the stream goes on from where it stopped."
	return answer(c, http.StatusOK, offsetsChanged{message})
}

func setOffset(c *call, found controlplane.Configured, given *connectors.Offset) error {
	if err := c.service.Configs.SetOffset(c.r.Context(), c.caller, c.tenant, found, given); err != nil {
		return err
	}
	return answer(c, http.StatusOK, offsetsChanged{"The offsets for this connector have been altered successfully"})
}

package connect

import (
	"net/http"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/controlplane"
	"github.com/headgate-cdc/headgate/internal/debezium"
)

// offset is a position as Debezium's PostgreSQL connector stores it.
type offset struct {
	Partition sourcePartition `json:"partition"`
	Offset    sourceOffset    `json:"offset"`
}

type sourcePartition struct {
	Server string `json:"server"`
}

type sourceOffset struct {
	LSN       uint64 `json:"lsn"`
	Processed uint64 `json:"lsn_proc"`
	Commit    uint64 `json:"lsn_commit"`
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

// offsetsOf returns the slot's confirmed position, before which everything is in Kafka.
// Until the slot has been seen, it returns the offset that the connector was given, if any.
func offsetsOf(c controlplane.Configured) offsets {
	position := sourceOffset{LSN: c.Confirmed, Commit: c.Confirmed}
	if given := c.Source.Offset; given != nil && c.Confirmed == 0 {
		position = sourceOffset{LSN: max(given.LSN, given.Commit), Commit: given.Commit}
	}
	if position.LSN == 0 {
		return offsets{Offsets: []offset{}}
	}
	position.Processed = position.LSN
	return offsets{Offsets: []offset{{Partition: sourcePartition{Server: c.Server}, Offset: position}}}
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
			"The connector has begun, and its position goes with its slot. " +
				"To send the tables again, DELETE the offsets.",
		}
	}
	body, err := c.body()
	if err != nil {
		return err
	}
	given, err := debezium.ParseOffset(body.Raw, found.Server)
	if err != nil {
		return refusal{http.StatusBadRequest, "The body cannot be used: " + err.Error() + "."}
	}
	return setOffset(c, found, given)
}

// resetOffsets clears the offset of a connector that has not started. One that has started cannot go back in the WAL,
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

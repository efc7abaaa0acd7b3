package debezium

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/headgate-cdc/headgate/connectors"
)

// ParseOffset reads what Kafka Connect answers to GET /connectors/NAME/offsets, or the one offset in that answer.
// prefix is the connector's topic.prefix.
func (c Class) ParseOffset(text, prefix string) (*connectors.Offset, error) {
	o := gjson.Parse(text)
	if all := o.Get("offsets"); all.Exists() {
		o = gjson.Result{}
		for _, entry := range all.Array() {
			if entry.Get("partition.server").Str == prefix {
				o = entry.Get("offset")
			}
		}
	}
	hasPosition := o.Get("lsn").Uint() != 0
	if c.ReadsBinlog() {
		hasPosition = o.Get("gtids").Str != "" || o.Get("file").Str != ""
	}
	if !gjson.Valid(text) || !hasPosition {
		return nil, errors.New("it has no offset for the server " + prefix +
			": give what GET /connectors/NAME/offsets answers once Debezium has stopped")
	}
	if isInSnapshot(o) {
		return nil, errors.New("it is from the middle of a snapshot: let Debezium finish that, and stop it then")
	}
	if !c.ReadsBinlog() {
		return parseSlotOffset(o)
	}
	return &connectors.Offset{
		GTIDs: o.Get("gtids").Str,
		File:  o.Get("file").Str,
		Pos:   o.Get("pos").Uint(),
		Event: o.Get("event").Uint(),
		Row:   o.Get("row").Uint(),
	}, nil
}

func parseSlotOffset(o gjson.Result) (*connectors.Offset, error) {
	offset := &connectors.Offset{Commit: o.Get("lsn_commit").Uint()}
	// Only after a change does txId name a transaction that is partly sent, and not after a commit or a snapshot.
	if slices.Contains([]string{"INSERT", "UPDATE", "DELETE", "TRUNCATE", "MESSAGE"}, o.Get("messageType").Str) {
		offset.TxID = uint32(o.Get("txId").Uint())
		offset.LSN = cmp.Or(o.Get("lsn_proc").Uint(), o.Get("lsn").Uint())
		offset.Events = o.Get("lsn_events_processed").Uint()
		// What had committed before that change was made has been sent before it.
		offset.Commit = cmp.Or(offset.Commit, offset.LSN)
	}
	if offset.Commit == 0 && !o.Get("snapshot").Exists() {
		return nil, errors.New(
			"it has neither lsn_commit nor a change's messageType: give the offset whole, " +
				"or none if Debezium has sent no change",
		)
	}
	return offset, nil
}

// isInSnapshot reports whether Debezium was in the middle of a snapshot, of any kind, when it wrote the offset.
func isInSnapshot(offset gjson.Result) bool {
	if len(offset.Get("incremental_snapshot_collections").String()) > len("[]") {
		return true
	}
	kind := offset.Get("snapshot").String()
	if kind == "" || kind == "false" || strings.EqualFold(kind, "incremental") {
		return false
	}
	return !offset.Get("snapshot_completed").Bool() && !offset.Get("last_snapshot_record").Bool()
}

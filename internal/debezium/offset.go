package debezium

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/headgate-cdc/headgate/connectors"
)

// ParseOffset reads what Kafka Connect answers to GET /connectors/NAME/offsets, or the one offset in that. prefix is topic.prefix.
func ParseOffset(text, prefix string) (*connectors.Offset, error) {
	o := gjson.Parse(text)
	if all := o.Get("offsets"); all.Exists() {
		o = gjson.Result{}
		for _, entry := range all.Array() {
			if entry.Get("partition.server").Str == prefix {
				o = entry.Get("offset")
			}
		}
	}
	kind := o.Get("snapshot").String()
	switch {
	case !gjson.Valid(text) || o.Get("lsn").Uint() == 0:
		return nil, errors.New("it has no offset for the server " + prefix + ": give what GET /connectors/NAME/offsets answers once Debezium has stopped")
	case kind != "" && kind != "false" && !strings.EqualFold(kind, "incremental") && !o.Get("snapshot_completed").Bool() && !o.Get("last_snapshot_record").Bool(),
		len(o.Get("incremental_snapshot_collections").String()) > len("[]"):
		return nil, errors.New("it is from the middle of a snapshot: let Debezium finish that, and stop it then")
	}
	offset := &connectors.Offset{Commit: o.Get("lsn_commit").Uint()}
	// After a commit or a snapshot, txId is no transaction that has been begun.
	if slices.Contains([]string{"INSERT", "UPDATE", "DELETE", "TRUNCATE", "MESSAGE"}, o.Get("messageType").Str) {
		offset.TxID, offset.LSN, offset.Events = uint32(o.Get("txId").Uint()), cmp.Or(o.Get("lsn_proc").Uint(), o.Get("lsn").Uint()), o.Get("lsn_events_processed").Uint()
		// What had committed before that change was made has been sent before it.
		offset.Commit = cmp.Or(offset.Commit, offset.LSN)
	}
	if offset.Commit == 0 && !o.Get("snapshot").Exists() {
		return nil, errors.New("it has neither lsn_commit nor a change's messageType: give the offset whole, or none if Debezium has sent no change")
	}
	return offset, nil
}

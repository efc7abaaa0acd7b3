package postgres

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"

	"github.com/jackc/pglogrepl"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/replication"
)

// dialect is the source.Dialect.
type dialect struct {
	database, publication string
}

func (dialect) Connector() string { return "postgresql" }

// AppendID appends three numbers. For a streamed change they are where its transaction commits, its own LSN, and its
// index at that LSN. For any other they are its position, its table's OID, and its serial.
func (dialect) AppendID(dst []byte, change *event.Change) []byte {
	origin := replication.OriginOf(change)
	if origin == nil {
		dst = appendLSN(dst, replication.LSN(change.Position))
		dst = append(append(dst, ':'), change.Table.ID...)
		return strconv.AppendUint(append(dst, ':'), change.Serial, 10)
	}
	dst = appendLSN(dst, origin.Commit)
	dst = appendLSN(append(dst, ':'), origin.Place.LSN)
	return strconv.AppendUint(append(dst, ':'), origin.Place.Index, 10)
}

// appendLSN writes an LSN as records have it, which is as a decimal number.
func appendLSN(dst []byte, lsn pglogrepl.LSN) []byte { return strconv.AppendUint(dst, uint64(lsn), 10) }

func (dialect) ParseID(text []byte) (position event.Position, ok bool) {
	digits, _, _ := bytes.Cut(text, []byte(":"))
	lsn, err := strconv.ParseUint(string(digits), 10, 64)
	return replication.Position(pglogrepl.LSN(lsn)), err == nil
}

func (dialect) Position(position event.Position) (name, value string) {
	return "lsn", string(appendLSN(nil, replication.LSN(position)))
}

func (dialect) TransactionID(change *event.Change) string {
	origin := replication.OriginOf(change)
	return fmt.Sprintf("%d:%d", origin.XID, uint64(origin.Commit))
}

func (dialect) AppendTxID(dst []byte, change *event.Change) []byte {
	var xid uint32
	if origin := replication.OriginOf(change); origin != nil {
		xid = origin.XID
	}
	return strconv.AppendUint(dst, uint64(xid), 10)
}

func (dialect) TxIDField() string { return "txId" }

func (dialect) KeepsText(oldType, newType string) bool {
	isText := func(name string) bool {
		return name == "text" || strings.HasPrefix(name, "character varying") && !strings.HasSuffix(name, "]")
	}
	return isText(oldType) && isText(newType)
}

func (d dialect) Explain(problem source.Problem, table connectors.TableName) string {
	const mayNotHaveSent = "The publication %q may not have sent all changes of %s: %s."
	switch problem {
	case source.NeverCaptured:
		return fmt.Sprintf("The publication %q does not send all changes of %s. "+
			"Add the table to it, with every kind of change.", d.publication, table)
	case source.NoLongerCaptured:
		return fmt.Sprintf("The publication %q no longer sends the changes of %s: the table was taken out of it, "+
			"is unlogged or became a partition, or the publication leaves out a kind of change.", d.publication, table)
	case source.Recaptured:
		return fmt.Sprintf(mayNotHaveSent, d.publication, table, "its entry there was replaced")
	case source.CaptureLapsed:
		return fmt.Sprintf(mayNotHaveSent, d.publication, table, "its options, name or owner were set")
	case source.CaptureRevised:
		return fmt.Sprintf("%s was without its primary key, or in another schema, for a while.", table)
	default:
		return fmt.Sprintf("The replica identity of %s, or of a partition, no longer holds its key, "+
			"so its updates and deletes cannot be matched to rows.", table)
	}
}

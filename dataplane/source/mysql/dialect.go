package mysql

import (
	"bytes"
	"fmt"
	"strconv"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/column"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/gtid"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/mydb"
)

// origin is the event.Origin.
type origin struct {
	// at precedes the change's transaction, which id names. ordinal is how many have been streamed with that one.
	at      event.Position
	id      gtid.ID
	ordinal uint64
	// table is the watchedTable's number, and index counts that table's changes in the transaction from 1.
	table uint32
	index int64

	serverID, thread uint32
	// file and offset are those of the change's event, and row counts the rows of that event from 0.
	file   string
	offset uint32
	row    int
}

func (o *origin) At() event.Position { return o.at }

// originOf returns nil for a change that is not streamed.
func originOf(change *event.Change) *origin {
	o, _ := change.Origin.(*origin)
	return o
}

// dialect is the source.Dialect. It knows the kind of server once the attempt has connected.
type dialect struct {
	db *mydb.DB
}

func (d dialect) Connector() string {
	if d.db.Server().IsMariaDB {
		return "mariadb"
	}
	return "mysql"
}

// AppendID appends numbers. For a streamed change they are its transaction's ordinal, its table's number, and its
// index among that table's changes. For any other they are its position's ordinal and its serial.
func (dialect) AppendID(dst []byte, change *event.Change) []byte {
	o := originOf(change)
	if o == nil {
		dst = strconv.AppendUint(dst, nativeOf(change.Position).set.Count(), 10)
		return strconv.AppendUint(append(dst, ':'), change.Serial, 10)
	}
	dst = strconv.AppendUint(dst, o.ordinal, 10)
	dst = strconv.AppendUint(append(dst, ':'), uint64(o.table), 10)
	return strconv.AppendInt(append(dst, ':'), o.index, 10)
}

func (dialect) ParseID(text []byte) (position event.Position, ok bool) {
	digits, _, _ := bytes.Cut(text, []byte(":"))
	count, err := strconv.ParseUint(string(digits), 10, 64)
	return event.PositionAt(ordinal(count)), err == nil
}

func (dialect) Position(position event.Position) (name, value string) {
	return "gtids", strconv.Quote(nativeOf(position).set.String())
}

func (dialect) TransactionID(change *event.Change) string { return originOf(change).id.String() }

func (dialect) AppendTxID(dst []byte, change *event.Change) []byte {
	o := originOf(change)
	if o == nil {
		return append(dst, "null"...)
	}
	return append(o.id.Append(append(dst, '"')), '"')
}

func (dialect) TxIDField() string { return "gtid" }

func (dialect) KeepsText(oldType, newType string) bool { return column.KeepsText(oldType, newType) }

// Explain is asked only about a key, since every table is always logged in the same way.
func (dialect) Explain(_ source.Problem, table connectors.TableName) string {
	return fmt.Sprintf("The binlog's rows of %s lack its key, so its changes cannot be matched to rows.", table)
}

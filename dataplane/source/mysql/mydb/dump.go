package mydb

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/google/uuid"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/gtid"
)

const (
	// heartbeatInterval is how often an idle server says where its binlog ends.
	heartbeatInterval = time.Second
	// dumpSilence allows for MariaDB, which says nothing while it looks for the start in a file.
	dumpSilence = time.Minute
	// stallTimeout is how long a dump may go unread. It is then closed, because the server would keep its file from
	// being purged, and MariaDB's shutdown would wait for it.
	stallTimeout = 15 * time.Second
)

// ErrStalled says that a dump was closed because it was not read.
var ErrStalled = connectors.Retry("The stream was held up for over %s, so its connection to the source was closed. "+
	"It goes on from where it was.", stallTimeout)

// Replica is the name under which a binlog is read. The server ends any earlier reader of the same name: MySQL goes
// by the UUID, and MariaDB by the id.
type Replica struct {
	ServerID uint32
	UUID     uuid.UUID
}

// Dump is a connection on which the server sends its binlog. Only Interrupt and Disconnect may be called concurrently.
type Dump struct {
	conn    *Conn
	stalled atomic.Bool
}

// OpenDump asks for every transaction that a set lacks. A refusal comes as the error of the first Next.
func (d *DB) OpenDump(ctx context.Context, as Replica, after gtid.Set) (*Dump, error) {
	conn, err := d.Connect(ctx)
	if err != nil {
		return nil, err
	}
	if err := requestDump(ctx, conn, as, after); err != nil {
		conn.Close()
		return nil, fmt.Errorf("request binlog: %w", err)
	}
	dump := &Dump{conn: conn}
	conn.AllowSilence(dumpSilence)
	conn.socket.stall = time.AfterFunc(stallTimeout, func() {
		dump.stalled.Store(true)
		conn.Disconnect()
	})
	return dump, nil
}

func requestDump(ctx context.Context, conn *Conn, as Replica, after gtid.Set) error {
	// The checksum NONE says that we understand checksums, and that the events which the server makes up before the
	// first file's description are to have none. Capability 4 is MariaDB's for a reader that understands GTIDs.
	settings := fmt.Sprintf(`SET net_write_timeout = 60,
		@master_binlog_checksum = 'NONE', @source_binlog_checksum = 'NONE',
		@master_heartbeat_period = %[1]d, @source_heartbeat_period = %[1]d, @slave_uuid = '%[2]s', @replica_uuid = '%[2]s',
		@mariadb_slave_capability = 4`, heartbeatInterval.Nanoseconds(), as.UUID)
	if conn.Server.IsMariaDB {
		settings += ", @slave_connect_state = " + QuoteString(after.String())
	}
	if err := conn.Exec(ctx, settings); err != nil {
		return err
	}

	// Neither request names a file, so its position is only a formality.
	const firstEventAt = 4
	order := binary.LittleEndian
	if conn.Server.IsMariaDB {
		request := order.AppendUint16(order.AppendUint32(nil, firstEventAt), 0)
		return conn.send(mysql.COM_BINLOG_DUMP, order.AppendUint32(request, as.ServerID))
	}
	set, err := mysql.ParseMysqlGTIDSet(after.String())
	if err != nil {
		return err
	}
	encoded := set.Encode()
	request := order.AppendUint32(order.AppendUint16(nil, 0), as.ServerID)
	request = order.AppendUint64(order.AppendUint32(request, 0), firstEventAt)
	request = append(order.AppendUint32(request, uint32(len(encoded))), encoded...)
	return conn.send(mysql.COM_BINLOG_DUMP_GTID, request)
}

// Next returns the next event, which is valid until the next call of Next or Await.
// With ErrTooLarge it returns the event's beginning.
func (d *Dump) Next() ([]byte, error) {
	packet, err := d.conn.receive()
	switch {
	case err != nil && !errors.Is(err, ErrTooLarge):
		return nil, d.explain(err)
	case packet[0] != mysql.OK_HEADER:
		return nil, io.EOF // The server is shutting down.
	default:
		return packet[1:], err
	}
}

func (d *Dump) explain(err error) error {
	if d.stalled.Load() {
		return ErrStalled
	}
	return err
}

// IsDrained reports whether all that has been received has been read.
func (d *Dump) IsDrained() bool { return d.conn.packets.from.Buffered() == 0 }

// Await waits until the server sends more, or Interrupt is called. It reports whether there is more.
func (d *Dump) Await() (bool, error) {
	d.conn.packets.large.Release()
	d.conn.socket.isInterruptible = true
	_, err := d.conn.packets.from.Peek(1)
	d.conn.socket.isInterruptible = false
	if err == nil || errors.Is(err, errInterrupted) {
		return err == nil, nil
	}
	return false, d.explain(err)
}

// Interrupt ends the present or the next Await.
func (d *Dump) Interrupt() { d.conn.socket.interrupt() }

// Disconnect makes any call fail that is waiting for the server.
func (d *Dump) Disconnect() { d.conn.Disconnect() }

// Close frees all that the dump holds. No other call may be running.
func (d *Dump) Close() {
	d.conn.socket.stall.Stop()
	d.conn.abort()
}

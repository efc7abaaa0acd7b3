package sources

import (
	"bytes"
	"context"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/tenants"
)

// tamperedConn lets a test see each packet of a connection without TLS.
type tamperedConn struct {
	net.Conn
	// request takes what the client sends, and breaks the connection unless it returns true.
	// answer takes a payload from the server, which it may change, and drops it unless it returns true.
	request, answer   func(packet []byte) bool
	received, checked []byte
}

func (c *tamperedConn) Write(packet []byte) (int, error) {
	if !c.request(packet) {
		return 0, io.ErrClosedPipe
	}
	return c.Conn.Write(packet)
}

func (c *tamperedConn) Read(p []byte) (int, error) {
	for len(c.checked) == 0 {
		if !c.checkPacket() {
			n, err := c.Conn.Read(p)
			c.received = append(c.received, p[:n]...)
			if err != nil {
				return 0, err
			}
		}
	}
	n := copy(p, c.checked)
	c.checked = c.checked[n:]
	return n, nil
}

// checkPacket reports whether a whole packet had been received.
func (c *tamperedConn) checkPacket() bool {
	const header = 4
	if len(c.received) < header {
		return false
	}
	end := header + int(c.received[0]) + int(c.received[1])<<8 + int(c.received[2])<<16
	if len(c.received) < end {
		return false
	}
	if c.answer(c.received[header:end]) {
		c.checked = c.received[:end]
	}
	c.received = c.received[end:]
	return true
}

func passOn([]byte) bool { return true }

// tamper must be called while the connector is not running.
func (s *mysqlScene) tamper(request, answer func([]byte) bool) {
	plain, _, _ := strings.Cut(s.URL, "?")
	s.Config.Source.URL = plain + "?sslmode=disable"
	s.Config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		return &tamperedConn{Conn: conn, request: request, answer: answer}, err
	}
}

func TestMySQLSkipsNoRowWhenTheCatalogFailsAfterAnAlter(t *testing.T) {
	harness.EachMySQL(t, func(t *testing.T, flavor harness.MySQLFlavor) {
		spec := connectors.Spec{Format: connectors.FormatOptions{Dialect: connectors.Debezium}}
		s := newMySQLScene(harness.SharedMySQL(t, flavor, mysqlTables), spec)
		var failures atomic.Int64
		s.tamper(func(packet []byte) bool {
			return !bytes.Contains(packet, []byte("information_schema.COLUMNS")) || failures.Add(-1) < 0
		}, passOn)
		s.run()
		failures.Store(2)
		s.Exec("ALTER TABLE orders ADD n int; INSERT INTO orders VALUES (1, 'x', 5)")
		s.requireChanges("c1")
		s.requireEqual()
		if failures.Load() > 0 {
			t.Error("the catalog was not read")
		}
	})
}

func TestMySQLPassesOverNoEventThatItCannotRead(t *testing.T) {
	harness.EachMySQL(t, func(t *testing.T, flavor harness.MySQLFlavor) {
		server := harness.NewMySQL(t, flavor, mysqlTables+"CREATE TABLE plain (v longtext) ENGINE=MyISAM")
		s := newMySQLScene(server, connectors.Spec{})
		var isDamaged atomic.Bool
		s.tamper(passOn, func(payload []byte) bool {
			// An event follows a zero byte, and has its type after four bytes of time.
			if at := bytes.Index(payload, []byte("of an unknown type")); at > 0 && payload[0] == 0 {
				payload[5] = 250
			}
			if at := bytes.Index(payload, []byte("damaged once")); at > 0 && !isDamaged.Swap(true) {
				payload[at] = 'D'
			}
			return true
		})
		s.run()
		s.Exec("INSERT INTO orders VALUES (1, 'damaged once')")
		s.requireChanges("c1")
		s.requireEqual()

		s.Exec("SET GLOBAL binlog_checksum = NONE")
		s.Exec("INSERT INTO orders VALUES (2, 'of an unknown type')")
		s.awaitNotice(tenants.TableChecked, "the type 250")
		s.requireEqual()

		// The server logs an incident when it cannot log a write that cannot be rolled back.
		s.Exec("SET GLOBAL binlog_stmt_cache_size = 4096, GLOBAL max_binlog_stmt_cache_size = 4096")
		if s.Try("INSERT INTO plain SELECT REPEAT('x', 10000) FROM "+numbers(20)) == nil {
			t.Fatal("the write was logged")
		}
		s.awaitNotice(tenants.TableChecked, "an incident")
	})
}

func TestMySQLReconnectsWhenItsPacketsAreDroppedOrKafkaStalls(t *testing.T) {
	t.Parallel()
	harness.EachMySQL(t, func(t *testing.T, flavor harness.MySQLFlavor) {
		s := newMySQLScene(harness.NewMySQL(t, flavor, mysqlTables), connectors.Spec{})
		var isDropping atomic.Bool
		s.tamper(passOn, func([]byte) bool { return !isDropping.Load() })
		kafka := s.stallKafkaAt(1)
		s.Config.BufferBytes = 128 << 10
		s.run()
		const rows = 5000
		s.Exec("INSERT INTO orders VALUES (1, 'x')")
		kafka.awaitStall()
		s.Exec("INSERT INTO orders SELECT n, 'x' FROM " + numbers(rows) + " WHERE n > 1 ORDER BY n")
		attempts := s.Status().Interruptions
		s.MySQL.Await("SELECT COUNT(*) = 0 FROM information_schema.processlist WHERE command LIKE 'Binlog Dump%'")
		kafka.release()
		s.requireIDsInOrder(rows)
		if status := s.Status(); status.Interruptions != attempts {
			t.Errorf("the stall has ended the attempt: %+v", status)
		}

		isDropping.Store(true)
		s.Exec("INSERT INTO orders VALUES (5001, 'x')")
		s.awaitReason("No MySQL or MariaDB server")
		isDropping.Store(false)
		s.requireIDsInOrder(rows + 1)
	})
}

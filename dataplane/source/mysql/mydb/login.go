package mydb

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source/connection"
)

// defaultSilence is how long the server may take to begin an answer.
const defaultSilence = 30 * time.Second

// sessionSettings makes every session alike, whatever the server's defaults and init_connect.
//
// Values come in their columns' own character sets, as in the binlog, and a cursor may be any date that a column can
// hold. Nothing waits long for a lock. And the server soon ends the session of a worker that has frozen, with any
// transaction that an ALTER TABLE would queue behind.
const sessionSettings = `SET NAMES utf8mb4, character_set_results = binary, time_zone = '+00:00',
	sql_mode = 'ALLOW_INVALID_DATES', autocommit = 1, sql_auto_is_null = 0, sql_select_limit = 18446744073709551615,
	sql_big_selects = 1, sql_quote_show_create = 1, max_sort_length = 8192,
	lock_wait_timeout = 1, wait_timeout = 15, net_write_timeout = 15`

// These follow sessionSettings. MariaDB skips the conditional comments of MySQL 5.7 and later.
const (
	mySQLSettings = `, transaction_isolation = 'REPEATABLE-READ', max_execution_time = 0
		/*!80030 , show_gipk_in_create_table_and_information_schema = ON */`
	mariaDBSettings = `, tx_isolation = 'REPEATABLE-READ', max_statement_time = 0`
)

// loginError says that no session came about.
type loginError struct{ cause error }

func (e *loginError) Error() string { return "log in: " + e.cause.Error() }

func (e *loginError) Unwrap() error { return e.cause }

var errNoTLS = errors.New("the server does not offer TLS")

// connectTo opens a session with one server.
func (d *DB) connectTo(ctx context.Context, at connectors.Endpoint) (*Conn, error) {
	mode := connection.SSLMode(d.address, at, d.pem)
	settings, err := connection.TLSConfig(mode, at, d.pem)
	if err != nil {
		return nil, connectors.Block("source.tls: %s.", err)
	}
	conn, err := d.login(ctx, at, settings)
	if errors.Is(err, errNoTLS) && mode == connectors.SSLPrefer {
		conn, err = d.login(ctx, at, nil)
	}
	if ctx.Err() != nil && err != nil {
		return nil, context.Cause(ctx)
	}
	if err != nil {
		return nil, &loginError{err}
	}
	if err := conn.prepareSession(ctx); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

func (d *DB) login(ctx context.Context, at connectors.Endpoint, settings *tls.Config) (*Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, d.address.ConnectTimeout)
	defer cancel()
	address := net.JoinHostPort(at.Host, strconv.Itoa(int(at.Port)))
	raw, err := d.dial(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = raw.Close() })
	bounded := &loginConn{Conn: raw, left: maxLoginBytes}
	session, err := d.authenticate(ctx, bounded, settings)
	if !stop() || err != nil {
		_ = raw.Close()
		return nil, errors.Join(err, ctx.Err())
	}
	bounded.isLoggedIn = true

	// From here on the packets are read by this package, which bounds and meters them.
	wire := &socket{Conn: session.Conn.Conn, silence: defaultSilence}
	conn := &Conn{IsEncrypted: settings != nil, id: session.GetConnectionID(), raw: raw, socket: wire}
	conn.packets.from = bufio.NewReaderSize(wire, bufferBytes)
	conn.packets.large.Allow = d.allow
	return conn, nil
}

func (d *DB) authenticate(ctx context.Context, over net.Conn, settings *tls.Config) (session *client.Conn, err error) {
	// The library indexes the server's greeting without looking at its length.
	defer func() {
		if recover() != nil {
			err = errMalformed
		}
	}()
	dialed := func(context.Context, string, string) (net.Conn, error) { return over, nil }
	configure := func(c *client.Conn) error {
		c.BufferSize = 4 << 10
		c.SetTLSConfig(settings)
		c.SetAttributes(map[string]string{"program_name": "headgate"})
		c.UnsetCapability(mysql.CLIENT_QUERY_ATTRIBUTES)
		c.UnsetCapability(mysql.CLIENT_DEPRECATE_EOF)
		return nil
	}
	// No database is chosen, so the session outlasts any that is dropped.
	session, err = client.ConnectWithDialer(ctx, "tcp", "", d.address.User, d.address.Password, "", dialed, configure)
	// The library gives this error no type.
	if err != nil && Code(err) == 0 && strings.Contains(err.Error(), "does not support TLS") {
		return nil, errNoTLS
	}
	return session, err
}

func (c *Conn) prepareSession(ctx context.Context) (err error) {
	c.Server, err = readServer(ctx, c)
	if err != nil {
		return fmt.Errorf("identify server: %w", err)
	}
	settings := sessionSettings + mySQLSettings
	if c.Server.IsMariaDB {
		settings = sessionSettings + mariaDBSettings
	}
	if err := c.Exec(ctx, settings); err != nil {
		return fmt.Errorf("set up session: %w", err)
	}
	return nil
}

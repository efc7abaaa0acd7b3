package mydb

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
)

// Conn is one session. It is not safe for concurrent use. After any error but a ServerError it is closed.
//
// Its methods return the errors of the network and the server as they are. Explain turns them into a tenant's words.
type Conn struct {
	Server Server
	// IsEncrypted says that it uses TLS.
	IsEncrypted bool

	// id is the server's number for the session.
	id uint32
	// raw is the network connection, below any TLS.
	raw      net.Conn
	socket   *socket
	packets  packetReader
	isBroken atomic.Bool
	// idleSince is when it was put back into the pool.
	idleSince time.Time
}

// ServerError is an error that the server has sent. Its Code is one of package mysql's.
type ServerError = mysql.MyError

// Code returns the number of a server's error, or 0 for any other error.
func Code(err error) uint16 {
	if server, ok := errors.AsType[*ServerError](err); ok {
		return server.Code
	}
	return 0
}

var errMalformed = errors.New("malformed answer")

// Close ends the session.
func (c *Conn) Close() {
	// Without a goodbye the server would count and log an aborted connection.
	if !c.isBroken.Load() {
		_ = c.send(mysql.COM_QUIT, nil)
	}
	c.abort()
}

func (c *Conn) abort() {
	c.packets.large.Release()
	c.Disconnect()
}

// Disconnect makes the present and any later call fail. It may be called from any goroutine.
func (c *Conn) Disconnect() {
	c.isBroken.Store(true)
	_ = c.raw.Close() // Nothing more is wanted of it.
}

// AllowSilence sets how long the server may say nothing while an answer is due.
func (c *Conn) AllowSilence(limit time.Duration) { c.socket.silence = limit }

func (c *Conn) send(command byte, argument []byte) error {
	const writeTimeout = 5 * time.Second
	length := 1 + len(argument)
	if length >= maxFragmentBytes {
		return ErrTooLarge
	}
	packet := binary.LittleEndian.AppendUint32(make([]byte, 0, headerBytes+length), uint32(length))
	packet = append(append(packet, command), argument...)
	if err := c.socket.SetWriteDeadline(time.Now().Add(writeTimeout)); err != nil {
		return err
	}
	_, err := c.socket.Write(packet)
	return err
}

// receive returns the next packet, or the error that it holds.
func (c *Conn) receive() ([]byte, error) {
	packet, err := c.packets.next()
	if err != nil || packet[0] != mysql.ERR_HEADER {
		return packet, err
	}
	// The code is followed by '#', five characters of SQLSTATE and the message.
	const messageAt = 9
	if len(packet) < messageAt {
		return nil, errMalformed
	}
	return nil, &ServerError{
		Code:    binary.LittleEndian.Uint16(packet[1:]),
		State:   string(packet[4:messageAt]),
		Message: string(packet[messageAt:]),
	}
}

// isEOF tells the end of a list from a row that begins with a long value.
func isEOF(packet []byte) bool { return packet[0] == mysql.EOF_HEADER && len(packet) < 9 }

// Scan runs one statement, and passes each row's packet of the text protocol to visit, whose error it returns as it is.
func (c *Conn) Scan(ctx context.Context, sql string, visit func(packet []byte) error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	stop := context.AfterFunc(ctx, c.Disconnect)
	err := c.scan(sql, visit)
	c.packets.large.Release()
	switch {
	case !stop():
		c.abort()
		return context.Cause(ctx)
	case err != nil && Code(err) == 0:
		c.abort()
	}
	return err
}

func (c *Conn) scan(sql string, visit func(packet []byte) error) error {
	if err := c.send(mysql.COM_QUERY, []byte(sql)); err != nil {
		return err
	}
	first, err := c.receive()
	switch {
	case err != nil || first[0] == mysql.OK_HEADER:
		return err
	case first[0] == mysql.LocalInFile_HEADER:
		return errMalformed // The server asks for a file.
	}
	// The columns' definitions come first.
	if err := c.receiveList(func([]byte) error { return nil }); err != nil {
		return err
	}
	return c.receiveList(visit)
}

func (c *Conn) receiveList(visit func(packet []byte) error) error {
	for {
		packet, err := c.receive()
		if err != nil || isEOF(packet) {
			return err
		}
		if err := visit(packet); err != nil {
			return err
		}
	}
}

// Exec runs one statement, and drops any rows.
func (c *Conn) Exec(ctx context.Context, sql string) error {
	return c.Scan(ctx, sql, func([]byte) error { return nil })
}

// Row is one row of an answer. Its methods give the zero value for NULL, and for a field that it lacks.
type Row []*string

// Text returns a field as it is.
func (r Row) Text(i int) string {
	if i >= len(r) || r[i] == nil {
		return ""
	}
	return *r[i]
}

// Int returns a field as a number.
func (r Row) Int(i int) int64 {
	n, _ := strconv.ParseInt(r.Text(i), 10, 64)
	return n
}

// maxAnswerBytes bounds what Query keeps. It is enough for the names of half a million tables.
const maxAnswerBytes = 64 << 20

// Query runs one statement, and returns its rows.
func (c *Conn) Query(ctx context.Context, sql string) ([]Row, error) {
	const fieldOverhead = 24
	var rows []Row
	size := 0
	err := c.Scan(ctx, sql, func(packet []byte) error {
		var row Row
		for len(packet) > 0 {
			text, isNull, n, err := mysql.LengthEncodedString(packet)
			if err != nil {
				return fmt.Errorf("%w: %w", errMalformed, err)
			}
			packet = packet[n:]
			size += n + fieldOverhead
			if size > maxAnswerBytes {
				return ErrTooLarge
			}
			var field *string
			if !isNull {
				field = new(string(text))
			}
			row = append(row, field)
		}
		rows = append(rows, row)
		return nil
	})
	return rows, err
}

// QueryRow returns a statement's first row, or nil if it has none.
func (c *Conn) QueryRow(ctx context.Context, sql string) (Row, error) {
	rows, err := c.Query(ctx, sql)
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	return rows[0], nil
}

// Package mydb connects to a tenant's MySQL or MariaDB server, and reads its settings, its catalog and its binlog's
// packets. It never writes to the server.
package mydb

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/connection"
)

const (
	maxIdleConns = 3
	// maxIdleTime is well within the session's wait_timeout.
	maxIdleTime = 8 * time.Second
)

// DB is one source server. It is safe for concurrent use, and connects when first used.
//
// All of its connections go to the server that the first one reached, so that their positions and snapshots can be
// compared. If the address comes to lead to another, connecting fails with connection.ErrFailedOver.
type DB struct {
	address connectors.Address
	pem     connectors.TLS
	dial    source.DialFunc
	allow   connection.Allowance

	// choosing is held while the server is chosen.
	choosing sync.Mutex
	endpoint connectors.Endpoint
	// mostTransactions is how many the primary had at the last CheckFailover.
	mostTransactions uint64

	mu sync.Mutex
	// server is nil until a connection has been made.
	server *Server
	idle   []*Conn
}

// Open prepares to connect to src through dial.
func Open(src connectors.Source, dial source.DialFunc) (*DB, error) {
	address, err := connectors.ParseAddress(src.URL)
	if err != nil {
		return nil, connectors.Block("source.url: %s.", err)
	}
	return &DB{address: address, pem: src.TLS, dial: dial}, nil
}

// MeterLargeMessages has a connection fail rather than read a large message that is not allowed.
// It must be called before the first connection is made.
func (d *DB) MeterLargeMessages(allow connection.Allowance) { d.allow = allow }

// Address returns the parsed connection string.
func (d *DB) Address() connectors.Address { return d.address }

// Server returns the one that all connections go to. It is zero until one has been made.
func (d *DB) Server() Server {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.server == nil {
		return Server{}
	}
	return *d.server
}

// Close ends the idle connections. No other may be in use.
func (d *DB) Close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, conn := range d.idle {
		conn.Close()
	}
	d.idle = nil
}

// Connect opens a session that the caller closes. Its errors are as a Conn's.
func (d *DB) Connect(ctx context.Context) (*Conn, error) {
	conn, err := d.connectTo(ctx, d.Endpoint(ctx))
	if err != nil {
		return nil, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.server == nil {
		d.server = new(conn.Server)
	}
	if d.server.Identity != conn.Server.Identity {
		conn.Close()
		return nil, connection.ErrFailedOver
	}
	return conn, nil
}

// Use lends work a session from the pool, which work must leave as it found it, or close.
// It returns work's error as it is, and explains its own.
func (d *DB) Use(ctx context.Context, work func(*Conn) error) error {
	conn := d.takeIdle()
	if conn == nil {
		var err error
		conn, err = d.Connect(ctx)
		if err != nil {
			return Explain(err)
		}
	}
	defer d.putBack(conn)
	return work(conn)
}

// Read runs one function of this package on a session from the pool, and explains its error.
func Read[T any](ctx context.Context, d *DB, read func(context.Context, *Conn) (T, error)) (result T, err error) {
	err = d.Use(ctx, func(conn *Conn) (err error) {
		result, err = read(ctx, conn)
		return err
	})
	return result, Explain(err)
}

func (d *DB) takeIdle() *Conn {
	d.mu.Lock()
	defer d.mu.Unlock()
	for len(d.idle) > 0 && time.Since(d.idle[0].idleSince) > maxIdleTime {
		d.idle[0].Close()
		d.idle = d.idle[1:]
	}
	if len(d.idle) == 0 {
		return nil
	}
	last := len(d.idle) - 1
	conn := d.idle[last]
	d.idle = d.idle[:last]
	return conn
}

func (d *DB) putBack(conn *Conn) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if conn.isBroken.Load() || len(d.idle) >= maxIdleConns {
		conn.Close()
		return
	}
	conn.idleSince = time.Now()
	conn.AllowSilence(defaultSilence)
	d.idle = append(d.idle, conn)
}

// Kill has the server end one of our sessions at once. Closing it would go unnoticed while its statement sends nothing.
// It may be called while the session is in use.
func (d *DB) Kill(ctx context.Context, session *Conn) error {
	return d.Use(ctx, func(conn *Conn) error { return conn.Exec(ctx, fmt.Sprint("KILL ", session.id)) })
}

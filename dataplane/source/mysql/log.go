package mysql

import (
	"context"
	"sync"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/gtid"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/mydb"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/rows"
	"github.com/headgate-cdc/headgate/tenants"
)

// log is the source.Log.
type log struct {
	connector *connector

	// mu guards the rest, and keeps inspections from overlapping.
	mu sync.Mutex
	// stream is the one that was opened last, or nil.
	stream *stream
	// lastEnd is the binlog's at the last measurement, or nil.
	lastEnd *position
}

// Start implements source.Log.
func (l *log) Start(ctx context.Context) (source.Offset, error) {
	start, err := l.findStart(ctx)
	if err != nil {
		return source.Offset{}, err
	}
	applied, err := mydb.Read(ctx, l.connector.db, mydb.ReadAppliedUnlogged)
	if applied.Count() > 0 {
		start.State.(*state).Applied = &applied
	}
	return start, err
}

// findStart names the server's own last transaction too, so that a restore is noticed before any has been streamed.
func (l *log) findStart(ctx context.Context) (source.Offset, error) {
	if config := &l.connector.config; config.Epoch == 0 && config.Spec.Source.Offset != nil {
		return startAfter(ctx, l.connector.db, *config.Spec.Source.Offset)
	}
	executed, err := mydb.Read(ctx, l.connector.db, mydb.ReadExecuted)
	if err != nil {
		return source.Offset{}, err
	}
	first := &state{}
	// A replica's own last transaction may be days back, and the stream would have to skip all since.
	if server := l.connector.db.Server(); !server.IsReadOnly {
		first.Last.ID = executed.Last(server.Identity.Origin)
	}
	return source.Offset{Position: positionOf(executed), State: first}, nil
}

// Resume only connects, so that the dialect knows the server. An earlier worker's stream is ended by the next one.
func (l *log) Resume(ctx context.Context, _ source.Offset) (source.State, error) {
	return nil, l.connector.db.Use(ctx, func(*mydb.Conn) error { return nil })
}

// CheckPosition compares sets of GTIDs. Whether they stand for the same transactions as before, the stream finds out.
func (l *log) CheckPosition(ctx context.Context, from source.Offset) error {
	return mydb.Explain(l.connector.db.Use(ctx, func(conn *mydb.Conn) error {
		if err := checkSettings(ctx, conn); err != nil {
			return err
		}
		if err := requireTransactions(ctx, conn, nativeOf(from.State.SentUpTo(from.Position)).set); err != nil {
			return err
		}
		if err := requireAppliedLogged(ctx, conn, nativeOf(from.Position).set, stateOf(from.State)); err != nil {
			return err
		}
		_, err := readPurged(ctx, conn, nativeOf(from.Position).set)
		return err
	}))
}

// requireTransactions fails unless the server has all that have been sent.
func requireTransactions(ctx context.Context, conn *mydb.Conn, sent gtid.Set) error {
	// A transaction goes from the owned to the executed, so it cannot slip between these two readings.
	owned, err := mydb.ReadOwned(ctx, conn)
	if err != nil {
		return err
	}
	executed, err := mydb.ReadExecuted(ctx, conn)
	if err != nil {
		return err
	}
	if has := executed.Union(owned); has.Covers(&sent) {
		return nil
	}
	if conn.Server.IsReadOnly {
		return connectors.Retry("The source is a replica that lacks some transactions which Headgate has sent. " +
			"Headgate goes on once it has applied them.")
	}
	return connectors.Gap("The source lacks transactions that Headgate has sent: it was restored or reset, " +
		"or is a promoted replica that had not received them, or is another server.")
}

var errPurged = connectors.Gap("The source has purged binlog files that Headgate had not read, " +
	"or has got transactions that were never in its binlog.")

// readPurged fails unless all that the binlog lacks have been read.
func readPurged(ctx context.Context, conn *mydb.Conn, read gtid.Set) (gtid.Set, error) {
	purged, err := mydb.ReadPurged(ctx, conn)
	if err == nil && !read.Covers(&purged) {
		return purged, errPurged
	}
	return purged, err
}

// checkSettings stops the stream while the server logs less than it must. Whatever was logged meanwhile is healed by
// comparison once it goes on.
func checkSettings(ctx context.Context, conn *mydb.Conn) error {
	var names []string
	for _, required := range mydb.LogRequirements {
		names = append(names, required.Name)
	}
	settings, err := mydb.ReadSettings(ctx, conn, names...)
	if err != nil {
		return err
	}
	for _, required := range mydb.LogRequirements {
		if value, has := settings[required.Name]; has && value != required.Value {
			return connectors.Block("The source has %s = %.40s. Set it to %s, also in the server's configuration; "+
				"a check of the connector's spec says how.", required.Name, value, required.Value)
		}
	}
	return nil
}

// CheckCapture need not look at the binlog's filters, which change only with a restart, and which Open checks.
func (l *log) CheckCapture(ctx context.Context, committed source.State) error {
	s := stateOf(committed)
	if s.streamed == nil {
		return nil
	}
	return mydb.Explain(l.connector.db.Use(ctx, func(conn *mydb.Conn) error {
		return requireAppliedLogged(ctx, conn, s.streamed.set, s)
	}))
}

// requireAppliedLogged returns a gap if MariaDB has become a replica whose binlog lacks what it applies.
// Its own position in the binlog then simply stands still.
func requireAppliedLogged(ctx context.Context, conn *mydb.Conn, read gtid.Set, s state) error {
	applied, err := mydb.ReadAppliedUnlogged(ctx, conn)
	if err != nil {
		return err
	}
	if s.Applied != nil {
		read = read.Union(*s.Applied)
	}
	if !read.Covers(&applied) {
		return connectors.Gap("The source has applied transactions as a replica, and has left them out of its binlog. " +
			"Start it with log_slave_updates, or name its primary in source.url.")
	}
	return nil
}

// Inspect implements source.Log.
func (l *log) Inspect(ctx context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	db := l.connector.db
	if err := db.CheckFailover(ctx); err != nil {
		return err
	}
	return mydb.Explain(db.Use(ctx, func(conn *mydb.Conn) error { return checkSettings(ctx, conn) }))
}

// Measure implements source.Log.
func (l *log) Measure(ctx context.Context) (source.Backlog, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	read := &position{}
	if l.stream != nil {
		read = l.stream.read.Load()
	}
	// A replica that does not log what it applies, or a dump that sets gtid_purged, adds to the executed alone.
	if then := l.lastEnd; then != nil && !read.at.Before(then.at) && !read.Covers(then) {
		return source.Backlog{}, errPurged
	}
	return mydb.Read(ctx, l.connector.db, func(ctx context.Context, conn *mydb.Conn) (source.Backlog, error) {
		end, err := readEnd(ctx, conn)
		if err != nil {
			return source.Backlog{}, err
		}
		l.lastEnd = end
		// A server need not end the stream when its binlog is reset.
		if !end.set.Covers(&read.set) {
			if err := requireTransactions(ctx, conn, read.set); err != nil {
				return source.Backlog{}, err
			}
		}
		reading, err := readRetention(ctx, conn)
		if err == nil && read.file != "" {
			reading.LagBytes, err = mydb.ReadBytesAfter(ctx, conn, read.at, end.at)
		}
		return source.Backlog{Reading: reading, End: event.PositionAt(end)}, err
	})
}

func readRetention(ctx context.Context, conn *mydb.Conn) (connectors.SlotReading, error) {
	retention, err := mydb.ReadRetention(ctx, conn)
	return connectors.SlotReading{WAL: connectors.WAL{MeasuredAt: time.Now()}, Retention: tenants.Duration(retention)}, err
}

// Tidy has nothing to do, since nothing is kept on the server.
func (*log) Tidy(context.Context) {}

// Open implements source.Log.
func (l *log) Open(ctx context.Context, request source.StreamRequest) (source.Stream, error) {
	var server rows.Server
	err := l.connector.db.Use(ctx, func(conn *mydb.Conn) (err error) {
		if err := requireLogged(ctx, conn, request.Tables); err != nil {
			return err
		}
		server.IsMariaDB = conn.Server.IsMariaDB
		server.Charsets, err = mydb.ReadCharsets(ctx, conn)
		return err
	})
	if err != nil {
		return nil, mydb.Explain(err)
	}
	s := newStream(l.connector, server, request)
	if err := s.connect(ctx); err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stream = s
	return s, nil
}

// requireLogged returns a gap if the server's filters keep a table's changes out of its binlog.
func requireLogged(ctx context.Context, conn *mydb.Conn, tables []*source.Table) error {
	status, err := mydb.ReadLogStatus(ctx, conn)
	if err != nil {
		return err
	}
	for _, table := range tables {
		if name := nameOf(table.ID); !status.Logs(name.Schema) {
			return connectors.Gap("The source's binlog-do-db or binlog-ignore-db keeps the changes of %s out of its "+
				"binlog. Remove that setting, and restart the server.", name)
		}
	}
	return nil
}

package mydb

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/gtid"
)

// Coordinate is a place in one server's binlog files. It means nothing on another. The zero Coordinate is before all.
type Coordinate struct {
	// File is the number that ends the file's name.
	File   uint32
	Offset uint64
}

// CoordinateIn returns a place in the file of some name.
func CoordinateIn(file string, offset uint64) Coordinate {
	number, _ := strconv.ParseUint(file[strings.LastIndexByte(file, '.')+1:], 10, 32)
	return Coordinate{File: uint32(number), Offset: offset}
}

// Before compares two places.
func (c Coordinate) Before(other Coordinate) bool {
	return c.File < other.File || c.File == other.File && c.Offset < other.Offset
}

// LogStatus is where the binlog ends, and what it takes.
type LogStatus struct {
	// File is the name of the file that End is in.
	File string
	End  Coordinate
	// OnlyDatabases and IgnoredDatabases are the server's binlog-do-db and binlog-ignore-db.
	OnlyDatabases, IgnoredDatabases []string
}

// Logs reports whether the changes of a database's tables are written to the binlog.
func (s LogStatus) Logs(database string) bool {
	if len(s.OnlyDatabases) > 0 {
		return slices.Contains(s.OnlyDatabases, database)
	}
	return !slices.Contains(s.IgnoredDatabases, database)
}

// ErrNoLog says that the server writes no binlog.
var ErrNoLog = connectors.Block("The source writes no binlog. Start it with log_bin.")

// ReadLogStatus needs the right REPLICATION CLIENT. The end follows every commit that any session can see.
func ReadLogStatus(ctx context.Context, conn *Conn) (LogStatus, error) {
	query := "SHOW MASTER STATUS"
	if !conn.Server.IsMariaDB && conn.Server.IsAtLeast(8, 2) {
		query = "SHOW BINARY LOG STATUS"
	}
	row, err := conn.QueryRow(ctx, query)
	if err != nil {
		return LogStatus{}, fmt.Errorf("read binlog status: %w", err)
	}
	if row == nil {
		return LogStatus{}, ErrNoLog
	}
	isComma := func(r rune) bool { return r == ',' }
	return LogStatus{
		File:             row.Text(0),
		End:              CoordinateIn(row.Text(0), uint64(row.Int(1))),
		OnlyDatabases:    strings.FieldsFunc(row.Text(2), isComma),
		IgnoredDatabases: strings.FieldsFunc(row.Text(3), isComma),
	}, nil
}

// ReadExecuted returns the transactions that the server has. A new snapshot sees all of MySQL's, and may see more.
// MariaDB's are those in its binlog, of which a snapshot may not see the last yet.
func ReadExecuted(ctx context.Context, conn *Conn) (gtid.Set, error) {
	if conn.Server.IsMariaDB {
		return ReadSet(ctx, conn, "@@GLOBAL.gtid_binlog_pos")
	}
	return ReadSet(ctx, conn, "@@GLOBAL.gtid_executed")
}

// ownerSuffix follows each GTID in gtid_owned, and stands alone for a transaction that has none.
var ownerSuffix = regexp.MustCompile(`#\d+|ANONYMOUS`)

// ReadOwned returns MySQL's transactions that have a GTID and are not yet among the executed. They may be in the
// binlog, and for an instant even visible.
func ReadOwned(ctx context.Context, conn *Conn) (gtid.Set, error) {
	if conn.Server.IsMariaDB {
		return gtid.Set{}, nil
	}
	row, err := conn.QueryRow(ctx, "SELECT @@GLOBAL.gtid_owned")
	if err != nil {
		return gtid.Set{}, fmt.Errorf("read owned GTIDs: %w", err)
	}
	return gtid.Parse(ownerSuffix.ReplaceAllString(row.Text(0), ""))
}

// ReadAppliedUnlogged returns what MariaDB has applied as a replica, unless it writes that to its binlog.
// MySQL counts such transactions as executed and purged.
func ReadAppliedUnlogged(ctx context.Context, conn *Conn) (gtid.Set, error) {
	if !conn.Server.IsMariaDB {
		return gtid.Set{}, nil
	}
	return ReadSet(ctx, conn, "IF(@@GLOBAL.log_slave_updates, '', @@GLOBAL.gtid_slave_pos)")
}

// ReadPurged returns the transactions that the server has, and its binlog does not.
func ReadPurged(ctx context.Context, conn *Conn) (gtid.Set, error) {
	if !conn.Server.IsMariaDB {
		return ReadSet(ctx, conn, "@@GLOBAL.gtid_purged")
	}
	oldest, err := conn.QueryRow(ctx, "SHOW BINARY LOGS")
	if err != nil {
		return gtid.Set{}, fmt.Errorf("list binlog files: %w", err)
	}
	return ReadSet(ctx, conn, "BINLOG_GTID_POS("+QuoteString(oldest.Text(0))+", 4)")
}

// ReadSet evaluates an expression that gives a set of GTIDs. It fails if that is NULL, as for a file just purged.
func ReadSet(ctx context.Context, conn *Conn, expression string) (gtid.Set, error) {
	row, err := conn.QueryRow(ctx, "SELECT "+expression)
	if err != nil {
		return gtid.Set{}, fmt.Errorf("read GTIDs: %w", err)
	}
	if len(row) == 0 || row[0] == nil {
		return gtid.Set{}, fmt.Errorf("read GTIDs: %w", errMalformed)
	}
	return gtid.Parse(row.Text(0))
}

// ReadBytesAfter returns how much of the binlog follows a place.
func ReadBytesAfter(ctx context.Context, conn *Conn, from, end Coordinate) (int64, error) {
	if from.File >= end.File {
		return max(int64(end.Offset)-int64(from.Offset), 0), nil
	}
	files, err := conn.Query(ctx, "SHOW BINARY LOGS")
	if err != nil {
		return 0, fmt.Errorf("list binlog files: %w", err)
	}
	bytes := -int64(from.Offset)
	for _, file := range files {
		if CoordinateIn(file.Text(0), 0).File >= from.File {
			bytes += file.Int(1)
		}
	}
	return max(bytes, 0), nil
}

package pgdb

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/headgate-cdc/headgate/connectors"
)

// Server identifies a server and the history of its WAL.
type Server struct {
	SystemID string
	Timeline int32
	Flushed  pglogrepl.LSN
	// Recovering says that it is a standby, which after a restart may be behind where it was before.
	Recovering bool
	Version    int
	// Forks holds, for each ancestor of Timeline, the position at which the next timeline branched off.
	Forks map[int32]pglogrepl.LSN
}

var errStandby = connectors.Retry(
	"source.url leads to a standby at the moment. Headgate goes on once it leads to a primary.")

// Identify reads the server's system id, timeline and position.
func (d *DB) Identify(ctx context.Context) (Server, error) {
	conn, err := d.Replicate(ctx, nil)
	if err != nil {
		return Server{}, err
	}
	defer CloseConn(conn)
	return d.IdentifyOn(ctx, conn)
}

// IdentifyOn is Identify on a replication connection.
func (d *DB) IdentifyOn(ctx context.Context, conn *pgconn.PgConn) (Server, error) {
	// A standby lacks the slot and may be behind, and neither is a gap while the primary is sound.
	if isRecovering(conn) && !d.address.Standby {
		return Server{}, errStandby
	}
	system, err := pglogrepl.IdentifySystem(ctx, conn)
	if err != nil {
		return Server{}, explainStep("identify system", err)
	}
	server := Server{
		SystemID:   system.SystemID,
		Timeline:   system.Timeline,
		Flushed:    system.XLogPos,
		Recovering: isRecovering(conn),
		Version:    MajorVersion(conn),
	}
	if server.Timeline == 1 || server.Recovering {
		return server, nil
	}
	history, err := pglogrepl.TimelineHistory(ctx, conn, server.Timeline)
	if Code(err) == pgerrcode.UndefinedFile {
		return server, nil // There is no history file after pg_resetwal.
	}
	if err != nil {
		return Server{}, explainStep("read timeline history", err)
	}
	server.Forks = parseForks(string(history.Content))
	return server, nil
}

func isRecovering(conn *pgconn.PgConn) bool { return conn.ParameterStatus("in_hot_standby") == "on" }

func parseForks(history string) map[int32]pglogrepl.LSN {
	forks := map[int32]pglogrepl.LSN{}
	for line := range strings.Lines(history) {
		var timeline int32
		var high, low uint32
		if _, err := fmt.Sscanf(line, "%d %X/%X", &timeline, &high, &low); err == nil {
			forks[timeline] = pglogrepl.LSN(high)<<32 | pglogrepl.LSN(low)
		}
	}
	return forks
}

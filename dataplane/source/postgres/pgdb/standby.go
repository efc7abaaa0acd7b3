package pgdb

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/jackc/pglogrepl"

	"github.com/headgate-cdc/headgate/connectors"
)

// These describe a server that takes Headgate for a synchronous standby.
const (
	SynchronousProblem = "synchronous_standby_names matches Headgate's connection, " +
		"so the application's commits would wait for Kafka."
	SynchronousFix = "ALTER SYSTEM SET synchronous_standby_names = '<your standbys, by name>'; " +
		"SELECT pg_reload_conf();"
)

// RefuseSynchronous returns an error if IsSynchronous is true.
func (d *DB) RefuseSynchronous(ctx context.Context) error {
	synchronous, err := d.IsSynchronous(ctx)
	if err != nil {
		return Explain(err)
	}
	if synchronous {
		return connectors.Block("%s Fix: %s", SynchronousProblem, SynchronousFix)
	}
	return nil
}

// IsSynchronous reports whether the server would take Headgate's stream for a synchronous standby.
func (d *DB) IsSynchronous(ctx context.Context) (bool, error) {
	const query = `SELECT CASE WHEN pg_is_in_recovery() THEN '' ELSE current_setting('synchronous_standby_names') END,
		current_setting('application_name')`
	var setting, application string
	if err := d.pool.QueryRow(ctx, query).Scan(&setting, &application); err != nil {
		return false, fmt.Errorf("read synchronous_standby_names: %w", err)
	}
	return namesStandby(setting, application), nil
}

var standbyName = regexp.MustCompile(`"(?:[^"]|"")*"|[^\s,()"]+`)

// namesStandby reports whether synchronous_standby_names matches an application_name.
// As in the server, names compare without case, and * matches any, even in quotes.
func namesStandby(setting, application string) bool {
	for _, name := range standbyName.FindAllString(setting, -1) {
		if name[0] == '"' {
			name = strings.ReplaceAll(name[1:len(name)-1], `""`, `"`)
		}
		if name == "*" || strings.EqualFold(name, application) {
			return true
		}
	}
	return false
}

// awaitedSlots is a query for the physical slots whose standbys get a change before the stream of the slot $1 does.
const awaitedSlots = `SELECT name
	FROM regexp_split_to_table(lower(current_setting('synchronized_standby_slots', true)), '[\s,"]+') name
	WHERE name <> '' AND NOT pg_is_in_recovery() AND EXISTS (SELECT FROM pg_replication_slots s
		WHERE slot_name = $1 AND to_jsonb(s) @> '{"failover": true}')`

// RequireStandbys returns an error if the server holds back a slot's changes for a standby that is away.
// The stream would merely seem idle.
func (d *DB) RequireStandbys(ctx context.Context, slot string) error {
	version, err := d.majorVersion(ctx)
	if err != nil {
		return err
	}
	if version < 17 {
		return nil
	}
	const query = `SELECT min(name) FROM (` + awaitedSlots + `) awaited
		WHERE NOT EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = name AND active)`
	var away *string
	if err := d.pool.QueryRow(ctx, query, slot).Scan(&away); err != nil {
		return explainStep("check standby slots", err)
	}
	if away != nil {
		return connectors.Retry("The source sends nothing until the standby of its slot %q is back, "+
			"or that is taken out of synchronized_standby_slots.", storableName(*away))
	}
	return nil
}

// IsDurable reports whether the WAL before a position would survive a crash, and a failover to the standbys that the
// stream waits for.
func (d *DB) IsDurable(ctx context.Context, slot string, position pglogrepl.LSN) (durable bool, err error) {
	const query = `SELECT CASE WHEN pg_is_in_recovery() THEN true
		ELSE $2::text::pg_lsn <= least(pg_current_wal_flush_lsn(),
		(SELECT min(restart_lsn) FROM pg_replication_slots WHERE slot_name::text IN (` + awaitedSlots + `))) END`
	err = d.pool.QueryRow(ctx, query, slot, position.String()).Scan(&durable)
	return durable, explainStep("read flushed position", err)
}

package pgdb

import (
	"context"
	"regexp"
	"strings"

	"github.com/jackc/pglogrepl"

	"github.com/headgate-cdc/headgate/connectors"
)

const (
	SynchronousProblem = "synchronous_standby_names matches Headgate's connection, so the application's commits would wait for Kafka."
	SynchronousFix     = "ALTER SYSTEM SET synchronous_standby_names = '<your standbys, by name>'; SELECT pg_reload_conf();"
)

// RefuseSynchronous returns a halt if the server would take our stream for a synchronous standby.
func (d *DB) RefuseSynchronous(ctx context.Context) error {
	matches, err := d.IsSynchronous(ctx)
	if matches {
		return connectors.Block("%s Fix: %s", SynchronousProblem, SynchronousFix)
	}
	return Explain(err)
}

func (d *DB) IsSynchronous(ctx context.Context) (bool, error) {
	var setting, application string
	err := d.pool.QueryRow(ctx, `SELECT CASE WHEN pg_is_in_recovery() THEN '' ELSE current_setting('synchronous_standby_names') END,
		current_setting('application_name')`).Scan(&setting, &application)
	return namesStandby(setting, application), err
}

var standbyName = regexp.MustCompile(`"(?:[^"]|"")*"|[^\s,()"]+`)

// namesStandby follows the server: names compare without case, and * matches any, even in quotes.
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
const awaitedSlots = `SELECT name FROM regexp_split_to_table(lower(current_setting('synchronized_standby_slots', true)), '[\s,"]+') name
	WHERE name <> '' AND NOT pg_is_in_recovery() AND EXISTS (SELECT FROM pg_replication_slots s WHERE slot_name = $1 AND to_jsonb(s) @> '{"failover": true}')`

// RequireStandbys returns a halt if the server holds a slot's changes back for a standby that is away. The stream would merely seem idle.
func (d *DB) RequireStandbys(ctx context.Context, slot string) error {
	if version, err := d.version(ctx); err != nil || version < 17 {
		return Explain(err)
	}
	var away *string
	err := d.pool.QueryRow(ctx, `SELECT min(name) FROM (`+awaitedSlots+`) awaited WHERE NOT EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = name AND active)`, slot).Scan(&away)
	if away != nil {
		return connectors.Retry("The source sends nothing until the standby of its slot %q is back, or that is taken out of synchronized_standby_slots.", plainName(*away))
	}
	return Explain(err)
}

// IsDurable reports whether the WAL before a position would outlast a crash, and a failover to the standbys that the stream waits for.
func (d *DB) IsDurable(ctx context.Context, slot string, position pglogrepl.LSN) (durable bool, err error) {
	err = d.pool.QueryRow(ctx, `SELECT CASE WHEN pg_is_in_recovery() THEN true ELSE $2::text::pg_lsn <= least(pg_current_wal_flush_lsn(),
		(SELECT min(restart_lsn) FROM pg_replication_slots WHERE slot_name::text IN (`+awaitedSlots+`))) END`, slot, position.String()).Scan(&durable)
	return durable, Explain(err)
}

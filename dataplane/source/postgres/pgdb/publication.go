package pgdb

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"

	"github.com/headgate-cdc/headgate/connectors"
)

// Table names a table that a connector captures. The OID is what counts: the name can change.
type Table struct {
	OID  uint32
	Name connectors.TableName
}

// CreatePublicationSQL takes entries from publishedAs. Partitions are always included, under their root's name.
func CreatePublicationSQL(name string, entries ...string) string {
	tables := ""
	if len(entries) > 0 {
		tables = " FOR TABLE " + JoinNames(entries)
	}
	return fmt.Sprintf("CREATE PUBLICATION %s%s WITH (publish_via_partition_root = true);", connectors.QuoteIdentifier(name), tables)
}

// PublicationEntrySQL takes a condition that has passed connectors.CheckCondition, or "". It says ONLY, which leaves
// out inheritance children: publishing one that has no key would break the application's updates.
func PublicationEntrySQL(table connectors.TableName, where string) string {
	if where == "" {
		return "ONLY " + table.SQL()
	}
	return "ONLY " + table.SQL() + " WHERE (" + where + ")"
}

// HasPublication reports whether a publication exists.
func (d *DB) HasPublication(ctx context.Context, name string) (exists bool, err error) {
	err = d.pool.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_publication WHERE pubname = $1)`, name).Scan(&exists)
	return exists, Explain(err)
}

// PublicationOptions returns a text that changes whenever a publication's options are set, since they
// may have been narrowed for a while. It is empty if there is no such publication.
func (d *DB) PublicationOptions(ctx context.Context, name string) (version string, err error) {
	err = d.pool.QueryRow(ctx, `SELECT coalesce(min(xmin::text), '') FROM pg_publication WHERE pubname = $1`, name).Scan(&version)
	return version, Explain(err)
}

// wantedIn returns the tables that a layout has published, each with its row filter.
func wantedIn(layout connectors.ResolvedSpec) (oids []uint32, where map[uint32]string) {
	where = map[uint32]string{}
	for _, route := range layout.Routes {
		oids, where[route.OID] = append(oids, route.OID), route.Choice.Where
	}
	if _, routed := where[layout.SignalTable]; layout.SignalTable != 0 && !routed {
		oids = append(oids, layout.SignalTable)
	}
	return oids, where
}

// EnsurePublication makes a publication that no slot reads yet hold a layout's tables. The caller vouches that the name is its own.
func (d *DB) EnsurePublication(ctx context.Context, name string, layout connectors.ResolvedSpec) error {
	exists, err := d.HasPublication(ctx, name)
	if err != nil {
		return err
	}
	if exists {
		return d.republish(ctx, name, connectors.ResolvedSpec{}, layout)
	}
	oids, where := wantedIn(layout)
	return d.alter(ctx, func(tx pgx.Tx) error {
		facts, err := ReadFacts(ctx, tx, oids)
		if err != nil {
			return err
		}
		entries := make([]string, len(facts))
		for i, table := range facts {
			entries[i] = PublicationEntrySQL(table.Name, where[table.OID])
		}
		if err := ExecDDL(ctx, tx, CreatePublicationSQL(name, entries...)); err != nil {
			return err
		}
		return recheck(ctx, tx, name, oids)
	})
}

// RefusedTable is the cause of a halt because one table cannot be published. The others can be, once a layout leaves it out.
type RefusedTable struct {
	OID    uint32
	Reason string
}

func (r *RefusedTable) Error() string {
	return fmt.Sprintf("the table with the OID %d is refused", r.OID)
}

func refuseTable(oid uint32, reason string) error {
	return connectors.Block("%s", reason).Because(&RefusedTable{oid, reason})
}

// recheck judges tables again under the publication's locks, so that nothing done since the
// preflight can make it break the application's writes.
func recheck(ctx context.Context, tx pgx.Tx, publication string, oids []uint32) error {
	facts, err := ReadFacts(ctx, tx, oids)
	if err != nil {
		return err
	}
	filters, err := ReadFilters(ctx, tx, publication)
	for _, table := range facts {
		var checks connectors.Checks
		table.CheckIdentity(&checks, MajorVersion(tx.Conn().PgConn()))
		table.CheckFilter(&checks, filters[table.OID])
		if failed := checks.Failed(); len(failed) > 0 {
			return refuseTable(table.OID, failed.String())
		}
	}
	return err
}

// Follow readies the source for a stream that goes from one layout to the next. ours names the
// publication that the stream reads unless the spec names the owner's. A new table that cannot be published gives a RefusedTable.
func (d *DB) Follow(ctx context.Context, ours string, before, next connectors.ResolvedSpec) error {
	if next.Spec.Source.Publication == "" {
		if err := d.republish(ctx, ours, before, next); err != nil {
			return err
		}
		return d.awaitUnlockedWriters(ctx, before, next)
	}
	// The owner has added the tables without a lock.
	known, _ := wantedIn(before)
	added, _ := wantedIn(next)
	if added = slices.DeleteFunc(added, func(oid uint32) bool { return slices.Contains(known, oid) }); d.address.Standby && len(added) > 0 {
		return d.awaitAllOpen(ctx)
	}
	return d.awaitWriters(ctx, added...)
}

// awaitUnlockedWriters waits for the writers of the tables that were published with too many partitions to lock.
func (d *DB) awaitUnlockedWriters(ctx context.Context, before, next connectors.ResolvedSpec) error {
	_, earlier := wantedIn(before)
	oids, where := wantedIn(next)
	facts, err := ReadFacts(ctx, d.pool, slices.DeleteFunc(oids, func(oid uint32) bool {
		condition, known := earlier[oid]
		return known && condition == where[oid]
	}))
	for _, table := range facts {
		if err == nil && table.partitions > mostLocks {
			err = d.awaitWriters(ctx, table.OID)
		}
	}
	return Explain(err)
}

// republish makes our own publication hold a layout's tables, with their filters, and no others.
// Each is added under a SHARE lock, held for a moment: the rows of a transaction that was open
// meanwhile would be in neither the stream nor the copy.
func (d *DB) republish(ctx context.Context, name string, before, layout connectors.ResolvedSpec) error {
	known, _ := wantedIn(before)
	oids, where := wantedIn(layout)
	filters, err := ReadFilters(ctx, d.pool, name)
	if err != nil {
		return Explain(err)
	}
	for _, oid := range oids {
		held, published := filters[oid]
		if published && held.text == "" && where[oid] == "" {
			continue
		}
		err := d.alter(ctx, func(tx pgx.Tx) error { return d.publishTable(ctx, tx, name, oid, where[oid], filters) })
		if pgerrcode.IsSyntaxErrororAccessRuleViolation(Code(err)) { // it has another owner now, or lacks a column of its filter
			_, reason := connectors.Explain(err)
			err = refuseTable(oid, reason)
		}
		// The stream tells of a table that has left the publication and cannot return yet. It must keep no other waiting.
		if is[*RefusedTable](err) && !published && slices.Contains(known, oid) {
			continue
		}
		if err != nil {
			return err
		}
	}
	return d.unpublishOthers(ctx, name, oids)
}

func (d *DB) publishTable(ctx context.Context, tx pgx.Tx, name string, oid uint32, where string, filters map[uint32]Filter) error {
	facts, err := ReadFacts(ctx, tx, []uint32{oid})
	if err != nil || len(facts) == 0 { // the engine tells of a table that is gone
		return err
	}
	table, alter := facts[0], "ALTER PUBLICATION "+connectors.QuoteIdentifier(name)
	var statements []string
	if held, published := filters[oid]; published {
		if wanted, err := TryFilter(ctx, tx, table.Table, where); err != nil || wanted.text == held.text {
			return err
		}
		statements = append(statements, alter+" DROP TABLE "+PublicationEntrySQL(table.Name, ""))
	}
	if err := d.awaitWriters(ctx, oid); err != nil {
		return err
	}
	const briefly = "SET LOCAL lock_timeout = '200ms'; SET LOCAL idle_in_transaction_session_timeout = '1s'"
	if _, err := tx.Exec(ctx, briefly+"; LOCK "+table.lockTarget()+" IN SHARE MODE"); err != nil {
		return err
	}
	for _, statement := range append(statements, alter+" ADD TABLE "+PublicationEntrySQL(table.Name, where)) {
		if err := ExecDDL(ctx, tx, statement); err != nil {
			return err
		}
	}
	return recheck(ctx, tx, name, []uint32{oid})
}

func (d *DB) unpublishOthers(ctx context.Context, name string, oids []uint32) error {
	return d.alter(ctx, func(tx pgx.Tx) error {
		filters, err := ReadFilters(ctx, tx, name)
		if err != nil {
			return err
		}
		facts, err := ReadFacts(ctx, tx, slices.DeleteFunc(slices.Collect(maps.Keys(filters)), func(oid uint32) bool { return slices.Contains(oids, oid) }))
		for _, table := range facts {
			if err == nil {
				err = ExecDDL(ctx, tx, "ALTER PUBLICATION "+connectors.QuoteIdentifier(name)+" DROP TABLE "+PublicationEntrySQL(table.Name, ""))
			}
		}
		return err
	})
}

// DropPublication drops a publication. One that is already gone is a success.
func (d *DB) DropPublication(ctx context.Context, name string) error {
	return d.alter(ctx, func(tx pgx.Tx) error {
		return ExecDDL(ctx, tx, "DROP PUBLICATION IF EXISTS "+connectors.QuoteIdentifier(name))
	})
}

// idleLimit has the server end a transaction, and free its locks, if this process freezes or is cut off.
const idleLimit = "SET LOCAL idle_in_transaction_session_timeout = '10s'"

// alter runs DDL that gives up rather than wait long for a lock.
func (d *DB) alter(ctx context.Context, change func(pgx.Tx) error) error {
	err := pgx.BeginTxFunc(ctx, d.pool, pgx.TxOptions{AccessMode: pgx.ReadWrite}, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, "SET LOCAL lock_timeout = '2s'; "+idleLimit); err != nil {
			return err
		}
		return change(tx)
	})
	if Code(err) == pgerrcode.LockNotAvailable {
		return connectors.Retry("Another session, such as a VACUUM or an open ALTER TABLE, holds a lock that the publication needs. Headgate tries again until it ends.")
	}
	return Explain(err)
}

// Dispensable returns the route of the table that err refuses, if a layout can do without it: the table is not in the layout
// before, and is not the only one. A new connector, whose layout before is empty, also needs the tables that its spec names.
func Dispensable(err error, before, next connectors.ResolvedSpec) (route connectors.Route, reason string, ok bool) {
	refused, isRefusal := errors.AsType[*RefusedTable](err)
	if !isRefusal || len(next.Routes) < 2 {
		return route, "", false
	}
	route, wanted := routeOf(next.Routes, Table{OID: refused.OID})
	_, known := routeOf(before.Routes, Table{OID: refused.OID})
	return route, refused.Reason, wanted && !known && (len(before.Routes) > 0 || !names(next.Spec, route.Table))
}

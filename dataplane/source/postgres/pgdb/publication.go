package pgdb

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/connection"
	"github.com/headgate-cdc/headgate/internal/lib/sets"
)

// Table names a table that a connector captures. The OID is what counts: the name can change.
type Table struct {
	OID  uint32
	Name connectors.TableName
}

// CreatePublicationSQL takes entries from PublicationEntrySQL.
//
//	Partitions are always included, under their root's name.
func CreatePublicationSQL(name string, entries ...string) string {
	tables := ""
	if len(entries) > 0 {
		tables = " FOR TABLE " + JoinNames(entries)
	}
	const statement = "CREATE PUBLICATION %s%s WITH (publish_via_partition_root = true);"
	return fmt.Sprintf(statement, connectors.QuoteIdentifier(name), tables)
}

// PublicationEntrySQL takes a condition that has passed Syntax.CheckCondition, or "". It says ONLY, which leaves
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
	return exists, explainStep("look up publication", err)
}

// PublicationOptions returns a text that changes whenever a publication's options are set, since they
// may have been narrowed for a while. It is empty if there is no such publication.
func (d *DB) PublicationOptions(ctx context.Context, name string) (version string, err error) {
	const query = `SELECT coalesce(min(xmin::text), '') FROM pg_publication WHERE pubname = $1`
	err = d.pool.QueryRow(ctx, query, name).Scan(&version)
	return version, explainStep("read publication options", err)
}

// publishedTables returns the tables that must be published for a spec, and their row filters.
func publishedTables(resolved connectors.ResolvedSpec) (oids []uint32, where map[uint32]string) {
	where = map[uint32]string{}
	for _, route := range resolved.Routes {
		oids = append(oids, OID(route.ID))
		where[OID(route.ID)] = route.Choice.Where
	}
	if signals := OID(resolved.SignalTable); signals != 0 && !slices.Contains(oids, signals) {
		oids = append(oids, signals)
	}
	return oids, where
}

// EnsurePublication creates or changes a publication that no slot reads yet, so that it holds a spec's tables.
// The caller must be sure that the name is its own.
func (d *DB) EnsurePublication(ctx context.Context, name string, resolved connectors.ResolvedSpec) error {
	exists, err := d.HasPublication(ctx, name)
	if err != nil {
		return err
	}
	if exists {
		return d.republish(ctx, name, connectors.ResolvedSpec{}, resolved)
	}
	oids, where := publishedTables(resolved)
	return d.inDDLTransaction(ctx, "create publication", func(tx pgx.Tx) error {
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

// refuseTable returns the error for one table that cannot be published. The others can be, once it is left out.
func refuseTable(oid uint32, reason string) error {
	return connectors.Block("%s", reason).Because(&source.RefusedTableError{ID: TableID(oid), Reason: reason})
}

// recheck checks tables again under the publication's locks, so that nothing done since the
// preflight can make it break the application's writes.
func recheck(ctx context.Context, tx pgx.Tx, publication string, oids []uint32) error {
	facts, err := ReadFacts(ctx, tx, oids)
	if err != nil {
		return err
	}
	filters, err := ReadFilters(ctx, tx, publication)
	if err != nil {
		return err
	}
	for _, table := range facts {
		var checks connectors.Checks
		table.CheckIdentity(&checks, MajorVersion(tx.Conn().PgConn()))
		table.CheckFilter(&checks, filters[table.OID])
		if failed := checks.Failed(); len(failed) > 0 {
			return refuseTable(table.OID, failed.String())
		}
	}
	return nil
}

// UpdatePublication prepares the source for a stream that goes from one spec to the next. ours names Headgate's own
// publication, which the stream reads unless the spec names another. If an added table cannot be published,
// the error's cause is a source.RefusedTableError.
//
// A transaction that wrote to a table before it was published, and commits after its snapshot, would be in neither
// the stream nor the snapshot. So it returns only once no such transaction can be open.
func (d *DB) UpdatePublication(ctx context.Context, ours string, before, next connectors.ResolvedSpec) error {
	if next.Spec.Source.Publication == "" {
		if err := d.republish(ctx, ours, before, next); err != nil {
			return err
		}
		return d.awaitUnlockedWriters(ctx, before, next)
	}
	// The publication's owner has added the tables, without a lock.
	known, _ := publishedTables(before)
	wanted, _ := publishedTables(next)
	added := sets.Without(wanted, known)
	if d.address.Standby && len(added) > 0 {
		return d.awaitOpenTransactions(ctx)
	}
	return d.awaitWriters(ctx, added...)
}

// awaitUnlockedWriters waits for the writers of the tables that were just published with too many partitions to lock.
func (d *DB) awaitUnlockedWriters(ctx context.Context, before, next connectors.ResolvedSpec) error {
	_, earlierWhere := publishedTables(before)
	oids, where := publishedTables(next)
	changed := slices.DeleteFunc(oids, func(oid uint32) bool {
		condition, known := earlierWhere[oid]
		return known && condition == where[oid]
	})
	facts, err := ReadFacts(ctx, d.pool, changed)
	if err != nil {
		return Explain(err)
	}
	for _, table := range facts {
		if table.partitions <= maxLocks {
			continue
		}
		if err := d.awaitWriters(ctx, table.OID); err != nil {
			return err
		}
	}
	return nil
}

// republish makes Headgate's own publication hold a spec's tables, with their filters, and no others.
func (d *DB) republish(ctx context.Context, name string, before, next connectors.ResolvedSpec) error {
	known, _ := publishedTables(before)
	oids, where := publishedTables(next)
	filters, err := ReadFilters(ctx, d.pool, name)
	if err != nil {
		return Explain(err)
	}
	for _, oid := range oids {
		filter, published := filters[oid]
		if published && filter.text == "" && where[oid] == "" {
			continue
		}
		err := d.inDDLTransaction(ctx, "publish table", func(tx pgx.Tx) error {
			return d.publishTable(ctx, tx, name, oid, where[oid], filters)
		})
		// The table may have another owner by now, or lack a column of its filter.
		if pgerrcode.IsSyntaxErrororAccessRuleViolation(Code(err)) {
			_, reason := connectors.Explain(err)
			err = refuseTable(oid, reason)
		}
		// The pipeline reports a table that has left the publication and cannot return yet. It must not hold up others.
		hasLeft := !published && slices.Contains(known, oid)
		if hasLeft && connection.Is[*source.RefusedTableError](err) {
			continue
		}
		if err != nil {
			return err
		}
	}
	return d.unpublishOthers(ctx, name, oids)
}

// publishTable adds a table to a publication, or replaces its filter if filters shows it with another.
//
// It does so under a SHARE lock, which ensures that no transaction that has written to the table is open. The
// application would queue behind a waiting lock. So it first waits for the open writers without one, and then
// allows the lock only a moment.
func (d *DB) publishTable(
	ctx context.Context, tx pgx.Tx, name string, oid uint32, where string, filters map[uint32]Filter,
) error {
	facts, err := ReadFacts(ctx, tx, []uint32{oid})
	if err != nil {
		return err
	}
	if len(facts) == 0 { // The pipeline reports a table that is gone.
		return nil
	}
	table := facts[0]
	var statements []string
	if current, published := filters[oid]; published {
		wanted, err := TryFilter(ctx, tx, table.Table, where)
		if err != nil {
			return err
		}
		if wanted.text == current.text {
			return nil
		}
		statements = append(statements, alterPublicationSQL(name, "DROP", table.Name, ""))
	}
	statements = append(statements, alterPublicationSQL(name, "ADD", table.Name, where))

	if err := d.awaitWriters(ctx, oid); err != nil {
		return err
	}
	const timeouts = "SET LOCAL lock_timeout = '200ms'; SET LOCAL idle_in_transaction_session_timeout = '1s'"
	if _, err := tx.Exec(ctx, timeouts+"; LOCK "+table.lockTarget()+" IN SHARE MODE"); err != nil {
		return fmt.Errorf("lock table: %w", err)
	}
	for _, statement := range statements {
		if err := ExecDDL(ctx, tx, statement); err != nil {
			return err
		}
	}
	return recheck(ctx, tx, name, []uint32{oid})
}

// alterPublicationSQL takes the action ADD or DROP.
func alterPublicationSQL(name, action string, table connectors.TableName, where string) string {
	entry := PublicationEntrySQL(table, where)
	return fmt.Sprintf("ALTER PUBLICATION %s %s TABLE %s", connectors.QuoteIdentifier(name), action, entry)
}

func (d *DB) unpublishOthers(ctx context.Context, name string, wanted []uint32) error {
	return d.inDDLTransaction(ctx, "unpublish tables", func(tx pgx.Tx) error {
		filters, err := ReadFilters(ctx, tx, name)
		if err != nil {
			return err
		}
		published := slices.Collect(maps.Keys(filters))
		unwanted, err := ReadFacts(ctx, tx, sets.Without(published, wanted))
		if err != nil {
			return err
		}
		for _, table := range unwanted {
			if err := ExecDDL(ctx, tx, alterPublicationSQL(name, "DROP", table.Name, "")); err != nil {
				return err
			}
		}
		return nil
	})
}

// DropPublication drops a publication. One that is already gone is a success.
func (d *DB) DropPublication(ctx context.Context, name string) error {
	return d.inDDLTransaction(ctx, "drop publication", func(tx pgx.Tx) error {
		return ExecDDL(ctx, tx, "DROP PUBLICATION IF EXISTS "+connectors.QuoteIdentifier(name))
	})
}

package preflight

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/internal/lib/sets"
)

// In Headgate's own publication, a row filter is simply tried. But Headgate never alters a publication that the
// tables' owner made, so it cannot promise a filter there. The checks then give the owner the SQL that puts the
// filter in the publication, and afterwards ask for it to be taken out of the spec.

const simplerFilter = "Use only the table's columns and built-in immutable functions."

func (p *preflight) checkWhere(ctx context.Context, t pgdb.TableFacts, where string) error {
	switch {
	case p.version < 15:
		p.Fail("where", "Remove it, or upgrade the server.", "A row filter, as on %s, needs PostgreSQL 15 or later.", t.Name)
		return nil
	case p.Spec.Source.Publication != "" || !t.Owned:
		return p.checkFilterForOwner(ctx, t, where)
	default:
		return p.rolledBack(ctx, func(tx pgx.Tx) error { return p.tryFilter(ctx, tx, t, where) })
	}
}

// rolledBack runs a trial in a transaction that may write, and that is never committed.
func (p *preflight) rolledBack(ctx context.Context, trial func(pgx.Tx) error) error {
	tx, err := p.conn.BeginTx(ctx, pgx.TxOptions{AccessMode: pgx.ReadWrite})
	if err != nil {
		return fmt.Errorf("begin trial: %w", err)
	}
	err = trial(tx)
	return errors.Join(err, tx.Rollback(ctx))
}

func (p *preflight) tryFilter(ctx context.Context, tx pgx.Tx, t pgdb.TableFacts, where string) error {
	filter, err := pgdb.TryFilter(ctx, tx, t.Table, where)
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	switch {
	case pgdb.IsLockConflict(err):
		p.Fail("where", "Check again once that has ended.",
			"The row filter of %s cannot be tried: another session, such as a VACUUM, holds a lock on the table.", t.Name)
	case refused:
		p.Fail("where", simplerFilter,
			"The source refuses the row filter of %s: %.300s. %.300s", t.Name, refusal.Message, refusal.Detail)
	case err != nil:
		return err
	default:
		t.CheckFilter(&p.Found.Checks, filter)
	}
	return nil
}

// planOfFilter returns a condition on some of a table's columns as the planner writes it, which is the same for
// any spelling. It needs no right to the table, and reads none of it.
func (p *preflight) planOfFilter(
	ctx context.Context, t pgdb.TableFacts, columns []string, where string,
) (string, error) {
	const explain = `EXPLAIN (VERBOSE, COSTS OFF)
		SELECT FROM (SELECT %s FROM json_populate_recordset(NULL::%s, '[]')) AS %s WHERE (%s)`
	query := fmt.Sprintf(explain, pgdb.QuoteNames(columns), t.Name.SQL(), connectors.QuoteIdentifier(t.Name.Name), where)
	rows, _ := p.conn.Query(ctx, query, pgx.QueryExecModeDescribeExec)
	lines, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return "", fmt.Errorf("plan row filter: %w", err)
	}
	lines = slices.DeleteFunc(lines, func(line string) bool { return strings.HasPrefix(line, "Query Identifier") })
	return strings.Join(lines, "\n"), nil
}

// checkFilterForOwner adds a row filter to the SQL that is offered to the owner, unless the filter is invalid or
// would break the application's writes.
func (p *preflight) checkFilterForOwner(ctx context.Context, t pgdb.TableFacts, where string) error {
	_, err := p.planOfFilter(ctx, t, t.Columns, where)
	if refusal, refused := errors.AsType[*pgconn.PgError](err); refused {
		p.Fail("where", simplerFilter, "The source refuses the row filter of %s: %.300s.", t.Name, refusal.Message)
		return nil
	}
	if err != nil {
		return err
	}
	// If it is valid over all columns but not over the logged ones, it uses one of the others.
	_, err = p.planOfFilter(ctx, t, t.Logged(), where)
	if _, refused := errors.AsType[*pgconn.PgError](err); refused {
		p.Fail("where", t.WidenIdentityFix(), "The row filter of %s uses a column outside its replica identity, "+
			"which would make the application's own UPDATE and DELETE fail.", t.Name)
		return nil
	}
	if err != nil {
		return err
	}
	p.ownerFilters[t.OID] = where
	return nil
}

// checkPublishedFilter fails a table that has a filter in the spec, and says whether the owner's publication has
// that filter yet. listed says that the publication names the table, as opposed to its schema or all tables.
func (p *preflight) checkPublishedFilter(
	ctx context.Context, t pgdb.TableFacts, sent pgdb.PublishedPart, listed bool,
) error {
	where := p.ownerFilters[t.OID]
	if where == "" {
		return nil
	}
	published, err := p.isSameFilter(ctx, t, where, sent.RowFilter)
	if err != nil {
		return err
	}
	if published {
		p.Fail(connectors.FilterIsPublished, "Remove where from its entry. The publication's filter applies by itself.",
			"The owner's publication has the row filter of %s.", t.Name)
		return nil
	}
	fix := "Have the owner make a publication that lists the table, with the filter."
	if listed {
		clauses := " WHERE (" + where + ")"
		if len(sets.Without(ordinaryColumns(t), sent.Columns)) > 0 { // The table keeps its column list.
			clauses = " (" + pgdb.QuoteNames(sent.Columns) + ")" + clauses
		}
		fix = p.republishSQL(t, clauses)
	}
	p.Fail("where", fix,
		"Headgate never alters the owner's publication, so the owner must put the row filter of %s there.", t.Name)
	return nil
}

func (p *preflight) isSameFilter(ctx context.Context, t pgdb.TableFacts, wanted, published string) (bool, error) {
	if published == "" {
		return false, nil
	}
	wantedPlan, err := p.planOfFilter(ctx, t, t.Columns, wanted)
	if err != nil {
		return false, err
	}
	publishedPlan, err := p.planOfFilter(ctx, t, t.Columns, published)
	if err != nil {
		return false, err
	}
	return wantedPlan == publishedPlan, nil
}

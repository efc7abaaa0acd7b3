package preflight

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/headgate-cdc/headgate/connectors"
)

// Headgate never alters a publication that the owner made, so it cannot promise a row filter there. The checks in
// this file give the owner the SQL that puts the filter in the publication, and then have it taken out of the spec.

// planOfFilter returns a condition on some of a table's columns as the planner writes it, which is the same for
// any spelling. It needs no right to the table, and reads none of it.
func (p *preflight) planOfFilter(ctx context.Context, t pgdb.TableFacts, columns []string, where string) (string, error) {
	rows, _ := p.conn.Query(ctx, fmt.Sprintf(`EXPLAIN (VERBOSE, COSTS OFF) SELECT FROM (SELECT %s FROM json_populate_recordset(NULL::%s, '[]')) AS %s WHERE (%s)`,
		pgdb.QuoteNames(columns), t.Name.SQL(), connectors.QuoteIdentifier(t.Name.Name), where), pgx.QueryExecModeDescribeExec)
	lines, err := pgx.CollectRows(rows, pgx.RowTo[string])
	return strings.Join(slices.DeleteFunc(lines, func(line string) bool { return strings.HasPrefix(line, "Query Identifier") }), "\n"), err
}

// checkFilterForOwner notes a row filter for the SQL that is offered, unless it would break the application's writes.
func (p *preflight) checkFilterForOwner(ctx context.Context, t pgdb.TableFacts, where string) error {
	_, err := p.planOfFilter(ctx, t, t.Columns, where)
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		p.found.Checks.Fail("where", "Use only the table's columns and built-in immutable functions.", "The source refuses the row filter of %s: %.300s.", t.Name, refusal.Message)
		return nil
	}
	if err != nil {
		return err
	}
	_, err = p.planOfFilter(ctx, t, t.Logged(), where)
	if _, refused := errors.AsType[*pgconn.PgError](err); refused {
		p.found.Checks.Fail("where", t.LogMore(), "The row filter of %s uses a column outside its replica identity, which would make the application's own UPDATE and DELETE fail.", t.Name)
		return nil
	}
	p.ownerFilters[t.OID] = where
	return err
}

// createPublication is the statement by which the owner publishes some tables, with their filters.
func (p *preflight) createPublication(name string, tables []pgdb.TableFacts) string {
	entries := make([]string, len(tables))
	for i, t := range tables {
		entries[i] = pgdb.PublicationEntrySQL(t.Name, p.ownerFilters[t.OID])
	}
	return pgdb.CreatePublicationSQL(name, entries...)
}

// checkPublishedFilter fails a table that has a filter in the spec, and says whether the owner's publication has it yet.
// listed says that the publication names the table, as opposed to its schema or all tables.
func (p *preflight) checkPublishedFilter(ctx context.Context, t pgdb.TableFacts, sent pgdb.PublishedPart, listed bool) error {
	where := p.ownerFilters[t.OID]
	if where == "" {
		return nil
	}
	if sent.RowFilter != "" {
		wanted, wantedErr := p.planOfFilter(ctx, t, t.Columns, where)
		published, publishedErr := p.planOfFilter(ctx, t, t.Columns, sent.RowFilter)
		if err := errors.Join(wantedErr, publishedErr); err != nil {
			return err
		}
		if wanted == published {
			p.found.Checks.Fail(connectors.FilterIsPublished, "Remove where from its entry. The publication's filter applies by itself.", "The owner's publication has the row filter of %s.", t.Name)
			return nil
		}
	}
	fix := "Have the owner make a publication that lists the table, with the filter."
	if listed {
		columns := ""
		if len(pgdb.Without(pgdb.Without(t.Columns, t.Generated), sent.Columns)) > 0 {
			columns = " (" + pgdb.QuoteNames(sent.Columns) + ")"
		}
		fix = fmt.Sprintf("BEGIN; ALTER PUBLICATION %[1]s DROP TABLE ONLY %[2]s; ALTER PUBLICATION %[1]s ADD TABLE ONLY %[2]s%[3]s WHERE (%[4]s); COMMIT;",
			connectors.QuoteIdentifier(p.spec.Source.Publication), t.Name.SQL(), columns, where)
	}
	p.found.Checks.Fail("where", fix, "Headgate never alters the owner's publication, so the owner must put the row filter of %s there.", t.Name)
	return nil
}

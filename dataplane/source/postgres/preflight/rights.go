package preflight

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/headgate-cdc/headgate/connectors"
)

// tableRead is a table, with the columns that a copy reads of it.
type tableRead struct {
	pgdb.TableFacts
	needed []string
}

// readsOf works out which columns are read: those that are sent, and those that find or filter the rows.
func (p *preflight) readsOf(ctx context.Context, tables []pgdb.TableFacts, entries map[uint32]connectors.TableEntry) ([]tableRead, error) {
	var published map[uint32]pgdb.PublishedPart
	var filters map[uint32]pgdb.Filter
	if owners := p.spec.Source.Publication; owners != "" && slices.ContainsFunc(tables, func(t pgdb.TableFacts) bool { return len(t.Unreadable) > 0 }) {
		var publishedErr, filtersErr error
		published, publishedErr = pgdb.ReadPublished(ctx, p.conn, owners)
		filters, filtersErr = pgdb.ReadFilters(ctx, p.conn, owners)
		if err := cmp.Or(publishedErr, filtersErr); err != nil {
			return nil, err
		}
	}
	reads := make([]tableRead, len(tables))
	for i, t := range tables {
		sent := published[t.OID].Columns
		if sent == nil {
			sent = pgdb.Without(t.Columns, t.Generated)
		}
		reads[i] = tableRead{t, slices.DeleteFunc(slices.Clone(t.Columns), func(column string) bool {
			isSent := slices.Contains(sent, column) && entries[t.OID].Keeps(column)
			return !isSent && !slices.Contains(t.Key(), column) && !slices.Contains(filters[t.OID].Columns, column)
		})}
	}
	return reads, nil
}

// checkReadRights asks for no right to a column that the spec leaves out.
func (p *preflight) checkReadRights(tables []tableRead) {
	var schemas, unreadable []string
	for _, t := range tables {
		if !t.SchemaUsable {
			schemas = append(schemas, connectors.QuoteIdentifier(t.Name.Schema))
		}
		for _, schema := range t.KeySchemas {
			p.found.Checks.Fail("rights", fmt.Sprintf("GRANT USAGE ON SCHEMA %s TO %s;", schema, p.role),
				"The role may not use the schema %s, which holds a type in the key of %s. Rows could not be found by their key.", schema, t.Name)
		}
		switch lacking := pgdb.Intersection(t.needed, t.Unreadable); {
		case len(lacking) == 0:
		case len(pgdb.Without(pgdb.Without(t.Unreadable, t.Generated), t.needed)) == 0 && len(t.Unreadable) == len(t.Columns):
			unreadable = append(unreadable, t.Name.SQL())
		default:
			p.found.Checks.Fail("rights", fmt.Sprintf("GRANT SELECT (%s) ON %s TO %s;", pgdb.QuoteNames(lacking), t.Name.SQL(), p.role),
				"The role may not read %s of %s. Grant that, or exclude what is not to be sent.", pgdb.JoinNames(lacking), t.Name)
		}
	}
	schemas = slices.Compact(slices.Sorted(slices.Values(schemas)))
	if len(schemas) > 0 {
		p.found.Checks.Fail("rights", fmt.Sprintf("GRANT USAGE ON SCHEMA %s TO %s;", pgdb.JoinNames(schemas), p.role), "The role may not use the schema %s.", pgdb.JoinNames(schemas))
	}
	if len(unreadable) > 0 {
		p.found.Checks.Fail("rights", fmt.Sprintf("GRANT SELECT ON %s TO %s;", pgdb.JoinNames(unreadable), p.role), "The role may not read %s.", pgdb.JoinNames(unreadable))
	}
}

// checkEventTriggers makes a publication and rolls it back, if an event trigger could refuse that.
func (p *preflight) checkEventTriggers(ctx context.Context, tables []pgdb.TableFacts) error {
	var exist bool
	if err := p.conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_event_trigger WHERE evtenabled IN ('O', 'A')) AND NOT pg_is_in_recovery()`).Scan(&exist); err != nil || !exist {
		return err
	}
	tx, err := p.conn.BeginTx(ctx, pgx.TxOptions{AccessMode: pgx.ReadWrite})
	if err != nil {
		return err
	}
	err = pgdb.ExecDDL(ctx, tx, pgdb.CreatePublicationSQL(pgdb.TrialName()))
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && !pgdb.IsLockConflict(err) {
		p.found.Checks.Fail("publication", p.ownersPublication(tables),
			"An event trigger fails when the role makes a publication: %.300s. Mend the trigger, or have the owner make the publication.", refusal.Message)
		err = nil
	}
	return errors.Join(err, tx.Rollback(ctx))
}

func (p *preflight) ownersPublication(tables []pgdb.TableFacts) string {
	return p.createPublication("headgate", tables) + ` -- then set source.publication to "headgate"`
}

func (p *preflight) checkCanPublish(ctx context.Context, tables []pgdb.TableFacts) error {
	var mayCreate bool
	if err := p.conn.QueryRow(ctx, `SELECT has_database_privilege(current_database(), 'CREATE')`).Scan(&mayCreate); err != nil {
		return err
	}
	var others []string
	for _, t := range tables {
		if !t.Owned {
			others = append(others, t.Name.String())
		}
	}
	switch {
	case len(others) > 0:
		p.found.Checks.Fail("publication", p.ownersPublication(tables),
			"Only its owner can publish a table, and the role does not own %s. Have the owner make the publication, once every table has a replica identity.", pgdb.JoinNames(others))
	case !mayCreate:
		p.found.Checks.Fail("publication", fmt.Sprintf("GRANT CREATE ON DATABASE %s TO %s;", connectors.QuoteIdentifier(p.db.Name()), p.role),
			"The role may not make a publication.")
	default:
		if err := p.checkEventTriggers(ctx, tables); err != nil {
			return err
		}
	}
	p.found.Checks.Pass("publication", "The role may make the publication.")
	return nil
}

// checkPublication judges a publication that the owner made.
func (p *preflight) checkPublication(ctx context.Context, tables []pgdb.TableFacts) error {
	name := p.spec.Source.Publication
	alter := "ALTER PUBLICATION " + connectors.QuoteIdentifier(name)
	var allOperations, viaRoot bool
	err := p.conn.QueryRow(ctx, `SELECT pubinsert AND pubupdate AND pubdelete AND pubtruncate, pubviaroot FROM pg_publication WHERE pubname = $1`, name).
		Scan(&allOperations, &viaRoot)
	if errors.Is(err, pgx.ErrNoRows) {
		p.found.Checks.Fail("publication", p.createPublication(name, tables), "The publication %q, named in source.publication, does not exist.", name)
		return nil
	}
	if err != nil {
		return err
	}
	if !allOperations {
		p.found.Checks.Fail("publication", alter+" SET (publish = 'insert, update, delete, truncate');", "The publication leaves out some kinds of change, so topics would differ from their tables.")
	}
	published, err := pgdb.ReadPublished(ctx, p.conn, name)
	if err != nil {
		return err
	}
	filters, err := pgdb.ReadFilters(ctx, p.conn, name)
	if err != nil {
		return err
	}

	for _, t := range tables {
		only := "ONLY " + t.Name.SQL()
		republish := fmt.Sprintf("BEGIN; %s DROP TABLE %s; %s ADD TABLE %s; COMMIT;", alter, only, alter, only)
		sent, ok := published[t.OID]
		if t.Partitioned && !viaRoot {
			p.found.Checks.Fail("publication", alter+" SET (publish_via_partition_root = true);", "The publication would send the changes of %s under its partitions' names.", t.Name)
			continue
		}
		if !ok {
			p.found.Checks.Fail("publication", fmt.Sprintf("%s ADD TABLE %s;", alter, pgdb.PublicationEntrySQL(t.Name, p.ownerFilters[t.OID])), "The publication does not hold %s.", t.Name)
			continue
		}
		_, listed := filters[t.OID]
		if err := p.checkPublishedFilter(ctx, t, sent, listed); err != nil {
			return err
		}
		if unsent := pgdb.Without(pgdb.Without(t.IdentityColumns(), t.Generated), sent.Columns); sent.Columns != nil && len(unsent) > 0 {
			p.found.Checks.Fail("publication", republish, "The column list of %s lacks %s of its replica identity, which makes the application's own UPDATE and DELETE fail.", t.Name, pgdb.JoinNames(unsent))
		}
		if outside := pgdb.Without(filters[t.OID].Columns, t.IdentityColumns()); len(outside) > 0 {
			p.found.Checks.Fail("publication", republish, "The row filter of %s uses %s, outside its replica identity, which makes the application's own UPDATE and DELETE fail.", t.Name, pgdb.JoinNames(outside))
		}
	}
	p.found.Checks.Pass("publication", "The publication holds every table.")
	return nil
}

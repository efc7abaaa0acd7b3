package preflight

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/internal/lib/sets"
)

// checkCanPublish checks that the role can make Headgate's own publication of some tables.
func (p *preflight) checkCanPublish(ctx context.Context, tables []pgdb.TableFacts) error {
	var mayCreate bool
	err := p.conn.QueryRow(ctx, `SELECT has_database_privilege(current_database(), 'CREATE')`).Scan(&mayCreate)
	if err != nil {
		return fmt.Errorf("read database rights: %w", err)
	}
	var notOwned []string
	for _, t := range tables {
		if !t.Owned {
			notOwned = append(notOwned, t.Name.String())
		}
	}
	switch {
	case len(notOwned) > 0:
		p.Fail("publication", p.ownerPublishesFix(tables), "Only its owner can publish a table, and the role does not "+
			"own %s. Have the owner make the publication, once every table has a replica identity.", pgdb.JoinNames(notOwned))
	case !mayCreate:
		p.Fail("publication", p.grantSQL("CREATE ON DATABASE "+connectors.QuoteIdentifier(p.db.Name())),
			"The role may not make a publication.")
	default:
		if err := p.checkEventTriggers(ctx, tables); err != nil {
			return err
		}
	}
	p.Pass("publication", "The role may make the publication.")
	return nil
}

// checkEventTriggers makes a publication and rolls it back, if there is an event trigger that could refuse it.
func (p *preflight) checkEventTriggers(ctx context.Context, tables []pgdb.TableFacts) error {
	const query = `SELECT EXISTS (SELECT FROM pg_event_trigger WHERE evtenabled IN ('O', 'A')) AND NOT pg_is_in_recovery()`
	var hasTriggers bool
	if err := p.conn.QueryRow(ctx, query).Scan(&hasTriggers); err != nil {
		return fmt.Errorf("list event triggers: %w", err)
	}
	if !hasTriggers {
		return nil
	}
	return p.rolledBack(ctx, func(tx pgx.Tx) error {
		err := pgdb.ExecDDL(ctx, tx, pgdb.CreatePublicationSQL(pgdb.TrialName()))
		refusal, refused := errors.AsType[*pgconn.PgError](err)
		if !refused || pgdb.IsLockConflict(err) {
			return err
		}
		p.Fail("publication", p.ownerPublishesFix(tables), "An event trigger fails when the role makes a publication: "+
			"%.300s. Fix the trigger, or have the owner make the publication.", refusal.Message)
		return nil
	})
}

func (p *preflight) ownerPublishesFix(tables []pgdb.TableFacts) string {
	return p.createPublicationSQL("headgate", tables) + ` -- then set source.publication to "headgate"`
}

// createPublicationSQL is the statement by which the owner publishes some tables, with their filters.
func (p *preflight) createPublicationSQL(name string, tables []pgdb.TableFacts) string {
	entries := make([]string, len(tables))
	for i, t := range tables {
		entries[i] = pgdb.PublicationEntrySQL(t.Name, p.ownerFilters[t.OID])
	}
	return pgdb.CreatePublicationSQL(name, entries...)
}

// alterPublicationSQL is a statement that changes the owner's publication.
func (p *preflight) alterPublicationSQL(change string) string {
	return fmt.Sprintf("ALTER PUBLICATION %s %s;", connectors.QuoteIdentifier(p.Spec.Source.Publication), change)
}

// republishSQL gives a table in the owner's publication another column list and row filter, which may be "".
func (p *preflight) republishSQL(t pgdb.TableFacts, clauses string) string {
	drop := p.alterPublicationSQL("DROP TABLE ONLY " + t.Name.SQL())
	add := p.alterPublicationSQL("ADD TABLE ONLY " + t.Name.SQL() + clauses)
	return fmt.Sprintf("BEGIN; %s %s COMMIT;", drop, add)
}

// ownersPublication describes the tables of the publication that source.publication names.
type ownersPublication struct {
	sent map[uint32]pgdb.PublishedPart
	// filters has only the tables that it lists by name.
	filters map[uint32]pgdb.Filter
}

func (p *preflight) readOwnersPublication(ctx context.Context) (ownersPublication, error) {
	sent, err := pgdb.ReadPublished(ctx, p.conn, p.Spec.Source.Publication)
	if err != nil {
		return ownersPublication{}, err
	}
	filters, err := pgdb.ReadFilters(ctx, p.conn, p.Spec.Source.Publication)
	if err != nil {
		return ownersPublication{}, err
	}
	return ownersPublication{sent: sent, filters: filters}, nil
}

// checkOwnersPublication checks that the owner's publication sends every change of some tables.
func (p *preflight) checkOwnersPublication(ctx context.Context, tables []pgdb.TableFacts) error {
	const query = `SELECT pubinsert AND pubupdate AND pubdelete AND pubtruncate, pubviaroot
		FROM pg_publication WHERE pubname = $1`
	name := p.Spec.Source.Publication
	var allOperations, viaRoot bool
	err := p.conn.QueryRow(ctx, query, name).Scan(&allOperations, &viaRoot)
	if errors.Is(err, pgx.ErrNoRows) {
		p.Fail("publication", p.createPublicationSQL(name, tables),
			"The publication %q, named in source.publication, does not exist.", name)
		return nil
	}
	if err != nil {
		return fmt.Errorf("read publication options: %w", err)
	}
	if !allOperations {
		p.Fail("publication", p.alterPublicationSQL("SET (publish = 'insert, update, delete, truncate')"),
			"The publication leaves out some kinds of change, so topics would differ from their tables.")
	}
	publication, err := p.readOwnersPublication(ctx)
	if err != nil {
		return err
	}
	for _, t := range tables {
		if t.Partitioned && !viaRoot {
			p.Fail("publication", p.alterPublicationSQL("SET (publish_via_partition_root = true)"),
				"The publication would send the changes of %s under its partitions' names.", t.Name)
			continue
		}
		if err := p.checkPublishedTable(ctx, t, publication); err != nil {
			return err
		}
	}
	p.Pass("publication", "The publication holds every table.")
	return nil
}

func (p *preflight) checkPublishedTable(ctx context.Context, t pgdb.TableFacts, publication ownersPublication) error {
	sent, published := publication.sent[t.OID]
	if !published {
		entry := pgdb.PublicationEntrySQL(t.Name, p.ownerFilters[t.OID])
		p.Fail("publication", p.alterPublicationSQL("ADD TABLE "+entry), "The publication does not hold %s.", t.Name)
		return nil
	}
	filter, listed := publication.filters[t.OID]
	if err := p.checkPublishedFilter(ctx, t, sent, listed); err != nil {
		return err
	}
	const breaks = "which makes the application's own UPDATE and DELETE fail."
	unsent := sets.Without(sets.Without(t.IdentityColumns(), t.Generated), sent.Columns)
	if sent.Columns != nil && len(unsent) > 0 {
		p.Fail("publication", p.republishSQL(t, ""),
			"The column list of %s lacks %s of its replica identity, "+breaks, t.Name, pgdb.JoinNames(unsent))
	}
	outside := sets.Without(filter.Columns, t.IdentityColumns())
	if len(outside) > 0 {
		p.Fail("publication", p.republishSQL(t, ""),
			"The row filter of %s uses %s, outside its replica identity, "+breaks, t.Name, pgdb.JoinNames(outside))
	}
	return nil
}

package source

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/headgate-cdc/headgate/connectors"
)

func (p *preflight) checkReadRights(tables []tableFacts) {
	var schemas, unreadable []string
	for _, t := range tables {
		if schema := connectors.QuoteIdentifier(t.Name.Schema); !t.schemaUsable && !slices.Contains(schemas, schema) {
			schemas = append(schemas, schema)
		}
		if !t.readable {
			unreadable = append(unreadable, t.Name.SQL())
		}
	}
	if len(schemas) > 0 {
		p.checks.Fail("rights", fmt.Sprintf("GRANT USAGE ON SCHEMA %s TO %s;", list(schemas), p.role), "The role may not use the schema %s.", list(schemas))
	}
	if len(unreadable) > 0 {
		p.checks.Fail("rights", fmt.Sprintf("GRANT SELECT ON %s TO %s;", list(unreadable), p.role), "The role may not read %s.", list(unreadable))
	}
}

func (p *preflight) checkCanPublish(ctx context.Context, tables []tableFacts) error {
	var mayCreate bool
	if err := p.conn.QueryRow(ctx, `SELECT has_database_privilege(current_database(), 'CREATE')`).Scan(&mayCreate); err != nil {
		return err
	}
	var others []string
	for _, t := range tables {
		if !t.owned {
			others = append(others, t.Name.String())
		}
	}
	switch {
	case len(others) > 0:
		p.checks.Fail("publication", createPublication("headgate", namesOf(tables))+` -- then set source.publication to "headgate"`,
			"Only its owner can publish a table, and the role does not own %s. Have the owner make the publication, once every table has a replica identity.", list(others))
	case !mayCreate:
		p.checks.Fail("publication", fmt.Sprintf("GRANT CREATE ON DATABASE %s TO %s;", connectors.QuoteIdentifier(p.db.Name()), p.role),
			"The role may not make a publication.")
	}
	p.checks.Pass("publication", "The role may make the publication.")
	return nil
}

// checkPublication judges a publication that the owner made.
func (p *preflight) checkPublication(ctx context.Context, tables []tableFacts) error {
	name := p.spec.Source.Publication
	alter := "ALTER PUBLICATION " + connectors.QuoteIdentifier(name)
	var allOperations, viaRoot bool
	err := p.conn.QueryRow(ctx, `SELECT pubinsert AND pubupdate AND pubdelete AND pubtruncate, pubviaroot FROM pg_publication WHERE pubname = $1`, name).
		Scan(&allOperations, &viaRoot)
	if errors.Is(err, pgx.ErrNoRows) {
		p.checks.Fail("publication", createPublication(name, namesOf(tables)), "The publication %q, named in source.publication, does not exist.", name)
		return nil
	}
	if err != nil {
		return err
	}
	if !allOperations {
		p.checks.Fail("publication", alter+" SET (publish = 'insert, update, delete, truncate');", "The publication leaves out some kinds of change, so topics would differ from their tables.")
	}
	published, err := readPublished(ctx, p.conn, name)
	if err != nil {
		return err
	}
	filters, err := readFilters(ctx, p.conn, name)
	if err != nil {
		return err
	}

	for _, t := range tables {
		only := "ONLY " + t.Name.SQL()
		republish := fmt.Sprintf("BEGIN; %s DROP TABLE %s; %s ADD TABLE %s; COMMIT;", alter, only, alter, only)
		sent, ok := published[t.OID]
		if t.partitioned && !viaRoot {
			p.checks.Fail("publication", alter+" SET (publish_via_partition_root = true);", "The publication would send the changes of %s under its partitions' names.", t.Name)
			continue
		}
		if !ok {
			p.checks.Fail("publication", fmt.Sprintf("%s ADD TABLE %s;", alter, only), "The publication does not hold %s.", t.Name)
			continue
		}
		if unsent := missing(missing(t.identityColumns(), t.generated), sent.Columns); sent.Columns != nil && len(unsent) > 0 {
			p.checks.Fail("publication", republish, "The column list of %s lacks %s of its replica identity, which makes the application's own UPDATE and DELETE fail.", t.Name, list(unsent))
		}
		if outside := missing(filters[t.OID].columns, t.identityColumns()); len(outside) > 0 {
			p.checks.Fail("publication", republish, "The row filter of %s uses %s, outside its replica identity, which makes the application's own UPDATE and DELETE fail.", t.Name, list(outside))
		}
	}
	p.checks.Pass("publication", "The publication holds every table.")
	return nil
}

package source

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/field"
)

func (p *preflight) checkTables(ctx context.Context) ([]Selected, error) {
	selected, err := p.selectTables(ctx)
	if err != nil || len(selected) == 0 {
		return nil, err
	}
	entries := map[uint32]connectors.TableEntry{}
	oids := make([]uint32, len(selected))
	for i, table := range selected {
		oids[i], entries[table.OID] = table.OID, table.Entry
	}
	facts, err := readFacts(ctx, p.conn, oids)
	if err != nil {
		return nil, err
	}

	selected = selected[:0]
	for _, table := range facts {
		selected = append(selected, Selected{table.Table, table.key() != nil, entries[table.OID]})
		table.checkIdentity(&p.checks, p.version)
		p.checkContents(table)
	}
	p.checkReadRights(facts)
	if p.spec.Source.Publication == "" {
		err = p.checkCanPublish(ctx, facts)
	} else {
		err = p.checkPublication(ctx, facts)
	}
	p.checks.Pass("tables", "The spec selects %d of the database's tables.", len(selected))
	p.checks.Pass("replica_identity", "Every table has a replica identity.")
	p.checks.Pass("row_security", "Row security hides no row from the copy.")
	p.checks.Pass("rights", "The role has the rights that it needs.")
	return selected, err
}

type relation struct {
	Table
	isTable, logged bool
	ancestors       []uint32 // the partitioned tables above it
}

// maxRelations bounds what the server can make the preflight hold.
const maxRelations = 500_000

func (p *preflight) listRelations(ctx context.Context) ([]relation, error) {
	rows, _ := p.conn.Query(ctx, `
		SELECT c.oid, n.nspname, c.relname, c.relkind IN ('r', 'p'), c.relpersistence = 'p',
			CASE WHEN c.relispartition THEN ARRAY(SELECT relid::oid FROM pg_partition_ancestors(c.oid) WHERE relid <> c.oid) END
		FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND c.relpersistence <> 't' AND n.nspname !~ '^(pg_|information_schema$)'
		ORDER BY 2, 3`)
	count := 0
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (r relation, err error) {
		if count++; count > maxRelations {
			return r, connectors.Block("The database has more than %d tables and views.", maxRelations)
		}
		err = row.Scan(&r.OID, &r.Name.Schema, &r.Name.Name, &r.isTable, &r.logged, &r.ancestors)
		return r, err
	})
}

func (p *preflight) selectTables(ctx context.Context) ([]Selected, error) {
	relations, err := p.listRelations(ctx)
	if err != nil {
		return nil, err
	}
	chosen := map[uint32]connectors.TableEntry{}
	for _, entry := range p.spec.Tables {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		pattern, _ := connectors.ParsePattern(entry.Name)
		if name, exact := pattern.Exact(); exact {
			if r, ok := p.selectByName(name, relations); ok {
				chosen[r.OID] = entry
			}
			continue
		}
		for _, r := range p.selectByWildcard(entry, pattern, relations) {
			if _, taken := chosen[r.OID]; !taken {
				chosen[r.OID] = entry
			}
		}
	}

	var selected []Selected
	for _, r := range relations {
		entry, ok := chosen[r.OID]
		if !ok {
			continue
		}
		if slices.ContainsFunc(r.ancestors, func(oid uint32) bool { _, both := chosen[oid]; return both }) {
			p.checks.Fail("tables", "Remove one of the two from tables.", "%s is a partition of a table that is listed too.", r.Name)
		}
		selected = append(selected, Selected{Table: r.Table, Entry: entry})
	}
	if len(selected) > connectors.MaxTables {
		p.checks.Fail("tables", "Share the tables among several connectors.", "The spec selects %d tables; a connector takes %d.", len(selected), connectors.MaxTables)
		return nil, nil
	}
	return selected, nil
}

func setLogged(table string) string { return fmt.Sprintf("ALTER TABLE %s SET LOGGED;", table) }

func (p *preflight) selectByName(name connectors.TableName, relations []relation) (relation, bool) {
	i := slices.IndexFunc(relations, func(r relation) bool { return r.Name == name })
	switch {
	case i < 0:
		fix := "Correct its entry in tables, or create it."
		if near, ok := nearestTable(name, relations); ok {
			fix = fmt.Sprintf("Did you mean %s? Correct its entry in tables.", near)
		}
		p.checks.Fail("tables", fix, "The table %s does not exist.", name)
	case !relations[i].isTable:
		p.checks.Fail("tables", "List the tables that it reads instead.", "%s is a view or a foreign table, which has no changes of its own.", name)
	case !relations[i].logged:
		p.checks.Fail("tables", setLogged(name.SQL()), "%s is UNLOGGED, so its changes are not in the WAL.", name)
	default:
		return relations[i], true
	}
	return relation{}, false
}

func nearestTable(name connectors.TableName, relations []relation) (connectors.TableName, bool) {
	spellings := make([]string, len(relations))
	for i, r := range relations {
		spellings[i] = r.Name.Schema + "." + r.Name.Name
	}
	near, ok := field.Nearest(name.Schema+"."+name.Name, spellings)
	if !ok {
		return name, false
	}
	return relations[slices.Index(spellings, near)].Name, true
}

// selectByWildcard leaves out partitions: they come with their root.
func (p *preflight) selectByWildcard(entry connectors.TableEntry, pattern connectors.Pattern, relations []relation) []relation {
	var matches []relation
	for _, r := range relations {
		switch {
		case !r.isTable || len(r.ancestors) > 0 || !pattern.Matches(r.Name):
		case !r.logged:
			p.checks.Warn("tables", setLogged(r.Name.SQL()), "%s is left out: it is UNLOGGED, so its changes are not in the WAL.", r.Name)
		default:
			matches = append(matches, r)
		}
	}
	if len(matches) == 0 {
		p.checks.Fail("tables", "Correct its entry in tables.", "No table matches %s.", entry.Name)
	}
	return matches
}

// checkContents finds what would be missing from a table's topic.
func (p *preflight) checkContents(t tableFacts) {
	if t.rowSecurity && p.spec.Snapshot.Mode != connectors.SnapshotNever {
		p.checks.Fail("row_security", fmt.Sprintf("ALTER ROLE %s BYPASSRLS;", p.role), "Row security on %s would hide rows from the copy.", t.Name)
	}
	for _, partition := range t.unloggedPartitions {
		p.checks.Fail("tables", setLogged(partition), "The partition %s is UNLOGGED, so its changes are not in the WAL.", partition)
	}
	if t.partitioned {
		p.checks.Warn("tables", "Delete a partition's rows before you drop or detach it, and attach only empty ones.",
			"%s is partitioned. PostgreSQL sends nothing when one partition is attached, detached, dropped or truncated.", t.Name)
	}
	if t.inherited {
		p.checks.Warn("tables", "List them too, to capture them.", "Other tables inherit from %s. Their rows are not part of its topic.", t.Name)
	}
	if len(t.generated) > 0 {
		p.checks.Warn("columns", "", "PostgreSQL does not send the generated columns of %s, so its records lack %s.", t.Name, list(t.generated))
	}
}

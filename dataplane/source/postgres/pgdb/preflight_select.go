package pgdb

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/lib/field"
)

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

func (p *preflight) conflict(table uint32, fix, format string, args ...any) {
	checks := p.conflicts[table]
	checks.Fail("tables", fix, format, args...)
	p.conflicts[table] = checks
}

// choose gives a table the entry that names it, or else the first that matches. It fails one that
// would thereby lose another entry's masks or filters with nothing said in their place.
func (p *preflight) choose(chosen map[uint32]connectors.TableEntry, r relation, entry connectors.TableEntry, overridable bool) {
	winner, taken := chosen[r.OID]
	if !taken {
		chosen[r.OID] = entry
		return
	}
	none := connectors.Choice{}
	if !entry.Equal(none) && !entry.Equal(winner.Choice) && (!overridable || winner.Equal(none)) {
		p.conflict(r.OID, "List it once by name, with all that is to hold for it.", "%s is selected by both %s and %s, which choose its data differently.", r.Name, winner.Name, entry.Name)
	}
}

func (p *preflight) selectTables(ctx context.Context, relations []relation) ([]Selected, error) {
	chosen, named := map[uint32]connectors.TableEntry{}, map[uint32]bool{}
	for _, wildcards := range []bool{false, true} {
		for _, entry := range p.spec.Tables {
			pattern, _ := connectors.ParsePattern(entry.Name)
			switch name, exact := pattern.Exact(); {
			case ctx.Err() != nil:
				return nil, ctx.Err()
			case exact && !wildcards:
				if r, ok := p.selectByName(name, relations); ok {
					p.choose(chosen, r, entry, false)
					named[r.OID] = true
				}
			case !exact && wildcards:
				for _, r := range p.selectByWildcard(entry, pattern, relations) {
					p.choose(chosen, r, entry, named[r.OID])
				}
			}
		}
	}

	var selected []Selected
	excluded := connectors.MatchesAny(p.spec.ExcludeTables)
	for _, r := range relations {
		for _, root := range r.ancestors {
			if _, whole := chosen[root]; whole && excluded(r.Name) {
				p.conflict(root, "List the other partitions by name in place of their table, or take it out of excludeTables.", "%s is excluded, and would come with the table that it is a partition of.", r.Name)
			}
		}
		entry, ok := chosen[r.OID]
		if !ok {
			continue
		}
		if slices.ContainsFunc(r.ancestors, func(oid uint32) bool { _, both := chosen[oid]; return both }) {
			p.conflict(r.OID, "Remove one of the two from tables.", "%s is a partition of a table that is listed too.", r.Name)
		}
		selected = append(selected, Selected{Table: r.Table, Entry: entry})
	}
	kept := p.withoutRenamedExclusions(selected, relations)
	if len(kept) == 0 && len(selected) > 0 {
		p.checks.Fail("tables", "", "None of the tables can be captured. %s", p.found.Skipped[0].Reason)
	}
	return kept, nil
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
	excluded := connectors.MatchesAny(p.spec.ExcludeTables)
	for _, r := range relations {
		switch {
		case !r.isTable || len(r.ancestors) > 0 || !pattern.Matches(r.Name) || excluded(r.Name):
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

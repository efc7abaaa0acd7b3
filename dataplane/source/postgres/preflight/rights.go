package preflight

import (
	"context"
	"fmt"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/internal/lib/sets"
)

// tableRead is a table, with the columns that a snapshot reads of it.
type tableRead struct {
	table   pgdb.TableFacts
	columns []string
}

// ordinaryColumns returns the columns that are not generated.
func ordinaryColumns(t pgdb.TableFacts) []string { return sets.Without(t.Columns, t.Generated) }

// readsOf works out which columns are read: those that are sent, and those that find or filter the rows.
func (p *preflight) readsOf(
	ctx context.Context, tables []pgdb.TableFacts, entries map[uint32]connectors.TableEntry,
) ([]tableRead, error) {
	// The owner's publication can narrow what is read, which matters only if the role may not read everything.
	var owners ownersPublication
	hasUnreadable := slices.ContainsFunc(tables, func(t pgdb.TableFacts) bool { return len(t.Unreadable) > 0 })
	if p.Spec.Source.Publication != "" && hasUnreadable {
		var err error
		owners, err = p.readOwnersPublication(ctx)
		if err != nil {
			return nil, err
		}
	}
	reads := make([]tableRead, len(tables))
	for i, t := range tables {
		published := owners.sent[t.OID].Columns
		if published == nil {
			published = ordinaryColumns(t)
		}
		reads[i].table = t
		for _, column := range t.Columns {
			isSent := slices.Contains(published, column) && entries[t.OID].Keeps(column)
			findsRows := slices.Contains(t.Key(), column) || slices.Contains(owners.filters[t.OID].Columns, column)
			if isSent || findsRows {
				reads[i].columns = append(reads[i].columns, column)
			}
		}
	}
	return reads, nil
}

// checkReadRights fails what the role may not read. Its fixes grant no right to a column that the spec leaves out.
func (p *preflight) checkReadRights(reads []tableRead) {
	var schemas, wholeTables []string
	for _, read := range reads {
		t := read.table
		if !t.SchemaUsable {
			schemas = append(schemas, connectors.QuoteIdentifier(t.Name.Schema))
		}
		for _, schema := range t.KeySchemas {
			p.Fail("rights", p.grantSQL("USAGE ON SCHEMA "+schema), "The role may not use the schema %s, "+
				"which holds a type in the key of %s. Rows could not be found by their key.", schema, t.Name)
		}
		lacking := sets.Intersection(read.columns, t.Unreadable)
		if len(lacking) == 0 {
			continue
		}
		needsAll := len(sets.Without(ordinaryColumns(t), read.columns)) == 0
		if needsAll && len(t.Unreadable) == len(t.Columns) {
			wholeTables = append(wholeTables, t.Name.SQL())
			continue
		}
		p.Fail("rights", p.grantSQL(fmt.Sprintf("SELECT (%s) ON %s", pgdb.QuoteNames(lacking), t.Name.SQL())),
			"The role may not read %s of %s. Grant that, or exclude what is not to be sent.", pgdb.JoinNames(lacking), t.Name)
	}
	if len(schemas) > 0 {
		slices.Sort(schemas)
		list := pgdb.JoinNames(slices.Compact(schemas))
		p.Fail("rights", p.grantSQL("USAGE ON SCHEMA "+list), "The role may not use the schema %s.", list)
	}
	if len(wholeTables) > 0 {
		list := pgdb.JoinNames(wholeTables)
		p.Fail("rights", p.grantSQL("SELECT ON "+list), "The role may not read %s.", list)
	}
}

func (p *preflight) grantSQL(privilege string) string {
	return fmt.Sprintf("GRANT %s TO %s;", privilege, p.role)
}

package preflight

import (
	"context"
	"fmt"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/internal/lib/sets"
)

// checkChoice fails whatever in a table's entry would have no effect, reveal hidden data, or keep its records from
// identifying its rows.
func (p *preflight) checkChoice(ctx context.Context, t pgdb.TableFacts, choice connectors.Choice) error {
	p.CheckColumnsExist(inspected(t), choice)
	p.checkKey(t, choice)
	if choice.Where == "" {
		return nil
	}
	return p.checkWhere(ctx, t, choice.Where)
}

func (p *preflight) checkKey(t pgdb.TableFacts, choice connectors.Choice) {
	if len(choice.Key) > 0 {
		p.checkChosenKey(t, choice.Key)
	}
	p.CheckKey(inspected(t), choice)
}

// checkChosenKey checks a key that the spec gives in place of the table's own.
func (p *preflight) checkChosenKey(t pgdb.TableFacts, key []string) {
	unlogged := sets.Without(sets.Intersection(key, t.Columns), t.Logged())
	switch {
	case len(sets.Intersection(key, t.Generated)) > 0:
		p.Fail("key", "Choose ordinary columns.",
			"The key chosen for %s has a generated column, which PostgreSQL does not send.", t.Name)
	case len(unlogged) > 0:
		p.Fail("key", t.WidenIdentityFix(),
			"The key chosen for %s has %s, outside its replica identity, so its deletes would have no key.",
			t.Name, pgdb.JoinNames(unlogged))
	default:
		p.CheckKeyIsUnique(p, inspected(t), key)
	}
}

// CreateUniqueIndex implements inspection.Dialect.
func (*preflight) CreateUniqueIndex(table connectors.TableName, columns []string) string {
	return fmt.Sprintf("CREATE UNIQUE INDEX ON %s (%s);", table.SQL(), pgdb.QuoteNames(columns))
}

// SetNotNull implements inspection.Dialect.
func (*preflight) SetNotNull(table connectors.TableName, columns []string) string {
	var sql strings.Builder
	for _, column := range columns {
		fmt.Fprintf(&sql, "ALTER TABLE %s ALTER %s SET NOT NULL;", table.SQL(), connectors.QuoteIdentifier(column))
	}
	return sql.String()
}

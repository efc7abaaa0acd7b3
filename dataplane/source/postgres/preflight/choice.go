package preflight

import (
	"context"
	"fmt"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/internal/lib/field"
)

// checkChoice fails whatever in a table's entry would have no effect, reveal hidden data, or keep its records from
// identifying its rows.
func (p *preflight) checkChoice(ctx context.Context, t pgdb.TableFacts, choice connectors.Choice) error {
	p.checkColumnsExist(t, choice)
	p.checkKey(t, choice)
	if choice.Where == "" {
		return nil
	}
	return p.checkWhere(ctx, t, choice.Where)
}

func (p *preflight) checkColumnsExist(t pgdb.TableFacts, choice connectors.Choice) {
	for _, column := range pgdb.Without(choice.Named(), t.Columns) {
		fix := "Correct its entry in tables."
		if near, ok := field.Nearest(column, t.Columns); ok {
			fix = fmt.Sprintf("Did you mean %q? %s", near, fix)
		}
		p.fail("columns", fix, "%s has no column %q.", t.Name, column)
	}
}

func (p *preflight) checkKey(t pgdb.TableFacts, choice connectors.Choice) {
	key := t.Key()
	if len(choice.Key) > 0 {
		key = choice.Key
		p.checkChosenKey(t, key)
	}
	for _, column := range key {
		mask := choice.Mask[column]
		maskMergesValues := mask != "" && mask != connectors.Hash
		if !choice.Keeps(column) || maskMergesValues {
			p.fail("columns", "Send it, mask it with hash, or choose another key.",
				"The column %q is in the key of %s, so without it rows could not be told apart.", column, t.Name)
		}
	}
	if key == nil && p.spec.Truncates == connectors.SkipTruncates {
		p.fail("columns", "Give it a primary key, or set truncates to emit.",
			"%s has no key, so a snapshot of it can start over only after a truncate record.", t.Name)
	}
}

// checkChosenKey checks a key that the spec gives in place of the table's own.
func (p *preflight) checkChosenKey(t pgdb.TableFacts, key []string) {
	unlogged := pgdb.Without(pgdb.Intersection(key, t.Columns), t.Logged())
	switch {
	case len(pgdb.Intersection(key, t.Generated)) > 0:
		p.fail("key", "Choose ordinary columns.",
			"The key chosen for %s has a generated column, which PostgreSQL does not send.", t.Name)
	case len(unlogged) > 0:
		p.fail("key", t.WidenIdentityFix(),
			"The key chosen for %s has %s, outside its replica identity, so its deletes would have no key.",
			t.Name, pgdb.JoinNames(unlogged))
	default:
		p.checkKeyIsUnique(t, key)
	}
}

// checkKeyIsUnique only warns of a key that rows can share, since it may be meant to group them in partitions.
// It fails the key if a row would be lost: to compaction, or when two rows swap their keys.
func (p *preflight) checkKeyIsUnique(t pgdb.TableFacts, key []string) {
	var deferrable, nullable []pgdb.UniqueIndex
	for _, index := range t.Uniques {
		switch {
		case len(pgdb.Without(index.Columns, key)) > 0: // It has other columns too, so it says nothing of the key.
		case index.Deferrable:
			deferrable = append(deferrable, index)
		case len(index.Nullable) > 0:
			nullable = append(nullable, index)
		default:
			return
		}
	}
	subject := fmt.Sprintf("key (%s) of %s", pgdb.JoinNames(key), t.Name)
	problem := fmt.Sprintf("Nothing keeps the %s unique.", subject)
	fix := fmt.Sprintf("CREATE UNIQUE INDEX ON %s (%s);", t.Name.SQL(), pgdb.QuoteNames(key))
	if len(nullable) > 0 {
		columns := nullable[0].Nullable
		problem = fmt.Sprintf("The %s is not unique where %s is null.", subject, pgdb.JoinNames(columns))
		fix = setNotNullSQL(t.Name, columns)
	}
	switch {
	case len(nullable) == 0 && len(deferrable) > 0:
		p.fail("key", fix, "The %s is kept unique only by %s, which is DEFERRABLE. When two rows swap it, the records "+
			"would delete one of them. Add an index that is checked at once, or choose no key.", subject, deferrable[0].Name)
	case p.spec.Topics.Compact:
		p.fail("key", fix, "%s A compacted topic would keep only one of the rows that share a key.", problem)
	default:
		p.warn("key", fix, "%s Rows that share a key would replace each other for a consumer.", problem)
	}
}

func setNotNullSQL(table connectors.TableName, columns []string) string {
	var sql strings.Builder
	for _, column := range columns {
		fmt.Fprintf(&sql, "ALTER TABLE %s ALTER %s SET NOT NULL;", table.SQL(), connectors.QuoteIdentifier(column))
	}
	return sql.String()
}

package preflight

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/lib/field"
)

// checkChoice fails whatever in a table's entry would be without effect, leak, or make its records unfit to stand for rows.
func (p *preflight) checkChoice(ctx context.Context, t pgdb.TableFacts, choice connectors.Choice) error {
	const name = "columns"
	for _, column := range pgdb.Without(choice.Named(), t.Columns) {
		fix := "Correct its entry in tables."
		if near, ok := field.Nearest(column, t.Columns); ok {
			fix = fmt.Sprintf("Did you mean %q? %s", near, fix)
		}
		p.found.Checks.Fail(name, fix, "%s has no column %q.", t.Name, column)
	}

	key := t.Key()
	if len(choice.Key) > 0 {
		key = choice.Key
		p.checkOwnKey(t, key)
	}
	for _, column := range key {
		if mask := choice.Mask[column]; !choice.Keeps(column) || mask != "" && mask != connectors.Hash {
			p.found.Checks.Fail(name, "Send it, mask it with hash, or choose another key.", "The column %q is in the key of %s, so without it rows could not be told apart.", column, t.Name)
		}
	}
	if key == nil && p.spec.Truncates == connectors.SkipTruncates {
		p.found.Checks.Fail(name, "Give it a primary key, or set truncates to emit.", "%s has no key, so a copy of it can start over only behind a truncate.", t.Name)
	}
	if choice.Where == "" {
		return nil
	}
	return p.checkWhere(ctx, t, choice.Where)
}

func (p *preflight) checkOwnKey(t pgdb.TableFacts, key []string) {
	switch outside := pgdb.Without(pgdb.Intersection(key, t.Columns), t.Logged()); {
	case len(pgdb.Intersection(key, t.Generated)) > 0:
		p.found.Checks.Fail("key", "Choose ordinary columns.", "The key chosen for %s has a generated column, which PostgreSQL does not send.", t.Name)
	case len(outside) > 0:
		p.found.Checks.Fail("key", t.LogMore(), "The key chosen for %s has %s, outside its replica identity, so its deletes would have no key.", t.Name, pgdb.JoinNames(outside))
	default:
		p.checkKeyIsUnique(t, key)
	}
}

// checkKeyIsUnique allows a key that rows can share, as one that only groups them in partitions, unless that loses a row which the table has.
func (p *preflight) checkKeyIsUnique(t pgdb.TableFacts, key []string) {
	within := slices.DeleteFunc(slices.Clone(t.Uniques), func(index pgdb.UniqueIndex) bool { return len(pgdb.Without(index.Columns, key)) > 0 })
	immediate := slices.DeleteFunc(slices.Clone(within), func(index pgdb.UniqueIndex) bool { return index.Deferrable })
	if slices.ContainsFunc(immediate, func(index pgdb.UniqueIndex) bool { return len(index.Nullable) == 0 }) {
		return
	}
	fix := fmt.Sprintf("CREATE UNIQUE INDEX ON %s (%s);", t.Name.SQL(), pgdb.QuoteNames(key))
	problem := fmt.Sprintf("Nothing keeps the key (%s) of %s unique.", pgdb.JoinNames(key), t.Name)
	if len(immediate) > 0 {
		fix = ""
		for _, column := range immediate[0].Nullable {
			fix += fmt.Sprintf("ALTER TABLE %s ALTER %s SET NOT NULL;", t.Name.SQL(), connectors.QuoteIdentifier(column))
		}
		problem = fmt.Sprintf("The key (%s) of %s is not unique where %s is null.", pgdb.JoinNames(key), t.Name, pgdb.JoinNames(immediate[0].Nullable))
	}
	switch {
	case len(immediate) == 0 && len(within) > 0:
		p.found.Checks.Fail("key", fix, "The key (%s) of %s is kept unique only by %s, which is DEFERRABLE. When two rows swap it, the records would delete one of them. "+
			"Add an index that is checked at once, or choose no key.", pgdb.JoinNames(key), t.Name, within[0].Name)
	case p.spec.Topics.Compact:
		p.found.Checks.Fail("key", fix, "%s A compacted topic would keep only one of the rows that share a key.", problem)
	default:
		p.found.Checks.Warn("key", fix, "%s Rows that share a key would replace each other for a consumer.", problem)
	}
}

func (p *preflight) checkWhere(ctx context.Context, t pgdb.TableFacts, where string) error {
	switch {
	case p.version < 15:
		p.found.Checks.Fail("where", "Remove it, or upgrade the server.", "A row filter, as on %s, needs PostgreSQL 15 or later.", t.Name)
		return nil
	case p.spec.Source.Publication != "" || !t.Owned:
		return p.checkFilterForOwner(ctx, t, where)
	}
	tx, err := p.conn.BeginTx(ctx, pgx.TxOptions{AccessMode: pgx.ReadWrite})
	if err != nil {
		return err
	}
	parsed, err := pgdb.TryFilter(ctx, tx, t.Table, where)
	if pgdb.IsLockConflict(err) {
		p.found.Checks.Fail("where", "Check again once that has ended.", "The row filter of %s cannot be tried: another session, such as a VACUUM, holds a lock on the table.", t.Name)
		err = nil
	} else if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		p.found.Checks.Fail("where", "Use only the table's columns and built-in immutable functions.", "The source refuses the row filter of %s: %.300s. %.300s", t.Name, refusal.Message, refusal.Detail)
		err = nil
	}
	t.CheckFilter(&p.found.Checks, parsed)
	return errors.Join(err, tx.Rollback(ctx))
}

// guardedTable is one of which the spec hides something.
type guardedTable struct {
	pgdb.TableFacts
	choice connectors.Choice
}

// checkKeepsHiding fails a table that only a wildcard selects, if it would show what has so far been
// hidden: of itself under another name, or of a table that it looks like, such as the one that it was a partition of.
func (p *preflight) checkKeepsHiding(t pgdb.TableFacts, entry connectors.TableEntry) {
	route, routed := source.SelectedTable{OID: t.OID, Name: t.Name}.RouteIn(p.options.Routes)
	if pattern, _ := connectors.ParsePattern(entry.Name); pattern.IsWildcard() {
		const fix = "List it by name, with what is to be hidden of it, if anything."
		if routed && route.Choice.HidesMoreThan(entry.Choice) && slices.ContainsFunc(p.spec.Tables, func(e connectors.TableEntry) bool { return e.Equal(route.Choice) }) {
			p.found.Checks.Fail("tables", fix, "Part of %s has so far been hidden, and now only %s selects it.", t.Name, entry.Name)
		}
		if i := slices.IndexFunc(p.guarded, func(g guardedTable) bool { return g.isShownBy(t, entry.Choice) }); i >= 0 && !routed {
			p.found.Checks.Fail("tables", fix, "%s has the columns of %s, of which the spec hides a part, and only %s selects it.", t.Name, p.guarded[i].Name, entry.Name)
		}
	}
	if len(p.options.Routes) > 0 && entry.HidesMoreThan(connectors.Choice{}) {
		p.guarded = append(p.guarded, guardedTable{t, entry.Choice})
	}
}

// isShownBy reports whether another table has most of g's columns, and a choice that lets more of them through.
func (g guardedTable) isShownBy(other pgdb.TableFacts, choice connectors.Choice) bool {
	shared := pgdb.Intersection(g.Columns, other.Columns)
	return 2*len(shared) > len(g.Columns) && (g.choice.Where != "" && g.choice.Where != choice.Where || slices.ContainsFunc(shared, func(column string) bool {
		return (!g.choice.Keeps(column) || g.choice.Mask[column] != "") && choice.Keeps(column) && choice.Mask[column] == ""
	}))
}

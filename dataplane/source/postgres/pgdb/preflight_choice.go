package pgdb

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/lib/field"
)

// checkChoice fails whatever in a table's entry would be without effect, leak, or make its records unfit to stand for rows.
func (p *preflight) checkChoice(ctx context.Context, t TableFacts, choice connectors.Choice) error {
	const name = "columns"
	for _, column := range Without(choice.Named(), t.Columns) {
		fix := "Correct its entry in tables."
		if near, ok := field.Nearest(column, t.Columns); ok {
			fix = fmt.Sprintf("Did you mean %q? %s", near, fix)
		}
		p.checks.Fail(name, fix, "%s has no column %q.", t.Name, column)
	}

	key := t.Key()
	if len(choice.Key) > 0 {
		key = choice.Key
		p.checkOwnKey(t, key)
	}
	for _, column := range key {
		if mask := choice.Mask[column]; !choice.Keeps(column) || mask != "" && mask != connectors.Hash {
			p.checks.Fail(name, "Send it, mask it with hash, or choose another key.", "The column %q is in the key of %s, so without it rows could not be told apart.", column, t.Name)
		}
	}
	if key == nil && p.spec.Truncates == connectors.SkipTruncates {
		p.checks.Fail(name, "Give it a primary key, or set truncates to emit.", "%s has no key, so a copy of it can start over only behind a truncate.", t.Name)
	}
	if choice.Where == "" {
		return nil
	}
	return p.checkWhere(ctx, t, choice.Where)
}

func (p *preflight) checkOwnKey(t TableFacts, key []string) {
	switch outside := Without(Intersection(key, t.Columns), t.Logged()); {
	case len(Intersection(key, t.Generated)) > 0:
		p.checks.Fail("key", "Choose ordinary columns.", "The key chosen for %s has a generated column, which PostgreSQL does not send.", t.Name)
	case len(outside) > 0:
		p.checks.Fail("key", t.LogMore(), "The key chosen for %s has %s, outside its replica identity, so its deletes would have no key.", t.Name, JoinNames(outside))
	default:
		p.checkKeyIsUnique(t, key)
	}
}

// checkKeyIsUnique allows a key that rows can share, as one that only groups them in partitions, unless that loses a row which the table has.
func (p *preflight) checkKeyIsUnique(t TableFacts, key []string) {
	within := slices.DeleteFunc(slices.Clone(t.Uniques), func(index UniqueIndex) bool { return len(Without(index.Columns, key)) > 0 })
	immediate := slices.DeleteFunc(slices.Clone(within), func(index UniqueIndex) bool { return index.Deferrable })
	if slices.ContainsFunc(immediate, func(index UniqueIndex) bool { return len(index.Nullable) == 0 }) {
		return
	}
	fix := fmt.Sprintf("CREATE UNIQUE INDEX ON %s (%s);", t.Name.SQL(), QuoteNames(key))
	problem := fmt.Sprintf("Nothing keeps the key (%s) of %s unique.", JoinNames(key), t.Name)
	if len(immediate) > 0 {
		fix = ""
		for _, column := range immediate[0].Nullable {
			fix += fmt.Sprintf("ALTER TABLE %s ALTER %s SET NOT NULL;", t.Name.SQL(), connectors.QuoteIdentifier(column))
		}
		problem = fmt.Sprintf("The key (%s) of %s is not unique where %s is null.", JoinNames(key), t.Name, JoinNames(immediate[0].Nullable))
	}
	switch {
	case len(immediate) == 0 && len(within) > 0:
		p.checks.Fail("key", fix, "The key (%s) of %s is kept unique only by %s, which is DEFERRABLE. When two rows swap it, the records would delete one of them. "+
			"Add an index that is checked at once, or choose no key.", JoinNames(key), t.Name, within[0].Name)
	case p.spec.Topics.Compact:
		p.checks.Fail("key", fix, "%s A compacted topic would keep only one of the rows that share a key.", problem)
	default:
		p.checks.Warn("key", fix, "%s Rows that share a key would replace each other for a consumer.", problem)
	}
}

func (p *preflight) checkWhere(ctx context.Context, t TableFacts, where string) error {
	switch {
	case p.version < 15:
		p.checks.Fail("where", "Remove it, or upgrade the server.", "A row filter, as on %s, needs PostgreSQL 15 or later.", t.Name)
		return nil
	case p.spec.Source.Publication != "" || !t.Owned:
		return p.checkFilterForOwner(ctx, t, where)
	}
	tx, err := p.conn.BeginTx(ctx, pgx.TxOptions{AccessMode: pgx.ReadWrite})
	if err != nil {
		return err
	}
	parsed, err := TryFilter(ctx, tx, t.Table, where)
	if IsLockConflict(err) {
		p.checks.Fail("where", "Check again once that has ended.", "The row filter of %s cannot be tried: another session, such as a VACUUM, holds a lock on the table.", t.Name)
		err = nil
	} else if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		p.checks.Fail("where", "Use only the table's columns and built-in immutable functions.", "The source refuses the row filter of %s: %.300s. %.300s", t.Name, refusal.Message, refusal.Detail)
		err = nil
	}
	t.CheckFilter(&p.checks, parsed)
	return errors.Join(err, tx.Rollback(ctx))
}

// guardedTable is one of which the spec hides something.
type guardedTable struct {
	TableFacts
	choice connectors.Choice
}

// checkKeepsHiding fails a table that only a wildcard selects, if it would show what has so far been
// hidden: of itself under another name, or of a table that it looks like, such as the one that it was a partition of.
func (p *preflight) checkKeepsHiding(t TableFacts, entry connectors.TableEntry) {
	route, routed := routeOf(p.Routes, t.Table)
	if pattern, _ := connectors.ParsePattern(entry.Name); pattern.IsWildcard() {
		const fix = "List it by name, with what is to be hidden of it, if anything."
		if routed && route.Choice.HidesMoreThan(entry.Choice) && slices.ContainsFunc(p.spec.Tables, func(e connectors.TableEntry) bool { return e.Equal(route.Choice) }) {
			p.checks.Fail("tables", fix, "Part of %s has so far been hidden, and now only %s selects it.", t.Name, entry.Name)
		}
		if i := slices.IndexFunc(p.guarded, func(g guardedTable) bool { return g.isShownBy(t, entry.Choice) }); i >= 0 && !routed {
			p.checks.Fail("tables", fix, "%s has the columns of %s, of which the spec hides a part, and only %s selects it.", t.Name, p.guarded[i].Name, entry.Name)
		}
	}
	if len(p.Routes) > 0 && entry.HidesMoreThan(connectors.Choice{}) {
		p.guarded = append(p.guarded, guardedTable{t, entry.Choice})
	}
}

// isShownBy reports whether another table has most of g's columns, and a choice that lets more of them through.
func (g guardedTable) isShownBy(other TableFacts, choice connectors.Choice) bool {
	shared := Intersection(g.Columns, other.Columns)
	return 2*len(shared) > len(g.Columns) && (g.choice.Where != "" && g.choice.Where != choice.Where || slices.ContainsFunc(shared, func(column string) bool {
		return (!g.choice.Keeps(column) || g.choice.Mask[column] != "") && choice.Keeps(column) && choice.Mask[column] == ""
	}))
}

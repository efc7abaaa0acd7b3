package preflight

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/match"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
)

// publicationScope is how much a publication sends.
type publicationScope struct {
	allTables, allOperations bool
	// narrowed has an entry for every published table, which is true if it has a row filter or a column list.
	narrowed map[connectors.TableID]bool
}

// readScope returns pgx.ErrNoRows if there is no such publication.
func (p *preflight) readScope(ctx context.Context, publication string) (publicationScope, error) {
	scope := publicationScope{narrowed: map[connectors.TableID]bool{}}
	const optionsQuery = `SELECT puballtables, pubinsert AND pubupdate AND pubdelete AND (pubtruncate OR $2)
		FROM pg_publication WHERE pubname = $1`
	skipsTruncates := p.Spec.Truncates == connectors.SkipTruncates
	err := p.conn.QueryRow(ctx, optionsQuery, publication, skipsTruncates).Scan(&scope.allTables, &scope.allOperations)
	if err != nil {
		return publicationScope{}, fmt.Errorf("read publication options: %w", err)
	}
	if scope.allTables {
		return scope, nil
	}
	// The row is read as JSON, because PostgreSQL 14 has neither row filters nor column lists.
	rows, _ := p.conn.Query(ctx, `
		SELECT t.relid, coalesce(to_jsonb(r)->>'prqual', to_jsonb(r)->>'prattrs') IS NOT NULL
		FROM pg_publication p CROSS JOIN pg_get_publication_tables(p.pubname::text) t
			LEFT JOIN pg_publication_rel r ON r.prpubid = p.oid AND r.prrelid = t.relid
		WHERE p.pubname = $1`, publication)
	var oid uint32
	var narrowed bool
	_, err = pgx.ForEachRow(rows, []any{&oid, &narrowed}, func() error {
		scope.narrowed[pgdb.TableID(oid)] = narrowed
		return nil
	})
	if err != nil {
		return publicationScope{}, fmt.Errorf("read published tables: %w", err)
	}
	return scope, nil
}

// omission says what the publication leaves out of a table without partitions, or returns "" if it sends all of it.
// A partition is published either by itself or under a table above it.
func (s publicationScope) omission(leaf match.Relation) string {
	held := s.allTables
	for _, id := range append([]connectors.TableID{leaf.ID}, leaf.Ancestors...) {
		narrowed, found := s.narrowed[id]
		if narrowed {
			return "has a row filter or a column list for"
		}
		held = held || found
	}
	switch {
	case !held:
		return "does not hold"
	case !s.allOperations:
		return "leaves out some kinds of change to"
	default:
		return ""
	}
}

// checkDebeziumPublication fails each table of which Headgate's own publication would send more than Debezium's does.
// It skips the tables that are streamed already, so that a running connector is not stopped.
func (p *preflight) checkDebeziumPublication(
	ctx context.Context, selected []source.SelectedTable, relations []match.Relation,
) error {
	publication := p.Spec.Source.DebeziumPublication
	if publication == "" || p.Spec.Source.Publication != "" {
		return nil
	}
	scope, err := p.readScope(ctx, publication)
	if errors.Is(err, pgx.ErrNoRows) { // Debezium would make one that leaves nothing out.
		return nil
	}
	if err != nil {
		return err
	}
	unchecked := map[connectors.TableID]bool{}
	for _, table := range selected {
		unchecked[table.ID] = !p.IsRouted(table)
	}
	fix := fmt.Sprintf("To send only what it does, name %q in source.publication, or in a config's publication.name. "+
		"To send everything, remove source.debeziumPublication, or give publication.name a name that is not in use.",
		publication)
	if len(p.Options.Routes) > 0 {
		fix = "Leave the table out. To send all of it, publish all of it there, or remove source.debeziumPublication."
	}
	for _, leaf := range leavesOf(relations) {
		omission := scope.omission(leaf)
		for _, id := range append([]connectors.TableID{leaf.ID}, leaf.Ancestors...) {
			if omission != "" && unchecked[id] {
				unchecked[id] = false
				p.Conflicts.Fail(id, fix, "Debezium's publication %q %s %s, so Headgate's own publication would send more.",
					publication, omission, leaf.Name)
			}
		}
	}
	return nil
}

// leavesOf returns the relations that have no partitions.
func leavesOf(relations []match.Relation) []match.Relation {
	hasPartitions := map[connectors.TableID]bool{}
	for _, r := range relations {
		for _, id := range r.Ancestors {
			hasPartitions[id] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(relations), func(r match.Relation) bool { return hasPartitions[r.ID] })
}

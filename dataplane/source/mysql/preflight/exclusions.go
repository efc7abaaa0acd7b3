package preflight

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source/match"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/mydb"
)

// A table that excludeTables names stays excluded under another name. The server cannot tell what a table used to be
// called, so its columns and the time of its creation are remembered. Once its name has gone, or belongs to a table of
// another age, every new table with most of those columns is taken for it. An ALTER TABLE can change the age too.
// Then a similar table is skipped for nothing, with an alert, which is better than to reveal one.

// followExclusions adds to the options' Excluded the tables that may be an excluded one under a new name.
func (p *preflight) followExclusions(ctx context.Context, existing map[connectors.TableID]connectors.TableName) error {
	moved, err := p.movedExclusions(ctx, existing)
	if err != nil || len(moved) == 0 {
		return err
	}
	isRouted := map[connectors.TableName]bool{}
	for _, route := range p.Options.Routes {
		isRouted[route.Table] = true
	}
	candidates := Selected(p.Spec, slices.Collect(maps.Values(existing)))
	candidates = slices.DeleteFunc(candidates, func(name connectors.TableName) bool { return isRouted[name] })
	if err := p.lookUp(ctx, candidates...); err != nil {
		return err
	}
	for _, name := range candidates {
		t := p.tables[name].table
		for _, exclusion := range moved {
			if t != nil && match.HasMostColumns(columnNames(t), exclusion.Columns) {
				exclusion.ID = TableID(name)
				p.Options.Excluded = append(slices.Clip(p.Options.Excluded), exclusion)
			}
		}
	}
	return nil
}

// movedExclusions returns the remembered exclusions whose tables may no longer have the names that they had.
func (p *preflight) movedExclusions(
	ctx context.Context, existing map[connectors.TableID]connectors.TableName,
) (moved []connectors.ExcludedTable, err error) {
	for _, exclusion := range p.Options.Excluded {
		name, exists := existing[exclusion.ID]
		created := ""
		if exists {
			created, err = p.readCreated(ctx, name)
			if err != nil {
				return nil, err
			}
		}
		if !exists || created != exclusion.Created {
			moved = append(moved, exclusion)
		}
	}
	return moved, nil
}

// rememberExclusions completes the findings' Excluded with what a later preflight needs to recognise those tables.
func (p *preflight) rememberExclusions(
	ctx context.Context, existing map[connectors.TableID]connectors.TableName,
) error {
	for i := range p.Found.Excluded {
		exclusion := &p.Found.Excluded[i]
		name := existing[exclusion.ID]
		if err := p.lookUp(ctx, name); err != nil {
			return err
		}
		if t := p.tables[name].table; t != nil {
			exclusion.Columns = columnNames(t)
		}
		created, err := p.readCreated(ctx, name)
		if err != nil {
			return err
		}
		exclusion.Created = created
	}
	// A table that has gone may only be out of the spec's reach for now.
	isExcluded := p.Spec.Syntax().MatchesAny(p.Spec.ExcludeTables)
	for _, earlier := range p.Options.Excluded {
		isSame := func(now connectors.ExcludedTable) bool { return now.Name == earlier.Name }
		if isExcluded(earlier.Name) && !slices.ContainsFunc(p.Found.Excluded, isSame) {
			p.Found.Excluded = append(p.Found.Excluded, earlier)
		}
	}
	return nil
}

func (p *preflight) readCreated(ctx context.Context, table connectors.TableName) (string, error) {
	row, err := p.conn.QueryRow(ctx, "SELECT CREATE_TIME FROM information_schema.TABLES WHERE TABLE_SCHEMA = "+
		mydb.QuoteString(table.Schema)+" AND TABLE_NAME = "+mydb.QuoteString(table.Name))
	if err != nil {
		return "", fmt.Errorf("read time of creation: %w", err)
	}
	return row.Text(0), nil
}

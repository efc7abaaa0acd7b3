package preflight

import (
	"context"
	"regexp"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source/inspection"
	"github.com/headgate-cdc/headgate/dataplane/source/match"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/mydb"
)

// shadowName matches the tables that gh-ost and pt-online-schema-change make while they alter the table t: _t_gho,
// _t_ghc, _t_del, _t_<timestamp>_del, _t_new and _t_old. The second tool adds underscores until a name is free.
var shadowName = regexp.MustCompile(`(?s)^_.+_(gho|ghc|del|new|old)$`)

func isShadow(table connectors.TableName) bool { return shadowName.MatchString(table.Name) }

// Selected returns those of some existing tables that a valid spec selects, in the same order. It goes only by their
// names and does no I/O, so Run may still skip or fail any of them. The spec's signalTable does not count.
func Selected(spec connectors.Spec, tables []connectors.TableName) []connectors.TableName {
	names, wildcards := splitEntries(spec)
	isNamed := map[connectors.TableName]bool{}
	for _, name := range names {
		isNamed[name] = true
	}
	matches := spec.Syntax().MatchesAny(wildcards)
	isExcluded := spec.Syntax().MatchesAny(spec.ExcludeTables)
	var selected []connectors.TableName
	for _, table := range tables {
		if isNamed[table] || matches(table) && !isExcluded(table) && !isShadow(table) {
			selected = append(selected, table)
		}
	}
	return selected
}

// Reveals reports whether a table that had some name would show, under a choice, what the spec hides of that name.
// A shadow table only ever holds the rows of the table that it is to replace.
func Reveals(spec connectors.Spec, formerName connectors.TableName, choice connectors.Choice) bool {
	names, _ := splitEntries(spec)
	isExcluded := spec.Syntax().MatchesAny(spec.ExcludeTables)(formerName) && !slices.Contains(names, formerName)
	return !isShadow(formerName) && (isExcluded || spec.Forbids(formerName, choice))
}

// splitEntries returns the tables that a spec lists by name, and its other entries.
func splitEntries(spec connectors.Spec) (names []connectors.TableName, wildcards []string) {
	syntax := spec.Syntax()
	for _, entry := range spec.Tables {
		pattern, _ := syntax.ParsePattern(entry.Name)
		if name, isExact := pattern.Exact(); isExact {
			names = append(names, name)
		} else {
			wildcards = append(wildcards, entry.Name)
		}
	}
	return names, wildcards
}

func relationOf(name connectors.TableName, isTable bool) match.Relation {
	return match.Relation{ID: TableID(name), Name: name, IsTable: isTable, IsShadow: isShadow(name)}
}

// TableID returns the id of a table, which is known only by its name.
func TableID(name connectors.TableName) connectors.TableID { return connectors.TableID(name.String()) }

// listRelations returns the tables and views that a spec's entries could name, outside the server's own databases.
func (p *preflight) listRelations(ctx context.Context) ([]match.Relation, error) {
	listed, err := mydb.ListRelations(ctx, p.conn)
	if err != nil {
		return nil, err
	}
	if len(listed) > inspection.MaxRelations {
		return nil, inspection.TooManyRelations()
	}
	relations := make([]match.Relation, len(listed))
	for i, r := range listed {
		relations[i] = relationOf(r.Name, r.IsTable)
	}
	return relations, nil
}

// withUnreadable adds the tables that the spec names and that the user has no right to. The catalog does not list
// those, and they are to fail for the missing right, not as misspelt.
func (p *preflight) withUnreadable(ctx context.Context, relations []match.Relation) ([]match.Relation, error) {
	names, _ := splitEntries(p.Spec)
	if signals, wanted := p.SignalTableName(); wanted {
		names = append(names, signals)
	}
	listed := namesByID(relations)
	for _, name := range names {
		if _, isListed := listed[TableID(name)]; isListed {
			continue
		}
		if err := p.lookUp(ctx, name); err != nil {
			return nil, err
		}
		if p.tables[name].isDenied {
			relations = append(relations, relationOf(name, true))
			listed[TableID(name)] = name
		}
	}
	return relations, nil
}

func namesByID(relations []match.Relation) map[connectors.TableID]connectors.TableName {
	names := make(map[connectors.TableID]connectors.TableName, len(relations))
	for _, r := range relations {
		names[r.ID] = r.Name
	}
	return names
}

package inspection

import (
	"context"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/match"
)

// MaxRelations bounds what a server can make a preflight hold.
const MaxRelations = 500_000

// TooManyRelations returns the error for a catalog that exceeds MaxRelations.
func TooManyRelations() error {
	return connectors.Block("The database has more than %d tables and views.", MaxRelations)
}

// TableChecker makes the checks of tables that depend on the kind of database.
type TableChecker interface {
	Dialect
	// CheckSelected checks some tables, and returns those that still exist. It reports their Conflicts, and
	// also checks signalTable unless that is empty.
	CheckSelected(
		ctx context.Context, tables []source.SelectedTable, signalTable connectors.TableID,
	) ([]source.SelectedTable, error)
	// Unfit returns the failed checks of those tables that a wildcard should pass over. It adds nothing to the findings.
	Unfit(ctx context.Context, tables []source.SelectedTable) (map[connectors.TableID]connectors.Checks, error)
}

// Dialect words the fixes that need a database's own SQL.
type Dialect interface {
	CreateSignalTable(table connectors.TableName) string
	CreateUniqueIndex(table connectors.TableName, columns []string) string
	SetNotNull(table connectors.TableName, columns []string) string
}

// Select returns the tables of a catalog that the spec selects.
func (in *Inspection) Select(ctx context.Context, relations []match.Relation) ([]source.SelectedTable, error) {
	in.Conflicts = match.Conflicts{}
	matcher := match.Matcher{
		Spec: in.Spec, Options: in.Options, Relations: relations, Found: &in.Found, Conflicts: in.Conflicts,
	}
	return matcher.Tables(ctx)
}

// CheckTables checks the tables that Select has returned, and sets the findings' Tables and SignalTable.
// checked is false if there were too many to look at. Otherwise the caller ends with ConcludeTables.
//
// The tables of a new connector are checked together, as are those that an existing connector already streams.
// A table that is added to an existing connector is checked by itself, so that a problem with it keeps out no other.
func (in *Inspection) CheckTables(
	ctx context.Context, checker TableChecker, selected []source.SelectedTable, relations []match.Relation,
) (checked bool, err error) {
	together, added, err := in.divideTables(ctx, checker, selected)
	if err != nil {
		return false, err
	}
	added, fits := in.checkTableCount(len(together), added)
	if !fits {
		return false, nil
	}
	in.findSignalTable(checker, relations)
	in.Found.Tables, err = checker.CheckSelected(ctx, together, in.Found.SignalTable)
	if err != nil {
		return false, err
	}
	for _, table := range added {
		if err := in.checkAddedTable(ctx, checker, table); err != nil {
			return false, err
		}
	}
	return true, nil
}

// ConcludeTables gives the verdict on the selection as a whole.
func (in *Inspection) ConcludeTables() {
	if len(in.Found.Tables) == 0 && len(in.Found.Skipped) > 0 {
		in.Fail("tables", "", "None of the tables can be captured. %s", in.Found.Skipped[0].Reason)
	}
	in.Pass("tables", "The spec selects %d of the database's tables.", len(in.Found.Tables))
}

// divideTables returns the tables that are checked together, and those that are added to an existing connector.
func (in *Inspection) divideTables(
	ctx context.Context, checker TableChecker, selected []source.SelectedTable,
) (together, added []source.SelectedTable, err error) {
	if len(in.Options.Routes) == 0 {
		together, err = in.withoutUnfit(ctx, checker, selected)
		return together, nil, err
	}
	for _, table := range selected {
		if in.IsRouted(table) {
			together = append(together, table)
		} else {
			added = append(added, table)
		}
	}
	return together, added, nil
}

// withoutUnfit skips the unfit tables of a new connector that only a wildcard selects.
// If that would leave none, it skips none, so that each fails with its fix.
func (in *Inspection) withoutUnfit(
	ctx context.Context, checker TableChecker, tables []source.SelectedTable,
) ([]source.SelectedTable, error) {
	syntax := in.Spec.Syntax()
	isNamed := func(table source.SelectedTable) bool { return !table.ByWildcard(syntax) }
	failures, err := checker.Unfit(ctx, slices.DeleteFunc(slices.Clone(tables), isNamed))
	if err != nil {
		return nil, err
	}
	if len(failures) == len(tables) {
		return tables, nil
	}
	var kept []source.SelectedTable
	for _, table := range tables {
		if failed := failures[table.ID]; failed != nil {
			in.Found.Skip(table.Name, failed)
		} else {
			kept = append(kept, table)
		}
	}
	return kept, nil
}

// checkTableCount fails a spec that selects too many tables. If only the database has changed, and not the spec,
// it instead leaves out the added tables that do not fit, and returns the others.
func (in *Inspection) checkTableCount(
	present int, added []source.SelectedTable,
) (kept []source.SelectedTable, ok bool) {
	total := present + len(added)
	if total <= connectors.MaxTables {
		return added, true
	}
	var excess connectors.Checks
	excess.Fail("tables", "Share the tables among several connectors.",
		"The spec selects %d tables; a connector takes %d.", total, connectors.MaxTables)
	if !in.Options.OnlyDiscovers() {
		in.Found.Checks = append(in.Found.Checks, excess...)
		return nil, false
	}
	room := max(connectors.MaxTables-present, 0)
	firstLeftOut := connectors.SkippedTable{Table: added[room].Name.String(), Reason: excess.String()}
	in.Found.Skipped = append(in.Found.Skipped, firstLeftOut)
	return added[:room], true
}

// checkAddedTable checks a table by itself. One that fails is skipped, unless the spec names it and the run is strict.
func (in *Inspection) checkAddedTable(ctx context.Context, checker TableChecker, table source.SelectedTable) error {
	var existing []source.SelectedTable
	var err error
	results := in.Separately(func() {
		existing, err = checker.CheckSelected(ctx, []source.SelectedTable{table}, "")
		if len(existing) > 0 {
			in.CheckCompactable(table.Name, existing[0].Keyed)
		}
	})
	results = slices.DeleteFunc(results, func(check connectors.Check) bool { return check.Status == connectors.Pass })
	maySkip := table.ByWildcard(in.Spec.Syntax()) || !in.Options.Strict
	if failed := results.Failed(); len(failed) > 0 && maySkip {
		in.Found.Skip(table.Name, failed)
		return err
	}
	in.Found.Checks = append(in.Found.Checks, results...)
	in.Found.Tables = append(in.Found.Tables, existing...)
	return err
}

// CheckCompactable fails a table whose records have no key, if its topic is to be compacted.
func (in *Inspection) CheckCompactable(table connectors.TableName, keyed bool) {
	if !keyed && in.Spec.Topics.Compact {
		in.Fail("topics", "Give it a primary key.", "%s has no key, which a compacted topic needs.", table)
	}
}

// SignalTableName returns the spec's signal table, if it has one.
func (in *Inspection) SignalTableName() (connectors.TableName, bool) {
	// The spec is valid, so only an empty name fails to parse, and gives a pattern that is not exact.
	pattern, _ := in.Spec.Syntax().ParsePattern(in.Spec.SignalTable)
	return pattern.Exact()
}

// findSignalTable sets the findings' SignalTable, if the spec names one.
func (in *Inspection) findSignalTable(dialect Dialect, relations []match.Relation) {
	name, wanted := in.SignalTableName()
	if !wanted {
		return
	}
	i := slices.IndexFunc(relations, func(r match.Relation) bool { return r.Name == name && r.HasChanges() })
	if i < 0 {
		in.Fail("signalTable", dialect.CreateSignalTable(name), "There is no ordinary table %s for signals.", name)
		return
	}
	in.Found.SignalTable = relations[i].ID
}

// CheckSignalTable checks the table that signals are read from. entry is zero unless the table is also captured.
func (in *Inspection) CheckSignalTable(t Table, entry connectors.TableEntry) {
	if len(t.Columns) < 3 || entry.Where != "" {
		in.Fail("signalTable", "Give it the columns id, type and data, in that order, and no row filter.",
			"%s cannot serve as a signal table.", t.Name)
	}
}

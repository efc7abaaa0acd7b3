package preflight

import (
	"context"
	"slices"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/column"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/filter"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/mydb"
)

// checkTables finds the tables that the spec selects, and checks them.
func (p *preflight) checkTables(ctx context.Context) error {
	relations, err := p.listRelations(ctx)
	if err != nil {
		return err
	}
	existing := namesByID(relations)
	p.GuardRemembered(func(name connectors.TableName) bool { return existing[TableID(name)] == name })
	if err := p.followExclusions(ctx, existing); err != nil {
		return err
	}
	relations, err = p.withUnreadable(ctx, relations)
	if err != nil {
		return err
	}
	selected, err := p.Select(ctx, relations)
	if err != nil {
		return err
	}
	if err := p.checkWildcardsSeeAll(ctx, selected); err != nil {
		return err
	}
	if len(selected) == 0 {
		return nil
	}
	if err := p.rememberExclusions(ctx, existing); err != nil {
		return err
	}
	// It is quicker to look at them all at once than at each added table by itself.
	if err := p.lookUp(ctx, namesOf(selected[:min(len(selected), connectors.MaxTables)])...); err != nil {
		return err
	}
	checked, err := p.CheckTables(ctx, p, selected, relations)
	if err != nil || !checked {
		return err
	}
	p.ConcludeTables()
	p.Pass("rights", "The user has the rights that it needs.")
	p.Pass(cascadesCheck, "No foreign key changes rows unnoticed.")
	return nil
}

// Unfit implements inspection.TableChecker. A table is unfit if it cannot be read or lacks a key that its topic needs.
func (p *preflight) Unfit(
	ctx context.Context, tables []source.SelectedTable,
) (map[connectors.TableID]connectors.Checks, error) {
	failures := map[connectors.TableID]connectors.Checks{}
	if len(tables) > 2*connectors.MaxTables { // The time would run out before their number is refused.
		return failures, nil
	}
	if err := p.lookUp(ctx, namesOf(tables)...); err != nil {
		return nil, err
	}
	for _, table := range tables {
		t := p.tables[table.Name].table
		if t == nil {
			continue
		}
		checks := p.Separately(func() {
			p.checkObstacle(t)
			p.CheckCompactable(t.Name, inspected(t).IsKeyedUnder(table.Entry.Choice))
		})
		if len(checks) > 0 {
			failures[table.ID] = checks
		}
	}
	return failures, nil
}

// CheckSelected implements inspection.TableChecker.
func (p *preflight) CheckSelected(
	ctx context.Context, tables []source.SelectedTable, signalTable connectors.TableID,
) ([]source.SelectedTable, error) {
	if err := p.lookUp(ctx, namesOf(tables)...); err != nil {
		return nil, err
	}
	var existing []source.SelectedTable
	for _, table := range tables {
		p.Found.Checks = append(p.Found.Checks, p.Conflicts[table.ID]...)
		t := p.checkReadable(table.Name)
		if t == nil {
			continue
		}
		if err := p.checkCaptured(ctx, t, table); err != nil {
			return nil, err
		}
		table.Keyed = inspected(t).IsKeyedUnder(table.Entry.Choice)
		table.Columns = map[string]int16{}
		for _, name := range columnNames(t) {
			table.Columns[name] = 0 // The server gives a column no lasting number.
		}
		existing = append(existing, table)
	}
	if signalTable == "" {
		return existing, nil
	}
	return existing, p.checkSignals(ctx, tables)
}

// checkReadable makes the checks that hold for any table whose changes are read from the binlog.
// It returns nil if the table has gone, or the user may not read it.
func (p *preflight) checkReadable(name connectors.TableName) *mydb.Table {
	found := p.tables[name]
	p.checkLogged(name)
	if found.isDenied {
		p.failUnreadable(name)
	}
	if found.table != nil {
		p.checkObstacle(found.table)
	}
	return found.table
}

const removeFilters = "Remove binlog-do-db and binlog-ignore-db from the server's options, and restart the server."

func (p *preflight) checkLogged(table connectors.TableName) {
	if p.log.Logs(table.Schema) {
		isFiltered := len(p.log.OnlyDatabases)+len(p.log.IgnoredDatabases) > 0
		if isFiltered && !p.Found.Checks.Has("binlog_filter") {
			p.Warn("binlog_filter", removeFilters, "The server logs no TRUNCATE or ALTER TABLE of a session whose "+
				"default database its filters leave out. Only a verification would find what such a statement has changed.")
		}
		return
	}
	p.Fail("binlog_filter", removeFilters, "The server leaves the changes of %s out of its binlog.", table)
}

func (p *preflight) checkObstacle(t *mydb.Table) {
	if reason, fix := t.Obstacle(); reason != "" {
		p.Fail("tables", fix, "%s", reason)
	}
}

func (p *preflight) checkCaptured(ctx context.Context, t *mydb.Table, table source.SelectedTable) error {
	p.warnIfKeyless(t, table.Entry.Choice)
	p.CheckKeepsHiding(inspected(t), table.Entry)
	// The stream follows a rule through its column's renames, while the saved spec may still have the old name.
	rulesAreInForce := p.Options.OnlyDiscovers() && p.IsRouted(table)
	if !rulesAreInForce {
		p.checkChoice(t, table.Entry.Choice)
	}
	return p.checkCascades(ctx, t)
}

func (p *preflight) warnIfKeyless(t *mydb.Table, choice connectors.Choice) {
	if !inspected(t).IsKeyedUnder(choice) {
		p.WarnOfNoKey("key", "ALTER TABLE "+mydb.QuoteTable(t.Name)+" ADD PRIMARY KEY (<columns>);", t.Name)
	}
}

// checkChoice fails whatever in a table's entry would have no effect, or keep its records from identifying its rows.
func (p *preflight) checkChoice(t *mydb.Table, choice connectors.Choice) {
	table := inspected(t)
	p.CheckColumnsExist(table, choice)
	if len(choice.Key) > 0 {
		p.CheckKeyIsUnique(p, table, choice.Key)
	}
	p.CheckKey(table, choice)
	if choice.Where == "" {
		return
	}
	if _, err := bindFilter(t, choice.Where); err != nil {
		p.Fail("where", "Correct where in its entry in tables.", "The row filter of %s cannot be used: %s.", t.Name, err)
	}
}

func bindFilter(t *mydb.Table, where string) (*filter.Bound, error) {
	parsed, err := filter.Parse(where)
	if err != nil {
		return nil, err
	}
	return parsed.Bind(t.Columns, func(name string) int {
		return slices.IndexFunc(t.Columns, func(c column.Column) bool { return strings.EqualFold(c.Name, name) })
	})
}

// checkSignals checks the spec's signal table, which may be among the captured ones.
func (p *preflight) checkSignals(ctx context.Context, captured []source.SelectedTable) error {
	name, _ := p.SignalTableName()
	if err := p.lookUp(ctx, name); err != nil {
		return err
	}
	var entry connectors.TableEntry
	if i := slices.Index(namesOf(captured), name); i >= 0 {
		entry = captured[i].Entry
	} else {
		p.checkReadable(name)
	}
	if t := p.tables[name].table; t != nil {
		p.CheckSignalTable(inspected(t), entry)
	}
	return nil
}

package preflight

import (
	"context"
	"fmt"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/match"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
)

// checkTables finds the tables that the spec selects, and checks them.
//
// The tables of a new connector are checked together, as are those that an existing connector already streams.
// A table that is added to an existing connector is checked by itself, so that a problem with it keeps out no other.
func (p *preflight) checkTables(ctx context.Context) error {
	relations, err := p.listRelations(ctx)
	if err != nil {
		return err
	}
	matcher := match.Matcher{
		Spec: p.spec, Options: p.options, Relations: relations, Found: &p.found, Conflicts: p.conflicts,
	}
	selected, err := matcher.Tables(ctx)
	if err != nil {
		return err
	}
	if len(selected) == 0 {
		return nil
	}
	if err := p.checkDebeziumPublication(ctx, selected, relations); err != nil {
		return err
	}
	together, added, err := p.divideTables(ctx, selected)
	if err != nil {
		return err
	}
	added, fits := p.checkTableCount(len(together), added)
	if !fits {
		return nil
	}
	p.findSignalTable(relations)
	p.found.Tables, err = p.checkSelected(ctx, together, pgdb.OID(p.found.SignalTable))
	if err != nil {
		return err
	}
	for _, table := range added {
		if err := p.checkAddedTable(ctx, table); err != nil {
			return err
		}
	}
	if err := p.adviseOnLargeValues(ctx, p.found.Tables); err != nil {
		return err
	}
	if len(p.found.Tables) == 0 && len(p.found.Skipped) > 0 {
		p.fail("tables", "", "None of the tables can be captured. %s", p.found.Skipped[0].Reason)
	}
	p.pass("tables", "The spec selects %d of the database's tables.", len(p.found.Tables))
	p.pass("replica_identity", "Every table has a replica identity.")
	p.pass("row_security", "Row security hides no row from the snapshot.")
	p.pass("rights", "The role has the rights that it needs.")
	return nil
}

// divideTables returns the tables that are checked together, and those that are added to an existing connector.
func (p *preflight) divideTables(
	ctx context.Context, selected []source.SelectedTable,
) (together, added []source.SelectedTable, err error) {
	if len(p.options.Routes) == 0 {
		together, err = p.withoutKeyless(ctx, selected)
		return together, nil, err
	}
	for _, table := range selected {
		if p.isRouted(table) {
			together = append(together, table)
		} else {
			added = append(added, table)
		}
	}
	return together, added, nil
}

// checkTableCount fails a spec that selects too many tables. If only the database has changed, and not the spec,
// it instead leaves out the added tables that do not fit, and returns the others.
func (p *preflight) checkTableCount(present int, added []source.SelectedTable) (kept []source.SelectedTable, ok bool) {
	total := present + len(added)
	if total <= connectors.MaxTables {
		return added, true
	}
	var excess connectors.Checks
	excess.Fail("tables", "Share the tables among several connectors.",
		"The spec selects %d tables; a connector takes %d.", total, connectors.MaxTables)
	if !p.options.OnlyDiscovers() {
		p.found.Checks = append(p.found.Checks, excess...)
		return nil, false
	}
	room := max(connectors.MaxTables-present, 0)
	firstLeftOut := connectors.SkippedTable{Table: added[room].Name.String(), Reason: excess.String()}
	p.found.Skipped = append(p.found.Skipped, firstLeftOut)
	return added[:room], true
}

// checkSelected checks some tables, and returns those that still exist. signalTable is an OID, or 0.
func (p *preflight) checkSelected(
	ctx context.Context, tables []source.SelectedTable, signalTable uint32,
) ([]source.SelectedTable, error) {
	entries := map[uint32]connectors.TableEntry{}
	for _, table := range tables {
		entries[pgdb.OID(table.ID)] = table.Entry
	}
	oids := oidsOf(tables)
	if signalTable != 0 && !slices.Contains(oids, signalTable) { // It is published even if it is not captured.
		oids = append(oids, signalTable)
	}
	facts, err := pgdb.ReadFacts(ctx, p.conn, oids)
	if err != nil {
		return nil, err
	}

	var existing []source.SelectedTable
	var captured []pgdb.TableFacts
	for _, table := range facts {
		entry, isCaptured := entries[table.OID]
		table.CheckIdentity(&p.found.Checks, p.version)
		if table.OID == signalTable {
			p.checkSignalTable(table, entry)
		}
		if !isCaptured {
			continue
		}
		if err := p.checkCapturedTable(ctx, table, entry); err != nil {
			return nil, err
		}
		captured = append(captured, table)
		existing = append(existing, source.SelectedTable{
			ID:      pgdb.TableID(table.OID),
			Name:    table.Name,
			Keyed:   hasKey(table, entry),
			Entry:   entry,
			Columns: table.NumberedColumns(),
		})
	}
	reads, err := p.readsOf(ctx, captured, entries)
	if err != nil {
		return nil, err
	}
	p.checkReadRights(reads)
	if p.spec.Source.Publication == "" {
		return existing, p.checkCanPublish(ctx, facts)
	}
	return existing, p.checkOwnersPublication(ctx, facts)
}

func hasKey(t pgdb.TableFacts, entry connectors.TableEntry) bool {
	return t.Key() != nil || len(entry.Key) > 0
}

func (p *preflight) checkCapturedTable(ctx context.Context, t pgdb.TableFacts, entry connectors.TableEntry) error {
	p.found.Checks = append(p.found.Checks, p.conflicts[pgdb.TableID(t.OID)]...)
	p.checkContents(t, entry.Choice)
	p.checkKeepsHiding(t, entry)
	return p.checkChoice(ctx, t, entry.Choice)
}

// checkAddedTable checks a table by itself. One that fails is skipped, unless the spec names it and the run is strict.
func (p *preflight) checkAddedTable(ctx context.Context, table source.SelectedTable) error {
	var existing []source.SelectedTable
	var err error
	results := p.separately(func() {
		existing, err = p.checkSelected(ctx, []source.SelectedTable{table}, 0)
		if len(existing) > 0 {
			p.checkCompactable(table.Name, existing[0].Keyed)
		}
	})
	results = slices.DeleteFunc(results, func(check connectors.Check) bool { return check.Status == connectors.Pass })
	maySkip := table.ByWildcard(p.spec.Syntax()) || !p.options.Strict
	if failed := results.Failed(); len(failed) > 0 && maySkip {
		p.found.Skip(table.Name, failed)
		return err
	}
	p.found.Checks = append(p.found.Checks, results...)
	p.found.Tables = append(p.found.Tables, existing...)
	return err
}

func (p *preflight) checkCompactable(table connectors.TableName, keyed bool) {
	if !keyed && p.spec.Topics.Compact {
		p.fail("topics", "Give it a primary key.", "%s has no key, which a compacted topic needs.", table)
	}
}

// withoutKeyless skips the tables of a new connector that only a wildcard selects, and that lack the key
// or the replica identity which they need. If that would leave none, it skips none, so that each fails with its fix.
func (p *preflight) withoutKeyless(ctx context.Context, tables []source.SelectedTable) ([]source.SelectedTable, error) {
	facts, err := pgdb.ReadFacts(ctx, p.conn, oidsOf(tables))
	if err != nil {
		return nil, err
	}
	byOID := map[uint32]pgdb.TableFacts{}
	for _, t := range facts {
		byOID[t.OID] = t
	}
	failures := map[uint32]connectors.Checks{}
	for _, table := range tables {
		t, exists := byOID[pgdb.OID(table.ID)]
		if !exists || !table.ByWildcard(p.spec.Syntax()) {
			continue
		}
		checks := p.separately(func() {
			t.CheckIdentity(&p.found.Checks, p.version)
			p.checkCompactable(t.Name, hasKey(t, table.Entry))
		})
		if len(checks) > 0 {
			failures[t.OID] = checks
		}
	}
	if len(failures) == len(tables) {
		return tables, nil
	}
	var kept []source.SelectedTable
	for _, table := range tables {
		if failed := failures[pgdb.OID(table.ID)]; failed != nil {
			p.found.Skip(table.Name, failed)
		} else {
			kept = append(kept, table)
		}
	}
	return kept, nil
}

// findSignalTable sets the findings' SignalTable, if the spec names one.
func (p *preflight) findSignalTable(relations []match.Relation) {
	pattern, err := p.spec.Syntax().ParsePattern(p.spec.SignalTable)
	if err != nil { // The spec is valid, so the name is empty.
		return
	}
	name, _ := pattern.Exact()
	i := slices.IndexFunc(relations, func(r match.Relation) bool { return r.Name == name && r.HasChanges() })
	if i < 0 {
		fix := fmt.Sprintf("CREATE TABLE %s (id text PRIMARY KEY, type text NOT NULL, data text);", name.SQL())
		p.fail("signalTable", fix, "There is no ordinary table %s for signals.", name)
		return
	}
	p.found.SignalTable = relations[i].ID
}

func (p *preflight) checkSignalTable(t pgdb.TableFacts, entry connectors.TableEntry) {
	if len(t.Columns) < 3 || entry.Where != "" {
		p.fail("signalTable", "Give it the columns id, type and data, in that order, and no row filter.",
			"%s cannot serve as a signal table.", t.Name)
	}
}

// checkContents finds what would be missing from a table's topic.
func (p *preflight) checkContents(t pgdb.TableFacts, choice connectors.Choice) {
	if t.Key() == nil && t.IdentityColumns() != nil && len(choice.Key) == 0 {
		p.warn("replica_identity", fmt.Sprintf("ALTER TABLE %s ADD PRIMARY KEY (<columns>);", t.Name.SQL()),
			"%s has no key, so its records have none, and its topic has one partition.", t.Name)
	}
	// Unless whole rows are logged, large values are looked up in the table even without a snapshot.
	readsTable := p.takesSnapshots() || t.Identity != pgdb.IdentityFull
	if t.RowSecurity && readsTable {
		p.fail("row_security", fmt.Sprintf("ALTER ROLE %s BYPASSRLS;", p.role),
			"Row security on %s would hide rows from the snapshot.", t.Name)
	}
	for _, partition := range t.UnloggedPartitions {
		p.fail("tables", setLoggedSQL(partition),
			"The partition %s is UNLOGGED, so its changes are not in the WAL.", partition)
	}
	if t.Partitioned && p.spec.OnDropOf(t.Name) == connectors.AskOnDrop && p.spec.OnGap != connectors.Recopy {
		p.warn("tables", "Set its onDrop to delete or keep, or answer each time.",
			"%s is partitioned. PostgreSQL sends nothing when a partition is detached, dropped or truncated, "+
				"and Headgate will ask before it deletes those rows from the topic.", t.Name)
	}
	if t.Inherited {
		p.warn("tables", "List them too, to capture them.",
			"Other tables inherit from %s. Their rows are not part of its topic.", t.Name)
	}
	if len(t.Generated) > 0 {
		p.warn("columns", "", "PostgreSQL does not send the generated columns of %s, so its records lack %s.",
			t.Name, pgdb.JoinNames(t.Generated))
	}
}

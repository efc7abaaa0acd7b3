package preflight

import (
	"context"
	"fmt"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/inspection"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
)

// checkTables finds the tables that the spec selects, and checks them.
func (p *preflight) checkTables(ctx context.Context) error {
	relations, err := p.listRelations(ctx)
	if err != nil {
		return err
	}
	selected, err := p.Select(ctx, relations)
	if err != nil {
		return err
	}
	if len(selected) == 0 {
		return nil
	}
	if err := p.checkDebeziumPublication(ctx, selected, relations); err != nil {
		return err
	}
	checked, err := p.CheckTables(ctx, p, selected, relations)
	if err != nil || !checked {
		return err
	}
	if err := p.adviseOnLargeValues(ctx, p.Found.Tables); err != nil {
		return err
	}
	p.ConcludeTables()
	p.Pass("replica_identity", "Every table has a replica identity.")
	p.Pass("row_security", "Row security hides no row from the snapshot.")
	p.Pass("rights", "The role has the rights that it needs.")
	return nil
}

// inspected returns what the shared checks need of a table.
func inspected(t pgdb.TableFacts) inspection.Table {
	table := inspection.Table{ID: pgdb.TableID(t.OID), Name: t.Name, Columns: t.Columns, Key: t.Key()}
	for _, index := range t.Uniques {
		table.Uniques = append(table.Uniques, inspection.UniqueIndex(index))
	}
	return table
}

// CheckSelected implements inspection.TableChecker.
func (p *preflight) CheckSelected(
	ctx context.Context, tables []source.SelectedTable, signals connectors.TableID,
) ([]source.SelectedTable, error) {
	signalTable := pgdb.OID(signals)
	entries := entriesByOID(tables)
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
		table.CheckIdentity(&p.Found.Checks, p.version)
		if table.OID == signalTable {
			p.CheckSignalTable(inspected(table), entry)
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
			Keyed:   inspected(table).IsKeyedUnder(entry.Choice),
			Entry:   entry,
			Columns: table.NumberedColumns(),
		})
	}
	reads, err := p.readsOf(ctx, captured, entries)
	if err != nil {
		return nil, err
	}
	p.checkReadRights(reads)
	if p.Spec.Source.Publication == "" {
		return existing, p.checkCanPublish(ctx, facts)
	}
	return existing, p.checkOwnersPublication(ctx, facts)
}

func (p *preflight) checkCapturedTable(ctx context.Context, t pgdb.TableFacts, entry connectors.TableEntry) error {
	p.Found.Checks = append(p.Found.Checks, p.Conflicts[pgdb.TableID(t.OID)]...)
	p.checkContents(t, entry.Choice)
	p.CheckKeepsHiding(inspected(t), entry)
	return p.checkChoice(ctx, t, entry.Choice)
}

// Unfit implements inspection.TableChecker. A table is unfit if it lacks the key or the replica identity that it needs.
func (p *preflight) Unfit(
	ctx context.Context, tables []source.SelectedTable,
) (map[connectors.TableID]connectors.Checks, error) {
	facts, err := pgdb.ReadFacts(ctx, p.conn, oidsOf(tables))
	if err != nil {
		return nil, err
	}
	entries := entriesByOID(tables)
	failures := map[connectors.TableID]connectors.Checks{}
	for _, t := range facts {
		checks := p.Separately(func() {
			t.CheckIdentity(&p.Found.Checks, p.version)
			p.CheckCompactable(t.Name, inspected(t).IsKeyedUnder(entries[t.OID].Choice))
		})
		if len(checks) > 0 {
			failures[pgdb.TableID(t.OID)] = checks
		}
	}
	return failures, nil
}

func entriesByOID(tables []source.SelectedTable) map[uint32]connectors.TableEntry {
	entries := map[uint32]connectors.TableEntry{}
	for _, table := range tables {
		entries[pgdb.OID(table.ID)] = table.Entry
	}
	return entries
}

// CreateSignalTable implements inspection.Dialect.
func (*preflight) CreateSignalTable(table connectors.TableName) string {
	return fmt.Sprintf("CREATE TABLE %s (id text PRIMARY KEY, type text NOT NULL, data text);", table.SQL())
}

// checkContents finds what would be missing from a table's topic.
func (p *preflight) checkContents(t pgdb.TableFacts, choice connectors.Choice) {
	if t.Key() == nil && t.IdentityColumns() != nil && len(choice.Key) == 0 {
		p.WarnOfNoKey("replica_identity", fmt.Sprintf("ALTER TABLE %s ADD PRIMARY KEY (<columns>);", t.Name.SQL()), t.Name)
	}
	// Unless whole rows are logged, large values are looked up in the table even without a snapshot.
	readsTable := p.TakesSnapshots() || t.Identity != pgdb.IdentityFull
	if t.RowSecurity && readsTable {
		p.Fail("row_security", fmt.Sprintf("ALTER ROLE %s BYPASSRLS;", p.role),
			"Row security on %s would hide rows from the snapshot.", t.Name)
	}
	for _, partition := range t.UnloggedPartitions {
		p.Fail("tables", setLoggedSQL(partition),
			"The partition %s is UNLOGGED, so its changes are not in the WAL.", partition)
	}
	if t.Partitioned && p.Spec.OnDropOf(t.Name) == connectors.AskOnDrop && p.Spec.OnGap != connectors.Recopy {
		p.Warn("tables", "Set its onDrop to delete or keep, or answer each time.",
			"%s is partitioned. PostgreSQL sends nothing when a partition is detached, dropped or truncated, "+
				"and Headgate will ask before it deletes those rows from the topic.", t.Name)
	}
	if t.Inherited {
		p.Warn("tables", "List them too, to capture them.",
			"Other tables inherit from %s. Their rows are not part of its topic.", t.Name)
	}
	if len(t.Generated) > 0 {
		p.Warn("columns", "", "PostgreSQL does not send the generated columns of %s, so its records lack %s.",
			t.Name, pgdb.JoinNames(t.Generated))
	}
}

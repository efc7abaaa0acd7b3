package preflight

import (
	"context"
	"fmt"
	"slices"

	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/match"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"

	"github.com/headgate-cdc/headgate/connectors"
)

func (p *preflight) checkTables(ctx context.Context) error {
	relations, err := p.listRelations(ctx)
	if err != nil {
		return err
	}
	matcher := match.Matcher{Spec: p.spec, Options: p.options, Relations: relations, Found: &p.found, Conflicts: p.conflicts}
	selected, err := matcher.Tables(ctx)
	if err != nil || len(selected) == 0 {
		return err
	}
	if err := p.checkDebeziumPublication(ctx, selected, relations); err != nil {
		return err
	}
	var newcomers []source.SelectedTable
	if len(p.options.Routes) > 0 {
		newcomers = slices.DeleteFunc(slices.Clone(selected), p.isRouted)
		selected = slices.DeleteFunc(selected, func(table source.SelectedTable) bool { return !p.isRouted(table) })
	}
	if len(p.options.Routes) == 0 {
		if selected, err = p.withoutKeyless(ctx, selected); err != nil {
			return err
		}
	}
	if len(selected)+len(newcomers) > connectors.MaxTables {
		var excess connectors.Checks
		excess.Fail("tables", "Share the tables among several connectors.", "The spec selects %d tables; a connector takes %d.", len(selected)+len(newcomers), connectors.MaxTables)
		if !p.options.OnlyDiscovers() {
			p.found.Checks = append(p.found.Checks, excess...)
			return nil
		}
		room := max(connectors.MaxTables-len(selected), 0)
		p.found.Skipped = append(p.found.Skipped, connectors.SkippedTable{Table: newcomers[room].Name.String(), Reason: excess.String()})
		newcomers = newcomers[:room]
	}
	if p.found.Tables, err = p.checkSelected(ctx, selected, p.selectSignalTable(relations)); err != nil {
		return err
	}
	for _, table := range newcomers {
		if err := p.checkNewcomer(ctx, table); err != nil {
			return err
		}
	}
	if err := p.adviseOnLargeValues(ctx, p.found.Tables); err != nil {
		return err
	}
	if len(p.found.Tables) == 0 && len(p.found.Skipped) > 0 {
		p.found.Checks.Fail("tables", "", "None of the tables can be captured. %s", p.found.Skipped[0].Reason)
	}
	p.found.Checks.Pass("tables", "The spec selects %d of the database's tables.", len(p.found.Tables))
	p.found.Checks.Pass("replica_identity", "Every table has a replica identity.")
	p.found.Checks.Pass("row_security", "Row security hides no row from the copy.")
	p.found.Checks.Pass("rights", "The role has the rights that it needs.")
	return nil
}

// checkSelected returns those of the tables that still exist. signals is the signal table, or 0.
func (p *preflight) checkSelected(ctx context.Context, tables []source.SelectedTable, signals uint32) (existing []source.SelectedTable, err error) {
	entries := map[uint32]connectors.TableEntry{}
	var oids []uint32
	for _, table := range tables {
		oids, entries[table.OID] = append(oids, table.OID), table.Entry
	}
	if _, captured := entries[signals]; signals != 0 && !captured {
		oids = append(oids, signals)
	}
	facts, err := pgdb.ReadFacts(ctx, p.conn, oids)
	if err != nil {
		return nil, err
	}
	var read []pgdb.TableFacts
	for _, table := range facts {
		table.CheckIdentity(&p.found.Checks, p.version)
		if table.OID == signals && (len(table.Columns) < 3 || entries[signals].Where != "") {
			p.found.Checks.Fail("signalTable", "Give it the columns id, type and data, in that order, and no row filter.", "%s cannot serve as a signal table.", table.Name)
		}
		entry, captured := entries[table.OID]
		if !captured {
			continue
		}
		existing, read = append(existing, source.SelectedTable{OID: table.OID, Name: table.Name, Keyed: table.Key() != nil || len(entry.Key) > 0, Entry: entry, Columns: table.NumberedColumns()}), append(read, table)
		p.found.Checks = append(p.found.Checks, p.conflicts[table.OID]...)
		p.checkContents(table, entry.Choice)
		p.checkKeepsHiding(table, entry)
		if err := p.checkChoice(ctx, table, entry.Choice); err != nil {
			return nil, err
		}
	}
	reads, err := p.readsOf(ctx, read, entries)
	if err != nil {
		return nil, err
	}
	p.checkReadRights(reads)
	if p.spec.Source.Publication == "" {
		return existing, p.checkCanPublish(ctx, facts)
	}
	return existing, p.checkPublication(ctx, facts)
}

// checkNewcomer judges a table by itself, so that one that is refused keeps out no other.
func (p *preflight) checkNewcomer(ctx context.Context, table source.SelectedTable) error {
	others := p.found.Checks
	p.found.Checks = nil
	existing, err := p.checkSelected(ctx, []source.SelectedTable{table}, 0)
	if len(existing) > 0 {
		p.checkCompactable(&p.found.Checks, table.Name, existing[0].Keyed)
	}
	own := slices.DeleteFunc(p.found.Checks, func(check connectors.Check) bool { return check.Status == connectors.Pass })
	p.found.Checks = others
	if len(own.Failed()) > 0 && (table.ByWildcard() || !p.options.Strict) {
		p.found.Skip(table.Name, own.Failed())
		return err
	}
	p.found.Checks, p.found.Tables = append(p.found.Checks, own...), append(p.found.Tables, existing...)
	return err
}

func (p *preflight) checkCompactable(checks *connectors.Checks, table connectors.TableName, keyed bool) {
	if !keyed && p.spec.Topics.Compact {
		checks.Fail("topics", "Give it a primary key.", "%s has no key, which a compacted topic needs.", table)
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
		t, exists := byOID[table.OID]
		if !exists || !table.ByWildcard() {
			continue
		}
		var checks connectors.Checks
		t.CheckIdentity(&checks, p.version)
		p.checkCompactable(&checks, t.Name, t.Key() != nil || len(table.Entry.Key) > 0)
		if len(checks) > 0 {
			failures[t.OID] = checks
		}
	}
	if len(failures) == len(tables) {
		return tables, nil
	}
	var kept []source.SelectedTable
	for _, table := range tables {
		if failed := failures[table.OID]; failed != nil {
			p.found.Skip(table.Name, failed)
		} else {
			kept = append(kept, table)
		}
	}
	return kept, nil
}

func (p *preflight) selectSignalTable(relations []match.Relation) uint32 {
	if pattern, err := connectors.ParsePattern(p.spec.SignalTable); err == nil {
		name, _ := pattern.Exact()
		if i := slices.IndexFunc(relations, func(r match.Relation) bool { return r.Name == name && r.HasChanges() }); i >= 0 {
			p.found.SignalTable = relations[i].OID
		} else {
			p.found.Checks.Fail("signalTable", fmt.Sprintf("CREATE TABLE %s (id text PRIMARY KEY, type text NOT NULL, data text);", name.SQL()), "There is no ordinary table %s for signals.", name)
		}
	}
	return p.found.SignalTable
}

// checkContents finds what would be missing from a table's topic.
func (p *preflight) checkContents(t pgdb.TableFacts, choice connectors.Choice) {
	if t.Key() == nil && t.IdentityColumns() != nil && len(choice.Key) == 0 {
		p.found.Checks.Warn("replica_identity", fmt.Sprintf("ALTER TABLE %s ADD PRIMARY KEY (<columns>);", t.Name.SQL()), "%s has no key, so its records have none, and its topic has one partition.", t.Name)
	}
	// Unless whole rows are logged, large values are looked up in the table.
	if t.RowSecurity && (p.spec.Snapshot.Mode != connectors.SnapshotNever || t.Identity != pgdb.IdentityFull) {
		p.found.Checks.Fail("row_security", fmt.Sprintf("ALTER ROLE %s BYPASSRLS;", p.role), "Row security on %s would hide rows from the copy.", t.Name)
	}
	for _, partition := range t.UnloggedPartitions {
		p.found.Checks.Fail("tables", setLogged(partition), "The partition %s is UNLOGGED, so its changes are not in the WAL.", partition)
	}
	if t.Partitioned && p.spec.OnDropOf(t.Name) == connectors.AskOnDrop && p.spec.OnGap != connectors.Recopy {
		p.found.Checks.Warn("tables", "Set its onDrop to delete or keep, or answer each time.",
			"%s is partitioned. PostgreSQL sends nothing when a partition is detached, dropped or truncated, and Headgate will ask before it deletes those rows from the topic.", t.Name)
	}
	if t.Inherited {
		p.found.Checks.Warn("tables", "List them too, to capture them.", "Other tables inherit from %s. Their rows are not part of its topic.", t.Name)
	}
	if len(t.Generated) > 0 {
		p.found.Checks.Warn("columns", "", "PostgreSQL does not send the generated columns of %s, so its records lack %s.", t.Name, pgdb.JoinNames(t.Generated))
	}
}

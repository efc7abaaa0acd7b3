package mysql

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/binlog"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/statement"
)

// parse reads an event that holds SQL.
func (d *delivery) parse(e *binlog.Event) (statement.Statement, error) {
	query, err := binlog.ParseStatement(e.Type, e.Body)
	if err == nil && e.Type == binlog.CompressedQuery {
		defer d.decompressor.Release()
		query.SQL, err = d.decompressor.Inflate(query.SQL)
	}
	if err != nil {
		return statement.Statement{}, err
	}
	return statement.Parse(string(query.SQL), string(query.Database), query.Mode), nil
}

// deliverStatement tells the pipeline what a statement has done to the captured tables.
func (d *delivery) deliverStatement(e *binlog.Event) error {
	s, err := d.parse(e)
	if err != nil {
		return err
	}
	if s.Kind == statement.Write {
		d.doubtWritten(s)
		return nil
	}
	d.connector.hints.noteStatement(s.Tables)
	switch s.Kind {
	case statement.Unknown:
		for _, w := range d.tables.captured {
			d.edit(w.name, func(*source.Table, *tableState) {})
		}
		d.suspectAll("the binlog has a statement that Headgate cannot read")
	case statement.Truncate:
		return d.truncate(s.Tables[0])
	case statement.Create:
		d.replace(s.Tables[0], nil, lost(s.Tables[0], "it was made anew"))
	case statement.Drop:
		for _, name := range s.Tables {
			d.drop(name)
		}
	case statement.DropDatabase:
		for _, w := range d.tables.all {
			if w == d.tables.find(connectors.TableName{Schema: s.Name, Name: w.name.Name}) {
				d.drop(w.name)
			}
		}
	case statement.Rename:
		d.rename(s.Tables)
	case statement.Alter:
		d.alter(s)
	}
	return nil
}

// doubtWritten takes a write that was logged as text. A trigger, a view or a function can take it to any table,
// which the user that Headgate has is not allowed to see.
func (d *delivery) doubtWritten(s statement.Statement) {
	const why = "a session has logged a write as a statement, without binlog_format = ROW"
	// Providers keep their heartbeats in the server's own database.
	isServers := func(name connectors.TableName) bool {
		return name.Schema == "mysql" && strings.Contains(name.Name, "_")
	}
	isWatched := func(name connectors.TableName) bool { return d.tables.find(name) != nil }
	if slices.ContainsFunc(s.Tables, isServers) && !slices.ContainsFunc(s.Tables, isWatched) {
		return
	}
	for _, name := range s.Tables {
		if w := d.tables.find(name); w != nil {
			d.doubt(w, lost(w.name, why))
		}
	}
	for _, w := range d.tables.captured {
		d.doubt(w, suspected(w.name, why))
	}
}

// edit has a table that a statement concerns described again, and so all that its changes can cascade to.
// If the table is captured, change may change its state first.
func (d *delivery) edit(name connectors.TableName, change func(*source.Table, *tableState)) {
	w := d.tables.find(name)
	if w == nil {
		return
	}
	if w.isCaptured {
		table := d.consumer.Checkpoint.Table(w.id)
		state := tableStateOf(table)
		change(table, state)
		d.markAltered(w, state)
	}
	for _, child := range w.descendants {
		d.markAltered(child.table, tableStateOf(d.consumer.Checkpoint.Table(child.table.id)))
	}
}

// markAltered gives a captured table a state, which the next poll of the catalog is to complete.
func (d *delivery) markAltered(w *watchedTable, state *tableState) {
	state.Definition = ""
	w.layout = nil
	d.consumer.Checkpoint.SetTableState(w.id, state)
	d.consumer.Handler.Altered(w.id)
}

// drop leaves it to the next poll to tell whether the table is gone, or has been made anew.
func (d *delivery) drop(name connectors.TableName) {
	d.edit(name, func(_ *source.Table, state *tableState) { state.WasDropped = true })
}

// replace takes a name that has come to stand for other rows, and the name that those had, or nil.
func (d *delivery) replace(name connectors.TableName, from *connectors.TableName, finding source.Finding) {
	d.edit(name, func(table *source.Table, state *tableState) {
		state.WasDropped = false
		state.RenamedFrom = from
		if reason := d.connector.revealedByRename(table, state); reason != "" {
			finding = unsendable(reason)
		}
	})
	if w := d.tables.find(name); w != nil {
		d.doubt(w, finding)
	}
}

// rename takes pairs of names. A topic stays with its name, which is how gh-ost and its like swap a table.
func (d *delivery) rename(pairs []connectors.TableName) {
	// formerNames has, for each name that a table has at the end, the name that it had at the start.
	formerNames := map[connectors.TableName]connectors.TableName{}
	for pair := range slices.Chunk(pairs, 2) {
		former := cmp.Or(formerNames[pair[0]], pair[0])
		delete(formerNames, pair[0])
		formerNames[pair[1]] = former
	}
	for _, name := range pairs {
		if former, exists := formerNames[name]; exists {
			d.replace(name, &former, suspected(name, "a table was renamed to it, as in an online schema change"))
		} else {
			d.drop(name)
		}
	}
}

func (d *delivery) truncate(name connectors.TableName) error {
	w := d.tables.find(name)
	if w == nil || !w.isCaptured || !d.consumer.Checkpoint.Sends(w.id, d.change.Position) {
		return nil
	}
	shape, err := d.announcedShape(d.consumer.Checkpoint.Table(w.id))
	if err != nil {
		return err
	}
	if shape == nil {
		d.doubt(w, lost(w.name, "it was truncated, and its key has been altered since"))
		return nil
	}
	return d.send(w, shape, event.Truncate, nil, nil)
}

func (d *delivery) alter(s statement.Statement) {
	a := s.Alteration
	var findings []source.Finding
	d.edit(s.Tables[0], func(table *source.Table, state *tableState) {
		findings = append(d.alterColumns(table, state, a), findingsOfRows(table.Name, a.Rows)...)
		state.GainedCascade = state.GainedCascade || a.AddsCascade
	})
	for _, finding := range findings {
		d.doubt(d.tables.find(s.Tables[0]), finding)
	}
	switch {
	case len(s.Tables) == 1:
	case a.Rows == statement.RenamesTable:
		d.rename(s.Tables[:2])
	default:
		d.replace(s.Tables[1], &s.Tables[0], lost(s.Tables[1], "it was exchanged with a partition"))
	}
}

// alterColumns applies an ALTER TABLE to a table's state, and returns the ways in which it may have changed values.
func (d *delivery) alterColumns(table *source.Table, state *tableState, a statement.Alteration) []source.Finding {
	var findings []source.Finding
	suspect := func(column, what string) {
		finding := suspected(table.Name, fmt.Sprintf("the column %q was %s", column, what))
		finding.Divergence = harmOf(table, column)
		findings = append(findings, finding)
	}
	for _, modified := range a.Modified {
		if modified.Type != "" {
			suspect(modified.From, "redefined")
		}
	}
	// The state may have the columns already, but a topic that was taken over has rows from before them.
	isUncertain := state.isAheadOf(d.origin.id) || state.alter(table, a)
	for _, added := range a.Added {
		if known := state.find(added.Name); known == nil || isUncertain {
			suspect(added.Name, "added")
		} else {
			d.connector.hints.setBackfill(table.ID, known.ID, added.Literal)
		}
	}
	return findings
}

func findingsOfRows(table connectors.TableName, effect statement.RowEffect) []source.Finding {
	var finding source.Finding
	switch effect {
	case statement.MayChangeRows:
		finding = suspected(table, "it was rebuilt or converted")
	case statement.DropsPartition:
		finding = lost(table, "a partition was dropped")
		finding.Cause = source.PartitionGone
	case statement.ReplacesPartition:
		finding = lost(table, "a partition or its tablespace was truncated, exchanged or imported")
		finding.Cause = source.PartitionChanged
	default:
		return nil
	}
	return []source.Finding{finding}
}

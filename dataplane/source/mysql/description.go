package mysql

import (
	"context"
	"fmt"
	"reflect"
	"strconv"

	"github.com/cespare/xxhash/v2"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/filter"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/mydb"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/preflight"
)

// errBeingAltered is for a table that the catalog will not show just now.
var errBeingAltered = connectors.Retry("A table is being altered.").Because(source.ErrContended)

// describer describes the tables of one look at the catalog.
type describer struct {
	connector *connector
	conn      *mydb.Conn
	// logsCascades is nil until a table has needed it.
	logsCascades *bool
	// all has the details that have been given out.
	all []*details
}

// describe fails with mydb.ErrNoTable or errBeingAltered. Unless the catalog isCurrent, it reads nothing.
func (d *describer) describe(
	ctx context.Context, table *source.Table, afresh, isCurrent bool,
) (source.Description, error) {
	last := tableStateOf(table)
	description := source.Description{
		Name: nameOf(table.ID), Capture: everyTableIsLogged, Identity: last.Identity, Unfit: last.Obstacle != "",
	}
	if last.Definition != "" && !afresh && d.connector.hints.isChecked(table.ID) {
		return description, nil
	}
	if !isCurrent {
		return description, errBeingAltered
	}
	now, err := d.read(ctx, table)
	if mydb.IsLockConflict(err) {
		return description, errBeingAltered
	}
	if err != nil {
		return description, err
	}

	isSame := now.state.Definition == last.Definition && now.state.Obstacle == last.Obstacle &&
		reflect.DeepEqual(now.state.Ancestors, last.Ancestors)
	d.connector.hints.setChecked(table.ID, isSame)
	description.Identity = now.state.Identity
	description.Unfit = now.state.Obstacle != ""
	if !table.Unfit || afresh {
		description.UnfitReason = now.state.Obstacle
	}
	if afresh || !isSame {
		description.Shape = now.shape
		description.AllColumns = source.ColumnsOf(now.shape)
		description.Details = now
		d.all = append(d.all, now)
	}
	return description, nil
}

func (d *describer) read(ctx context.Context, table *source.Table) (*details, error) {
	definition, err := mydb.ReadTable(ctx, d.conn, nameOf(table.ID))
	if err != nil {
		return nil, err
	}
	now := d.connector.detailsOf(table, definition)
	now.state.Ancestors = nil
	if len(mydb.CascadingKeys(definition.Definition)) == 0 {
		return now, nil
	}
	if d.logsCascades == nil {
		logs, err := mydb.LogsCascades(ctx, d.conn)
		if err != nil {
			return nil, err
		}
		d.logsCascades = &logs
	}
	if !*d.logsCascades {
		now.state.Ancestors, err = mydb.ReadAncestors(ctx, d.conn, definition)
	}
	return now, err
}

// details is the source.TableDetails: a table as the catalog has it now.
type details struct {
	connector *connector
	// state is what the table's becomes, but for what Accept clears.
	state  *tableState
	shape  *event.Table
	filter *filter.Bound
	// isUnexplained says that the table has columns that no statement in the binlog has given it.
	isUnexplained bool
}

// detailsOf matches a table's definition with its state.
func (c *connector) detailsOf(table *source.Table, definition *mydb.Table) *details {
	s := tableStateOf(table)
	var names []string
	for _, row := range definition.Catalog {
		names = append(names, row.Name)
	}
	now := &details{connector: c, state: s, isUnexplained: s.matchByName(table, names)}
	for _, column := range definition.Columns {
		s.find(column.Name).Declared = column.Declared()
	}
	now.shape = s.shape(table.ID, definition.Columns, &c.hints)
	s.Identity = definition.Key().Columns()
	s.Definition = hashOf(definition)
	s.Since = nil

	s.Obstacle = ""
	var err error
	now.filter, err = s.filterFor(table, now.shape, definition.Columns)
	if err != nil {
		s.Obstacle = unusableFilter(definition.Name, err)
	}
	if reason := c.revealedByRename(table, s); reason != "" {
		s.Obstacle = reason
	}
	if reason, fix := definition.Obstacle(); reason != "" {
		s.Obstacle = reason + " To mend it: " + fix
	}
	return now
}

// revealedByRename says why a table must not be sent under the rules of the name that it has taken, or returns "".
func (c *connector) revealedByRename(table *source.Table, s *tableState) string {
	if s.RenamedFrom == nil || !preflight.Reveals(c.config.Spec, *s.RenamedFrom, table.Rules.Choice) {
		return ""
	}
	return fmt.Sprintf("%s was renamed to %s, of which the spec hides less. "+
		"Hide as much under the new name, or lift the rules of the old one.", s.RenamedFrom, nameOf(table.ID))
}

func unusableFilter(table connectors.TableName, err error) string {
	return fmt.Sprintf("The row filter of %s cannot be applied: %s. Mend the table or its entry in the spec.", table, err)
}

// hashOf covers a table's columns, in order, and its key.
func hashOf(definition *mydb.Table) string {
	digest := xxhash.New()
	for _, c := range definition.Columns {
		fmt.Fprintf(digest, "%q %q\n", c.Name, c.Event().Type)
	}
	fmt.Fprintf(digest, "%q", definition.Key().Columns())
	return strconv.FormatUint(digest.Sum64(), 36)
}

func (d *details) Accept(current source.TableState) source.TableState {
	// Only the statements that the stream has yet to bring tell which column has become which.
	if isAheadOfStream := d.state.Since != nil; isAheadOfStream && current != nil {
		waiting := tableStateOf(&source.Table{State: current})
		waiting.Definition = ""
		return waiting
	}
	accepted := tableStateOf(&source.Table{State: d.state})
	accepted.DescribedID = accepted.LastID
	accepted.WasDropped = false
	accepted.GainedCascade = false
	for i, c := range accepted.Columns {
		d.connector.hints.setBackfill(d.shape.ID, c.ID, nil)
		accepted.Columns[i].IsFilled = false
	}
	return accepted
}

// IsOvertaken is true once the stream has changed the table's state at all.
func (*details) IsOvertaken(requested, current source.TableState) bool { return requested != current }

// Compare finds what the stream could not judge by a statement alone.
func (d *details) Compare(table *source.Table) []source.Finding {
	last, name := tableStateOf(table), nameOf(table.ID)
	var findings []source.Finding
	if last.WasDropped {
		findings = append(findings, lost(name, "it was dropped, and made anew"))
	}
	for _, c := range d.shape.Columns {
		if known := last.find(c.Name); known != nil && known.IsFilled && table.Rules.Keeps(c) {
			findings = append(findings, filledColumn(table, c))
		}
	}
	if d.isUnexplained || last.Definition != "" && last.Definition != d.state.Definition {
		findings = append(findings, suspected(name, "it was altered by no statement in the binlog"))
	}
	hasNewAncestors := len(d.state.Ancestors) > 0 && !reflect.DeepEqual(d.state.Ancestors, last.Ancestors)
	if last.GainedCascade || hasNewAncestors {
		finding := suspected(name, "it has got a foreign key whose cascades the server does not log")
		if d.connector.config.Spec.RepairsCascades(name) {
			finding.Cause = source.Cascade
		}
		findings = append(findings, finding)
	}
	return findings
}

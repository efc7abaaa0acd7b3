package mysql

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/mydb"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/preflight"
)

// everyTableIsLogged is the Capture of all tables, since nothing on the server chooses among them.
var everyTableIsLogged = source.Capture{ID: "binlog"}

// catalog is the source.Catalog.
//
// The stream sees every statement that alters a table, and marks the table's state. So a poll reads only the marked
// tables. The pipeline acts on it once the stream has passed all that it saw, and not if another statement has
// concerned the table meanwhile. A description and the state that it is matched with are thus of the same moment.
type catalog struct {
	connector *connector
}

// Describe implements source.Catalog.
func (c catalog) Describe(ctx context.Context, request source.CatalogRequest) (source.CatalogReading, error) {
	return mydb.Read(ctx, c.connector.db, func(ctx context.Context, conn *mydb.Conn) (source.CatalogReading, error) {
		return c.describe(ctx, conn, request)
	})
}

func (c catalog) describe(
	ctx context.Context, conn *mydb.Conn, request source.CatalogRequest,
) (source.CatalogReading, error) {
	streamed := streamedSet(request.State)
	reading := source.CatalogReading{
		Began:   positionOf(streamed),
		Tables:  map[event.TableID]source.Description{},
		Effects: effects(c),
	}
	statements, needsListing := c.connector.hints.needsListing()
	// A statement can be streamed before the catalog shows its effect.
	executed, err := mydb.ReadExecuted(ctx, conn)
	if err != nil {
		return reading, err
	}
	isCurrent := !request.Poll || executed.Covers(&streamed)

	d := describer{connector: c.connector, conn: conn}
	for _, table := range request.Tables {
		description, err := d.describe(ctx, table, request.Afresh[table.ID], isCurrent)
		switch {
		case errors.Is(err, mydb.ErrNoTable):
		case err != nil && (!request.Poll || !errors.Is(err, source.ErrContended)):
			return reading, fmt.Errorf("describe %s: %w", table.ID, err)
		default:
			description.Locked = err != nil
			reading.Tables[table.ID] = description
		}
	}
	if request.Poll && needsListing && isCurrent {
		if err := c.findUnrouted(ctx, conn, request.Tables, statements); err != nil {
			return reading, err
		}
	}
	reading.Unrouted = c.connector.hints.unroutedFingerprint()

	// A statement holds its table's lock until it is among the executed, so these cover every one that has been seen.
	executed, err = mydb.ReadExecuted(ctx, conn)
	reading.Position = positionOf(executed)
	if !request.Poll {
		for _, described := range d.all {
			described.state.Since = &executed
		}
	}
	return reading, err
}

// findUnrouted takes all of the connector's tables.
func (c catalog) findUnrouted(ctx context.Context, conn *mydb.Conn, tables []*source.Table, statements int) error {
	relations, err := mydb.ListRelations(ctx, conn)
	if mydb.IsLockConflict(err) {
		return nil
	}
	if err != nil {
		return err
	}
	config := &c.connector.config
	routed := map[event.TableID]bool{config.SignalTable: true}
	for _, table := range tables {
		routed[table.ID] = true
	}
	var others []connectors.TableName
	for _, relation := range relations {
		if relation.IsTable && !routed[preflight.TableID(relation.Name)] {
			others = append(others, relation.Name)
		}
	}
	spec := config.Spec
	if spec.SignalTable != "" {
		spec.Tables = append(slices.Clip(spec.Tables), connectors.TableEntry{Name: spec.SignalTable})
	}
	c.connector.hints.setUnrouted(statements, preflight.Selected(spec, others))
	return nil
}

// HasChangedSilently implements source.Catalog. The stream doubts a table where that happens, except for a new column,
// whose value may yet be announced.
func (catalog) HasChangedSilently(
	_ context.Context, read source.State, table *source.Table,
) (changed bool, asOf event.Position, err error) {
	isUnannounced := func(c knownColumn) bool { return c.IsFilled && table.Defaults[c.ID] == nil }
	return slices.ContainsFunc(tableStateOf(table).Columns, isUnannounced), positionOf(streamedSet(read)), nil
}

// EstimateRows implements source.Catalog.
func (c catalog) EstimateRows(ctx context.Context, tables []*source.Table) (map[event.TableID]int64, error) {
	names := make([]connectors.TableName, len(tables))
	for i, table := range tables {
		names[i] = nameOf(table.ID)
	}
	estimates := map[event.TableID]int64{}
	err := c.connector.db.Use(ctx, func(conn *mydb.Conn) error {
		sizes, err := mydb.ReadSizes(ctx, conn, names)
		for name, size := range sizes {
			estimates[preflight.TableID(name)] = size.Rows
		}
		return err
	})
	return estimates, mydb.Explain(err)
}

// effects is the source.CatalogEffects. The connector's state has nothing of the catalog.
type effects struct {
	connector *connector
}

func (effects) NeedsNewStream() bool { return false }

func (e effects) AfterPoll(current source.State, _ bool) source.State {
	e.connector.described++
	return current
}

func (effects) AfterReconfiguration(current source.State, _ event.Position) source.State {
	return current
}

package memory

import (
	"context"
	"fmt"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source"
)

// catalog is the source.Catalog.
type catalog struct {
	db *Database
}

func (c catalog) Describe(_ context.Context, request source.CatalogRequest) (source.CatalogReading, error) {
	now, err := c.db.look()
	if err != nil {
		return source.CatalogReading{}, err
	}
	reading := source.CatalogReading{
		Began:    positionAt(now.visible),
		Position: positionAt(now.visible),
		Tables:   map[event.TableID]source.Description{},
		Effects:  noEffects{},
	}
	for _, known := range request.Tables {
		t := now.tables()[known.ID]
		if t == nil {
			continue
		}
		description := source.Description{
			Name:     connectors.TableName{Schema: t.shape.Schema, Name: t.shape.Name},
			Identity: []string{"id"},
			Capture:  source.Capture{ID: "always"},
		}
		current := tableState{Columns: len(t.shape.Columns), Rewrites: t.rewrites}
		if request.Afresh[known.ID] || known.State != source.TableState(current) {
			description.Shape = t.shape
			description.AllColumns = source.ColumnsOf(t.shape)
			description.Details = details(current)
		}
		reading.Tables[known.ID] = description
	}
	return reading, nil
}

// tables returns the tables as a view sees them.
func (m moment) tables() map[event.TableID]*table { return m.log[m.visible-1].tables }

func (c catalog) HasChangedSilently(
	ctx context.Context, read source.State, table *source.Table,
) (changed bool, asOf event.Position, err error) {
	reading, err := c.Describe(ctx, source.CatalogRequest{State: read, Tables: []*source.Table{table}})
	now := reading.Tables[table.ID].Details
	return now != nil && len(now.Compare(table)) > 0, reading.Began, err
}

func (c catalog) EstimateRows(_ context.Context, tables []*source.Table) (map[event.TableID]int64, error) {
	now, err := c.db.look()
	if err != nil {
		return nil, err
	}
	estimates := map[event.TableID]int64{}
	for _, known := range tables {
		if t := now.tables()[known.ID]; t != nil {
			estimates[known.ID] = int64(len(t.rows))
		}
	}
	return estimates, nil
}

// details is the source.TableDetails.
type details tableState

func (d details) Compare(table *source.Table) []source.Finding {
	if table.State.(tableState).Rewrites == d.Rewrites {
		return nil
	}
	reason := fmt.Sprintf("%s may have changed without events: it was rewritten.", table.Name)
	return []source.Finding{{Cause: source.Maintenance, Divergence: source.RowsDiffer, Reason: reason}}
}

func (d details) Accept(source.TableState) source.TableState { return tableState(d) }

func (details) IsOvertaken(_, _ source.TableState) bool { return false }

// noEffects is the source.CatalogEffects of an adapter whose state has nothing of the catalog.
type noEffects struct{}

func (noEffects) NeedsNewStream() bool { return false }

func (noEffects) AfterPoll(state source.State, _ bool) source.State { return state }

func (noEffects) AfterReconfiguration(state source.State, _ event.Position) source.State {
	return state
}

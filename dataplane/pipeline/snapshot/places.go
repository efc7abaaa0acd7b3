package snapshot

import (
	"context"
	"errors"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/checkpoint"
	"github.com/headgate-cdc/headgate/dataplane/source"
)

// placer marks the first and last rows of a consistent snapshot, as Debezium does. The nil placer marks none.
type placer struct {
	// lastTable is the last of the tables that has a row.
	lastTable event.TableID
	// begun says that some row has been passed on.
	begun bool
}

func newPlacer(
	ctx context.Context, snapshot source.Snapshot, tables []*checkpoint.Table, spec *connectors.Spec,
) (*placer, error) {
	if spec.Format.Dialect != connectors.Debezium {
		return nil, nil
	}
	for _, t := range slices.Backward(tables) {
		found, err := hasRows(ctx, snapshot, t)
		if err != nil {
			return nil, err
		}
		if found {
			return &placer{lastTable: t.ID}, nil
		}
	}
	return &placer{}, nil
}

func hasRows(ctx context.Context, snapshot source.Snapshot, t *checkpoint.Table) (found bool, err error) {
	view, err := snapshot.View(ctx, t.ForSource())
	if errors.Is(err, source.ErrDropped) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	anyRow := source.Selection{Needs: func(int) bool { return false }, Limit: 1, AnyOrder: true}
	err = view.Read(ctx, anyRow, func(*event.Change) error {
		found = true
		return nil
	})
	return found, err
}

// read is the view's Read. It holds each row back until the next one shows that it is not the last.
func (p *placer) read(
	ctx context.Context, view source.View, selection source.Selection, emit func(*event.Change) error,
) error {
	if p == nil {
		return view.Read(ctx, selection, emit)
	}
	var arena event.Arena
	held := view.NewChange(event.Read)
	held.Place = event.First
	if p.begun {
		held.Place = event.FirstOfTable
	}
	err := view.Read(ctx, selection, func(row *event.Change) error {
		if held.After != nil {
			if err := emit(held); err != nil {
				return err
			}
			held.Place = event.Within
		}
		arena.Reset()
		held.After, _ = arena.Keep(row.After)
		return nil
	})
	if err != nil || held.After == nil {
		return err
	}

	p.begun = true
	held.Place = event.LastOfTable
	if view.Shape().ID == p.lastTable {
		held.Place = event.Last
	}
	return emit(held)
}

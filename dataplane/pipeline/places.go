package pipeline

import (
	"context"
	"errors"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/replication"
)

// placer marks the first and last rows of a consistent copy, as Debezium does. The nil placer marks none.
type placer struct {
	// last is the last of the tables that has a row.
	last  uint32
	begun bool
}

func newPlacer(ctx context.Context, snapshot *replication.Snapshot, due []*table, spec connectors.Spec) (*placer, error) {
	if spec.Format.Dialect != connectors.Debezium {
		return nil, nil
	}
	p := &placer{}
	for i := len(due) - 1; i >= 0 && p.last == 0; i-- {
		reader, err := snapshot.Copy(ctx, due[i].OID, nil)
		if err == nil {
			err = reader.Read(ctx, replication.Selection{Needs: func(int) bool { return false }, Limit: 1}, func(*event.Change) error {
				p.last = due[i].OID
				return nil
			})
		}
		if err != nil && !errors.Is(err, replication.ErrDropped) {
			return nil, err
		}
	}
	return p, nil
}

// read holds each row back until the next one shows that it is not the last.
func (p *placer) read(ctx context.Context, table *replication.TableCopy, selection replication.Selection, emit func(*event.Change) error) error {
	if p == nil {
		return table.Read(ctx, selection, emit)
	}
	var arena event.Arena
	held := table.Change(event.Read)
	if held.Place = event.FirstOfTable; !p.begun {
		held.Place = event.First
	}
	err := table.Read(ctx, selection, func(row *event.Change) (err error) {
		if held.After != nil {
			err = emit(held)
			held.Place = event.Within
		}
		arena.Reset()
		held.After, _ = arena.Keep(row.After)
		return err
	})
	if err != nil || held.After == nil {
		return err
	}
	if p.begun, held.Place = true, event.LastOfTable; table.Table().ID == p.last {
		held.Place = event.Last
	}
	return emit(held)
}

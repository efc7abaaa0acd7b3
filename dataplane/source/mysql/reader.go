package mysql

import (
	"context"
	"errors"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/mydb"
)

// reader is the source.Reader and the source.Snapshotter.
type reader struct {
	connector *connector
}

func (r reader) Position(ctx context.Context) (event.Position, error) {
	end, err := mydb.Read(ctx, r.connector.db, readEnd)
	if err != nil {
		return event.Position{}, err
	}
	return event.PositionAt(end), nil
}

func (r reader) View(
	ctx context.Context, table *source.Table, streamed source.State, read func(context.Context, source.View) error,
) error {
	return r.connector.db.Use(ctx, func(conn *mydb.Conn) error {
		s := &snapshot{connector: r.connector, conn: conn}
		defer s.rollBack(ctx)
		// Rows without a key can be compared with their records only at an exact position.
		var err error
		if table.State != nil && len(table.Rules.Identity) == 0 {
			err = s.beginExactly(ctx, func() {})
		} else {
			err = s.begin(ctx, streamedSet(streamed))
		}
		if err != nil {
			return explainRead(err)
		}
		return s.Hold(ctx, []*source.Table{table}, func(ctx context.Context) error {
			view, err := s.open(ctx, table)
			if err != nil {
				return err
			}
			return read(ctx, view)
		})
	})
}

// IsPreferred is false, because a long transaction holds a lock on each table that it has read, and MySQL gives an
// exact position only at a quiet moment.
func (reader) IsPreferred() bool { return false }

func (r reader) Snapshot(ctx context.Context, waiting func(reason string)) (source.Snapshot, error) {
	conn, err := r.connector.db.Connect(ctx)
	if err != nil {
		return nil, mydb.Explain(err)
	}
	s := &snapshot{connector: r.connector, conn: conn}
	// The session waits while the stream catches up, and while Kafka does.
	err = conn.Exec(ctx, "SET wait_timeout = 600, net_write_timeout = 600")
	if err == nil {
		err = s.beginExactly(ctx, func() {
			waiting("The snapshot waits for an instant at which the source commits nothing. " +
				"A table with a primary key needs none.")
		})
	}
	if err != nil {
		conn.Close()
		return nil, explainRead(err)
	}
	return s, nil
}

// errGaveWay is for a read that has stopped, or could not begin, so that the application need not wait.
var errGaveWay = connectors.Retry("The snapshot gave way to a statement that needs a lock on its tables, " +
	"and will be taken up again.").Because(source.ErrContended)

// explainRead gives the errors of package source where they fit.
func explainRead(err error) error {
	const tableDefinitionChanged = 1412
	switch {
	case errors.Is(err, source.ErrNotVisible):
		return connectors.Retry("The source has commits under way, so a snapshot has no clear position yet.").Because(err)
	case errors.Is(err, mydb.ErrNoTable), mydb.IsMissingTable(err):
		return source.ErrDropped
	case mydb.IsLockConflict(err), mydb.Code(err) == tableDefinitionChanged:
		return errGaveWay
	default:
		return mydb.Explain(err)
	}
}

// scanSilence is how long a scan may find no row that its conditions select.
const scanSilence = 30 * time.Minute

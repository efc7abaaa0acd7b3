package toast

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pglogrepl"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/replication"
	"github.com/headgate-cdc/headgate/internal/lib/retry"
)

// reportWaitAfter is how long look-ups may wait for a table before the tenant is shown that.
const reportWaitAfter = 3 * time.Second

var errNoRoom = errors.New("the values found have filled their memory")

// foundRow is the result of one change's look-up.
type foundRow struct {
	// values is in the change's shape. It is nil if the row is gone, or if DDL may have changed it.
	values event.Row
	bytes  int
	// writer is the row's xmin, which may be a subtransaction. position is beyond all that the snapshot saw.
	writer   uint32
	position pglogrepl.LSN
	at       time.Time
}

// lookUps reads from their tables the values that queued changes lack.
type lookUps struct {
	config Config
	// bytes is the size of the values that have been found and not yet released.
	bytes int
	// waitingSince is zero unless the last look-up has had to wait.
	waitingSince time.Time
}

// release lets go of the values that were found for a change.
func (l *lookUps) release(found *foundRow) {
	l.bytes -= found.bytes
	found.bytes = 0
	found.values = nil
}

func (l *lookUps) discard(calls []*call) {
	for _, c := range calls {
		if c.found != nil {
			l.release(c.found)
		}
	}
}

// run looks up the first of some calls, and as many more of its shape as fit into maxBytes.
// Or it waits a moment and looks up none, and must then be called again.
func (l *lookUps) run(ctx context.Context, calls []*call, later *laterWrites, maxBytes int) error {
	batch := batchOf(calls, later)
	if !calls[0].needsLookUp {
		return nil
	}
	checkpoint := l.config.Consumer.Checkpoint
	table := checkpoint.Table(batch[0].change.Table.ID)

	// The first done of the batch have been looked up, whatever was found.
	done := len(batch)
	oid := pgdb.OID(table.ID)
	err := l.config.Tables.View(ctx, oid, func(ctx context.Context, s *replication.Snapshot) (err error) {
		isInvisible := func(c *call) bool { return s.Misses(replication.OriginOf(c.change).XID) }
		if invisible := slices.IndexFunc(batch, isInvisible); invisible >= 0 {
			done = invisible
		}
		if done == 0 {
			return source.ErrNotVisible
		}
		done, err = l.read(ctx, s, table, batch[:done], maxBytes)
		return err
	})

	isContended := errors.Is(err, source.ErrContended)
	// The key's type may have changed, so that the stream's text of it is no longer a value.
	isKeyRetyped := pgerrcode.IsDataException(pgdb.Code(err))
	switch {
	case errors.Is(err, source.ErrNotVisible) || isContended && !l.config.Consumer.IsLogAtRisk():
		l.discard(batch)
		return l.wait(ctx, table)
	case isContended || isKeyRetyped || errors.Is(err, source.ErrDropped):
		l.discard(batch)
	case err != nil && !errors.Is(err, errNoRoom):
		return fmt.Errorf("look up large values: %w", err)
	default:
		changed, _, err := l.config.Catalog.HasChangedSilently(ctx, checkpoint.Offset().State, table)
		if err != nil {
			return fmt.Errorf("look for silent changes: %w", err)
		}
		if changed {
			l.discard(batch)
		}
		l.discard(batch[done:])
	}
	for _, c := range batch[:done] {
		c.needsLookUp = false
	}
	l.waitingSince = time.Time{}
	return nil
}

// batchOf returns the calls of the first one's shape that need a look-up.
// One whose lacking values have all been written since no longer does: the table cannot have them.
func batchOf(calls []*call, later *laterWrites) (batch []*call) {
	for _, c := range calls {
		if !c.needsLookUp || c.shape != calls[0].shape {
			continue
		}
		c.needsLookUp = len(later.untouched(c)) > 0
		if c.needsLookUp {
			batch = append(batch, c)
		}
	}
	return batch
}

func (l *lookUps) wait(ctx context.Context, table *source.Table) error {
	if l.waitingSince.IsZero() {
		l.waitingSince = time.Now()
	}
	if time.Since(l.waitingSince) > reportWaitAfter {
		l.config.Consumer.ReportWait(fmt.Sprintf("The stream waits to look up a large value in %s. "+
			"The table is locked, or a commit to it waits for a standby.", table.Name))
	}
	retry.Sleep(ctx, 20*time.Millisecond)
	return ctx.Err()
}

// read sets what is found for a batch. It returns how many it has dealt with, which is fewer only with errNoRoom.
func (l *lookUps) read(
	ctx context.Context, snapshot *replication.Snapshot, table *source.Table, batch []*call, maxBytes int,
) (done int, err error) {
	done = len(batch)
	view, err := snapshot.View(ctx, pgdb.OID(table.ID), table.Rules.Identity)
	if err != nil {
		return done, err
	}
	s := batch[0].shape
	nowAt := matchColumns(s.columns.Columns, view.Shape().Columns)
	keys, wanted := make([][]string, len(batch)), make([]bool, len(view.Shape().Columns))
	for n, c := range batch {
		c.found = &foundRow{position: snapshot.Position, at: time.Now()}
		for _, i := range s.identity {
			keys[n] = append(keys[n], string(c.change.After[i].Raw))
		}
		for i, value := range c.change.After {
			if value.Form == event.NotSent && s.needed[i] && nowAt[i] >= 0 {
				wanted[nowAt[i]] = true
			}
		}
	}

	isWanted := func(column int) bool { return wanted[column] }
	err = view.LookUp(ctx, keys, isWanted, func(n int, writer uint32, row event.Row) error {
		found := batch[n].found
		found.writer = writer
		found.values, found.bytes = pick(row, nowAt).Clone()
		l.bytes += found.bytes
		if l.bytes > maxBytes && n+1 < len(batch) {
			done = n + 1
			return errNoRoom
		}
		return nil
	})
	return done, err
}

// matchColumns gives, for each column that a table had, its index among those that it has now.
// That is -1 unless it is surely the same column, of the same kind.
func matchColumns(then, now []event.Column) []int {
	indexes := make([]int, len(then))
	for i, old := range then {
		indexes[i] = slices.IndexFunc(now, func(c event.Column) bool { return c.ID == old.ID && c.Kind == old.Kind })
	}
	return indexes
}

// pick returns the values of a row at some indexes. At -1 it has none.
func pick(row event.Row, indexes []int) event.Row {
	picked := make(event.Row, len(indexes))
	for i, index := range indexes {
		if index >= 0 {
			picked[i] = row[index]
		}
	}
	return picked
}

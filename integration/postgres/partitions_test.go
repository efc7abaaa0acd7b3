package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	adapter "github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/replication"
	"github.com/headgate-cdc/headgate/integration/harness"
)

// widePartitions, with seven indexes each, need several times the locks that newWideSource's server has room for.
const widePartitions = 500

// newWideSource has the partitioned table t, with ten ids to a partition and rows for half of them, and the role cdc,
// which may read only t itself.
func newWideSource(t *testing.T) *harness.Source {
	t.Helper()
	s := harness.NewSource(t, `CREATE TABLE t (id int PRIMARY KEY, a int, b int, doc text) PARTITION BY RANGE (id);
		ALTER TABLE t ALTER doc SET STORAGE EXTERNAL;
		CREATE INDEX ON t (a); CREATE INDEX ON t (b); CREATE INDEX ON t (a, b); CREATE INDEX ON t (b, a);
		CREATE INDEX ON t (a, id); CREATE INDEX ON t (b, id)`,
		"max_locks_per_transaction=10", "max_wal_senders=5")
	var statements []string
	for i := widePartitions - 1; i >= 0; i-- { // so that their OIDs do not follow the key
		statements = append(statements, fmt.Sprintf(`CREATE TABLE t%d PARTITION OF t FOR VALUES FROM (%d) TO (%d)`, i, 10*i,
			10*i+10))
	}
	for i := range widePartitions / 50 {
		statements = append(statements,
			fmt.Sprintf(`INSERT INTO t (id, doc) SELECT g, repeat('x', 3000) FROM generate_series(%d, %d) g`, 500*i, 500*i+249))
	}
	s.Exec(statements...)
	s.Admin.Exec(`CREATE ROLE cdc LOGIN REPLICATION PASSWORD 'x'; GRANT CONNECT ON DATABASE app TO cdc;
		GRANT SELECT ON t TO cdc`)
	return s
}

func TestTableWithMorePartitionsThanTheServerHasLocks(t *testing.T) {
	t.Parallel()
	const rows = 5 * widePartitions
	source := newWideSource(t)

	t.Run("is published, copied, looked up and verified", func(t *testing.T) {
		s := harness.NewStandalone(t, source, harness.WithTableNames("t"))
		s.CatchUp()
		source.Exec(`UPDATE t SET a = 1 WHERE id BETWEEN 20 AND 59`)
		s.CatchUp("--verify")
		records := s.Records("t")
		if len(records) != rows+40 || slices.ContainsFunc(records,
			func(r harness.Record) bool { return len(r.After["doc"]) != 3002 }) {
			t.Errorf("there are %d records, or one lacks its large value", len(records))
		}
	})

	t.Run("is added to a publication", func(t *testing.T) {
		source.Exec(`CREATE PUBLICATION ours WITH (publish_via_partition_root = true)`)
		harness.Check(t, openDatabase(source).UpdatePublication(t.Context(), "ours", connectors.ResolvedSpec{},
			connectors.ResolvedSpec{Routes: []connectors.Route{{ID: pgdb.TableID(oidOf(source, "t"))}}}))
	})

	t.Run("is read in chunks by a role without rights to the partitions", func(t *testing.T) {
		asCDC := *source
		asCDC.Database = &harness.Database{TB: t, URL: source.Server.URL("cdc", "x", "app")}
		reader := replication.Reader{DB: openDatabase(&asCDC)}
		table := oidOf(source, "t")
		selection := adapter.Selection{Needs: func(column int) bool { return column == 0 }, Limit: 333}
		var ids []string
		for more := true; more; {
			harness.Check(t, reader.View(t.Context(), table, func(ctx context.Context, s *replication.Snapshot) error {
				chunks := harness.Must(s.View(ctx, table, []string{"id"}))(t)
				if selection.UpTo == nil {
					selection.UpTo = harness.Must(chunks.Last(ctx))(t)
				}
				var chunk []string
				err := chunks.Read(ctx, selection, func(c *event.Change) error {
					chunk = append(chunk, string(c.After[0].Raw))
					return nil
				})
				// Going on from a row in the middle of a chunk is what follows a crash.
				more = len(chunk) == selection.Limit
				if more {
					chunk = chunk[:300]
					selection.After = chunks.CursorOf(func(int) []byte { return []byte(chunk[299]) })
				}
				ids = append(ids, chunk...)
				return err
			}))
		}
		if distinct := slices.Compact(slices.Sorted(slices.Values(ids))); len(ids) != rows || len(distinct) != rows {
			t.Errorf("%d rows were read, of which %d are distinct", len(ids), len(distinct))
		}
	})

	t.Run("is copied incrementally and healed", func(t *testing.T) {
		s := harness.NewStandalone(t, source, harness.WithTableNames("t"), func(spec *connectors.Spec) {
			spec.Snapshot.Mode, spec.OnDrop = connectors.SnapshotIncremental, connectors.DeleteOnDrop
		})
		s.CatchUp()
		source.Exec(`DROP TABLE t3`)
		s.CatchUp()
		records := s.Records("t")
		if left := harness.Fold(t, records, false); len(records) != rows+20 || len(left) != rows-10 {
			t.Errorf("%d records leave %d rows", len(records), len(left))
		}
	})

	t.Run("is not read from a partition that has changed under the snapshot", func(t *testing.T) {
		reader := replication.Reader{DB: openDatabase(source)}
		table := oidOf(source, "t")
		for _, change := range []string{`TRUNCATE t499`, `ALTER TABLE t498 RENAME TO aside; CREATE TABLE t498 (LIKE t)`} {
			err := reader.View(t.Context(), table, func(ctx context.Context, s *replication.Snapshot) error {
				whole := harness.Must(s.View(ctx, table, []string{"id"}))(t)
				source.Exec(change)
				return whole.Read(ctx, adapter.Selection{Needs: func(int) bool { return false }},
					func(*event.Change) error { return nil })
			})
			if !errors.Is(err, adapter.ErrContended) {
				t.Errorf("after %s: got %v", change, err)
			}
		}
	})
}

package postgres

import (
	"context"
	"errors"
	"math"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/preflight"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/replication"
	"github.com/headgate-cdc/headgate/integration/harness"
)

// These tests hold the packages that speak to PostgreSQL to that server's own limits and errors. They need no worker.

func openDatabase(s *harness.Source) *pgdb.DB {
	s.TB.Helper()
	db := harness.Must(pgdb.Open(connectors.Source{URL: s.URL}, new(net.Dialer).DialContext))(s.TB)
	s.TB.Cleanup(db.Close)
	return db
}

func oidOf(s *harness.Source, table string) uint32 {
	return harness.Query[uint32](s.Database, `SELECT $1::text::regclass::oid`, table)
}

// failedChecks returns the text of what a preflight refuses.
func failedChecks(s *harness.Source, spec connectors.Spec) string {
	s.TB.Helper()
	spec.Name, spec.Source.URL = "c", s.URL
	options := source.PreflightOptions{Room: math.MaxInt64, Slot: spec.Source.Slot, TakesOver: spec.Source.Slot != ""}
	return harness.Must(preflight.Run(s.TB.Context(), spec.WithDefaults(), new(net.Dialer).DialContext,
		options))(s.TB).Checks.Failed().String()
}

func readWhole(ctx context.Context, reader replication.Reader, table uint32, key ...string) error {
	return reader.View(ctx, table, func(ctx context.Context, s *replication.Snapshot) error {
		rows, err := s.View(ctx, table, key)
		if err != nil {
			return err
		}
		return rows.Read(ctx, source.Selection{Needs: func(int) bool { return true }, KeyOrder: true},
			func(*event.Change) error { return nil })
	})
}

func TestCopyOfASlotWithTheLongestNameCanBeEnded(t *testing.T) {
	t.Parallel()
	s := harness.NewSource(t, `CREATE TABLE t (id int PRIMARY KEY)`)
	stem := strings.Repeat("s", 62)
	reader := replication.Reader{DB: openDatabase(s), Slot: stem + "1"}
	snapshot := harness.Must(reader.Export(t.Context(), func(string) {}))(t)
	defer snapshot.Close()

	const copies = `SELECT count(*) FROM pg_stat_activity WHERE application_name LIKE 's% copy'`
	harness.Check(t, reader.DB.EndSnapshots(t.Context(), stem+"2"))
	if n := harness.Query[int](s.Admin, copies); n != 1 {
		t.Fatalf("%d sessions are named as a copy", n)
	}
	harness.Check(t, reader.DB.EndSnapshots(t.Context(), reader.Slot))
	s.Admin.Await(`SELECT (` + copies + `) = 0`)
}

func TestReadThatWaitsForAnIndexIsContended(t *testing.T) {
	t.Parallel()
	s := harness.NewSource(t, `CREATE TABLE t (id int PRIMARY KEY)`)
	s.Begin(`REINDEX TABLE t`) // which lets the table be locked for reading, but no query of it be planned
	err := readWhole(t.Context(), replication.Reader{DB: openDatabase(s)}, oidOf(s, "t"), "id")
	if !errors.Is(err, source.ErrContended) {
		t.Errorf("got %v", err)
	}
}

func TestEachLimitOfTheServerIsNamedWhenItIsReached(t *testing.T) {
	t.Parallel()
	s := harness.NewSource(t, `CREATE TABLE t AS SELECT generate_series(1, 20000) id`, "max_replication_slots=1",
		"temp_file_limit=0", "work_mem=64kB")
	db := openDatabase(s)
	harness.Check(t, db.EnsureSlot(t.Context(), "one", func(string) {}))
	for setting, err := range map[string]error{
		"max_replication_slots": db.EnsureSlot(t.Context(), "two", func(string) {}),
		"temp_file_limit":       readWhole(t.Context(), replication.Reader{DB: db}, oidOf(s, "t"), "id"),
	} {
		state, reason := connectors.Explain(err)
		if state != connectors.Blocked || !strings.Contains(reason, "Raise "+setting) {
			t.Errorf("%s: got %s: %s", setting, state, reason)
		}
	}
}

func TestAddedTableWaitsForAWriterOfItsPartitionThoughItIsOneItself(t *testing.T) {
	t.Parallel()
	s := harness.NewSource(t, `CREATE TABLE root (id int PRIMARY KEY) PARTITION BY RANGE (id);
		CREATE TABLE middle PARTITION OF root DEFAULT PARTITION BY RANGE (id); CREATE TABLE leaf PARTITION OF middle DEFAULT`)
	db := openDatabase(s)
	next := connectors.ResolvedSpec{Routes: []connectors.Route{{ID: pgdb.TableID(oidOf(s, "middle"))}}}
	next.Spec.Source.Publication = "owners"
	harness.Check(t, db.UpdatePublication(t.Context(), "", connectors.ResolvedSpec{}, next))

	writer := s.Begin(`INSERT INTO leaf VALUES (1)`)
	brief, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if db.UpdatePublication(brief, "", connectors.ResolvedSpec{}, next) == nil {
		t.Error("it did not wait")
	}
	harness.Check(t, writer.Commit(t.Context()))
	harness.Check(t, db.UpdatePublication(t.Context(), "", connectors.ResolvedSpec{}, next))
}

func TestSlotThatSendsPreparedTransactionsIsNotTakenOver(t *testing.T) {
	t.Parallel()
	s := harness.NewestSource(t, `CREATE TABLE t (id int PRIMARY KEY); CREATE PUBLICATION p FOR TABLE t`)
	s.Exec(`SELECT pg_create_logical_replication_slot('plain', 'pgoutput')`,
		`SELECT pg_create_logical_replication_slot('phased', 'pgoutput', false, true)`)
	spec := connectors.Spec{
		Source: connectors.Source{Slot: "plain", Publication: "p"}, Tables: []connectors.TableEntry{{Name: "public.t"}},
	}
	if failed := failedChecks(s, spec); failed != "" {
		t.Errorf("got %q", failed)
	}
	spec.Source.Slot = "phased"
	if failed := failedChecks(s, spec); !strings.Contains(failed, "two_phase") {
		t.Errorf("got %q", failed)
	}
}

func TestRowFilterIsNotBlamedForALockOnItsTable(t *testing.T) {
	t.Parallel()
	s := harness.NewestSource(t, `CREATE TABLE t (id int PRIMARY KEY)`)
	s.Begin(`LOCK t IN SHARE UPDATE EXCLUSIVE MODE`) // as VACUUM does
	spec := connectors.Spec{
		Tables: []connectors.TableEntry{{Name: "public.t", Choice: connectors.Choice{Where: "id > 0"}}},
	}
	if failed := failedChecks(s, spec); !strings.Contains(failed, "holds a lock") {
		t.Errorf("got %q", failed)
	}
}

package harness

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgerrcode"
	"golang.org/x/sync/errgroup"

	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
)

// AuditedSchema is a table t, and a trigger that records each change to it. That record is independent of Headgate.
const AuditedSchema = `
	CREATE TABLE t (id int PRIMARY KEY, n int NOT NULL DEFAULT 0, v text);
	ALTER TABLE t REPLICA IDENTITY FULL;
	CREATE SCHEMA audit;
	CREATE TABLE audit.log (seq serial, id int, change text);
	CREATE FUNCTION audit.note() RETURNS trigger LANGUAGE plpgsql AS $$
	BEGIN
		IF NEW.id = OLD.id THEN
			INSERT INTO audit.log (id, change) VALUES (NEW.id, 'u' || NEW.n);
		ELSE
			INSERT INTO audit.log (id, change) SELECT OLD.id, 'd' || OLD.n WHERE OLD.id IS NOT NULL;
			INSERT INTO audit.log (id, change) SELECT NEW.id, 'c' || NEW.n WHERE NEW.id IS NOT NULL;
		END IF;
		RETURN NULL;
	END $$;
	CREATE TRIGGER note AFTER INSERT OR UPDATE OR DELETE ON t FOR EACH ROW EXECUTE FUNCTION audit.note()`

// Workload writes to the table of AuditedSchema from several sessions, until Stop.
type Workload struct {
	tb      testing.TB
	Commits atomic.Int64
	Stop    func()
}

// StartWorkload starts a workload on the ids below keys.
func (s *Source) StartWorkload(keys int) *Workload { return s.StartWorkloadOf(keys, true) }

// StartWorkloadOf is StartWorkload whose updates change keys only if rekeying is set.
func (s *Source) StartWorkloadOf(keys int, rekeying bool) *Workload {
	w := &Workload{tb: s.TB}
	running, cancel := context.WithCancel(s.TB.Context())
	var g errgroup.Group
	for seed := range uint64(3) {
		conn := s.Session()
		random := rand.New(rand.NewPCG(seed, 1))
		g.Go(func() error {
			for tick := time.Tick(10 * time.Millisecond); running.Err() == nil; <-tick {
				_, err := conn.Exec(s.TB.Context(), randomTransaction(random, keys, rekeying))
				if code := pgdb.Code(err); code == pgerrcode.UniqueViolation || code == pgerrcode.DeadlockDetected {
					_, err = conn.Exec(s.TB.Context(), "ROLLBACK")
				}
				if err != nil {
					return err
				}
				w.Commits.Add(1)
			}
			return nil
		})
	}
	w.Stop = func() {
		cancel()
		Check(s.TB, g.Wait())
	}
	s.TB.Cleanup(func() { _ = g.Wait() })
	return w
}

func randomTransaction(random *rand.Rand, keys int, rekeying bool) string {
	sql := []string{"BEGIN"}
	for range 1 + random.IntN(4) {
		id := random.IntN(keys)
		sql = append(sql, []string{
			fmt.Sprintf("INSERT INTO t (id, v) VALUES (%d, md5('%d')) ON CONFLICT (id) DO UPDATE SET n = t.n + 1", id,
				random.Int()),
			fmt.Sprintf("INSERT INTO t (id) SELECT generate_series(%d, %d) ON CONFLICT DO NOTHING", id, id+2),
			fmt.Sprintf("UPDATE t SET n = n + 1, v = 'x''%d' WHERE id BETWEEN %d AND %d", random.Int(), id, id+2),
			fmt.Sprintf("UPDATE t SET id = %d WHERE id = %d AND %t AND NOT EXISTS (SELECT FROM t WHERE id = %[1]d)",
				random.IntN(keys), id, rekeying),
			fmt.Sprintf("DELETE FROM t WHERE id = %d", id),
			fmt.Sprintf("SAVEPOINT s; DELETE FROM t WHERE id = %d; ROLLBACK TO s", id),
		}[random.IntN(6)])
	}
	if random.IntN(10) == 0 {
		return strings.Join(append(sql, "ROLLBACK"), "; ")
	}
	return strings.Join(append(sql, "COMMIT"), "; ")
}

// AwaitMore waits for that many more transactions.
func (w *Workload) AwaitMore(count int64) {
	w.tb.Helper()
	goal := w.Commits.Load() + count
	Eventually(w.tb, func() error { return Unless(w.Commits.Load() >= goal, "the workload has stalled") })
}

// RequireExact checks that records are the changes that the trigger has recorded, each once and in order for its key,
// and that they add up to the table.
func (s *Source) RequireExact(records []Record) {
	s.TB.Helper()
	want := Query[map[string][]string](s.Database,
		`SELECT json_object_agg(id, changes)
			FROM (SELECT id, array_agg(change ORDER BY seq) changes FROM audit.log GROUP BY id) keys`)
	got := map[string][]string{}
	for _, r := range records {
		subject := r.After
		if r.Op == "d" {
			subject = r.Before
		}
		if subject != nil {
			got[string(subject["id"])] = append(got[string(subject["id"])], r.Op+string(subject["n"]))
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		s.TB.Fatalf("changes by key (-trigger +topic):\n%.3000s", diff)
	}
	s.RequireTable("t", Fold(s.TB, records, true))
}

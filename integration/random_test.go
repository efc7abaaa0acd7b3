package integration

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/source"
)

var seeds = flag.Int("seeds", 3, "how many random workloads to run")

// In these tables n rises with every write. A further column is known by the part of its name before "_", whatever it is renamed to.
const randomSchema = `CREATE SEQUENCE versions; CREATE SCHEMA side; CREATE TABLE side.signals (id serial PRIMARY KEY, type text, data text);
	CREATE TABLE t (id int PRIMARY KEY, n bigint NOT NULL DEFAULT nextval('versions'), big text); ALTER TABLE t ALTER big SET STORAGE EXTERNAL;
	CREATE TABLE p (LIKE t INCLUDING ALL) PARTITION BY HASH (id);
	CREATE TABLE p0 PARTITION OF p FOR VALUES WITH (MODULUS 2, REMAINDER 0); CREATE TABLE p1 PARTITION OF p FOR VALUES WITH (MODULUS 2, REMAINDER 1);
	CREATE TABLE keyless (LIKE t INCLUDING DEFAULTS INCLUDING STORAGE); ALTER TABLE keyless REPLICA IDENTITY FULL;
	INSERT INTO t (id) SELECT generate_series(0, 399); INSERT INTO p SELECT * FROM t; INSERT INTO keyless SELECT * FROM t`

// randomWriter writes only the keys of its own parity, so that each key's n rises in commit order.
type randomWriter struct {
	*rand.Rand
	parity  int
	tables  []string
	columns map[string][]string
	serial  int
}

func oneOf(r *rand.Rand, texts ...string) string { return texts[r.IntN(len(texts))] }

func (w *randomWriter) statement(table string) string {
	id, other := 2*w.IntN(200)+w.parity, 2*w.IntN(200)+w.parity
	big, more := fmt.Sprintf("repeat('%d', 700)", 1000+w.IntN(9000)), ""
	if columns := w.columns[table]; len(columns) > 0 {
		more = fmt.Sprintf(", %s = %d", oneOf(w.Rand, columns...), w.IntN(100))
	}
	return strings.NewReplacer("@", table, "$id", strconv.Itoa(id), "$other", strconv.Itoa(other), "$big", big, "$n", "n = nextval('versions')"+more).Replace(oneOf(w.Rand,
		`INSERT INTO @ (id, big) VALUES ($id, $big) ON CONFLICT DO NOTHING`,
		`INSERT INTO @ (id) SELECT g FROM generate_series($id, $id + 40, 2) g WHERE NOT EXISTS (SELECT FROM @ WHERE id = g)`,
		`UPDATE @ SET $n WHERE id IN ($id, $id + 2, $id + 4, $other)`,
		`UPDATE @ SET $n, big = $big WHERE id = $id`,
		`UPDATE @ SET $n, big = NULL WHERE id = $id`,
		`UPDATE @ SET $n, id = $other WHERE id = $id AND NOT EXISTS (SELECT FROM @ WHERE id = $other)`,
		`DELETE FROM @ WHERE id IN ($id, $other)`,
		`SAVEPOINT s; DELETE FROM @ WHERE id = $id; SAVEPOINT inside; UPDATE @ SET n = 0 WHERE id = $other; ROLLBACK TO s`,
		`SAVEPOINT s; UPDATE @ SET $n WHERE id = $id; RELEASE s`,
	))
}

// upheaval returns DDL, a truncate or a signal, and what the table's further columns are once it has committed.
func (w *randomWriter) upheaval(table string) (string, []string) {
	w.serial++
	columns, fresh := w.columns[table], fmt.Sprint("c", w.serial)
	switch choice := w.IntN(12); {
	case choice < 2:
		return fmt.Sprintf("ALTER TABLE %s ADD %s int %s", table, fresh, oneOf(w.Rand, "", "", "DEFAULT 7")), append(slices.Clone(columns), fresh)
	case choice == 2 && len(columns) > 0:
		return fmt.Sprintf("ALTER TABLE %s DROP %s", table, columns[0]), columns[1:]
	case choice == 3 && len(columns) > 0:
		renamed := strings.Split(columns[0], "_")[0] + "_" + fresh
		return fmt.Sprintf("ALTER TABLE %s RENAME %s TO %s", table, columns[0], renamed), append([]string{renamed}, columns[1:]...)
	case choice == 4 && len(columns) > 0:
		return fmt.Sprintf("ALTER TABLE %s ALTER %s TYPE %s USING %[2]s + 1", table, columns[0], oneOf(w.Rand, "int", "bigint")), columns
	case choice < 7:
		return strings.ReplaceAll(oneOf(w.Rand,
			`TRUNCATE @`, `TRUNCATE p0`, `GRANT SELECT ON p0 TO public`, `VACUUM FULL @`, `ALTER TABLE t REPLICA IDENTITY `+oneOf(w.Rand, "FULL", "DEFAULT"),
			`ALTER TABLE @ RENAME TO away; UPDATE away SET n = nextval('versions') WHERE id = 0; ALTER TABLE away RENAME TO @`,
			`ALTER TABLE p DETACH PARTITION p1; DELETE FROM p1 WHERE id < 50; ALTER TABLE p ATTACH PARTITION p1 FOR VALUES WITH (MODULUS 2, REMAINDER 1)`,
		), "@", table), columns
	default:
		return fmt.Sprintf(`INSERT INTO side.signals (type, data) VALUES ('execute-snapshot', '{"data-collections": ["public.%s"], "type": "%s"}')`,
			table, oneOf(w.Rand, "incremental", "incremental", "incremental", "blocking")), columns
	}
}

// write makes one transaction. Only the writer of even keys causes upheavals.
func (w *randomWriter) write(ctx context.Context, conn *pgx.Conn) error {
	table := oneOf(w.Rand, w.tables...)
	sql, columns := "BEGIN;", w.columns[table]
	if w.parity == 0 && w.IntN(12) == 0 {
		sql, columns = w.upheaval(table)
	} else {
		for range 1 + w.IntN(3) {
			sql += w.statement(oneOf(w.Rand, w.tables...)) + ";"
		}
		sql += oneOf(w.Rand, "COMMIT", "COMMIT", "COMMIT", "COMMIT", "ROLLBACK")
	}
	_, err := conn.Exec(ctx, sql)
	if source.Code(err) == pgerrcode.DeadlockDetected {
		_, err = conn.Exec(ctx, "ROLLBACK")
	} else {
		w.columns[table] = columns
	}
	return err
}

// asOfNow gives a row as a consumer that follows the schema changes would have it: without dropped columns, and with null for absent.
func asOfNow(r row, columns []string) string {
	values := map[string]string{}
	for name, value := range r {
		if name, _, _ = strings.Cut(name, "_"); string(value) != "null" && slices.Contains(columns, name) {
			values[name] = string(value)
		}
	}
	return fmt.Sprint(values)
}

// requireNoKeyGoesBack also refuses a row that comes back unchanged after its delete.
func requireNoKeyGoesBack(tb testing.TB, records []record) {
	tb.Helper()
	least := map[string]int{}
	for i, r := range records {
		if r.Op == "d" && r.Source.Snapshot == "false" {
			least[r.Key]++
		}
		if r.After == nil {
			continue
		}
		n := must(strconv.Atoi(string(r.After["n"])))(tb)
		if n < least[r.Key] {
			tb.Fatalf("record %d takes %s back from %d: %.600s", i, r.Key, least[r.Key], r.Value)
		}
		least[r.Key] = n
	}
}

func (s *solo) requireFolded(table string) {
	s.tb.Helper()
	records := s.records(table)
	columns := query[[]string](s.source.database, `SELECT array_agg(split_part(attname, '_', 1)) FROM pg_attribute WHERE attrelid = $1::text::regclass AND attnum > 0 AND NOT attisdropped`, table)
	surplus := map[string]int{}
	if table == "keyless" {
		for _, r := range records {
			if r.Op == "t" {
				clear(surplus)
			}
			surplus[asOfNow(r.Before, columns)]--
			surplus[asOfNow(r.After, columns)]++
		}
		delete(surplus, asOfNow(nil, nil))
	} else {
		requireNoKeyGoesBack(s.tb, records)
		for _, r := range fold(s.tb, records, false) {
			surplus[asOfNow(r, columns)]++
		}
	}
	for _, r := range query[[]row](s.source.database, `SELECT coalesce(json_agg(whole), '[]') FROM `+table+` whole`) {
		surplus[asOfNow(r, columns)]--
	}
	for text, n := range surplus {
		if n != 0 {
			s.tb.Fatalf("the topic of %s has %+d of the row %s", table, n, regexp.MustCompile(`(\d{8})\d{99,}`).ReplaceAllString(text, "$1..."))
		}
	}
	s.tb.Logf("%s: %d records, of which %d were copied and %d truncates", table, len(records), count(records, "r"), count(records, "t"))
}

func TestRandomWorkloadWithCopiesAndRestartsEndsEqual(t *testing.T) {
	t.Parallel()
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			compact, captured := seed%3 == 2, []string{"t", "p", "keyless"}
			if compact {
				captured = captured[:2]
			}
			s := newSolo(t, newSource(t, randomSchema, "deadlock_timeout=50ms"), named(captured...), partitions(3), recopying, func(spec *connectors.Spec) {
				spec.SignalTable, spec.Topics.Compact = "side.signals", compact
				spec.Snapshot.Mode = []connectors.SnapshotMode{connectors.SnapshotInitial, connectors.SnapshotIncremental}[seed%2]
			})

			var commits atomic.Int64
			var writers errgroup.Group
			writing, stop := context.WithCancel(t.Context())
			defer stop()
			for parity := range 2 {
				conn, w := s.source.session(), &randomWriter{Rand: rand.New(rand.NewPCG(seed, uint64(parity))), parity: parity, tables: captured, columns: map[string][]string{}}
				writers.Go(func() (err error) {
					defer stop()
					for tick := time.Tick(15 * time.Millisecond); err == nil && writing.Err() == nil; <-tick {
						err = w.write(t.Context(), conn)
						commits.Add(1)
					}
					return err
				})
			}
			random := rand.New(rand.NewPCG(seed, 2))
			for range 4 {
				run := s.start()
				run.awaitLog(t, "now=s")
				goal := commits.Load() + 50 + random.Int64N(500)
				eventually(t, func() error { return unless(commits.Load() > goal || writing.Err() != nil, "the workload has stalled") })
				run.Stop([]syscall.Signal{syscall.SIGKILL, syscall.SIGKILL, syscall.SIGTERM}[random.IntN(3)])
			}
			stop()
			check(t, writers.Wait())

			s.catchUp()
			for _, table := range captured {
				s.requireFolded(table)
			}
			s.catchUp("--verify")
		})
	}
}

package postgres

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/integration/harness"
)

var seeds = flag.Int("seeds", 3, "how many random workloads to run")

// The tables are as harness.RandomTable describes them.
// side.history has every state that a row has had: by a trigger for each change, and by side.note after DDL.
const randomSchema = `CREATE SEQUENCE versions; CREATE SCHEMA side;
	CREATE TABLE side.signals (id serial PRIMARY KEY, type text, data text);
	CREATE TABLE t (id int PRIMARY KEY, n bigint NOT NULL DEFAULT nextval('versions'), big text, email text,
		secret text DEFAULT 'secret-' || random());
	ALTER TABLE t ALTER big SET STORAGE EXTERNAL;
	CREATE TABLE p (LIKE t INCLUDING ALL) PARTITION BY HASH (id);
	CREATE TABLE p0 PARTITION OF p FOR VALUES WITH (MODULUS 2, REMAINDER 0);
	CREATE TABLE p1 PARTITION OF p FOR VALUES WITH (MODULUS 2, REMAINDER 1);
	CREATE TABLE whole (LIKE t INCLUDING ALL); ALTER TABLE whole REPLICA IDENTITY FULL;
	CREATE TABLE keyless (LIKE t INCLUDING DEFAULTS INCLUDING STORAGE); ALTER TABLE keyless REPLICA IDENTITY FULL;

	CREATE TABLE side.history (name text, changed bool, state jsonb);
	CREATE FUNCTION side.state(r jsonb) RETURNS jsonb
		RETURN r || jsonb_build_object('big', encode(sha256((r->>'big')::bytea), 'hex'));
	CREATE FUNCTION side.changed() RETURNS trigger LANGUAGE plpgsql AS $$
		BEGIN INSERT INTO side.history VALUES (TG_ARGV[0], true, side.state(to_jsonb(NEW))); RETURN NULL; END $$;
	CREATE FUNCTION side.note(name text) RETURNS void LANGUAGE plpgsql AS $$
		BEGIN EXECUTE format('INSERT INTO side.history SELECT %L, false, side.state(to_jsonb(r)) FROM %1$I r', name); END $$;
	DO $$ DECLARE name text; BEGIN FOREACH name IN ARRAY '{t,p,whole,keyless}'::text[] LOOP
		EXECUTE format('CREATE TRIGGER changed AFTER INSERT OR UPDATE ON %I FOR EACH ROW EXECUTE FUNCTION side.changed(%1$L)',
			name);
		EXECUTE format('INSERT INTO %I (id, big, email)
			SELECT g, CASE WHEN g %% 3 = 0 THEN repeat((1000 + g)::text, 700) END, g || ''@mail''
			FROM generate_series(0, 399) g', name);
	END LOOP; END $$`

// randomWriter writes only the keys of its own parity, so that each key's n rises in commit order.
type randomWriter struct {
	*rand.Rand
	parity  int
	tables  []string
	columns map[string][]string
	serial  int
	// allTables says that the publication is the owner's, for all tables.
	allTables bool
}

func (w *randomWriter) statement(table string) string {
	id := 2*w.IntN(200) + w.parity
	other := 2*w.IntN(200) + w.parity
	big, more := fmt.Sprintf("repeat('%d', 700)", 1000+w.IntN(9000)), ""
	if columns := w.columns[table]; len(columns) > 0 {
		more = fmt.Sprintf(", %s = %d", harness.OneOf(w.Rand, columns...), w.IntN(100))
	}
	return strings.NewReplacer("@", table, "$id", strconv.Itoa(id), "$other", strconv.Itoa(other), "$big", big, "$n",
		"n = nextval('versions')"+more).Replace(harness.OneOf(w.Rand,
		`INSERT INTO @ (id, big) VALUES ($id, $big) ON CONFLICT DO NOTHING`,
		`INSERT INTO @ (id) SELECT g FROM generate_series($id, $id + 40, 2) g WHERE NOT EXISTS (SELECT FROM @ WHERE id = g)`,
		`UPDATE @ SET $n WHERE id IN ($id, $id + 2, $id + 4, $other)`,
		`UPDATE @ SET $n, big = $big WHERE id = $id`,
		`UPDATE @ SET $n, big = NULL, email = '$other' || chr(64) || 'mail' WHERE id = $id`,
		`UPDATE @ SET $n WHERE id = $id; UPDATE @ SET $n, big = $big WHERE id = $id; UPDATE @ SET $n WHERE id = $id`,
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
	var sql string
	switch choice := w.IntN(16); {
	case choice < 2:
		sql = fmt.Sprintf("ALTER TABLE @ ADD %s int %s", fresh,
			harness.OneOf(w.Rand, "", "DEFAULT 7", "DEFAULT random() * 9"))
		columns = append(slices.Clone(columns), fresh)
	case choice == 2 && len(columns) > 0:
		sql, columns = "ALTER TABLE @ DROP "+columns[0], columns[1:]
	case choice == 3 && len(columns) > 0:
		renamed := strings.Split(columns[0], "_")[0] + "_" + fresh
		sql = fmt.Sprintf("ALTER TABLE @ RENAME %s TO %s", columns[0], renamed)
		columns = append([]string{renamed}, columns[1:]...)
	case choice == 4 && len(columns) > 0:
		sql = fmt.Sprintf("ALTER TABLE @ ALTER %s TYPE %s USING %[1]s + 1", columns[0],
			harness.OneOf(w.Rand, "int", "bigint"))
	case choice < 6:
		return harness.OneOf(w.Rand, "VACUUM FULL "+table, `GRANT SELECT ON p0 TO public`, `TRUNCATE p0`,
			`ALTER TABLE t REPLICA IDENTITY `+harness.OneOf(w.Rand, "FULL", "DEFAULT"),
			`ALTER TABLE p ADD leak text; UPDATE p SET n = nextval('versions'), leak = secret WHERE id IN (2, 4, 6);
				ALTER TABLE p DROP leak`,
			`ALTER TABLE p DETACH PARTITION p1; DELETE FROM p1 WHERE id < 50;
				UPDATE p1 SET n = nextval('versions'), big = reverse(big) WHERE id < 150;
				ALTER TABLE p ATTACH PARTITION p1 FOR VALUES WITH (MODULUS 2, REMAINDER 1); SELECT side.note('p')`), columns
	case choice < 13:
		sql = w.doneAndUndone(table)
	default:
		return fmt.Sprintf(`INSERT INTO side.signals (type, data)
			VALUES ('execute-snapshot', '{"data-collections": ["public.%s"], "type": "%s"}')`,
			strings.ReplaceAll(table, "whole", "t"),
			harness.OneOf(w.Rand, "incremental", "incremental", "blocking")), columns
	}
	return strings.ReplaceAll(sql+"; SELECT side.note('@')", "@", table), columns
}

// doneAndUndone returns statements after which the catalog looks much as it did.
func (w *randomWriter) doneAndUndone(table string) string {
	const (
		write  = `UPDATE @ SET n = nextval('versions') WHERE id % 20 = 6;`
		unseen = `UPDATE @ SET n = nextval('versions'), big = reverse(big) WHERE id % 10 = 6;
			DELETE FROM @ WHERE id % 100 = 8;`
		rewrite = `ALTER TABLE @ ALTER big TYPE text USING reverse(big); ALTER TABLE @ ALTER big SET STORAGE EXTERNAL`
	)
	choices := []string{
		`TRUNCATE @`,
		write + rewrite,
		`TRUNCATE @; INSERT INTO @ (id, big) SELECT g, repeat((1000 + g)::text, 700)
			FROM generate_series(0, 98, 2) g; ` + rewrite,
		`ALTER TABLE @ RENAME TO away; UPDATE away SET n = nextval('versions') WHERE id = 0; ALTER TABLE away RENAME TO @`,
		`ALTER TABLE @ RENAME secret TO secret_shown; ` + write + ` ALTER TABLE @ RENAME secret_shown TO secret`,
	}
	switch {
	case w.allTables && table != "p":
		choices = append(choices, `ALTER TABLE @ SET UNLOGGED; `+unseen+` ALTER TABLE @ SET LOGGED`)
	case !w.allTables && table == "whole":
		const alter = `DO $$ BEGIN EXECUTE (SELECT format('ALTER PUBLICATION %%I %s TABLE @', pubname) FROM pg_publication);
			END $$;`
		choices = append(choices, fmt.Sprintf(alter, "DROP")+unseen+fmt.Sprintf(alter, "ADD"))
	}
	if table == "whole" {
		choices = append(choices, `ALTER TABLE @ DROP CONSTRAINT whole_pkey; `+write+` ALTER TABLE @ ADD PRIMARY KEY (id)`)
	}
	return harness.OneOf(w.Rand, choices...)
}

// write makes one transaction. Only the writer of even keys causes upheavals, and only if it may.
func (w *randomWriter) write(ctx context.Context, conn *pgx.Conn, mayAlter bool) error {
	table := harness.OneOf(w.Rand, w.tables...)
	sql, columns := "BEGIN;", w.columns[table]
	if mayAlter && w.parity == 0 && w.IntN(10) == 0 {
		sql, columns = w.upheaval(table)
	} else {
		for range 1 + w.IntN(3) {
			sql += w.statement(harness.OneOf(w.Rand, w.tables...)) + ";"
		}
		sql += harness.OneOf(w.Rand, "COMMIT", "COMMIT", "COMMIT", "COMMIT", "ROLLBACK")
	}
	_, err := conn.Exec(ctx, sql)
	if pgdb.Code(err) == pgerrcode.DeadlockDetected {
		_, err = conn.Exec(ctx, "ROLLBACK")
	} else {
		w.columns[table] = columns
	}
	return err
}

// randomSetup is what a seed decides of its connector.
type randomSetup struct {
	compact, allTables, incremental, asks bool
}

func (r randomSetup) tables() []string {
	if r.compact {
		return []string{"t", "p", "whole"}
	}
	return []string{"t", "p", "whole", "keyless"}
}

// apply gives the tables t and p a row filter if they can have one.
func (r randomSetup) apply(spec *connectors.Spec) {
	spec.SignalTable = "side.signals"
	spec.Topics.Compact = r.compact
	spec.Topics.Partitions = 3
	spec.Tables = nil
	for _, table := range r.tables() {
		entry := harness.RandomEntry(table)
		if !r.allTables && (table == "t" || table == "p") {
			entry.Where = harness.RandomFilter
		}
		spec.Tables = append(spec.Tables, entry)
	}
	if r.allTables {
		spec.Source.Publication = "everything"
	}
	if r.incremental {
		spec.Snapshot.Mode = connectors.SnapshotIncremental
	}
	if !r.asks {
		spec.OnDrop = connectors.DeleteOnDrop
	}
}

func TestRandomWorkloadWithCopiesAndRestartsEndsEqual(t *testing.T) {
	t.Parallel()
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			setup := randomSetup{
				compact: seed%3 == 2, incremental: seed%2 == 1, allTables: seed%5 == 1 || seed%5 == 4, asks: seed%7 < 2,
			}
			s := harness.NewStandalone(t, harness.NewSource(t, randomSchema, "deadlock_timeout=50ms"), setup.apply)
			if setup.allTables {
				s.Source.Admin.Exec(`CREATE PUBLICATION everything FOR ALL TABLES WITH (publish_via_partition_root)`)
			}
			// Only after a consistent copy that has ended does each record of a table follow from the ones before it.
			if !setup.incremental {
				s.CatchUp()
			}
			s.RunAndKillUnderWrites(harness.RandomWorkload{Seed: seed, Writers: randomWriters(s, seed, setup)})

			s.CatchUpAnsweringDeletions()
			for _, table := range setup.tables() {
				truth := readRandomTable(s.Source.Database, table)
				truth.IsChained = table == "whole" && !setup.incremental
				s.RequireTrueTo(truth)
			}
			s.CatchUp("--verify")
		})
	}
}

func randomWriters(s *harness.Standalone, seed uint64, setup randomSetup) (writers []harness.RandomWriter) {
	for parity := range 2 {
		conn := s.Source.Session()
		w := &randomWriter{
			Rand: rand.New(rand.NewPCG(seed, uint64(parity))), parity: parity, tables: setup.tables(),
			columns: map[string][]string{}, allTables: setup.allTables,
		}
		writers = append(writers, func(mayAlter bool) error { return w.write(s.TB.Context(), conn, mayAlter) })
	}
	return writers
}

func readRandomTable(db *harness.Database, table string) harness.RandomTable {
	return harness.RandomTable{
		Name: table,
		History: harness.Query[[]harness.RowState](db, `SELECT json_agg(h) FROM (
			SELECT DISTINCT changed AS "IsChange", state AS "Row" FROM side.history WHERE name = $1) h`, table),
		Rows: harness.Query[[]harness.Row](db, `SELECT coalesce(json_agg(side.state(to_jsonb(r))), '[]') FROM `+table+` r`),
		Columns: harness.Query[[]string](db, `SELECT array_agg(attname::text) FROM pg_attribute
			WHERE attrelid = $1::text::regclass AND attnum > 0 AND NOT attisdropped`, table),
	}
}

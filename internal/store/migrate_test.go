package store

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

// storeOf010 returns the control database that 0.1.0 stored, before any migration.
func storeOf010(t *testing.T) *Store {
	t.Helper()
	s := emptyStore(t)
	dump, err := os.ReadFile("../fixture/testdata/0.1.0/control/dump.sql")
	check(t, err)
	exec(t, s, string(dump))
	s.pool.Reset() // The dump has changed its session's search path.
	return s
}

// everyCombination adds a connector for each combination of flags that 0.1.0 could store.
// Each has a status of its own, and most have a worker.
const everyCombination = `
	INSERT INTO workers (id, host, version) VALUES ('w0', 'a', '0.1.0'), ('w1', 'b', '0.1.0');
	INSERT INTO connectors (
		id, name, tenant_id, spec, source, namespace, desired, generation, reached_generation, provisioned, suspended,
		gap, drop_reason, rebuild, finished, outdated, held, reselect, denial, layout_revision, reported_revision,
		running_revision, last_order, copy_order, taken_order, last_notice, worker_id, state, reason, row_data, holdup,
		announced, slot, watch, bytes_written, events_written, copy, tables, current_as_of, reported_at, created_at)
	SELECT 'c' || n, 'c' || n, c.tenant_id, c.spec, c.source, c.namespace,
		(ARRAY['running', 'paused', 'deleted'])[1 + n / 1024],
		2, 1 + n % 2, n & 2 > 0, n & 4 > 0, CASE WHEN n & 8 > 0 THEN 'gap' ELSE '' END,
		CASE WHEN n & 16 > 0 THEN 'full' ELSE '' END, n & 32 > 0, n & 64 > 0, n & 128 > 0, n & 256 > 0, n & 512 > 0,
		'{"until": "2027-01-01T00:00:00Z"}', n + 1, n + 2, n + 3, n + 4, n + 5, n + 6, n + 7,
		nullif('w' || n % 3, 'w2'), 'streaming', 'reason' || n, 'row' || n, 'error' || n, 'blocked', c.slot,
		'{"idle": 5}', n + 8, n + 9, c.copy, c.tables, now() - n * interval '1s', now() - n * interval '2s',
		now() - n * interval '3s'
	FROM connectors c, generate_series(0, 3071) n
	WHERE NOT (n & 32 > 0 AND n & 2 > 0) -- clearing comes before provisioning
		AND NOT (n & 256 > 0 AND n & 128 = 0) -- only an outdated connector is held`

func TestConnectorsOf010KeepEveryColumnAndTheirLeases(t *testing.T) {
	s := storeOf010(t)
	exec(t, s, everyCombination)
	type rows = map[string]map[string]json.RawMessage
	before := query[rows](t, s, `SELECT jsonb_object_agg(id, to_jsonb(c)) FROM connectors c`)
	claimable := query[string](t, s, `SELECT string_agg(id, ' ' ORDER BY created_at) FROM connectors
		WHERE runnable AND (reached_generation = generation OR outdated OR reselect)`)

	check(t, s.Migrate(t.Context()))

	renamed := map[string]string{
		"denial":          "topic_refusal",
		"layout_revision": "resolved_revision",
		"last_order":      "last_command",
		"copy_order":      "last_snapshot_command",
		"taken_order":     "applied_command",
		"last_notice":     "last_notification",
		"holdup":          "workflow_error",
	}
	migrated := query[rows](t, s, `SELECT jsonb_object_agg(id, to_jsonb(c)) FROM connector_details c`)
	for id, row := range before {
		for column, was := range row {
			is := migrated[id][cmp.Or(renamed[column], column)]
			if column == "signal_table" { // No table was the OID 0, and is the empty id.
				was = bytes.Replace(was, []byte(`"0"`), []byte(`""`), 1)
			}
			if !bytes.Equal(was, is) {
				t.Fatalf("%s of %s was %s and is %s", column, id, was, is)
			}
		}
	}
	got := query[string](t, s, `SELECT string_agg(id, ' ' ORDER BY created_at) FROM leases WHERE claimable`)
	if got != claimable {
		t.Errorf("workers could claim %s, and can claim %s", claimable, got)
	}

	tenant := query[string](t, s, `SELECT id FROM tenants`)
	all, err := s.ListConnectors(t.Context(), tenants.ID(tenant), "", 10_000)
	check(t, err)
	phases := map[Phase]bool{}
	for _, c := range all {
		phases[c.Phase()] = true
		if c.StoredPhase != c.Phase() {
			t.Fatalf("%s is stored as %s, and its flags say %s", c.ID, c.StoredPhase, c.Phase())
		}
	}
	if len(all) != len(before) || len(phases) != 12 {
		t.Errorf("%d of %d connectors are left, in %d phases", len(all), len(before), len(phases))
	}
}

func TestTopicsCommandsAndResolvedSpecsOf010AreKept(t *testing.T) {
	s := storeOf010(t)
	id := connectors.ID(query[string](t, s, `SELECT id FROM connectors`))
	exec(t, s, `
		INSERT INTO orders SELECT id, 5, '{"serial": 5, "type": "execute-snapshot"}' FROM connectors;
		INSERT INTO topics (name, side, doomed, tenant_id, connector_id, connector_name, table_oid, table_schema,
			table_name, choice, discovered, partitions, compact)
		SELECT t.*, c.tenant_id, c.id, c.name, 0, '', '', '{}', false, 1, false
		FROM connectors c, LATERAL (VALUES (c.id || '/unmade', '', false), ('routed', 'outlet', true)) t`)

	check(t, s.Migrate(t.Context()))

	kinds := query[string](t, s, `SELECT string_agg(concat_ws(' ', regexp_replace(name, '.*[./]', ''), kind,
		nullif(metadata_kind, ''), CASE WHEN deleting THEN 'deleting' END), ', ' ORDER BY name) FROM topics`)
	want := "unmade route-only, routed routed deleting, dead-letters metadata dead-letters, orders table, t table, " +
		"users table, schema-changes metadata schema-changes, transaction metadata transaction"
	if kinds != want {
		t.Errorf("the topics are: %s", kinds)
	}
	commands, err := s.Commands(t.Context(), id)
	check(t, err)
	if len(commands) != 1 || commands[0].Type != connectors.ExecuteSnapshot {
		t.Errorf("the commands are %+v", commands)
	}
	resolved, err := s.ResolvedSpec(t.Context(), id)
	check(t, err)
	if len(resolved.Routes) != 3 || len(resolved.MetadataTopics) != 3 {
		t.Errorf("the resolved spec is %+v", resolved)
	}
	topics, err := s.TopicsOf(t.Context(), id)
	check(t, err)
	for _, topic := range topics {
		var want connectors.TableID
		for _, route := range resolved.Routes {
			if route.Topic == topic.Name {
				want = route.ID
			}
		}
		if topic.TableID != want || (want == "") == (topic.Kind == TableTopic) {
			t.Errorf("%s has the table id %q, and its route %q", topic.Name, topic.TableID, want)
		}
	}
}

// sqlc checks queries with a parser of its own, which accepts some that PostgreSQL does not.
func TestServerAcceptsEveryQuery(t *testing.T) {
	s := emptyStore(t)
	check(t, s.Migrate(t.Context()))
	conn, err := s.pool.Acquire(t.Context())
	check(t, err)
	defer conn.Release()

	files, err := filepath.Glob("*.sql.go")
	check(t, err)
	prepared := 0
	for _, file := range files {
		text, err := os.ReadFile(file)
		check(t, err)
		for _, match := range generatedQuery.FindAllStringSubmatch(string(text), -1) {
			prepared++
			if _, err := conn.Conn().Prepare(t.Context(), "", match[2]); err != nil {
				t.Errorf("%s: %v", match[1], err)
			}
		}
	}
	if prepared < 100 {
		t.Errorf("only %d queries were found", prepared)
	}
}

var generatedQuery = regexp.MustCompile("const (\\w+) = `([^`]*)`")

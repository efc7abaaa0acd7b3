package formats

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/harness"
)

func TestDefaultsAreCastToTheirColumnsTypes(t *testing.T) {
	t.Parallel()
	source := harness.NewSource(t, `CREATE TABLE t (id int PRIMARY KEY,
		n int NOT NULL DEFAULT 0.0, rounded bigint NOT NULL DEFAULT -1.5, explicit int NOT NULL DEFAULT 2.5::int,
		at timestamptz NOT NULL DEFAULT date '2020-01-01', day date NOT NULL DEFAULT timestamp '1970-01-03 10:00',
		whole timestamp(0) NOT NULL DEFAULT '1970-01-01 00:00:00.9', word text NOT NULL DEFAULT true,
		empty text NOT NULL DEFAULT '',
		yes bool NOT NULL DEFAULT true, no bool NOT NULL DEFAULT 0::bool, legacy date NOT NULL DEFAULT 'now'::text::date,
		unfit smallint NOT NULL DEFAULT 100000)`)
	s := harness.NewStandalone(t, source, harness.WithFormat(connectors.FormatOptions{Dialect: connectors.Debezium}))
	s.CatchUp()
	source.Exec(`INSERT INTO t (id, unfit) VALUES (1, 1)`, `DELETE FROM t`)
	s.CatchUp()
	var want harness.Row
	harness.Check(t,
		json.Unmarshal([]byte(`{"id":1,"n":0,"rounded":-2,"explicit":3,"at":"2020-01-01T00:00:00.000000Z","day":2,
		"whole":1000,"word":"true","empty":"","yes":true,"no":false,"legacy":0,"unfit":0}`), &want))
	if got := s.Records("t")[1].Before; !cmp.Equal(want, got) {
		t.Errorf("the delete's old row is\n%s, want\n%s", got, want)
	}
}

func TestRecordsNameTheOriginOfAReplicatedChange(t *testing.T) {
	t.Parallel()
	source := harness.NewSource(t, harness.SimpleTable)
	s := harness.NewStandalone(t, source, func(spec *connectors.Spec) { spec.Messages = true })
	s.CatchUp()
	source.Admin.Exec(`SELECT pg_replication_origin_create('up"stream')`,
		`SELECT pg_replication_origin_session_setup('up"stream')`,
		`SELECT pg_replication_origin_xact_setup('0/100', now()); INSERT INTO t VALUES (1);
			SELECT pg_logical_emit_message(true, 'p', '')`)
	source.Exec(`INSERT INTO t VALUES (2)`)
	s.CatchUp()
	const replicated = `"origin":"up\"stream","origin_lsn":256}`
	harness.RequireValues(t, s.Records("t"), replicated, `"origin":null,"origin_lsn":null}`)
	harness.RequireValues(t, s.MetadataRecords(connectors.Messages), replicated)
}

func TestRenamedTypeIsAnnouncedOnce(t *testing.T) {
	t.Parallel()
	source := harness.NewSource(t, `CREATE TYPE mood AS ENUM ('ok'); CREATE TABLE t (id int PRIMARY KEY, v mood)`)
	s := harness.NewStandalone(t, source,
		harness.WithFormat(connectors.FormatOptions{Dialect: connectors.Debezium, Schemas: true}))
	run := s.Stream()
	source.Exec(`INSERT INTO t VALUES (1, 'ok')`)
	source.AwaitConfirmed(s.Slot)
	source.Exec(`ALTER TYPE mood RENAME TO feeling`)
	run.AwaitLog(t, "from public.mood to public.feeling")
	// The source describes the table again only before the second of these rows.
	source.Exec(`INSERT INTO t VALUES (2, 'ok')`, `ALTER TYPE feeling ADD VALUE 'glad'`,
		`ALTER TABLE t SET (fillfactor = 90)`, `INSERT INTO t VALUES (3, 'glad')`)
	source.AwaitConfirmed(s.Slot)
	announced := 0
	for _, change := range s.MetadataRecords(connectors.SchemaChanges) {
		announced += strings.Count(change.Value, "column-retyped")
	}
	if announced != 1 {
		t.Errorf("the new name was announced or taken back %d times", announced)
	}
	harness.RequireValues(t, s.Records("t"), `"allowed":"ok"`, `"allowed":"ok`, `"allowed":"ok,glad"`)
}

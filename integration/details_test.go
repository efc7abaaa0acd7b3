package integration

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headgate-cdc/headgate/connectors"
)

func TestDefaultsAreCastToTheirColumnsTypes(t *testing.T) {
	t.Parallel()
	source := newSource(t, `CREATE TABLE t (id int PRIMARY KEY,
		n int NOT NULL DEFAULT 0.0, rounded bigint NOT NULL DEFAULT -1.5, explicit int NOT NULL DEFAULT 2.5::int,
		at timestamptz NOT NULL DEFAULT date '2020-01-01', day date NOT NULL DEFAULT timestamp '1970-01-03 10:00',
		whole timestamp(0) NOT NULL DEFAULT '1970-01-01 00:00:00.9', word text NOT NULL DEFAULT true, empty text NOT NULL DEFAULT '',
		yes bool NOT NULL DEFAULT true, no bool NOT NULL DEFAULT 0::bool, legacy date NOT NULL DEFAULT 'now'::text::date, unfit smallint NOT NULL DEFAULT 100000)`)
	s := newSolo(t, source, withFormat(connectors.FormatOptions{Dialect: connectors.Debezium}))
	s.catchUp()
	source.exec(`INSERT INTO t (id, unfit) VALUES (1, 1)`, `DELETE FROM t`)
	s.catchUp()
	var want row
	check(t, json.Unmarshal([]byte(`{"id":1,"n":0,"rounded":-2,"explicit":3,"at":"2020-01-01T00:00:00.000000Z","day":2,
		"whole":1000,"word":"true","empty":"","yes":true,"no":false,"legacy":0,"unfit":0}`), &want))
	if got := s.records("t")[1].Before; !cmp.Equal(want, got) {
		t.Errorf("the delete's old row is\n%s, want\n%s", got, want)
	}
}

func TestRecordsNameTheOriginOfAReplicatedChange(t *testing.T) {
	t.Parallel()
	source := newSource(t, simpleTable)
	s := newSolo(t, source, func(spec *connectors.Spec) { spec.Messages = true })
	s.catchUp()
	source.admin.exec(`SELECT pg_replication_origin_create('up"stream')`, `SELECT pg_replication_origin_session_setup('up"stream')`,
		`SELECT pg_replication_origin_xact_setup('0/100', now()); INSERT INTO t VALUES (1); SELECT pg_logical_emit_message(true, 'p', '')`)
	source.exec(`INSERT INTO t VALUES (2)`)
	s.catchUp()
	const replicated = `"origin":"up\"stream","origin_lsn":256}`
	requireValues(t, s.records("t"), replicated, `"origin":null,"origin_lsn":null}`)
	requireValues(t, s.side(connectors.Messages), replicated)
}

func TestRenamedTypeIsAnnouncedOnce(t *testing.T) {
	t.Parallel()
	source := newSource(t, `CREATE TYPE mood AS ENUM ('ok'); CREATE TABLE t (id int PRIMARY KEY, v mood)`)
	s := newSolo(t, source, withFormat(connectors.FormatOptions{Dialect: connectors.Debezium, Schemas: true}))
	run := s.stream()
	source.exec(`INSERT INTO t VALUES (1, 'ok')`)
	source.awaitConfirmed(s.slot)
	source.exec(`ALTER TYPE mood RENAME TO feeling`)
	run.awaitLog(t, "from public.mood to public.feeling")
	// The source describes the table again only before the second of these rows.
	source.exec(`INSERT INTO t VALUES (2, 'ok')`, `ALTER TYPE feeling ADD VALUE 'glad'`, `ALTER TABLE t SET (fillfactor = 90)`, `INSERT INTO t VALUES (3, 'glad')`)
	source.awaitConfirmed(s.slot)
	announced := 0
	for _, change := range s.side(connectors.SchemaChanges) {
		announced += strings.Count(change.Value, "column-retyped")
	}
	if announced != 1 {
		t.Errorf("the new name was announced or taken back %d times", announced)
	}
	requireValues(t, s.records("t"), `"allowed":"ok"`, `"allowed":"ok`, `"allowed":"ok,glad"`)
}

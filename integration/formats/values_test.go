package formats

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/tenants"
)

// valueKind is a type, with SQL that makes a random value of it.
type valueKind struct{ sqlType, random string }

// valueSchema has what the kinds need.
const valueSchema = `
	CREATE EXTENSION hstore; CREATE EXTENSION postgis; CREATE EXTENSION vector; CREATE EXTENSION citext;
	CREATE EXTENSION ltree;
	CREATE TYPE mood AS ENUM ('ok', 'so "so"', 'NULL', '{'); CREATE TYPE pair AS (n int, s text, m mood[]);
	CREATE TYPE textrange AS RANGE (subtype = text);
	CREATE DOMAIN amount AS numeric; CREATE DOMAIN price AS amount; CREATE DOMAIN moment AS timestamptz;
	CREATE DOMAIN ints AS int[];
	CREATE FUNCTION pick(VARIADIC anycompatiblearray) RETURNS anycompatible LANGUAGE sql
		AS 'SELECT $1[1 + floor(random() * cardinality($1))]';
	CREATE FUNCTION n(float8) RETURNS int8 LANGUAGE sql AS 'SELECT floor(random() * $1)';
	CREATE FUNCTION f() RETURNS float8 LANGUAGE sql AS 'SELECT (random() - 0.5) * 10 ^ (n(40) - 20)';
	CREATE FUNCTION s() RETURNS text LANGUAGE sql AS $$ SELECT coalesce(string_agg(
		pick('"', '\', '{', '}', ',', ';', ' ', chr(39), 'NULL', 'é', '客', '😀', chr(1 + n(126)::int),
		chr(128 + n(9000)::int)), ''), '') FROM generate_series(1, n(7)) $$;
	CREATE FUNCTION ts() RETURNS timestamp LANGUAGE sql AS $$
	SELECT pick('infinity', '-infinity', '0001-01-01', '0001-12-31 23:59:59.999999 BC', '9999-12-31', '10000-01-01',
		now, now, '4713-01-01 BC'::timestamp + n(2e6) * interval '1 day 1.000001 s', now + n(1e8) * interval '1 day')
		FROM (SELECT '2000-01-01'::timestamp + random() * interval '9000 days') t(now) $$;

	CREATE FUNCTION iso(v timestamp, rest text) RETURNS text RETURN (SELECT CASE WHEN isfinite(v)
		THEN to_char(y + (y < 0)::int, CASE WHEN y > 9999 THEN 'FMS999999' ELSE 'FM0000' END) || to_char(v, '-MM-DD') || rest
			ELSE v::text END FROM extract(year FROM v) y)`

// oracle returns SQL that says, in PostgreSQL's own terms, what a record should hold for a value of the kind.
func (k valueKind) oracle(value string) string {
	form := `format('%s', @)`
	switch k.sqlType {
	case "bool", "int2", "int4", "int8", "float4", "float8", "ints":
		form = `@`
	case "oid":
		form = `@::int8`
	case "money":
		form = `@::numeric::text`
	case "bytea":
		form = `replace(encode(@, 'base64'), chr(10), '')`
	case "date":
		form = `iso(@, '')`
	case "timestamp":
		form = `iso(@, concat('T', @::time))`
	case "timestamptz", "moment":
		form = `iso(@::timestamp, concat('T', @::time, 'Z'))`
	}
	return strings.ReplaceAll(`CASE WHEN num_nulls(@) = 0 THEN to_json(`+form+`) END`, "@", value)
}

var valueKinds = []valueKind{
	{"bool", "random() < 0.5"},
	{"int2", "n(65536) - 32768"},
	{"int4", "n(2^32) - 2^31"},
	{"oid", "n(2^32)"},
	{"int8", "pick(n(2^62) + n(1000), -n(2^62) - 1, 9223372036854775807)"},
	{"float4", "pick(f(), f(), 'NaN', 'Infinity', '-0')"},
	{"float8", "pick(f(), f(), 'NaN', '-Infinity', 5e-324, 1.7976931348623157e308)"},
	{"numeric", "pick(f()::numeric * f()::numeric, n(2^62)::numeric / 7, 'NaN', 'Infinity', '-Infinity', 0.000)"},
	{"numeric(12,-2)", "n(1e9)"},
	{"money", "(n(2^60) - 2^59)::numeric / pick(100, 1e17)"},
	{"text", "s()"},
	{"varchar(5)", "s()"},
	{"bpchar(9)", "s()"},
	{"name", "s()"},
	{`"char"`, "1 + n(126)::int"},
	{"citext", "s()"},
	{"refcursor", "s()"},
	{"bytea", `convert_to(s(), 'UTF8') || pick('\x00ff'::bytea, '')`},
	{"bit(7)", "n(128)"},
	{"varbit", "n(512)::bit(9)"},
	{"uuid", "md5(s())"},
	{"date", "ts()"},
	{"timestamp", "ts()"},
	{"timestamptz", "ts()"},
	{"time", "pick('24:00'::time, '00:00'::time + random() * interval '24 h')"},
	{"timetz", "format('%s:%s:07.25+%s:30', n(24), n(60), n(15))"},
	{"interval", "make_interval(n(99)::int - 50, n(30)::int, 0, n(99)::int - 50, secs => random() * 1e6 - 5e5)"},
	{"json", "format('{%s :[%s, 9007199254740993, 1.10]}', to_json(s()), f())"},
	{"jsonb", "jsonb_build_array(s(), f()::numeric, 9007199254740993)"},
	{"jsonpath", "format('$.a[%s] ? (@ == %s)', n(9), to_json(s()))"},
	{"xml", "xmlelement(name a, xmlattributes(n(9) AS b), '<é>')"},
	{"inet", "pick('10.0.0.1', '10.1.2.3/8', '::1')"},
	{"cidr", "pick('10.0.0.0/8', '2001:db8::/32')"},
	{"macaddr", "left(md5(s()), 12)"},
	{"macaddr8", "left(md5(s()), 16)"},
	{"point", "point(f(), f())"},
	{"lseg", "lseg(point(f(), 1), point(2, f()))"},
	{"line", "line(point(n(9), 1), point(10, 7))"},
	{"box", "box(point(f(), 1), point(2, f()))"},
	{"path", "format('[(%s,1),(2,3)]', f())"},
	{"polygon", "polygon(box(point(f(), 1), point(2, 3)))"},
	{"circle", "circle(point(f(), 1), 2)"},
	{"tsvector", "to_tsvector('simple', s() || ' a b')"},
	{"tsquery", "plainto_tsquery('simple', s() || ' a b')"},
	{"int4range", "int4range(n(9)::int, pick(9, NULL))"},
	{"int8range", "pick('empty', int8range(0, n(2^60)))"},
	{"numrange", "numrange(NULL, f()::numeric, '(]')"},
	{"daterange", "daterange(NULL, ts()::date)"},
	{"tsrange", "tsrange(ts(), NULL)"},
	{"tstzrange", "tstzrange(ts(), 'infinity')"},
	{"textrange", "textrange('', s(), '[]')"},
	{"int4multirange", "format('{[1,2),[3,%s)}', 3 + n(9))"},
	{"int8multirange", "'{}'"},
	{"nummultirange", "nummultirange(numrange(NULL, f()::numeric))"},
	{"datemultirange", "datemultirange(daterange(NULL, ts()::date))"},
	{"tsmultirange", "tsmultirange(tsrange(ts(), NULL))"},
	{"tstzmultirange", "tstzmultirange(tstzrange(ts(), NULL))"},
	{"pg_lsn", "'0/0'::pg_lsn + n(2^60)"},
	{"tid", "format('(%s,1)', n(999))"},
	{"xid", "n(999)::text"},
	{"xid8", "n(2^60)::text"},
	{"cid", "n(9)::text"},
	{"pg_snapshot", "'10:20:10,14'"},
	{"txid_snapshot", "'10:20:'"},
	{"int2vector", "'1 2'"},
	{"oidvector", "'1 2'"},
	{"aclitem", "'app=r/app'"},
	{"regclass", "'pg_class'"},
	{"regtype", "'int4'"},
	{"regproc", "'now'"},
	{"regprocedure", "'abs(int)'"},
	{"regoper", "'||/'"},
	{"regoperator", "'+(int,int)'"},
	{"regconfig", "'simple'"},
	{"regdictionary", "'simple'"},
	{"regnamespace", "'public'"},
	{"regrole", "'app'"},
	{"regcollation", `'"C"'`},
	{"mood", "pick(VARIADIC enum_range(NULL::mood))"},
	{"pair", "ROW(pick(1, NULL), s(), enum_range(NULL::mood))"},
	{"price", "f()"},
	{"moment", "ts()"},
	{"ints", "ARRAY[n(9), NULL]"},
	{"hstore", "hstore(ARRAY[s(), 'k'], ARRAY[s(), NULL])"},
	{"ltree", "'a.b.c' || n(9)"},
	{"geometry", "ST_SetSRID(ST_MakeLine(ST_MakePoint(f(), f(), 1), ST_MakePoint(1, 2, 3)), 4326)"},
	{"geography(point)", "ST_MakePoint(random(), random())"},
	{"vector(2)", "ARRAY[f(), f()]"},
	{"halfvec", "ARRAY[random()]"},
	{"sparsevec", "format('{2:%s}/5', random())"},
}

// Each row has a value, a value that may be null, and an array of three dimensions.
func TestEveryTypeIsWhatPostgreSQLSaysInCopyAndStream(t *testing.T) {
	t.Parallel()
	const rows = 40
	source := harness.NewSourceFrom(t, harness.ExtendedPostgres(t), `SELECT`)
	source.Admin.Exec(valueSchema)
	var columns, values, oracles, types []string
	for i, kind := range valueKinds {
		value := fmt.Sprintf("(%s)::%s", kind.random, kind.sqlType)
		element := func(at string) string { return kind.oracle(fmt.Sprint("a", i, at)) }
		columns = append(columns, fmt.Sprintf("v%d %s, a%[1]d %[2]s[]", i, kind.sqlType))
		types = append(types, kind.sqlType)
		values = append(values,
			fmt.Sprintf("CASE WHEN random() < 0.9 THEN %s END, ARRAY[[[%[1]s, NULL]], [[%[1]s, %[1]s]]]::%s[]", value,
				kind.sqlType))
		oracles = append(oracles,
			fmt.Sprintf("('v%d', %s), ('a%[1]d', json_array(json_array(json_array(%[3]s, %s NULL ON NULL)), "+
				"json_array(json_array(%s, %s))))",
				i, kind.oracle(fmt.Sprint("v", i)), element("[1][1][1]"), element("[1][1][2]"), element("[2][1][1]"),
				element("[2][1][2]")))
	}
	untried := harness.Query[[]string](source.Database,
		`SELECT ARRAY(SELECT typname FROM pg_type WHERE typnamespace = 'pg_catalog'::regnamespace
		AND typtype IN ('b', 'r', 'm') AND typarray <> 0 AND typname <> 'gtsvector' AND oid <> ALL($1::text[]::regtype[]))`,
		types)
	if len(untried) > 0 {
		t.Fatalf("these built-in types have no values: %q", untried)
	}
	seed := harness.Must(strconv.ParseUint(cmp.Or(os.Getenv("RAPID_SEED"), "1"), 10, 64))(t)
	source.Exec(fmt.Sprintf(`CREATE TABLE t (id int PRIMARY KEY, %s) PARTITION BY HASH (id);
		CREATE TABLE t0 PARTITION OF t FOR VALUES WITH (MODULUS 1, REMAINDER 0)`, strings.Join(columns, ", ")),
		fmt.Sprintf(`SELECT setseed(%g); INSERT INTO t SELECT id, %s FROM generate_series(1, %d) id`, float64(seed%1000)/1000,
			strings.Join(values, ", "), rows),
		`ALTER ROLE app SET DateStyle = 'SQL, DMY'; ALTER ROLE app SET TimeZone = 'Asia/Kolkata';
			ALTER ROLE app SET IntervalStyle = sql_standard;
		ALTER ROLE app SET extra_float_digits = 0; ALTER ROLE app SET bytea_output = escape;
		ALTER ROLE app SET quote_all_identifiers = on; ALTER ROLE app SET xmlbinary = hex`)
	source.Admin.Exec(`ALTER ROLE postgres SET TimeZone = UTC; ALTER ROLE postgres SET IntervalStyle = iso_8601`)
	want := harness.Query[[]harness.Row](source.Admin,
		`SELECT json_agg((SELECT json_object_agg(name, value) FROM (VALUES ('id', to_json(id)), `+strings.Join(oracles, ", ")+
			`) c(name, value)) ORDER BY id) FROM t`)

	s := harness.NewStandalone(t, source, harness.WithTableNames("t"))
	s.CatchUp()
	source.Exec(`UPDATE t SET id = id`)
	s.CatchUp()
	s.CatchUp("--recopy", "--verify")

	records := s.Records("t")
	if len(records) != 3*rows {
		t.Fatalf("%d records, want a copy, an update and a second copy of each row", len(records))
	}
	parse := func(text []byte) (value any) {
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		harness.Check(t, decoder.Decode(&value))
		return value
	}
	for _, r := range records {
		at := harness.Must(strconv.Atoi(string(r.After["id"])))(t) - 1
		for name, value := range want[at] {
			got := r.After[name]
			if !bytes.Equal(got, records[at].After[name]) || got == nil || !reflect.DeepEqual(parse(got), parse(value)) {
				t.Fatalf("op %s, %s %s: got %s, want %s; the copy has %s", r.Op, name,
					valueKinds[harness.Must(strconv.Atoi(name[1:]))(t)].sqlType, got, value, records[at].After[name])
			}
		}
	}
}

func TestAnyServerEncodingGivesUTF8(t *testing.T) {
	t.Parallel()
	server := harness.NewSource(t, `SELECT`)
	for encoding, text := range map[string]string{"LATIN1": "é", "WIN1251": "ж", "EUC_JP": "客", "SQL_ASCII": "é"} {
		server.Admin.Exec(fmt.Sprintf(`CREATE DATABASE "%s" OWNER app ENCODING '%[1]s' TEMPLATE template0`, encoding))
		source := *server
		url := server.Server.URL("app", harness.SourcePassword, encoding)
		source.Database = &harness.Database{TB: t, URL: url + "?client_encoding=UTF8"}
		source.Exec(fmt.Sprintf(`CREATE TABLE "%s" (id text PRIMARY KEY, "%[1]s" text[]);
			INSERT INTO "%[1]s" VALUES ('%[1]s', '{%[1]s}')`, text))
		s := harness.NewStandalone(t, &source)
		s.Spec.Source.URL = url
		s.CatchUp()
		source.Exec(fmt.Sprintf(`UPDATE "%s" SET id = id`, text))
		s.CatchUp()
		s.CatchUp("--recopy")
		want := fmt.Sprintf(`"after":{"id":"%s","%[1]s":["%[1]s"]}`, text)
		harness.RequireValues(t, s.Records("_"), want, want, want)
		if encoding != "SQL_ASCII" {
			continue
		}

		// Such a server takes any bytes.
		source.Exec(`INSERT INTO "é" VALUES ('bad', ARRAY[convert_from('\xff', 'SQL_ASCII')]), ('good', NULL)`)
		s.RequireFailure(nil, "not UTF-8", `{"id":"bad"}`)
		s.Spec.OnBadRecord = connectors.DeadLetter
		s.CatchUp()
		harness.RequireValues(t, s.MetadataRecords(connectors.DeadLetters), `"key":{"id":"bad"}`)
		harness.RequireValues(t, s.Records("_")[3:], `"id":"good"`)
	}
}

func TestStoredGeneratedColumnIsInBothCopyAndStreamIfPublished(t *testing.T) {
	t.Parallel()
	source := harness.NewSourceFrom(t, harness.ExtendedPostgres(t),
		`CREATE TABLE t (id int PRIMARY KEY, a int, b int GENERATED ALWAYS AS (a * 2) STORED, c int GENERATED ALWAYS
			AS (a * 3));
		INSERT INTO t VALUES (1, 21); CREATE PUBLICATION p FOR TABLE t WITH (publish_generated_columns = stored)`)
	with := harness.NewStandalone(t, source, func(spec *connectors.Spec) { spec.Source.Publication = "p" })
	without := harness.NewStandalone(t, source)
	with.CatchUp()
	if _, log := without.CatchUp(); !strings.Contains(log, "generated columns") {
		t.Errorf("there is no warning in %s", log)
	}
	source.Exec(`UPDATE t SET a = a`)
	for s, after := range map[*harness.Standalone]string{with: `{"id":1,"a":21,"b":42}`, without: `{"id":1,"a":21}`} {
		s.CatchUp("--verify")
		harness.RequireValues(t, s.Records("t"), after, after)
	}
}

func TestUnchangedLargeValuesAreFilledAndNeverNull(t *testing.T) {
	t.Parallel()
	schema := `CREATE TABLE long (id text PRIMARY KEY, n int); ALTER TABLE long ALTER id SET STORAGE EXTERNAL;
		INSERT INTO long VALUES (repeat('k', 2500), 0);`
	for _, table := range []string{"plain", "whole"} {
		schema += fmt.Sprintf(`CREATE TABLE %[1]s (id int PRIMARY KEY, n int, b text);
			ALTER TABLE %[1]s ALTER b SET STORAGE EXTERNAL;
			INSERT INTO %[1]s SELECT g, 0, repeat(g::text, 10000) FROM generate_series(1, 3) g;`, table)
	}
	s := harness.NewStandalone(t, harness.NewSource(t, schema+`ALTER TABLE whole REPLICA IDENTITY FULL`))
	s.CatchUp()
	s.Source.Exec(`UPDATE long SET n = 1`)
	for _, table := range []string{"plain", "whole"} {
		s.Source.Exec(strings.ReplaceAll(`UPDATE @ SET n = 1; UPDATE @ SET id = 4 WHERE id = 2;
			DELETE FROM @ WHERE id = 3`, "@", table))
	}
	s.RequireEqual("plain", "whole", "long")

	describe := func(table string) (words []string) {
		for _, r := range s.Records(table)[3:] {
			if r.After != nil {
				words = append(words, fmt.Sprintf("%s%s %.2s %s%s", r.Op, r.After["id"], r.After["b"],
					r.Headers["headgate.looked-up"], r.Headers["headgate.unchanged"]))
			}
		}
		return words
	}
	// Rows 2 and 3 are gone by the time of the look-up.
	for table, want := range map[string][]string{
		"plain": {`u1 "1 ["b"]`, `u2  ["b"]`, `u3  ["b"]`, `c4 "2 ["b"]`}, "whole": {`u1 "1 `, `u2 "2 `, `u3 "3 `, `c4 "2 `},
	} {
		if got := describe(table); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", table, got, want)
		}
	}
}

func TestRecordThatCannotBeSentIsDeadLetteredInCopyAndStream(t *testing.T) {
	t.Parallel()
	const large = `(SELECT string_agg(md5(g::text), '') FROM generate_series(1, %d) g)`
	p := harness.NewPipeline(t, fmt.Sprintf(`CREATE TABLE t (id int PRIMARY KEY, n int, v text);
		ALTER TABLE t REPLICA IDENTITY FULL;
		INSERT INTO t VALUES (1, 0, `+large+`), (2, 0, `+large+`)`, 70000, 19000),
		func(spec *connectors.Spec) { spec.OnBadRecord = connectors.DeadLetter })
	// With its old row, the update of 600 kB is too large as well. A delete is too, and its key must still leave the
	// topic.
	p.Source.Exec(`UPDATE t SET n = 1 WHERE id = 2`, `DELETE FROM t WHERE id = 1`, `INSERT INTO t VALUES (3)`)
	harness.RequireChanges(t, p.SettledRecords("t"), "r2 d1 -1 c3")
	harness.RequireValues(t, p.MetadataRecords(connectors.DeadLetters), `"op":"r","key":{"id":1}`,
		`"op":"u","key":{"id":2}`, `"op":"d","key":{"id":1}`)
	p.Tenant.AwaitActivity(tenants.RecordDeadLettered, "public.t", "maxRecordBytes")

	if v := p.Verify(connectors.VerificationRequest{Repair: true}); v.Different != 1 || v.State != connectors.Repaired {
		t.Errorf("the verification has found %+v", v)
	}
	p.Source.RequireTable("t", harness.Fold(t, p.Records("t"), false))
}

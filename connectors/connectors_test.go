package connectors

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/headgate-cdc/headgate/internal/lib/field"
)

func TestPatternsFollowSQLSpelling(t *testing.T) {
	for _, c := range []struct {
		pattern string
		table   TableName
		want    bool
	}{
		{"Public.Orders", TableName{"public", "orders"}, true},
		{"Public.Orders", TableName{"public", "Orders"}, false},
		{" orders ", TableName{"public", "orders"}, true},
		{`public."Order ""A"".b"`, TableName{"public", `Order "A".b`}, true},
		{"sales.*", TableName{"sales", "Any Name"}, true},
		{"sales.*", TableName{"sales2", "x"}, false},
		{"*.log_*_x", TableName{"a", "log_2024_x"}, true},
		{"*.ab*ba", TableName{"a", "aba"}, false},
		{`public."a*"`, TableName{"public", "ab"}, false},
		{"public.客户", TableName{"public", "客户"}, true},
	} {
		pattern, err := Syntax{}.ParsePattern(c.pattern)
		if err != nil || pattern.Matches(c.table) != c.want {
			t.Errorf("%s against %s: want %v (error %v)", c.pattern, c.table, c.want, err)
		}
	}
	for _, text := range []string{"", ".", "a.b.c", "a.b,a.c", `a."b`, "a b", `a.""`, "a.\"\x00\""} {
		if _, err := (Syntax{}).ParsePattern(text); err == nil {
			t.Errorf("accepted %q", text)
		}
	}
}

var anyTable = rapid.Custom(func(t *rapid.T) TableName {
	identifier := rapid.StringMatching(`[aA_.*" $客]{1,3}|a{63}`)
	return TableName{identifier.Draw(t, "schema"), identifier.Draw(t, "name")}
})

func TestShownTableNamesReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		table := anyTable.Draw(t, "table")
		pattern, err := Syntax{}.ParsePattern(table.String())
		if err != nil {
			t.Fatal(err)
		}
		if got, exact := pattern.Exact(); !exact || got != table {
			t.Fatalf("%s reads back as %s", table, got)
		}
	})
}

func noneTaken(string, TableName) bool { return false }

func TestTopicsAreLegalAndDistinct(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tables := rapid.SliceOfDistinct(anyTable, rapid.ID).Draw(t, "tables")
		delimiter := rapid.SampledFrom([]string{".", "_"}).Draw(t, "delimiter")
		seen := map[string]bool{}
		for _, topic := range NameTopics("acme"+delimiter+strings.Repeat("c", 130)+delimiter, delimiter, tables, noneTaken) {
			if seen[CollisionKey(topic)] || len(topic) > 249 || illegalInTopic.MatchString(topic) ||
				!strings.HasPrefix(topic, "acme"+delimiter) || delimiter == "_" && strings.Contains(topic, ".") {
				t.Fatalf("bad topic %q", topic)
			}
			seen[CollisionKey(topic)] = true
		}
	})
}

func TestPlainTableKeepsItsPlainTopic(t *testing.T) {
	topics := NameTopics(
		"acme.shop.",
		".",
		[]TableName{{"public", "a b"}, {"public", "a_b"}, {"public", "Order Lines"}},
		noneTaken,
	)
	if !strings.HasPrefix(topics[0], "acme.shop.public.a_b-") || topics[1] != "acme.shop.public.a_b" ||
		topics[2] != "acme.shop.public.Order_Lines" {
		t.Errorf("got %q", topics)
	}
}

func TestAddressIsReadLikeLibpq(t *testing.T) {
	got, err := ParseAddress(
		" postgresql://cdc:p@s%2Fs$@[::1]:6432,b,[::2]:5433/my%20db?sslmode=require&application_name=a+b\n",
	)
	want := Address{
		Kind:      PostgreSQL,
		Endpoints: []Endpoint{{"::1", 6432}, {"b", 5432}, {"::2", 5433}}, Database: "my db", User: "cdc", Password: "p@s/s$",
		SSLMode: SSLRequire, ChannelBinding: "prefer", ApplicationName: "a+b", ConnectTimeout: 10 * time.Second,
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestEveryHostIsShownWithoutThePassword(t *testing.T) {
	if got := WithoutPassword(
		"postgres://u:a,b@[::1]:1,[::2],c:3/db?password=x",
	); got != "postgres://u@[::1]:1,[::2],c:3/db" {
		t.Error(got)
	}
}

func TestAddressNamesNoFileAndErrorsHoldNoPassword(t *testing.T) {
	for _, text := range []string{
		"host=db password=hunter2", "jdbc:postgresql://db/x?password=hunter2", "postgres://u:hunter2@/db",
		"postgres://u:hunter2@h",
		"postgres://u:12/hunter2@h/db", "postgres://u:1?hunter2@h/db", "postgres://u:a@b/hunter2@h/db",
		"postgres://u:hunter2#@h/db",
		"postgres://u:hunter2%zz@h/db", "postgres://u:hunter2@h:99999/db", "postgres://u:hunter2@a,/db",
		"postgres://u%00:hunter2@h/db",
		"postgres://u:hunter2@a,b,c,d,e,f,g,h,i/db", "postgres://u:hunter2@a,b/db?target_session_attrs=standby",
		"postgres://u:1,hunter2/x@h/db", "postgres://u@a,%2Fvar/db",
		"postgres://u:hunter2@h/db?sslrootcert=/etc/x", "postgres://u@h/db?passfile=/x", "postgres://u@h/db?service=x",
		"postgres://u@h/db?host=/var/run", "postgres://u@%2Fvar%2Frun/db", "postgres://u@h/db?sslmode=hunter2",
		"postgres://u@h/db?replication=true",
	} {
		if _, err := ParseAddress(text); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestRedactedURLKeepsItsSpacesAndPluses(t *testing.T) {
	if got := WithoutPassword(
		"postgres://u:x@h/db?options=-c%20a%3Db+c",
	); got != "postgres://u@h/db?options=-c%20a%3Db%2Bc" {
		t.Errorf("got %s", got)
	}
}

func TestPatternThatCannotBeReadSelectsNothing(t *testing.T) {
	bad, _ := Syntax{}.ParsePattern("a.b.c")
	if _, exact := bad.Exact(); exact || bad.Matches(TableName{"a", "b"}) {
		t.Error("it selects a table")
	}
	if p, err := (Syntax{}).ParsePattern(`"*********"`); err != nil || !p.Matches(TableName{"public", "*********"}) {
		t.Errorf("stars in quotes count as wildcards: %v", err)
	}
}

func TestRedactedSourceHoldsNoSecret(t *testing.T) {
	got := Source{
		URL: "postgres://u:hunter2@h/db?password=hunter2&sslmode=require",
		TLS: TLS{CA: "ca", Key: "hunter2"},
	}.Redacted()
	if want := (Source{URL: "postgres://u@h/db?sslmode=require", TLS: TLS{CA: "ca"}}); got != want {
		t.Errorf("got %+v", got)
	}
}

func TestValidateNamesEveryBadField(t *testing.T) {
	var spec Spec
	if err := json.Unmarshal([]byte(`{"name": "My.Shop", "source": {"url": "db", "tls": {"ca": "/etc/ca.pem"}},
		"tables": ["public.ok", "a.b.c", {"name": "t", "partitions": -1}]}`), &spec); err != nil {
		t.Fatal(err)
	}
	faults, _ := errors.AsType[field.Errors](spec.Validate())
	var fields []string
	for _, fault := range faults {
		fields = append(fields, fault.Field)
	}
	if want := []string{
		"name",
		"source.url",
		"source.tls.ca",
		"tables[1]",
		"tables[2].partitions",
	}; !slices.Equal(
		fields,
		want,
	) {
		t.Errorf("got %v", faults)
	}
}

func TestTenantSeesReasonsAndLogSeesCauses(t *testing.T) {
	failure := Block("Too large.").Because(errors.New("broker 7"))
	failure.RowData = "Key: 42."
	state, reason := Explain(failure)
	if state != Blocked || reason != "Too large." || RowData(failure) != "Key: 42." ||
		failure.Error() != "Too large. (broker 7)" {
		t.Errorf("status %s %q, log %q", state, reason, failure)
	}
	if state, reason := Explain(
		errors.New("dial control-db.internal"),
	); state != Retrying ||
		strings.Contains(reason, "control-db") {
		t.Errorf("got %s %q", state, reason)
	}
}

func TestSelectorTakesNamesAndExpressionsButNoneThatSwell(t *testing.T) {
	table := TableName{"public", "Orders_2024"}
	for pattern, want := range map[string]bool{
		`public."Orders_2024"`: true, `public.*`: true, `public\.orders_\d{4}`: true, `"public"."Orders_2024"`: true,
		`public.orders`: false, `(`: false,
		`.*|(?:` + strings.Repeat(".", 100) + `){1000}`: false, `.*|` + strings.Repeat(`\pL`, 100): false,
	} {
		if got := (Syntax{}).Selector(pattern)(table); got != want {
			t.Errorf("%.40s: got %t", pattern, got)
		}
	}
}

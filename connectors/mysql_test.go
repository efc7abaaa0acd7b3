package connectors

import (
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/headgate-cdc/headgate/internal/lib/field"
	"github.com/headgate-cdc/headgate/tenants"
)

var mysqlSource = Source{URL: "mysql://cdc:hunter2@db/Shop"}

func mysqlSpec() Spec {
	return Spec{Name: "shop", Source: mysqlSource, Tables: []TableEntry{{Name: "orders"}}}
}

func TestMySQLAddressIsReadInEachSpelling(t *testing.T) {
	want := Address{
		Kind: MySQL, Endpoints: []Endpoint{{"a", 3306}, {"b", 3307}}, User: "cdc", Password: "hunter2",
		SSLMode: SSLVerifyFull, ServerID: 77, ConnectTimeout: 10 * time.Second,
	}
	for _, text := range []string{
		"mysql://cdc:hunter2@a,b:3307?sslmode=verify-full&server_id=77",
		"mariadb://cdc:hunter2@a,b:3307/?ssl-mode=verify_identity&server_id=77",
		" jdbc:mysql://a,b:3307/?user=cdc&password=hunter2&sslMode=VERIFY_IDENTITY&server_id=77",
		"jdbc:mariadb://cdc:hunter2@a,b:3307?ssl-mode=VERIFY_IDENTITY&server_id=77",
	} {
		got, err := ParseAddress(text)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", text, err, diff)
		}
		redacted := Source{URL: text}.Redacted()
		if strings.Contains(redacted.URL, "hunter2") || redacted.Kind() != MySQL {
			t.Errorf("%s is shown as %s", text, redacted.URL)
		}
	}
}

func TestMySQLAddressNamesNoFile(t *testing.T) {
	for _, parameters := range []string{
		"ssl-ca=/etc/ca.pem", "socket=/run/mysqld.sock", "allowLoadLocalInfile=true", "options=x", "ssl-mode=hunter2",
		"target_session_attrs=standby", "server_id=0", "server_id=4294967296", "sslmode=require&ssl-mode=DISABLED",
	} {
		_, err := ParseAddress(mysqlSource.URL + "?" + parameters)
		if err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", parameters, err)
		}
	}
}

func TestMySQLNamesKeepTheirCaseAndDefaultToTheURLsDatabase(t *testing.T) {
	syntax := mysqlSource.Redacted().Syntax()
	long := strings.Repeat("表", 64)
	for text, want := range map[string]TableName{
		"Orders":             {"Shop", "Orders"},
		"Other.Ord*":         {"Other", "Orders"},
		"`a.b`.`c``d*`":      {"a.b", "c`d*"},
		`shop."Order ""x"""`: {"shop", `Order "x"`},
		long + "." + long:    {long, long},
	} {
		for _, spelling := range []string{text, want.String()} {
			if pattern, err := syntax.ParsePattern(spelling); err != nil || !pattern.Matches(want) {
				t.Errorf("%s does not select %s: %v", spelling, want, err)
			}
		}
	}
	if syntax.MatchesAny([]string{"orders", "shop.Orders", "`*`"})(TableName{"Shop", "Orders"}) {
		t.Error("a name in another case, or a quoted star, selects the table")
	}
	if _, err := (Source{URL: "mysql://cdc@db"}).Syntax().ParsePattern("orders"); err == nil {
		t.Error("a table is in no database")
	}
}

func TestMySQLConditionCannotLeaveItsParentheses(t *testing.T) {
	for condition, want := range map[string]bool{
		`a = 'it\'s; (' AND b = "x\") #" AND c = 'y''z'`: true,
		"`a)\\` = 1 AND `b``;` = '\\\\'":                 true,
		`email LIKE '%@x.com?'`:                          true,

		`a = '\'') OR ('1'='1`:  false,
		`a = "\"") OR (b = "`:   false,
		`a = 'x\'`:              false,
		"`a\\`) OR (`b` = 1":    false,
		"`a":                    false,
		"a = 1 # )":             false,
		"a = 1 -- x":            false,
		"a = 1 /*!50000 OR 1*/": false,
		"a = 1; DO 1":           false,
		"a = $$'$$) OR ($$'$$":  false,
		"@a := 1":               false,
		"a = ?":                 false,
		"a = '\xbf'":            false,
	} {
		if err := mysqlSource.Syntax().CheckCondition(condition); (err == nil) != want {
			t.Errorf("%s: got %v", condition, err)
		}
	}
}

func TestMySQLSignalsConditionIsCheckedUnderItsQuoting(t *testing.T) {
	signal := func(filter string) (Command, error) {
		data := `{"data-collections": ["t"], "additional-condition": ` + strconv.Quote(filter) + `}`
		return Signal{Type: ExecuteSnapshot, Data: []byte(data)}.Command(mysqlSource.Syntax())
	}
	// To PostgreSQL, all from the third quote to the fourth would be one string.
	if _, err := signal(`a = '\' OR b = ') OR (1 = 1 OR ' = \''`); err == nil {
		t.Error("the condition has left its parentheses")
	}
	command, err := signal("SELECT * FROM shop.`Order Lines` WHERE id > 1")
	if err != nil || command.Conditions[0].Filter != "id > 1" {
		t.Errorf("got %+v, %v", command, err)
	}
}

func TestMySQLConditionFollowsARenameInAnyCase(t *testing.T) {
	before := Choice{Where: "Date > DATE '2024-01-01' AND `date` <> \"date\" AND date(x) = CAST('\\' date' AS date)"}
	const want = "`a``b` > DATE '2024-01-01' AND `a``b` <> \"date\" AND date(x) = CAST('\\' date' AS date)"
	if got := before.Renamed(map[string]string{"date": "a`b"}, mysqlSource.Syntax()).Where; got != want {
		t.Errorf("got %s", got)
	}
}

func TestSettingsOfAnotherKindOfSourceAreRefused(t *testing.T) {
	postgres := func(s *Spec) { s.Source.URL = "postgres://cdc@db/shop" }
	for _, c := range []struct {
		fields string
		change func(*Spec)
	}{
		{"", func(s *Spec) { s.Cascades = RepairCascades }},
		{"", func(s *Spec) { s.Source.Offset = &Offset{GTIDs: "0-1-5", Event: 3} }},
		{"", func(s *Spec) { s.Tables[0].Exclude = []string{strings.Repeat("é", 64)} }},
		{"tables[0]", func(s *Spec) { s.Tables[0].Exclude = []string{strings.Repeat("a", 65)} }},
		{"source.publication", func(s *Spec) { s.Source.Publication = "p" }},
		{"source.debeziumPublication", func(s *Spec) { s.Source.DebeziumPublication = "p" }},
		{"source.slot", func(s *Spec) { s.Source.Slot = "s" }},
		{"messages", func(s *Spec) { s.Messages = true }},
		{"maxWalBytes", func(s *Spec) { s.MaxWALBytes = new(tenants.GiB) }},
		{"source.offset", func(s *Spec) { s.Source.Offset = &Offset{} }},
		{"source.offset", func(s *Spec) { s.Source.Offset = &Offset{GTIDs: "0-1-5", LSN: 1} }},
		{"source.offset.gtids", func(s *Spec) { s.Source.Offset = &Offset{GTIDs: "0-1-5'"} }},
		{"cascades tables[0].cascades", func(s *Spec) {
			postgres(s)
			s.Cascades = RepairCascades
			s.Tables[0].Cascades = RepairCascades
		}},
	} {
		spec := mysqlSpec()
		c.change(&spec)
		faults, _ := errors.AsType[field.Errors](spec.WithDefaults().Validate())
		var fields []string
		for _, fault := range faults {
			fields = append(fields, fault.Field)
		}
		if strings.Join(fields, " ") != c.fields {
			t.Errorf("want faults in %q, got %v", c.fields, faults)
		}
	}
	changed := mysqlSpec()
	postgres(&changed)
	if faults := changed.Unchangeable(mysqlSpec()); len(faults) != 1 || faults[0].Field != "source.url" {
		t.Errorf("a change of kind gives %v", faults)
	}
}

func TestOffsetAloneMakesATakeoverWithoutASnapshot(t *testing.T) {
	spec := mysqlSpec()
	spec.Source.Offset = &Offset{File: "binlog.000002", Pos: 4}
	if !spec.Source.TakesOver() || spec.WithDefaults().Snapshot.Mode != SnapshotNever {
		t.Errorf("got %+v", spec.WithDefaults())
	}
}

func TestEntrysCascadesOverrideAWildcardsAndTheSpecs(t *testing.T) {
	spec := mysqlSpec()
	spec.Cascades = RepairCascades
	spec.Tables = []TableEntry{
		{Name: "Log*", Cascades: RefuseCascades}, {Name: "Logins", Cascades: RepairCascades}, {Name: "orders"},
	}
	for name, want := range map[string]bool{"orders": true, "Logins": true, "Logs": false} {
		if got := spec.RepairsCascades(TableName{"Shop", name}); got != want {
			t.Errorf("%s: got %t", name, got)
		}
	}
	if got := spec.Tables[1].String(); got != `{"name":"Logins","cascades":"repair"}` {
		t.Errorf("the entry is stored as %s", got)
	}
}

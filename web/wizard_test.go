package web

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
)

func TestPastedConnectionStringsLeadToTheSamePlace(t *testing.T) {
	const awkward = `p@ss/w'o#r?d% +`
	for _, c := range []struct{ pasted, typed, password string }{
		{" postgres://cdc:pw@db.example.com/shop?sslmode=require\n", "", "pw"},
		{"psql 'postgresql://cdc:pw@db.example.com/shop?sslmode=require'", "", "pw"},
		{`DATABASE_URL="postgres://cdc:pw@db.example.com:5432/shop?sslmode=require"`, "", "pw"},
		{"jdbc:postgresql://db.example.com/shop?user=cdc&password=pw&sslmode=require", "", "pw"},
		{"jdbc:postgresql://db.example.com/shop?user=cdc&sslmode=require", awkward, awkward},
		{"postgresql://cdc:[YOUR-PASSWORD]@db.example.com/shop?sslmode=require", awkward, awkward},
		{"jdbc:postgresql://db.example.com/shop?user=cdc&password=old&sslmode=require", "new", "new"},
		{"psql 'postgres://cdc:pw@db.example.com/shop?sslmode=require' -c 'select 1'", "", "pw"},
		{"postgres://cdc@db.example.com/shop?sslmode=require", awkward, awkward},
		{
			`psql "host=db.example.com port=5432 dbname=shop user=cdc password='p@ss/w\'o#r?d% +' sslmode=require"`,
			"", awkward,
		},
	} {
		a, err := connectors.ParseAddress(connectionURL(c.pasted, c.typed))
		got := fmt.Sprintln(a.User, a.First().Host, a.First().Port, a.Database, a.SSLMode)
		if err != nil || got != "cdc db.example.com 5432 shop require\n" || a.Password != c.password {
			t.Errorf("%s: got %+v, %v", c.pasted, a, err)
		}
	}
}

func TestSuggestedNameIsValidAndFree(t *testing.T) {
	isTaken := func(name string) bool { return name == "taken" }
	for database, want := range map[string]string{
		"My_Shop": "my-shop", "2024": "main", "check": "main", "taken": "taken-2", "_x_": "x",
	} {
		if got := nameFor(connectors.Source{URL: "postgres://u@h/" + database}, isTaken); got != want {
			t.Errorf("%s: got %s, want %s", database, got, want)
		}
	}
}

func TestPickerNeverDropsARuleUnasked(t *testing.T) {
	const masked = `{"name":"Users","mask":{"email":"hash"}}`
	for name, c := range map[string]struct{ entries, form, want string }{
		"unopened":                  {masked, "table=public.users", masked},
		"unticked":                  {masked, "table=public.orders", "public.orders"},
		"unticked under a wildcard": {masked, "table=public.*", masked + " public.*"},
		"a narrower wildcard": {
			`{"name":"u*","exclude":["a"]}`,
			"table=public.*",
			`{"name":"u*","exclude":["a"]} public.*`,
		},
		"another schema's wildcard": {masked, "table=sales.*", "sales.*"},
		"opened and left alone": {
			masked,
			"table=public.users&opened=public.users&column:public.users=email&rule:public.users=hash",
			masked,
		},
		"a wildcard narrowed": {
			`{"name":"*","partitions":6,"exclude":["a"]}`,
			"table=public.t",
			`{"name":"public.t","partitions":6,"exclude":["a"]}`,
		},
		"opened under a wildcard": {
			`{"name":"*","columns":["a"]}`,
			"table=*&opened=public.t&column:public.t=a&rule:public.t=send&column:public.t=b&rule:public.t=exclude",
			`{"name":"*","columns":["a"]}`,
		},
		"newer settings": {
			`{"name":"t","onDrop":"keep","exclude":["a"],"newColumns":"send"}`,
			"table=public.t&opened=public.t&column:public.t=b&rule:public.t=exclude",
			`{"name":"t","onDrop":"keep","exclude":["b"],"newColumns":"send"}`,
		},
		"a kept rule left alone": {
			"",
			`table=public.t&opened=public.t&kept:public.t={"exclude":["a"]}&column:public.t=a&rule:public.t=exclude`,
			`{"name":"public.t","exclude":["a"]}`,
		},
		"a kept rule removed": {
			"",
			`table=public.t&opened=public.t&kept:public.t={"exclude":["a"]}&column:public.t=a&rule:public.t=send`,
			`{"name":"public.t","keptRules":"ignore"}`,
		},
		"a list of columns stays one": {
			`{"name":"t","partitions":3,"columns":["a"],"key":["a"]}`,
			"table=public.t&opened=public.t&column:public.t=a&rule:public.t=send" +
				"&column:public.t=b&rule:public.t=redact&column:public.t=c&rule:public.t=exclude",
			`{"name":"t","partitions":3,"columns":["a","b"],"mask":{"b":"redact"},"key":["a"]}`,
		},
	} {
		form, _ := url.ParseQuery(c.form)
		form.Set("entries", "["+c.entries+"]")
		if got, err := readSelection(connectors.Syntax{}, form, nil); err != nil || fmt.Sprint(got.chosen) != "["+c.want+"]" {
			t.Errorf("%s: got %s, %v", name, got.chosen, err)
		}
	}
}

func TestRulesComeBackWithTheirBox(t *testing.T) {
	var syntax connectors.Syntax
	form := url.Values{"entries": {`[{"name":"users","mask":{"email":"hash"}},"orders"]`}}
	picked, err := readSelection(syntax, form, nil)
	known := picked.known
	if err != nil || len(known) != 1 || entryFor(syntax, known, "public.users").Mask["email"] != connectors.Hash {
		t.Errorf("got %s, %v", known, err)
	}
}

func TestUntickedTableIsExcludedFromItsWildcard(t *testing.T) {
	for name, c := range map[string]struct{ entries, exclusions, form, want string }{
		"unticked": {"", "", "table=public.*&table=public.a&excluded=public.b", "[public.*] [public.b]"},
		"unticked with rules": {
			`{"name":"b","exclude":["x"]}`,
			"",
			"table=public.*&excluded=public.b",
			"[public.*] [public.b]",
		},
		"left excluded": {
			`"public.*"`,
			"B tmp_*",
			"table=public.*&excluded=public.b&excluded=public.tmp_1",
			"[public.*] [B tmp_*]",
		},
		"ticked again": {`"public.*"`, "B", "table=public.*&table=public.b", "[public.*] []"},
		"ticked from a pattern": {
			`"public.*"`,
			"tmp_*",
			"table=public.*&table=public.tmp_1",
			"[public.* public.tmp_1] [tmp_*]",
		},
	} {
		form, _ := url.ParseQuery(c.form)
		form.Set("entries", "["+c.entries+"]")
		picked, err := readSelection(connectors.Syntax{}, form, strings.Fields(c.exclusions))
		if got := fmt.Sprint(picked.chosen, picked.excluded); err != nil || got != c.want {
			t.Errorf("%s: got %s, %v", name, got, err)
		}
	}
}

func TestPastedMySQLStringBecomesAURL(t *testing.T) {
	for _, pasted := range []string{
		`DATABASE_URL="mysql://cdc:old@db.example.com/shop"`,
		"jdbc:mariadb://db.example.com:3306/shop?user=cdc",
	} {
		a, err := connectors.ParseAddress(connectionURL(pasted, "p@ss/#"))
		got := fmt.Sprintln(a.Kind, a.User, a.Password, a.First().Host, a.First().Port, a.Database)
		if err != nil || got != "mysql cdc p@ss/# db.example.com 3306 shop\n" {
			t.Errorf("%s: got %+v, %v", pasted, a, err)
		}
	}
}

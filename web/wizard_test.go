package web

import (
	"fmt"
	"net/url"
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
		{`psql "host=db.example.com port=5432 dbname=shop user=cdc password='p@ss/w\'o#r?d% +' sslmode=require"`, "", awkward},
	} {
		a, err := connectors.ParseAddress(connectionURL(c.pasted, c.typed))
		if got := fmt.Sprintln(a.User, a.First().Host, a.First().Port, a.Database, a.SSLMode); err != nil || got != "cdc db.example.com 5432 shop require\n" || a.Password != c.password {
			t.Errorf("%s: got %+v, %v", c.pasted, a, err)
		}
	}
}

func TestSuggestedNameIsValidAndFree(t *testing.T) {
	for database, want := range map[string]string{"My_Shop": "my-shop", "2024": "main", "check": "main", "taken": "taken-2", "_x_": "x"} {
		if got := nameFor(connectors.Source{URL: "postgres://u@h/" + database}, func(name string) bool { return name == "taken" }); got != want {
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
		"a narrower wildcard":       {`{"name":"u*","exclude":["a"]}`, "table=public.*", `{"name":"u*","exclude":["a"]} public.*`},
		"another schema's wildcard": {masked, "table=sales.*", "sales.*"},
		"opened and left alone":     {masked, "table=public.users&opened=public.users&column:public.users=email&rule:public.users=hash", masked},
		"a wildcard narrowed":       {`{"name":"*","partitions":6,"exclude":["a"]}`, "table=public.t", `{"name":"public.t","partitions":6,"exclude":["a"]}`},
		"opened under a wildcard":   {`{"name":"*","columns":["a"]}`, "table=*&opened=public.t&column:public.t=a&rule:public.t=send&column:public.t=b&rule:public.t=exclude", `{"name":"*","columns":["a"]}`},
		"a list of columns stays one": {
			`{"name":"t","partitions":3,"columns":["a"],"key":["a"]}`, "table=public.t&opened=public.t&column:public.t=a&rule:public.t=send&column:public.t=b&rule:public.t=redact&column:public.t=c&rule:public.t=exclude",
			`{"name":"t","partitions":3,"columns":["a","b"],"mask":{"b":"redact"},"key":["a"]}`,
		},
	} {
		form, _ := url.ParseQuery(c.form)
		form.Set("entries", "["+c.entries+"]")
		if got, _, err := readTables(form); err != nil || fmt.Sprint(got) != "["+c.want+"]" {
			t.Errorf("%s: got %s, %v", name, got, err)
		}
	}
}

func TestRulesComeBackWithTheirBox(t *testing.T) {
	_, known, err := readTables(url.Values{"entries": {`[{"name":"users","mask":{"email":"hash"}},"orders"]`}})
	if err != nil || len(known) != 1 || entryFor(known, "public.users").Mask["email"] != connectors.Hash {
		t.Errorf("got %s, %v", known, err)
	}
}

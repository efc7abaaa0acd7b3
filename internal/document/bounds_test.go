package document

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
)

const head = "name: shop\nsource: {url: 'postgres://cdc@db/shop'}\n"

func repeat(count int, format string) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i+1, i)
	}
	return text.String()
}

func TestFileThatWouldTakeLongOrSwellIsRefused(t *testing.T) {
	long := strings.Repeat("x", 100_000)
	for name, c := range map[string]struct{ text, want string }{
		"nested merges": {
			"a0: &a0 {k: v}\n" + repeat(12, "a%d: &a%[1]d {<<: ["+strings.Repeat("*a%[2]d, ", 9)+"]}\n"),
			"more than 200000 values",
		},
		"merges of nothing": {
			"a0: &a0 {}\n" + repeat(12, "a%d: &a%[1]d {<<: ["+strings.Repeat("*a%[2]d, ", 9)+"]}\n"),
			"more than 200000 values",
		},
		"aliases of a text":     {"a: &a " + long + "\nb: [" + strings.Repeat("*a, ", 5000) + "]", "over the limit"},
		"aliases as keys":       {"a: &a " + long + "\nb: [" + strings.Repeat("{*a : 1}, ", 5000) + "]", "over the limit"},
		"aliases in documents":  {"name: &a " + long + "\n" + strings.Repeat("---\nname: *a\n", 5000), ""},
		"many variables":        {"a: " + strings.Repeat("${LONG}", 5000), "over the limit"},
		"a list in itself":      {"a: &a [*a]", "nested more than 32"},
		"a merge of itself":     {"a: &a {<<: *a}", "nested more than 32"},
		"block nesting":         {strings.Repeat("- ", 5000) + "a", "nested more than 32"},
		"brackets among quotes": {strings.Repeat(`["]", `, 100_000), "max depth"},
		"a long key":            {"? " + long + "\n: [" + strings.Repeat("a, ", 100_000) + "]", "there is no such field"},
		"unknown keys":          {head + "tables: [t]\n" + repeat(50_000, "k%d_%d:\n"), "there is no such field"},
		"many documents":        {strings.Repeat("---\nnme: a\n", 50_000), "there is no such field"},
		"a long tag prefix":     {"%TAG ! " + long + "\n---\n" + strings.Repeat("- !a b\n", 100_000), "%TAG"},
	} {
		_, err := Read(strings.NewReader(c.text), func(string) (string, bool) { return long, true })
		if err == nil || !strings.Contains(err.Error(), c.want) || len(err.Error()) > 50_000 {
			t.Errorf("%s: got %.300v, want %q", name, err, c.want)
		}
	}
}

func TestAliasesAndMergesKeepTheirMeaning(t *testing.T) {
	spec, err := readSpec(head + `tables:
  - &first {name: a, exclude: &secret [ssn], where: id > 1}
  - {name: b, <<: [{where: id > 2}, *first]}
  - {name: c, exclude: *secret}
`)
	if got, want := fmt.Sprint(
		spec.Tables[1:],
	), `[{"name":"b","exclude":["ssn"],"where":"id \u003e 2"} {"name":"c","exclude":["ssn"]}]`; err != nil ||
		got != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestJSONKeepsEveryCharacter(t *testing.T) {
	spec, err := readSpec(
		`{"name": "a", "source": {"url": "postgres:\/\/u@db/d"}, "tables": [{"name": "t", "where": ` +
			`"v <> '\ud83d\ude00\\ud83d` + " \u2028 " + `'"}]}`,
	)
	if err != nil || spec.Tables[0].Where != "v <> '😀\\ud83d \u2028 '" {
		t.Errorf("got %q, %v", spec.Tables, err)
	}
}

func TestRuleThatATemplateHasLeftEmptyIsRefused(t *testing.T) {
	const table = "tables:\n  - name: t\n    "
	cases := map[string]string{
		table + "where: region <> '${EMPTY}'":                   "tables[0].where: the variable ${EMPTY} is empty",
		"tables:\n  - public.${EMPTY}*":                         "tables[0]: the variable ${EMPTY} is empty",
		table + "where: ' '":                                    "tables[0].where",
		table + "where: !deleted AND id > 1":                    "tables[0].where: YAML takes",
		table + "where: v <> 'M\xfcller'":                       "tables[0].where: it holds a character that is not UTF-8",
		table + "exclude: {{ .columns }}":                       "tables[0].exclude: a key here is no text",
		table + "exclude:\n      -":                             "tables[0].exclude[0]",
		table + "mask:\n      email:":                           "tables[0].mask.email",
		"tables: [t]\nexcludeTables: [' ']":                     "excludeTables[0]",
		"tables: [t]\ntransforms:":                              "transforms: it is empty",
		"tables: [t]\ntransforms:\n  - filter:":                 "transforms[0]",
		"tables: [t]\ntransforms: [{filter: {condition: ' '}}]": "transforms[0].filter.condition",
		"tables: [t]\ntransforms: [{flatten: {}, topics: ''}]":  "transforms[0].topics: it is empty",
	}
	for _, empty := range []string{"", "null", "~", "''"} {
		cases["tables: [t]\nexcludeTables: "+empty] = "excludeTables: it is empty"
		for _, name := range []string{"exclude", "columns", "mask", "where", "key"} {
			cases[table+name+": "+empty] = "line 5: tables[0]." + name + ": it is empty"
		}
	}
	cases[table+"exclude: []"] = "tables[0].exclude: it is empty"
	cases[table+"mask: {}"] = "tables[0].mask: it is empty"
	for text, want := range cases {
		d, err := ReadSpec(strings.NewReader(head+text), func(string) (string, bool) { return "", true })
		if err == nil {
			err = d.Validate()
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestJSONThatWouldLoseARuleIsRefused(t *testing.T) {
	registry := newRegistry()
	schema := registry.Schema(reflect.TypeFor[connectors.Spec](), true, "")
	for text, want := range map[string]string{
		`{"tables": ["a", {"name": "t", "exclude": null}]}`:                   "tables[1].exclude: it is empty",
		`{"tables": [{"name": "t", "exclude": ["ssn"], "exclude": ["pin"]}]}`: "tables[0].exclude: it is given twice",
		strings.Repeat("[", 5000) + strings.Repeat("]", 5000):                 "nested more than 32",
	} {
		if got := Inspect(registry, schema, []byte(text)).Error(); !strings.Contains(got, want) {
			t.Errorf("%.80s: got %q, want %q", text, got, want)
		}
	}
}

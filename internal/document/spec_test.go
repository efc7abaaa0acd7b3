package document

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

const password = `p@ss/$x#1: "%{`

func readSpec(text string) (connectors.Spec, error) {
	d, err := ReadSpec(strings.NewReader(text), func(name string) (string, bool) { return password, name == "PASSWORD" })
	if err != nil {
		return connectors.Spec{}, err
	}
	return d.Connector.WithDefaults(), d.Locate(d.Validate())
}

const clean = `{"name": "shop", "source": {"url": "postgres://cdc:${PASSWORD}@db/shop"},
	"tables": ["sales.*", {"name": "public.\"Users\"", "mask": {"email": "truncate:4"}, "partitions": 6}],
	"maxWalBytes": "10GB"}`

const typed = `---
# Every default is spelled out.
name: shop
source:
  url: postgres://cdc:${PASSWORD}@db/shop   # not ${UNSET}
  tls: {}
  publication: null
  slot: null
tables: [sales.*, {name: 'public."Users"', mask: {email: truncate:4}, partitions: 6}]
snapshot:
  mode: initial
topics: {partitions: 1, delimiter: ".", compact: false}
format: {encoding: json, schemas: false, decimals: string, times: iso}
truncates: auto
onBadRecord: block
onGap: repair
maxWalBytes: 10 GB
signalTable: null
transforms: []
`

func TestSpecIsTheSameHoweverItIsSaved(t *testing.T) {
	want, err := readSpec(clean)
	if address, _ := connectors.ParseAddress(
		want.Source.URL,
	); err != nil || address.Password != password ||
		want.Tables[1].Mask["email"].Length() != 4 {
		t.Fatalf("got %+v, %v", want, err)
	}
	windows := strings.ReplaceAll(typed, "\n", "\r\n")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	const others = "%YAML 1.2\n---\n---\nname: acme\nlimits: {}\n---\n# name: old\n"
	for name, text := range map[string]string{
		"YAML":         typed,
		"BOM and CRLF": "\ufeff" + windows,
		"UTF-16":       utf16,
		"among others": others + typed + "---\n# nothing\n---\n",
	} {
		if got, err := readSpec(text); err != nil || !got.Equal(want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestBadSpecGetsItsCauseAndShowsNoPassword(t *testing.T) {
	const good = "name: shop\nsource: {url: 'postgres://cdc:secret@db/shop'}\ntables: [t]\n"
	const bare = "name: x\nsource: {url: 'postgres://u@db/d'}\n"
	for text, words := range map[string]string{
		good + "tabels: [t]":                    `line 4: tabels: there is no such field; did you mean "tables"?`,
		good + "name: again":                    "line 4: name: it is given twice",
		good + "topics:\n\tpartitions: 2":       "line 5: this is no YAML",
		good + "signalTable: ${UNSET}":          "line 4: signalTable: the variable ${UNSET} is not set",
		good + "snapshot:\n\n  mode: sometimes": "line 6: snapshot.mode",
		good + "maxWalBytes: lots":              "line 4: maxWalBytes: give a number of bytes",
		good + "transforms: [{}]":               "line 4: transforms",
		good + "---\n" + good:                   "it holds 2 connectors",
		good + "---\nkind: Tennant":             "line 5: kind: choose",
		"name: x\nsource:\n  url: postgres://cdc:a/secret@db/shop\ntables: [t]": "line 3: source.url: write it like",
		bare + "tables:\n  - t\n  - name: u\n    mask: {v: blur}":               "line 6: tables[1].mask.v",
		bare + "tables: [*]":                    "line 3: this is no YAML",
		"":                                      "it is empty",
		"- a":                                   "line 1: write a spec",
		good + "#" + strings.Repeat("x", 1<<20): "over the limit",
		strings.Repeat("[", 500_000):            "max depth",
		aliasesThatSwell():                      "more than 200000 values",
	} {
		if _, err := readSpec(
			text,
		); err == nil || !strings.Contains(err.Error(), words) ||
			strings.Contains(err.Error(), "secret") {
			t.Errorf("%.120q: got %v, want %q", text, err, words)
		}
	}
}

func aliasesThatSwell() string {
	text := "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		text += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 10))
	}
	return text
}

func TestWrittenSpecIsReadBackTheSame(t *testing.T) {
	spec, _ := readSpec(clean)
	for _, text := range []string{
		"*.*", `public."a: b #c"`, "yes", "1e3", "0x1f", "null", "~", "a-", "2024-01-01", "'", "é",
		"a\tb", " a\n b", "\x1b[2J",
	} {
		spec.Tables = append(
			spec.Tables,
			connectors.TableEntry{Name: text},
			connectors.TableEntry{Name: "t", Choice: connectors.Choice{Exclude: []string{text}, Where: text}},
		)
	}
	spec.MaxWALBytes = new(tenants.Size(1<<50 - 1))
	var file strings.Builder
	err := Write(&file, Connector{Spec: spec.WithoutDefaults()})
	if got, readErr := readSpec(file.String()); err != nil || !got.Equal(spec) {
		t.Errorf("%v, %v: %q from\n%s", err, readErr, got.ChangesFrom(spec), &file)
	}
}

func TestTenantIsToldFromAConnectorByAnyOfItsFields(t *testing.T) {
	for _, field := range []string{"plan: gold", "groupPrefixes: [a]", "topicPrefixes: [a]", "networks: []"} {
		if documents, err := Read(strings.NewReader("name: acme\n"+field), nil); err != nil || documents[0].Tenant == nil {
			t.Errorf("%s: %v", field, err)
		}
	}
}

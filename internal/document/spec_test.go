package document

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func lookUp(name string) (string, bool) { return `p@ss$x:1`, name == "PASSWORD" }

const clean = `{"name": "shop", "source": {"url": "postgres://cdc:${PASSWORD}@db/shop"},
	"tables": ["sales.*", {"name": "public.\"Users\"", "mask": {"email": "truncate:4"}, "partitions": 6}], "maxWalBytes": "10GB"}`

const typed = `---
# Every default is spelled out.
name: shop
source:
  url: postgres://cdc:${PASSWORD}@db/shop   # not ${UNSET}
  tls: {}
  publication: null
  slot: null
tables: [sales.*, {name: 'public."Users"', mask: {email: truncate:4}, partitions: 6, exclude: []}]
snapshot:
  mode: initial
topics: {partitions: 1, delimiter: ".", compact: false}
format: {encoding: json, schemas: false, decimals: string, times: iso}
truncates: emit
onBadRecord: block
onGap: wait
maxWalBytes: 10 GB
signalTable: null
transforms: []
`

func TestSpecIsTheSameHoweverItIsSaved(t *testing.T) {
	want, err := ReadSpec(strings.NewReader(clean), lookUp)
	if err != nil || want.Source.URL != `postgres://cdc:p@ss$x:1@db/shop` || want.Tables[1].Mask["email"].Length() != 4 {
		t.Fatalf("got %+v, %v", want, err)
	}
	windows := strings.ReplaceAll(typed, "\n", "\r\n")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	for name, text := range map[string]string{"YAML": typed, "BOM and CRLF": "\ufeff" + windows, "UTF-16": utf16, "an empty document after": typed + "---\n"} {
		if got, err := ReadSpec(strings.NewReader(text), lookUp); err != nil || !got.Equal(want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestBadSpecGetsItsCauseAndShowsNoPassword(t *testing.T) {
	const good = "name: shop\nsource: {url: 'postgres://cdc:secret@db/shop'}\ntables: [t]\n"
	for text, words := range map[string]string{
		good + "tabels: [t]":                    `did you mean "tables"?`,
		good + "name: again":                    `[4:1] mapping key "name" already defined`,
		good + "  bad: [":                       "it is no YAML",
		good + "signalTable: ${UNSET}":          "${UNSET}: that variable is not set",
		good + "snapshot: {mode: sometimes}":    "snapshot.mode",
		good + "transforms: [{}]":               "transforms",
		good + "---\n" + good:                   "it holds 2 documents",
		"":                                      "it holds 0 documents",
		"- a":                                   "expected object",
		good + "#" + strings.Repeat("x", 1<<20): "over the limit",
	} {
		if _, err := ReadSpec(strings.NewReader(text), lookUp); err == nil || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%.120q: got %v, want %q", text, err, words)
		}
	}
}

package transform

import (
	"cmp"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/dataplane/schema"
	"github.com/headgate-cdc/headgate/internal/lib/jsontext"
)

func TestExpansionLosesNothingOrLeavesTheString(t *testing.T) {
	deep := strings.Repeat("[", 40) + strings.Repeat("]", 40)
	swelling := `[{"` + strings.Repeat("k", 900) + `":1}` + strings.Repeat(",{}", 5000) + "]"
	for text, want := range map[string]string{
		` {"a": null, "b": [], "c": 1.50}`:            `{"a":null,"b":[],"c":1.5}`,
		`[1, 2.5, null]`:                              `[1.0,2.5,null]`,
		`[{"in": {"a": 1}}, {"in": {"b": "x"}}]`:      `[{"in":{"a":1,"b":null}},{"in":{"a":null,"b":"x"}}]`,
		`{"n": 12345678901234567890.123, "e": 1e999}`: `{"n":12345678901234567890.123,"e":1e999}`,
		`[1, "a"]`: "", `{"a": `: "", `7`: "", deep: "", swelling: "",
	} {
		payload := schema.Datum{Type: schema.String.Type(), JSON: jsontext.Quote(text)}
		if got := (jsonExpander{}).expand("payload", payload); got.JSON != cmp.Or(want, payload.JSON) {
			t.Errorf("%.200s becomes %.200s", text, got.JSON)
		}
	}
}

package replication

import (
	"testing"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/headgate-cdc/headgate/dataplane/event"
)

func TestMoneyKeepsItsAmountInAnyLocale(t *testing.T) {
	for _, c := range []struct {
		text  string
		scale int
		want  string
	}{
		{"$1,234.50", 2, "1234.50"},
		{"-1.234,50 €", 2, "-1234.50"},
		{"($0.05)", 2, "-0.05"},
		{"￥1,234", 0, "1234"},
		{"د.ك. 1.250-", 3, "-1.250"},
	} {
		if got, err := moneyConverter(c.scale)(nil, []byte(c.text)); err != nil || string(got) != c.want {
			t.Errorf("%s: got %s, %v", c.text, got, err)
		}
	}
}

// A broken server may send anything. It must cost an error, not a panic.
func FuzzValues(f *testing.F) {
	for _, seed := range []string{
		`{{"a\"",NULL},{b,c}}`, `[0:1]={7,8}`, `{`, `{"`, `{a,`, `{"\`,
		"0044-03-15 12:00:00+00 BC", "x-1 BC", `\x0`, "",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		for _, scalar := range builtinTypes {
			for _, vt := range []*valueType{scalar, {element: scalar, delimiter: ','}} {
				values := valueReader{maxElements: 50}
				var value event.Value
				if err := values.readColumn(&value, vt, text); err == nil && value.Form == event.NotSent {
					t.Errorf("%q was read as nothing", text)
				}
			}
		}
	})
}

func TestNestedArraysShareOneBudget(t *testing.T) {
	values := valueReader{maxElements: 8}
	integers := &valueType{element: builtinTypes[pgtype.Int4OID], delimiter: ','}
	for text, want := range map[string]event.Form{
		"{{1,2,3},{4,5,6}}":   event.Array,
		"{{1,2},{3,4},{5,6}}": event.Unfit,
	} {
		values.reset()
		var value event.Value
		if err := values.readColumn(&value, integers, []byte(text)); err != nil || value.Form != want {
			t.Errorf("%s: form %d, %v", text, value.Form, err)
		}
	}
}

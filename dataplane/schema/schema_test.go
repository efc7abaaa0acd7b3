package schema

import "testing"

func TestWrapperHasJSONConvertersOrder(t *testing.T) {
	price := Bytes.Connect("Decimal").With("scale", "2").Documented("net")
	price.Default = `"AA=="`
	row := StructOf(
		Field("price", price),
		Field("tags", ArrayOf(String.OrNull())),
		Field("counts", MapOf(String, Int32)),
	).Named("shop.Value", 0)

	want := `{"schema":{"type":"struct","fields":[` +
		`{"type":"bytes","optional":false,"name":"org.apache.kafka.connect.data.Decimal","version":1,"doc":"net",` +
		`"parameters":{"scale":"2"},"default":"AA==","field":"price"},` +
		`{"type":"array","items":{"type":"string","optional":true},"optional":false,"field":"tags"},` +
		`{"type":"map","keys":{"type":"string","optional":false},"values":{"type":"int32","optional":false},` +
		`"optional":false,"field":"counts"}` +
		`],"optional":false,"name":"shop.Value"},"payload":`
	if got := row.Type().Wrapper(); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestCopiesDoNotShareWhatIsAddedToThem(t *testing.T) {
	base := StructOf().With("a", "1").With("b", "2").With("c", "3")
	base.Fields = make([]Member, 0, 4)
	first := base.With("first", "").Plus(Field("first", Int32))
	base.With("second", "").Plus(Field("second", Int32))
	if first.Parameters[3][0] != "first" || first.Fields[0].Field != "first" {
		t.Errorf("got %+v", first)
	}
}

func TestGetTellsAMissingFieldFromANullOne(t *testing.T) {
	rowType := StructOf(Field("a.b", String), Field("n", Int32), Field("unset", Int32)).Type()
	row := Datum{Type: rowType, JSON: `{"a":{"b":"wrong"},"a.b":"x\ny","n":7}`}
	for field, want := range map[string]string{"a.b": "x\ny", "n": "7", "unset": ""} {
		value, found := row.Get(field)
		if !found || value.Text() != want || value.IsNull() != (want == "") {
			t.Errorf("%s is %+v, %t", field, value, found)
		}
	}
	if _, found := row.Get("a"); found {
		t.Error("a field that the type lacks was found")
	}
	if _, found := (Datum{}).Get("n"); found {
		t.Error("a tombstone has a field")
	}
}

func TestDeriveCachesByDerivation(t *testing.T) {
	base := String.Type()
	first := base.Derive(Derivation{Step: 1}, Schema.OrNull)
	if !first.Optional || base.Derive(Derivation{Step: 1}, Schema.OrNull) != first {
		t.Error("the same derivation gave another type")
	}
	if base.Derive(Derivation{Step: 2}, Schema.OrNull) == first {
		t.Error("another derivation gave the same type")
	}
}

func TestAdjustments(t *testing.T) {
	for _, c := range []struct{ got, want string }{
		{Underscores.Name("my-shop.t1"), "my_shop.t1"},
		{Underscores.Field("a.b"), "a_b"},
		{Underscores.Field("1st"), "_1st"},
		{Underscores.Field("é😀"), "___"},
		{Escapes.Field("a_é"), "a_u005f_u00e9"},
		{Escapes.Name("1.a"), "_u0031.a"},
		{Adjustment("none").Field("a b"), "a b"},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}

func TestDistinctNumbersRepeatedNames(t *testing.T) {
	taken := map[string]bool{"a_2": true}
	for _, want := range []string{"a", "a_3", "a_4"} {
		if got := Distinct(taken, "a"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

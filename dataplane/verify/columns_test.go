package verify

import "testing"

func TestColumnsWithoutAnIDAreComparedByName(t *testing.T) {
	columns := &Columns{}
	columns.Add("id", 1, "")
	columns.Add("price", 0, "")
	columns.Add("stock", 0, "")
	columns.Formerly("dropped", 0)

	const row = `{"id":1,"price":38,"stock":5}`
	for other, want := range map[string]bool{
		`{"stock":5,"price":38,"id":1}`:             true,
		`{"id":1,"price":38,"stock":5,"dropped":9}`: true,
		`{"id":1,"price":39,"stock":5}`:             false,
		`{"id":1,"price":5,"stock":38}`:             false,
		`{"id":1,"stock":5}`:                        false,
	} {
		if got := columns.Equal([]byte(row), []byte(other)); got != want {
			t.Errorf("%s equals %s: %t, want %t", row, other, got, want)
		}
	}
	if got := columns.Values([]byte(row))[columns.ID("price")]; got != "38" {
		t.Errorf("the price is %q, want 38", got)
	}
}

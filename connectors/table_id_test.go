package connectors

import (
	"encoding/json"
	"testing"
)

func TestTableIDIsReadFromATextOrAStoredNumber(t *testing.T) {
	for stored, want := range map[string]TableID{
		`"shop.orders"`: "shop.orders",
		`"16384"`:       "16384",
		`4294967295`:    "4294967295",
		`0`:             "",
	} {
		var got TableID
		if err := json.Unmarshal([]byte(stored), &got); err != nil || got != want {
			t.Errorf("%s: got %q, %v", stored, got, err)
		}
	}
	if err := json.Unmarshal([]byte(`1.5`), new(TableID)); err == nil {
		t.Error("a fraction was read as an id")
	}
}

package field

import (
	"errors"
	"testing"
)

func TestErrorsListEveryFaultAndAreNilWithoutOne(t *testing.T) {
	var faults Errors
	faults.Check("name", nil)
	if err := faults.Err(); err != nil {
		t.Fatalf("got %v without a fault", err)
	}
	faults.Add("tables", "list up to %d", 3)
	faults.Check("where", errors.New("100% wrong"))
	if got := faults.Err().Error(); got != "tables: list up to 3; where: 100% wrong" {
		t.Errorf("got %q", got)
	}
}

func TestNearestSuggestsOnlyWhatIsClose(t *testing.T) {
	candidates := []string{"tablets", "tables", "snapshot", "url", "uri"}
	for word, want := range map[string]string{
		"table": "tables", "SNAPHSOT": "snapshot", "urn": "url", "usa": "", "topics": "", "": "",
	} {
		got, found := Nearest(word, candidates)
		if got != want || found != (want != "") {
			t.Errorf("%q gives %q, %t", word, got, found)
		}
	}
}

func TestIsMistypedTellsMistakesFromOtherNames(t *testing.T) {
	for names, want := range map[[2]string]bool{
		{"order_items", "orderitems"}:      true,
		{"order", "orders"}:                true,
		{"category", "categories"}:         true,
		{"odrers", "orders"}:               true,
		{"custamors", "customers"}:         true,
		{"orders_1", "orders_2"}:           false,
		{"orders_eu", "orders_us"}:         false,
		{"active_users", "inactive_users"}: false,
		{"cat", "car"}:                     false,
	} {
		if IsMistyped(names[0], names[1]) != want || IsMistyped(names[1], names[0]) != want {
			t.Errorf("%q: want %t", names, want)
		}
	}
}

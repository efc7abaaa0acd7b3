package tenants

import (
	"strings"
	"testing"
	"time"
)

func TestRevokingWarnsUnlessAnotherKeyCanStandIn(t *testing.T) {
	revoked := Key{ID: "a"}
	for want, keys := range map[string][]Key{
		"last key.":         {revoked},
		"with full access.": {revoked, {ID: "b", ReadOnly: true}},
		"does not expire":   {revoked, {ID: "b", ExpiresAt: new(time.Now())}},
		"":                  {revoked, {ID: "b"}},
	} {
		if got := RevocationWarning(keys, "a"); !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%+v gives %q, want %q", keys, got, want)
		}
	}
}

package connect

import (
	"errors"
	"testing"

	"github.com/headgate-cdc/headgate/dataplane/registry"
)

var versions = []registry.Version{
	{Subject: "orders-value", Version: 1, ID: 1},
	{Subject: "orders-value", Version: 2, ID: 2},
	{Subject: "users-value", Version: 1, ID: 2},
}

func TestVersionsAreSelectedBySubjectOrID(t *testing.T) {
	for _, c := range []struct {
		subject, id string
		count       int
		err         error
	}{
		{"", "", 3, nil},
		{"users-value", "", 1, nil},
		{"", "2", 2, nil},
		{"nothing", "", 0, errNoSubject},
		{"", "9", 0, errNoSchema},
	} {
		got, err := selectVersions(versions, c.subject, c.id)
		if len(got) != c.count || !errors.Is(err, c.err) {
			t.Errorf("%+v gives %v, %v", c, got, err)
		}
	}
}

func TestVersionIsANumberOrTheLatest(t *testing.T) {
	for wanted, id := range map[string]int64{"1": 1, "latest": 2, "-1": 2, "3": 0} {
		_, got := serve(t, func(c *call) error {
			c.r.SetPathValue("version", wanted)
			return showVersion(c, versions[:2])
		}, "")
		if got.Get("id").Int() != id {
			t.Errorf("%s gives %s", wanted, got)
		}
	}
}

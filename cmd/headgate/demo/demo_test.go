package demo

import (
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/tenants"
)

func TestGuideHasEveryKeyAndCommandsForTheFirstShop(t *testing.T) {
	shops := Shops{
		{tenant: tenants.Tenant{Name: "acme", APIKey: "key1"}, databaseURL: "postgres:///acme", kcatFile: "acme.kcat"},
		{tenant: tenants.Tenant{Name: "globex", APIKey: "key2"}},
	}
	var guide strings.Builder
	shops.PrintGuide(&guide, "http://localhost", "bin/kcat")
	for _, want := range []string{
		"http://localhost/console/signin#key=key1",
		"API key key2",
		"bin/kcat -F acme.kcat -C -q -u -t acme.shop.public.orders",
		"psql postgres:///acme",
	} {
		if !strings.Contains(guide.String(), want) {
			t.Errorf("%q is not in:\n%s", want, guide.String())
		}
	}
}

func TestGuideIsEmptyWithoutTheDemo(t *testing.T) {
	var guide strings.Builder
	Shops(nil).PrintGuide(&guide, "http://localhost", "bin/kcat")
	if guide.Len() > 0 {
		t.Errorf("it printed %q", guide.String())
	}
}

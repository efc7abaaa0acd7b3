package web

import (
	"cmp"

	"github.com/headgate-cdc/headgate/connectors"
)

func showOverview(v *visit) error {
	list, next, listErr := v.service.Connectors.List(v.ctx, v.caller, v.tenant.Name, v.page(50))
	usage, usageErr := v.service.Usage.Current(v.ctx, v.caller, v.tenant.Name)
	if err := cmp.Or(listErr, usageErr); err != nil {
		return err
	}
	return v.render(overviewPage(v, list, next, usage))
}

// databaseOf names a source briefly.
func databaseOf(source connectors.Source) string {
	address, _ := connectors.ParseAddress(source.URL)
	return address.Database + " on " + address.First().Host
}

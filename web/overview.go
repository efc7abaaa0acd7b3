package web

import (
	"github.com/headgate-cdc/headgate/connectors"
)

func showOverview(r *request) error {
	list, next, err := r.service.Connectors.List(r.ctx, r.caller, r.tenant.Name, r.page(50))
	if err != nil {
		return err
	}
	usage, err := r.service.Usage.Current(r.ctx, r.caller, r.tenant.Name)
	if err != nil {
		return err
	}
	return r.render(overviewPage(r, list, next, usage))
}

// databaseOf names a source briefly.
func databaseOf(source connectors.Source) string {
	address, _ := connectors.ParseAddress(source.URL)
	if address.Database == "" {
		return address.First().Host
	}
	return address.Database + " on " + address.First().Host
}

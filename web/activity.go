package web

import (
	"slices"
	"strings"

	"github.com/headgate-cdc/headgate/tenants"
)

const activityRows = 50

func showActivity(r *request) error {
	entries, next, err := r.service.Activity.List(r.ctx, r.caller, r.tenant.Name, r.page(activityRows))
	if err != nil {
		return err
	}
	return r.render(activityPage(r, "Activity", "Who did what, and what Headgate did and why.", entries, next))
}

func showAudit(r *request) error {
	entries, next, err := r.service.Activity.ListAll(r.ctx, r.caller, r.page(activityRows))
	if err != nil {
		return err
	}
	return r.render(activityPage(r, "Audit trail", "Every tenant's activity, and the operators' own.", entries, next))
}

func toneOfKind(kind tenants.Kind) tone {
	switch {
	case kind == tenants.ConnectorRecovered:
		return good
	case slices.Contains(tenants.Alerts(), kind):
		return wary
	default:
		return neutral
	}
}

// subjectOf names what an entry is about: its connector, and on the operator's page its tenant too.
func subjectOf(r *request, entry tenants.Activity) string {
	if r.tenant.Name != "" {
		return entry.Connector
	}
	return strings.Trim(entry.Tenant+"/"+entry.Connector, "/")
}

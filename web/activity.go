package web

import (
	"slices"

	"github.com/headgate-cdc/headgate/tenants"
)

const activityRows = 50

func showActivity(v *visit) error {
	entries, next, err := v.service.Activity.List(v.ctx, v.caller, v.tenant.Name, v.page(activityRows))
	if err != nil {
		return err
	}
	return v.render(activityPage(v, "Activity", "Who did what, and what Headgate did and why.", entries, next))
}

func showAudit(v *visit) error {
	entries, next, err := v.service.Activity.ListAll(v.ctx, v.caller, v.page(activityRows))
	if err != nil {
		return err
	}
	return v.render(activityPage(v, "Audit trail", "Every tenant's activity, and the operators' own.", entries, next))
}

func toneOfKind(kind tenants.Kind) tone {
	return either(kind == tenants.ConnectorRecovered, good, either(slices.Contains(tenants.Alerts(), kind), wary, neutral))
}

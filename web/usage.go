package web

import (
	"github.com/headgate-cdc/headgate/controlplane"
	"github.com/headgate-cdc/headgate/tenants"
)

func showUsage(r *request) error {
	usage, err := r.service.Usage.Current(r.ctx, r.caller, r.tenant.Name)
	if err != nil {
		return err
	}
	topics, next, err := r.service.Topics.List(r.ctx, r.caller, r.tenant.Name, r.page(100))
	if err != nil {
		return err
	}
	return r.render(usagePage(r, usage, topics, next))
}

// exportUsage answers with the tenant's hourly usage as CSV, or on the operator's pages, with every tenant's.
func exportUsage(r *request) error {
	listHours := either(r.tenant.Name == "", r.service.Usage.AllHourly, r.service.Usage.Hourly)
	period := controlplane.Period{From: r.text("from"), To: r.text("to")}
	write, err := controlplane.ExportHours(func(page controlplane.Page) ([]tenants.HourlyUsage, string, error) {
		return listHours(r.ctx, r.caller, r.tenant.Name, period, page)
	})
	if err != nil {
		return err
	}
	r.w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	r.w.Header().Set("Content-Disposition", `attachment; filename="usage.csv"`)
	write(r.w)
	return nil
}

func deleteTopic(r *request) error {
	topic, err := r.service.Topics.Delete(r.ctx, r.caller, r.tenant.Name, r.pathValue("topic"))
	if err != nil {
		return err
	}
	return r.done(here, "Deleting %s.", topic.Name)
}

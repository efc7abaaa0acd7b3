package web

import (
	"cmp"

	"github.com/headgate-cdc/headgate/controlplane"
	"github.com/headgate-cdc/headgate/tenants"
)

func showUsage(v *visit) error {
	usage, usageErr := v.service.Usage.Current(v.ctx, v.caller, v.tenant.Name)
	topics, next, topicsErr := v.service.Topics.List(v.ctx, v.caller, v.tenant.Name, v.page(100))
	if err := cmp.Or(usageErr, topicsErr); err != nil {
		return err
	}
	return v.render(usagePage(v, usage, topics, next))
}

func exportUsage(v *visit) error {
	hours := either(v.tenant.Name == "", v.service.Usage.AllHourly, v.service.Usage.Hourly)
	write, err := controlplane.ExportHours(func(r controlplane.Page) ([]tenants.HourlyUsage, string, error) {
		return hours(v.ctx, v.caller, v.tenant.Name, controlplane.Period{From: v.text("from"), To: v.text("to")}, r)
	})
	if err == nil {
		v.w.Header().Set("Content-Type", "text/csv; charset=utf-8")
		v.w.Header().Set("Content-Disposition", `attachment; filename="usage.csv"`)
		write(v.w)
	}
	return err
}

func deleteTopic(v *visit) error {
	topic, err := v.service.Topics.Delete(v.ctx, v.caller, v.tenant.Name, v.r.PathValue("topic"))
	return v.done(err, here, "Deleting %s.", topic.Name)
}

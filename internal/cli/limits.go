package cli

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/internal/document"
	"github.com/headgate-cdc/headgate/tenants"
)

// readLimits takes arguments like storageBytes=10GiB.
func readLimits(settings []string) (tenants.LimitsChange, error) {
	limits := make([]tenants.Typed, len(settings))
	for i, setting := range settings {
		var isSetting bool
		if limits[i].Name, limits[i].Text, isSetting = strings.Cut(setting, "="); !isSetting {
			return tenants.LimitsChange{}, misuse("write %q as NAME=VALUE, like storageBytes=10GiB", setting)
		}
	}
	return tenants.ReadLimits(limits...)
}

func (s *session) printLimits(limits tenants.Limits, own tenants.Overrides, ours, otherwise string) {
	rows := [][]string{{"LIMIT", "VALUE", "SET BY"}}
	for i, limit := range limits.Typed() {
		by := otherwise
		if own.Typed()[i].Text != "" {
			by = ours
		}
		rows = append(rows, []string{limit.Name, limit.Text, by})
	}
	s.out.table(rows...)
}

func (s *session) limitsCommand() *cobra.Command {
	return s.command("limits [TENANT] [NAME=VALUE...]", "Show a tenant's limits, or set some; an empty value goes back to the plan's",
		"headgate tenant limits acme\nheadgate tenant limits acme storageBytes=50GiB maxConnectors=\nheadgate tenant limits whenFull=reclaim", func(args []string) error {
			named := 0
			if len(args) > 0 && !strings.Contains(args[0], "=") {
				named = 1
			}
			change, err := readLimits(args[named:])
			if err != nil {
				return err
			}
			return s.onTenant(func(t tenants.Tenant) error {
				if len(args) > named {
					if _, err = s.api.SetLimits(s.ctx, t.Name, change.Set, change.Reset...); err == nil {
						t, err = s.api.Tenant(s.ctx, t.Name)
					}
				}
				return show(s, t.Limits, err, func() { s.printLimits(t.Limits, t.Overrides, "override", "plan "+t.Plan) })
			})(args[:named])
		})
}

var planList = listing[tenants.Plan]{"NAME,LIMITS", "", func(plan tenants.Plan) []string {
	var settings []string
	for _, limit := range plan.Limits.Typed() {
		if limit.Text != "" {
			settings = append(settings, limit.Name+"="+strings.ReplaceAll(limit.Text, " ", ""))
		}
	}
	return []string{plan.Name, cmp.Or(strings.Join(settings, " "), "Headgate's defaults")}
}}

func (s *session) planCommand() *cobra.Command {
	return family("plan", "Manage named sets of limits",
		s.command("list", "List the plans", "headgate plan list", func([]string) error { return planList.in(s)(collect(s.api.Plans(s.ctx))) }),
		s.command("get NAME", "Show a plan's limits", "headgate plan get gold", func(args []string) error {
			plan, err := s.api.Plan(s.ctx, args[0])
			return show(s, plan, err, func() { s.printLimits(tenants.DefaultLimits().With(plan.Limits), plan.Limits, "plan", "default") })
		}),
		s.command("set NAME [LIMIT=VALUE...]", "Make a plan, or change some of its limits for every tenant on it", "headgate plan set gold storageBytes=100GiB maxConnectors=50", func(args []string) error {
			plan, err := s.api.Plan(s.ctx, args[0])
			if err != nil && client.StatusOf(err) != http.StatusNotFound {
				return err
			}
			var settings []string
			for _, limit := range plan.Limits.Typed() {
				if !slices.ContainsFunc(args[1:], func(setting string) bool { return strings.HasPrefix(setting, limit.Name+"=") }) {
					settings = append(settings, limit.Name+"="+limit.Text)
				}
			}
			change, err := readLimits(append(settings, args[1:]...))
			if err == nil {
				plan, err = s.api.PutPlan(s.ctx, tenants.Plan{Name: args[0], Limits: change.Set})
			}
			return done(s, plan, err, "Set the plan %s.", plan.Name)
		}),
		s.command("export", "Print the plans as YAML that apply takes", "headgate plan export > plans.yaml", func([]string) error {
			plans, err := collect(s.api.Plans(s.ctx))
			documents := make([]document.Plan, len(plans))
			for i, plan := range plans {
				documents[i] = document.Plan{Kind: "plan", Plan: plan}
			}
			return cmp.Or(err, document.Write(s.out, documents...))
		}),
		s.command("delete NAME", "Delete a plan that no tenant is on", "headgate plan delete gold", func(args []string) error {
			plan, err := s.api.DeletePlan(s.ctx, args[0])
			return done(s, plan, err, "Deleted the plan %s.", plan.Name)
		}),
	)
}

package cli

import (
	"cmp"
	"net/http"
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
	rows := [][]string{{"LIMIT", "VALUE", "SET BY", "MEANING"}}
	for i, limit := range limits.Typed() {
		by := otherwise
		if own.Typed()[i].Text != "" {
			by = ours
		}
		rows = append(rows, []string{limit.Name, limit.Text, by, limit.Meaning})
	}
	s.out.table(rows...)
}

func (s *session) limitsCommand() *cobra.Command {
	var yes bool
	return addYes(s.command("limits [TENANT] [NAME=VALUE...]", "Show a tenant's limits, or set some; an empty value goes back to the plan's",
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
					t, err = s.setLimits(yes, t, change)
				}
				return show(s, t.Limits, err, func() { s.printLimits(t.Limits, t.Overrides, "override", "plan "+t.Plan) })
			})(args[:named])
		}), &yes)
}

// setLimits returns the tenant as it is after the change.
func (s *session) setLimits(yes bool, t tenants.Tenant, change tenants.LimitsChange) (tenants.Tenant, error) {
	if err := s.confirmLosses(yes, t.Name, t.LossesOf(change)...); err != nil {
		return t, err
	}
	if _, err := s.api.SetLimits(s.ctx, t.Name, change.Set, change.Reset...); err != nil {
		return t, err
	}
	return s.api.Tenant(s.ctx, t.Name)
}

// lossesOfPlan returns what saving a plan may cost the tenants that are on it.
func (s *session) lossesOfPlan(plan tenants.Plan) ([]string, error) {
	all, err := collect(s.api.Tenants(s.ctx))
	return plan.Losses(all), err
}

func (s *session) setPlanCommand() *cobra.Command {
	var yes bool
	return addYes(s.command("set NAME [LIMIT=VALUE...]", "Make a plan, or change some of its limits for every tenant on it",
		"headgate plan set gold storageBytes=100GiB maxConnectors=50", func(args []string) error {
			change, err := readLimits(args[1:])
			if err != nil {
				return err
			}
			old, err := s.api.Plan(s.ctx, args[0])
			if err != nil && client.StatusOf(err) != http.StatusNotFound {
				return err
			}
			plan := tenants.Plan{Name: args[0], Limits: old.Limits.With(change)}
			losses, err := s.lossesOfPlan(plan)
			if err != nil {
				return err
			}
			if err := s.confirmLosses(yes, plan.Name, losses...); err != nil {
				return err
			}
			plan, err = s.api.IfMatch(old.ETag).PutPlan(s.ctx, plan)
			return show(s, plan, err, func() {
				s.out.marked("✓", "Set the plan %s.", plan.Name)
				_, changes := plan.Limits.ChangeFrom(old.Limits)
				for _, line := range describeLimits(changes, old.Limits) {
					s.out.printf("    %s\n", line)
				}
			})
		}), &yes)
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
			return show(s, plan, err, func() { s.printLimits(plan.InForce(), plan.Limits, "plan", "default") })
		}),
		s.setPlanCommand(),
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

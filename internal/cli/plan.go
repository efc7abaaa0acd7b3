package cli

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/headgate-cdc/headgate/internal/document"
	"github.com/headgate-cdc/headgate/tenants"
)

type planCommands struct {
	env *environment
	yes bool
}

func newPlanGroup(env *environment) *cobra.Command {
	p := &planCommands{env: env}
	set := env.command(p.set, "set NAME [LIMIT=VALUE...]",
		"Create a plan, or change some of its limits for every tenant on it",
		"headgate plan set gold storageBytes=100GiB maxConnectors=50")
	addYesFlag(set, &p.yes)
	return group("plan", "Manage named sets of limits",
		env.command(p.list, "list", "List the plans", "headgate plan list"),
		env.command(p.get, "get NAME", "Show a plan's limits", "headgate plan get gold"),
		set,
		env.command(p.export, "export", "Print the plans as YAML for apply", "headgate plan export > plans.yaml"),
		env.command(p.delete, "delete NAME", "Delete a plan that no tenant is on", "headgate plan delete gold"),
	)
}

var planList = listing[tenants.Plan]{
	header: []string{"NAME", "LIMITS"},
	row: func(plan tenants.Plan) []string {
		var settings []string
		for _, limit := range plan.Limits.Typed() {
			if limit.Text != "" {
				settings = append(settings, limit.Name+"="+strings.ReplaceAll(limit.Text, " ", ""))
			}
		}
		return []string{plan.Name, cmp.Or(strings.Join(settings, " "), "Headgate's defaults")}
	},
}

func (p *planCommands) list(ctx context.Context, _ []string) error {
	return planList.showAll(p.env.console, p.env.api.Plans(ctx))
}

func (p *planCommands) get(ctx context.Context, args []string) error {
	plan, err := p.env.api.Plan(ctx, args[0])
	if err != nil {
		return err
	}
	return show(p.env.console, plan, func() {
		printLimits(p.env.console.out, plan.InForce(), plan.Limits, "plan", "default")
	})
}

func (p *planCommands) set(ctx context.Context, args []string) error {
	change, err := parseLimits(args[1:])
	if err != nil {
		return err
	}
	old, err := p.env.api.Plan(ctx, args[0])
	if err != nil && !isNotFound(err) {
		return err
	}
	plan := tenants.Plan{Name: args[0], Limits: old.Limits.With(change)}
	if err := confirmPlanLosses(ctx, p.env, p.yes, plan); err != nil {
		return err
	}
	saved, err := p.env.api.IfMatch(old.ETag).PutPlan(ctx, plan)
	if err != nil {
		return err
	}
	out := p.env.console.out
	return show(p.env.console, saved, func() {
		out.marked("✓", "Set the plan %s.", saved.Name)
		for _, line := range describeLimitChanges(old.Limits, saved.Limits) {
			out.printf("    %s\n", line)
		}
	})
}

// confirmPlanLosses asks before a plan is saved under which its tenants may lose records.
func confirmPlanLosses(ctx context.Context, env *environment, yes bool, plan tenants.Plan) error {
	all, err := collect(env.api.Tenants(ctx))
	if err != nil {
		return err
	}
	return env.console.confirmLosses(yes, plan.Name, plan.Losses(all)...)
}

func (p *planCommands) export(ctx context.Context, _ []string) error {
	plans, err := collect(p.env.api.Plans(ctx))
	if err != nil {
		return err
	}
	documents := make([]document.Plan, len(plans))
	for i, plan := range plans {
		documents[i] = document.Plan{Kind: kindPlan, Plan: plan}
	}
	return document.Write(p.env.console.out, documents...)
}

func (p *planCommands) delete(ctx context.Context, args []string) error {
	plan, err := p.env.api.DeletePlan(ctx, args[0])
	if err != nil {
		return err
	}
	return showDone(p.env.console, plan, "Deleted the plan %s.", plan.Name)
}

package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/headgate-cdc/headgate/tenants"
)

type limitsCommand struct {
	env *environment
	yes bool
}

func newLimitsCommand(env *environment) *cobra.Command {
	l := &limitsCommand{env: env}
	cmd := env.command(l.run, "limits [TENANT] [NAME=VALUE...]",
		"Show a tenant's limits, or set some; an empty value goes back to the plan's",
		"headgate tenant limits acme",
		"headgate tenant limits acme storageBytes=50GiB maxConnectors=",
		"headgate tenant limits whenFull=reclaim")
	addYesFlag(cmd, &l.yes)
	return cmd
}

func (l *limitsCommand) run(ctx context.Context, args []string) error {
	name, settings := "", args
	if len(args) > 0 && !strings.Contains(args[0], "=") {
		name, settings = args[0], args[1:]
	}
	change, err := parseLimits(settings)
	if err != nil {
		return err
	}
	tenant, err := l.env.readTenant(ctx, name)
	if err != nil {
		return err
	}
	if len(settings) > 0 {
		tenant, err = l.set(ctx, tenant, change)
		if err != nil {
			return err
		}
	}
	return show(l.env.console, tenant.Limits, func() {
		printLimits(l.env.console.out, tenant.Limits, tenant.Overrides, "override", "plan "+tenant.Plan)
	})
}

// set returns the tenant as it is after the change.
func (l *limitsCommand) set(
	ctx context.Context, t tenants.Tenant, change tenants.LimitsChange,
) (tenants.Tenant, error) {
	if err := l.env.console.confirmLosses(l.yes, t.Name, t.LossesOf(change)...); err != nil {
		return tenants.Tenant{}, err
	}
	if _, err := l.env.api.SetLimits(ctx, t.Name, change.Set, change.Reset...); err != nil {
		return tenants.Tenant{}, err
	}
	return l.env.api.Tenant(ctx, t.Name)
}

// parseLimits takes arguments like storageBytes=10GiB.
func parseLimits(settings []string) (tenants.LimitsChange, error) {
	var limits []tenants.Typed
	for _, setting := range settings {
		name, text, found := strings.Cut(setting, "=")
		if !found {
			return tenants.LimitsChange{}, misuse("write %q as NAME=VALUE, like storageBytes=10GiB", setting)
		}
		limits = append(limits, tenants.Typed{Name: name, Text: text})
	}
	return tenants.ReadLimits(limits...)
}

// printLimits lists the limits in force. Those that are set in own get ownLabel, and the others inheritedLabel.
func printLimits(out printer, inForce tenants.Limits, own tenants.Overrides, ownLabel, inheritedLabel string) {
	rows := [][]string{{"LIMIT", "VALUE", "SET BY", "MEANING"}}
	ownLimits := own.Typed()
	for i, limit := range inForce.Typed() {
		setBy := inheritedLabel
		if ownLimits[i].Text != "" {
			setBy = ownLabel
		}
		rows = append(rows, []string{limit.Name, limit.Text, setBy, limit.Meaning})
	}
	out.table(rows...)
}

// describeLimitChanges returns a line like "limits.retention: 7d → 14d = 14 days" for each limit that differs.
func describeLimitChanges(old, updated tenants.Overrides) []string {
	_, changes := updated.ChangeFrom(old)
	oldLimits := old.Typed()
	var lines []string
	for _, limit := range changes {
		i := slices.IndexFunc(oldLimits, func(t tenants.Typed) bool { return t.Name == limit.Name })
		before := cmp.Or(oldLimits[i].Text, "not set")
		after := cmp.Or(limit.Text, "not set")
		line := fmt.Sprintf("limits.%s: %s → %s", limit.Name, before, after)
		if limit.Meaning != limit.Text {
			line += " = " + limit.Meaning
		}
		lines = append(lines, line)
	}
	return lines
}

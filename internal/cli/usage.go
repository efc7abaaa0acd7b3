package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/headgate-cdc/headgate/tenants"
)

type usageCommand struct {
	env          *environment
	hours, asCSV bool
	from, to     time.Time
}

func newUsageCommand(env *environment) *cobra.Command {
	u := &usageCommand{env: env}
	cmd := env.command(u.run, "usage [TENANT]", "Show how much of its limits a tenant uses, now or by the hour",
		"headgate tenant usage acme",
		"headgate tenant usage --csv --from 2025-03-01 --to 2025-04-01   # for an operator, of all tenants")
	layouts := []string{time.DateOnly, time.RFC3339}
	flags := cmd.Flags()
	flags.BoolVar(&u.hours, "hours", false, "list usage by hour and connector; implied by --csv, --from and --to")
	flags.BoolVar(&u.asCSV, "csv", false, "write the hours as CSV")
	flags.TimeVar(&u.from, "from", time.Time{}, layouts, "the first hour: a date in UTC, or a time in RFC 3339")
	flags.TimeVar(&u.to, "to", time.Time{}, layouts, "the first hour to leave out")
	return cmd
}

func (u *usageCommand) run(ctx context.Context, args []string) error {
	if u.hours || u.asCSV || !u.from.IsZero() || !u.to.IsZero() {
		return u.showHours(ctx, optionalArgument(args))
	}
	return u.showPresent(ctx, optionalArgument(args))
}

var usageList = listing[tenants.ConnectorUsage]{
	header: []string{"CONNECTOR", "STORAGE", "PARTITIONS", "EVENTS WRITTEN", "BYTES WRITTEN"},
	empty:  "There is no connector yet.",
	row: func(u tenants.ConnectorUsage) []string {
		name := u.Connector
		if u.Deleted {
			name += " (deleted)"
		}
		return []string{name, u.StorageBytes.String(), count(u.Partitions), count(u.Events), tenants.Size(u.Bytes).String()}
	},
}

func (u *usageCommand) showPresent(ctx context.Context, name string) error {
	tenant, err := u.env.readTenant(ctx, name)
	if err != nil {
		return err
	}
	usage, err := u.env.api.Usage(ctx, tenant.Name)
	if err != nil {
		return err
	}
	return show(u.env.console, usage, func() {
		printUsageOfLimits(u.env.console.out, tenant.Limits, usage)
		usageList.print(u.env.console, usage.ByConnector)
	})
}

func printUsageOfLimits(out printer, limits tenants.Limits, usage tenants.Usage) {
	out.properties([]property{
		{"Storage", outOf(usage.StorageBytes, limits.StorageBytes) + ", then " + string(limits.WhenFull)},
		{"Connectors", fmt.Sprintf("%d of %d", usage.Connectors, limits.MaxConnectors)},
		{"Partitions", fmt.Sprintf("%d of %d", usage.Partitions, limits.MaxPartitions)},
	})
	out.printf("\n")
}

var hourList = listing[tenants.HourlyUsage]{
	header: []string{"HOUR (UTC)", "TENANT", "CONNECTOR", "STORAGE", "EVENTS WRITTEN", "BYTES WRITTEN"},
	empty:  "Nothing was used in those hours.",
	row: func(h tenants.HourlyUsage) []string {
		hour := h.Hour.Format("2006-01-02 15:04")
		return []string{hour, h.Tenant, h.Connector, h.StorageBytes.String(), count(h.Events), tenants.Size(h.Bytes).String()}
	},
}

func (u *usageCommand) showHours(ctx context.Context, name string) error {
	owner, err := u.env.owner(ctx, name)
	if err != nil {
		return err
	}
	to := cmp.Or(u.to, time.Now().Add(time.Hour))
	hours, err := collect(u.env.api.HourlyUsage(ctx, owner, u.from, to))
	if err != nil {
		return err
	}
	if !u.asCSV {
		return hourList.show(u.env.console, hours)
	}
	file := tenants.NewUsageFile(u.env.console.out)
	for _, hour := range hours {
		_ = file.Write(hour.Record()) // A failure shows in Error.
	}
	file.Flush()
	return file.Error()
}

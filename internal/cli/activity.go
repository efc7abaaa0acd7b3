package cli

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/headgate-cdc/headgate/tenants"
)

type activityCommand struct {
	env   *environment
	count int
}

func newActivityCommand(env *environment) *cobra.Command {
	a := &activityCommand{env: env}
	cmd := env.command(env.withOwner(a.run), "activity",
		"List who did what, newest first; for an operator, across all tenants",
		"headgate activity",
		"headgate activity --tenant acme -n 500 -o json")
	cmd.Flags().IntVarP(&a.count, "count", "n", 30, "how many entries; 0 for all")
	return cmd
}

var activityList = listing[tenants.Activity]{
	header: []string{"TIME", "ABOUT", "KIND", "BY", "MESSAGE"},
	empty:  "Nothing has happened yet.",
	row: func(a tenants.Activity) []string {
		about := strings.Trim(a.Tenant+"/"+a.Connector, "/")
		return []string{a.At.Local().Format(time.DateTime), about, string(a.Kind), a.Actor, a.Message}
	},
}

func (a *activityCommand) run(ctx context.Context, owner string, _ []string) error {
	entries := []tenants.Activity{}
	for entry, err := range a.env.api.Activity(ctx, owner) {
		if err != nil {
			return err
		}
		entries = append(entries, entry)
		if len(entries) == a.count {
			break
		}
	}
	return activityList.show(a.env.console, entries)
}

package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/headgate-cdc/headgate/tenants"
)

var consumerGroupList = listing[tenants.Group]{
	header: []string{"NAME", "STATE", "TOPICS", "LAG"},
	empty:  "No consumer group has read the tenant's topics yet.",
	row: func(g tenants.Group) []string {
		state := "idle"
		if g.Active {
			state = "active"
		}
		return []string{g.Name, state, count(len(g.Topics)), count(g.Lag)}
	},
}

func newConsumersGroup(env *environment) *cobra.Command {
	list := func(ctx context.Context, tenant string, _ []string) error {
		groups, err := env.api.Groups(ctx, tenant)
		if err != nil {
			return err
		}
		return consumerGroupList.show(env.console, groups)
	}
	return group("group", "See a tenant's consumer groups",
		env.command(env.withTenant(list), "list", "List the groups with their lag", "headgate group list"))
}

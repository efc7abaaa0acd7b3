package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/headgate-cdc/headgate/tenants"
)

type topicCommands struct {
	env *environment
	yes bool
}

func newTopicGroup(env *environment) *cobra.Command {
	t := &topicCommands{env: env}
	remove := env.command(env.withTenant(t.delete), "delete NAME", "Delete a topic that no connector writes to",
		"headgate topic delete acme.shop.public.orders")
	addYesFlag(remove, &t.yes)
	return group("topic", "List a tenant's topics, and delete those that were kept",
		env.command(env.withTenant(t.list), "list", "List the topics with their sizes", "headgate topic list"),
		remove,
	)
}

var topicList = listing[tenants.HeldTopic]{
	header: []string{"NAME", "STATE", "CONNECTOR", "PARTITIONS", "SIZE"},
	empty:  "There is no topic yet.",
	row: func(t tenants.HeldTopic) []string {
		return []string{t.Name, string(t.State), t.Connector, count(t.Partitions), t.StorageBytes.String()}
	},
}

func (t *topicCommands) list(ctx context.Context, tenant string, _ []string) error {
	return topicList.showAll(t.env.console, t.env.api.Topics(ctx, tenant))
}

func (t *topicCommands) delete(ctx context.Context, tenant string, args []string) error {
	if err := t.env.console.confirm(t.yes, args[0], "This deletes every record in the topic, read or not."); err != nil {
		return err
	}
	topic, err := t.env.api.DeleteTopic(ctx, tenant, args[0])
	if err != nil {
		return err
	}
	return showDone(t.env.console, topic, "Deleting %s.", topic.Name)
}

package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/internal/document"
	"github.com/headgate-cdc/headgate/tenants"
)

// loginVariable holds the password of a Kafka user that the operator has made. As a flag, it would show in ps.
const loginVariable = "HEADGATE_LOGIN_PASSWORD"

type tenantCommands struct {
	env  *environment
	wait waitFlags

	yes, abandonSource                             bool
	plan, kafkaWriter                              string
	limits, networks, groupPrefixes, topicPrefixes []string
}

func newTenantGroup(env *environment) *cobra.Command {
	t := &tenantCommands{env: env}
	return group("tenant", "Onboard tenants, and see and set their limits",
		env.command(t.list, "list", "List the tenants that the key can see", "headgate tenant list"),
		env.command(t.get, "get [TENANT]", "Show a tenant and how its consumers reach Kafka",
			"headgate tenant get acme",
			"headgate tenant get -o json | jq -r .kafka.clients.java"),
		t.createCommand(),
		t.setCommand(),
		newLimitsCommand(env),
		newUsageCommand(env),
		env.command(t.moveTo(tenants.Suspended), "suspend TENANT",
			"Stop a tenant's streams and consumers, with nothing lost",
			"headgate tenant suspend acme"),
		env.command(t.moveTo(tenants.Active), "reinstate TENANT", "Undo a suspension", "headgate tenant reinstate acme"),
		env.command(t.export, "export [TENANT]", "Print a tenant and its connectors as YAML for apply, without secrets",
			"headgate tenant export acme > acme.yaml"),
		t.deleteCommand(),
	)
}

var tenantList = listing[tenants.Tenant]{
	header: []string{"NAME", "STATE", "PLAN", "STORAGE LIMIT", "CREATED", "REASON"},
	empty:  "There is no tenant yet. `headgate tenant create` onboards one.",
	row: func(t tenants.Tenant) []string {
		return []string{t.Name, string(t.State), t.Plan, t.Limits.StorageBytes.String(), relativeTime(&t.CreatedAt), t.Reason}
	},
}

func (t *tenantCommands) list(ctx context.Context, _ []string) error {
	return tenantList.showAll(t.env.console, t.env.api.Tenants(ctx))
}

func (t *tenantCommands) get(ctx context.Context, args []string) error {
	tenant, err := t.env.readTenant(ctx, optionalArgument(args))
	if err != nil {
		return err
	}
	topicPrefixes := append([]string{tenant.Kafka.TopicPrefix}, tenant.TopicPrefixes...)
	groupPrefixes := append([]string{tenant.Kafka.GroupPrefix}, tenant.GroupPrefixes...)
	return show(t.env.console, tenant, func() {
		t.env.console.out.properties([]property{
			{"Name", tenant.Name},
			{"State", string(tenant.State)},
			{"Reason", tenant.Reason},
			{"Plan", tenant.Plan},
			{"Networks", strings.Join(tenant.Networks, ", ")},
			{"Kafka brokers", strings.Join(tenant.Kafka.Brokers, ",")},
			{"Kafka user", tenant.Kafka.Username},
			{"Mechanism", tenant.Kafka.Mechanism},
			{"Topic prefixes", strings.Join(topicPrefixes, ", ")},
			{"Group prefixes", strings.Join(groupPrefixes, ", ")},
		})
	})
}

func (t *tenantCommands) createCommand() *cobra.Command {
	cmd := t.env.command(t.create, "create NAME", "Onboard a tenant, and show its secrets this once",
		"headgate tenant create acme",
		"headgate tenant create acme --plan gold --limit storageBytes=50GiB -o json")
	cmd.Flags().StringVar(&t.plan, "plan", "", "its plan; by default the one called default")
	cmd.Flags().StringArrayVar(&t.limits, "limit", nil, "override a limit of the plan, as NAME=VALUE; may be repeated")
	t.wait.addTo(cmd)
	return cmd
}

func (t *tenantCommands) create(ctx context.Context, args []string) error {
	limits, err := parseLimits(t.limits)
	if err != nil {
		return err
	}
	tenant, err := t.env.api.CreateTenant(ctx, tenants.Request{Name: args[0], Plan: t.plan, Limits: limits.Set})
	if err != nil {
		return err
	}
	console := t.env.console
	if console.forPeople() {
		console.out.marked("✓", "Onboarded %s.", tenant.Name)
		printSecrets(console.out, tenant)
	}
	var waitErr error
	if t.wait.enabled {
		waitErr = awaitTenant(ctx, t.env, t.wait.timeout, &tenant)
	}
	// The tenant is shown even if the wait has failed, because its secrets cannot be read again.
	showErr := show(console, tenant, func() {})
	return cmp.Or(showErr, waitErr)
}

func (t *tenantCommands) setCommand() *cobra.Command {
	cmd := t.env.command(t.set, "set TENANT", "Change a tenant's plan, or what it is granted",
		"headgate tenant set acme --plan gold",
		"headgate tenant set acme --networks 10.20.0.0/16 --group-prefixes connect-acme-")
	flags := cmd.Flags()
	flags.StringVar(&t.plan, "plan", "", "the plan to move it to")
	flags.StringSliceVar(&t.networks, "networks", nil,
		"all the private networks in which it may have sources and webhooks")
	flags.StringSliceVar(&t.groupPrefixes, "group-prefixes", nil,
		"the prefixes of all the consumer groups that it may use beside its own")
	flags.StringSliceVar(&t.topicPrefixes, "topic-prefixes", nil,
		"the prefixes of all the topics that it may read and take over beside its own")
	flags.StringVar(&t.kafkaWriter, "kafka-writer", "",
		"a Kafka user that you have made for its workers; give the password as "+loginVariable)
	addYesFlag(cmd, &t.yes)
	return cmd
}

func (t *tenantCommands) set(ctx context.Context, args []string) error {
	change := tenants.Change{Plan: t.plan, KafkaWriter: loginOf(t.kafkaWriter)}
	if t.env.flags.Changed("networks") {
		change.Networks = &t.networks
	}
	if t.env.flags.Changed("group-prefixes") {
		change.GroupPrefixes = &t.groupPrefixes
	}
	if t.env.flags.Changed("topic-prefixes") {
		change.TopicPrefixes = &t.topicPrefixes
	}
	if change == (tenants.Change{}) {
		return misuse("say what to set; --help lists the flags, and `headgate tenant limits` sets limits")
	}
	if change.Plan != "" {
		if err := t.confirmPlanChange(ctx, args[0]); err != nil {
			return err
		}
	}
	tenant, err := t.env.api.ChangeTenant(ctx, args[0], change)
	if err != nil {
		return err
	}
	return showDone(t.env.console, tenant, "Changed %s.", tenant.Name)
}

// loginOf returns a Kafka user's login with the password from loginVariable, or nil for "".
func loginOf(user string) *tenants.Login {
	if user == "" {
		return nil
	}
	return &tenants.Login{Username: user, Password: os.Getenv(loginVariable)}
}

// confirmPlanChange asks before a tenant moves to a plan under which it may lose records.
func (t *tenantCommands) confirmPlanChange(ctx context.Context, name string) error {
	tenant, err := t.env.api.Tenant(ctx, name)
	if err != nil {
		return err
	}
	plan, err := t.env.api.Plan(ctx, t.plan)
	if isNotFound(err) {
		return misuse("--plan: %w", err)
	}
	if err != nil {
		return err
	}
	losses := plan.InForce().With(tenant.Overrides).LossesFrom(tenant.Limits)
	return t.env.console.confirmLosses(t.yes, name, losses...)
}

func (t *tenantCommands) moveTo(state tenants.State) action {
	return func(ctx context.Context, args []string) error {
		tenant, err := t.env.api.ChangeTenant(ctx, args[0], tenants.Change{State: state})
		if err != nil {
			return err
		}
		return showDone(t.env.console, tenant, "%s is %s.", tenant.Name, tenant.State)
	}
}

func (t *tenantCommands) export(ctx context.Context, args []string) error {
	tenant, err := t.env.readTenant(ctx, optionalArgument(args))
	if err != nil {
		return err
	}
	out := t.env.console.out
	err = document.Write(out, document.Tenant{
		Kind:          kindTenant,
		Name:          tenant.Name,
		Plan:          tenant.Plan,
		Limits:        &tenant.Overrides,
		GroupPrefixes: &tenant.GroupPrefixes,
		TopicPrefixes: &tenant.TopicPrefixes,
		Networks:      &tenant.Networks,
	})
	if err != nil {
		return err
	}
	all, err := collect(t.env.api.Connectors(ctx, tenant.Name))
	if err != nil {
		return err
	}
	if len(all) > 0 {
		out.printf("---\n")
	}
	return document.Write(out, connectorDocuments(all, tenant.Name)...)
}

func (t *tenantCommands) deleteCommand() *cobra.Command {
	cmd := t.env.command(t.delete, "delete TENANT", "Delete a tenant with its connectors, keys and topics",
		"headgate tenant delete acme --wait")
	cmd.Flags().BoolVar(&t.abandonSource, "abandon-source", false,
		"leave slots and publications on sources that cannot be reached")
	addYesFlag(cmd, &t.yes)
	t.wait.addTo(cmd)
	return cmd
}

func (t *tenantCommands) delete(ctx context.Context, args []string) error {
	name := args[0]
	const loss = "This deletes the connectors, keys and activity of %s, and its topics with every record in them."
	if err := t.env.console.confirm(t.yes, name, fmt.Sprintf(loss, name)); err != nil {
		return err
	}
	var options []client.DeleteOption
	if t.abandonSource {
		options = append(options, client.AbandonSource)
	}
	tenant, err := t.env.api.DeleteTenant(ctx, name, options...)
	if err != nil {
		return err
	}
	if !t.wait.enabled {
		return showDone(t.env.console, tenant, "Deleting %s.", tenant.Name)
	}
	err = awaitTenant(ctx, t.env, t.wait.timeout, &tenant)
	if isNotFound(err) {
		tenant.State = tenants.State(gone)
		tenant.Reason = ""
	} else if err != nil {
		return err
	}
	return showDone(t.env.console, tenant, "%s is gone.", tenant.Name)
}

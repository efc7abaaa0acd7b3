package cli

import (
	"cmp"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/internal/document"
	"github.com/headgate-cdc/headgate/tenants"
)

func (s *session) tenantCommand() *cobra.Command {
	return family("tenant", "Onboard tenants, and see and set their limits",
		s.command("list", "List the tenants that the key can see", "headgate tenant list", func([]string) error { return tenantList.in(s)(collect(s.api.Tenants(s.ctx))) }),
		s.command("get [TENANT]", "Show a tenant and how its consumers reach Kafka", "headgate tenant get acme\nheadgate tenant get -o json | jq -r .kafka.clients.java", s.onTenant(s.showTenant)),
		s.createTenantCommand(), s.setTenantCommand(), s.limitsCommand(), s.usageCommand(),
		s.stateCommand("suspend", "Stop a tenant's streams and consumers, with nothing lost", tenants.Suspended),
		s.stateCommand("reinstate", "Undo a suspension", tenants.Active),
		s.command("export [TENANT]", "Print a tenant and its connectors as YAML that apply takes, without secrets", "headgate tenant export acme > acme.yaml", s.onTenant(s.exportTenant)),
		s.deleteTenantCommand(),
	)
}

// onTenant adapts a command whose one argument is a tenant, which may be implied.
func (s *session) onTenant(run func(tenants.Tenant) error) func([]string) error {
	return func(args []string) error {
		name, err := s.tenant(args...)
		if err != nil {
			return err
		}
		t, err := s.api.Tenant(s.ctx, name)
		if err != nil {
			return err
		}
		return run(t)
	}
}

var tenantList = listing[tenants.Tenant]{"NAME,STATE,PLAN,STORAGE LIMIT,CREATED,REASON", "There is no tenant yet. `headgate tenant create` onboards one.", func(t tenants.Tenant) []string {
	return []string{t.Name, string(t.State), t.Plan, t.Limits.StorageBytes.String(), ago(&t.CreatedAt), t.Reason}
}}

func (s *session) showTenant(t tenants.Tenant) error {
	return show(s, t, nil, func() {
		s.out.facts("Name", t.Name, "State", string(t.State), "Reason", t.Reason, "Plan", t.Plan, "Networks", strings.Join(t.Networks, ", "),
			"Kafka brokers", strings.Join(t.Kafka.Brokers, ","), "Kafka user", t.Kafka.Username, "Mechanism", t.Kafka.Mechanism,
			"Topic prefixes", strings.Join(append([]string{t.Kafka.TopicPrefix}, t.TopicPrefixes...), ", "),
			"Group prefixes", strings.Join(append([]string{t.Kafka.GroupPrefix}, t.GroupPrefixes...), ", "))
	})
}

// awaitTenant waits until t is neither provisioning nor deleting. It keeps t's state and reason current, and leaves its secrets.
func (s *session) awaitTenant(timeout time.Duration, t *tenants.Tenant) error {
	return s.poll(timeout, func() (bool, error) {
		now, err := s.api.Tenant(s.ctx, t.Name)
		if err != nil {
			return false, err
		}
		if now.Reason != t.Reason && now.Reason != "" {
			s.errOut.printf("%s is %s. %s\n", t.Name, now.State, now.Reason)
		}
		t.State, t.Reason = now.State, now.Reason
		return t.State != tenants.Provisioning && t.State != tenants.Deleting, nil
	})
}

func (s *session) createTenantCommand() *cobra.Command {
	var wait waiting
	var request tenants.Request
	var limits []string
	cmd := s.command("create NAME", "Onboard a tenant, and show its secrets this once", "headgate tenant create acme\nheadgate tenant create acme --plan gold --limit storageBytes=50GiB -o json",
		func(args []string) error {
			change, err := readLimits(limits)
			if request.Name, request.Limits = args[0], change.Set; err != nil {
				return err
			}
			t, err := s.api.CreateTenant(s.ctx, request)
			if err != nil {
				return err
			}
			if s.format == "table" {
				s.out.marked("✓", "Onboarded %s.", t.Name)
				s.printSecrets(t)
			}
			if wait.on {
				err = s.awaitTenant(wait.timeout, &t)
			}
			// Even if the wait has failed, since the secrets are in it.
			return cmp.Or(show(s, t, nil, func() {}), err)
		})
	cmd.Flags().StringVar(&request.Plan, "plan", "", "by default the plan called default")
	cmd.Flags().StringArrayVar(&limits, "limit", nil, "an override, as NAME=VALUE; may be repeated")
	return wait.addFlags(cmd)
}

func (s *session) setTenantCommand() *cobra.Command {
	var change tenants.Change
	var networks, prefixes, topicPrefixes []string
	var writer tenants.Login
	var yes bool
	var cmd *cobra.Command
	cmd = s.command("set TENANT", "Change a tenant's plan, or what it is granted", "headgate tenant set acme --plan gold\nheadgate tenant set acme --networks 10.20.0.0/16 --group-prefixes connect-acme-",
		func(args []string) error {
			if cmd.Flags().Changed("networks") {
				change.Networks = &networks
			}
			if cmd.Flags().Changed("group-prefixes") {
				change.GroupPrefixes = &prefixes
			}
			if cmd.Flags().Changed("topic-prefixes") {
				change.TopicPrefixes = &topicPrefixes
			}
			if writer.Password = os.Getenv(loginVariable); writer.Username != "" {
				change.KafkaWriter = &writer
			}
			if change == (tenants.Change{}) {
				return misuse("say what to set; --help lists the flags, and `headgate tenant limits` sets limits")
			}
			if change.Plan != "" {
				if err := s.confirmMove(yes, args[0], change.Plan); err != nil {
					return err
				}
			}
			t, err := s.api.ChangeTenant(s.ctx, args[0], change)
			return done(s, t, err, "Changed %s.", t.Name)
		})
	cmd.Flags().StringVar(&change.Plan, "plan", "", "the plan to move it to")
	cmd.Flags().StringSliceVar(&networks, "networks", nil, "all the private networks in which it may have sources and webhooks")
	cmd.Flags().StringSliceVar(&prefixes, "group-prefixes", nil, "all the consumer groups that it may use beside its own")
	cmd.Flags().StringSliceVar(&topicPrefixes, "topic-prefixes", nil, "all the topics that it may read and take over beside its own")
	cmd.Flags().StringVar(&writer.Username, "kafka-writer", "", "a user that you have made for its workers; give the password as "+loginVariable)
	return addYes(cmd, &yes)
}

// confirmMove asks before a tenant moves to a plan under which it may lose records.
func (s *session) confirmMove(yes bool, tenant, planName string) error {
	t, err := s.api.Tenant(s.ctx, tenant)
	if err != nil {
		return err
	}
	plan, err := s.api.Plan(s.ctx, planName)
	if client.StatusOf(err) == http.StatusNotFound {
		return misuse("--plan: %w", err)
	}
	if err != nil {
		return err
	}
	return s.confirmLosses(yes, tenant, plan.InForce().With(t.Overrides).LossesFrom(t.Limits)...)
}

const loginVariable = "HEADGATE_LOGIN_PASSWORD"

func (s *session) stateCommand(verb, short string, state tenants.State) *cobra.Command {
	return s.command(verb+" TENANT", short, "headgate tenant "+verb+" acme", func(args []string) error {
		t, err := s.api.ChangeTenant(s.ctx, args[0], tenants.Change{State: state})
		return done(s, t, err, "%s is %s.", t.Name, t.State)
	})
}

func (s *session) exportTenant(t tenants.Tenant) error {
	if err := document.Write(s.out, document.Tenant{Kind: "tenant", Name: t.Name, Plan: t.Plan, Limits: &t.Overrides, GroupPrefixes: &t.GroupPrefixes, TopicPrefixes: &t.TopicPrefixes, Networks: &t.Networks}); err != nil {
		return err
	}
	return s.exportConnectors(t.Name, t.Name)
}

func (s *session) deleteTenantCommand() *cobra.Command {
	var wait waiting
	var yes, abandon bool
	cmd := s.command("delete TENANT", "Delete a tenant with all that it has", "headgate tenant delete acme --wait", func(args []string) error {
		if err := s.confirm(yes, args[0], "This deletes the connectors, keys and activity of "+args[0]+", and its topics with every record in them."); err != nil {
			return err
		}
		t, err := s.api.DeleteTenant(s.ctx, args[0], abandoning(abandon)...)
		if err != nil || !wait.on {
			return done(s, t, err, "Deleting %s.", t.Name)
		}
		err = s.awaitTenant(wait.timeout, &t)
		if client.StatusOf(err) == http.StatusNotFound {
			t.State, t.Reason = tenants.State(gone), ""
			err = nil
		}
		return done(s, t, err, "%s is gone.", t.Name)
	})
	cmd.Flags().BoolVar(&abandon, "abandon-source", false, "leave slots and publications on sources that cannot be reached")
	return wait.addFlags(addYes(cmd, &yes))
}

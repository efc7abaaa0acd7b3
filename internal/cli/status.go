package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

// maxStatusTables is how many tables status lists, so that its output fits a screen.
const maxStatusTables = 20

type statusCommand struct{ env *environment }

func newStatusCommand(env *environment) *cobra.Command {
	cmd := env.command(statusCommand{env}.run, "status [CONNECTOR]",
		"Show a tenant's connectors and usage; for an operator, all tenants, the least healthy first",
		"headgate status",
		"headgate status shop",
		"headgate status --tenant acme -o json")
	cmd.Long = cmd.Short + ".\n\nIt exits with 1 if a connector is blocked, or if it or one of its tables needs a copy."
	return cmd
}

func (s statusCommand) run(ctx context.Context, args []string) error {
	if len(args) > 0 {
		return s.showConnector(ctx, args[0])
	}
	owner, err := s.env.owner(ctx, "")
	if err != nil {
		return err
	}
	if owner == client.Operator {
		return s.showFleet(ctx)
	}
	return s.showTenant(ctx, owner)
}

func (s statusCommand) showConnector(ctx context.Context, argument string) error {
	ref, err := s.env.connectorRef(ctx, argument)
	if err != nil {
		return err
	}
	connector, err := s.env.api.Connector(ctx, ref.tenant, ref.name)
	if err != nil {
		return err
	}
	if err := showConnector(s.env.console, ref, connector, maxStatusTables); err != nil {
		return err
	}
	return attentionError(needingAttention(connector))
}

func (s statusCommand) showTenant(ctx context.Context, name string) error {
	tenant, err := s.env.api.Tenant(ctx, name)
	if err != nil {
		return err
	}
	all, err := collect(s.env.api.Connectors(ctx, tenant.Name))
	if err != nil {
		return err
	}
	usage, err := s.env.api.Usage(ctx, tenant.Name)
	if err != nil {
		return err
	}
	console := s.env.console
	err = show(console, all, func() {
		console.out.headline(tenant.Name, string(tenant.State))
		printUsageOfLimits(console.out, tenant.Limits, usage)
		connectorList.print(console, all)
	})
	if err != nil {
		return err
	}
	return attentionError(needingAttention(all...))
}

var fleetList = listing[connectors.Standing]{
	header: []string{"TENANT", "STATE", "STORAGE", "CONNECTORS", "LAG", "SLOT BUDGET", "TROUBLE"},
	empty:  tenantList.empty,
	row: func(t connectors.Standing) []string {
		troubles := []string{t.Reason}
		for _, trouble := range t.Troubles {
			troubles = append(troubles, fmt.Sprintf("%s is %s.", trouble.Connector, trouble.State))
			if trouble.RetentionPercent >= 50 {
				troubles = append(troubles, fmt.Sprintf("It is behind by %d%% of its log's retention.", trouble.RetentionPercent))
			}
		}
		return []string{
			t.Tenant,
			string(t.State),
			outOf(t.StorageBytes, t.StorageLimit),
			count(t.Connectors),
			tenants.Roughly(t.LagSeconds),
			fmt.Sprint(t.SlotPercent, "%"),
			strings.TrimSpace(strings.Join(troubles, " ")),
		}
	},
}

func (s statusCommand) showFleet(ctx context.Context) error {
	fleet, err := collect(s.env.api.Fleet(ctx))
	if err != nil {
		return err
	}
	if err := fleetList.show(s.env.console, fleet); err != nil {
		return err
	}
	var names []string
	for _, standing := range fleet {
		if standing.NeedPerson > 0 {
			names = append(names, standing.Tenant)
		}
	}
	return attentionError(names)
}

// needingAttention returns the names of the connectors that wait for a person, or have a table that does.
func needingAttention(all ...connectors.Connector) []string {
	var names []string
	for _, c := range all {
		tableWaits := c.Status.State != connectors.Deleting &&
			slices.ContainsFunc(c.Status.Topics, func(t connectors.Topic) bool { return t.State.NeedsPerson() })
		if tableWaits || c.Status.State.NeedsPerson() {
			names = append(names, c.Name)
		}
	}
	return names
}

// attentionError returns the error by which status exits with 1, or nil if there are no names.
func attentionError(names []string) error {
	if len(names) == 0 {
		return nil
	}
	return &ExitError{Failed, errors.New(strings.TrimSpace(labelled("blocked or in need of a copy", names)))}
}

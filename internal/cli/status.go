package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

var fleetList = listing[connectors.Standing]{"TENANT,STATE,STORAGE,CONNECTORS,LAG,SLOT BUDGET,TROUBLE", tenantList.empty, func(t connectors.Standing) []string {
	troubles := []string{t.Reason}
	for _, trouble := range t.Troubles {
		troubles = append(troubles, trouble.Connector+" is "+string(trouble.State)+".")
	}
	return []string{
		t.Tenant, string(t.State), outOf(t.StorageBytes, t.StorageLimit), count(t.Connectors), tenants.Roughly(t.LagSeconds),
		fmt.Sprint(t.SlotPercent, "%"), strings.TrimSpace(strings.Join(troubles, " ")),
	}
}}

func (s *session) statusCommand() *cobra.Command {
	cmd := s.command("status [CONNECTOR]", "Show a tenant's connectors and share; for an operator, the fleet, worst first",
		"headgate status\nheadgate status shop\nheadgate status --tenant acme -o json", func(args []string) error {
			if len(args) > 0 {
				return s.ofConnector(s.showConnectorStatus)(args)
			}
			return s.ofOwner(func(owner string, _ []string) error {
				if owner == client.Operator {
					return s.showFleetStatus()
				}
				return s.onTenant(s.showTenantStatus)([]string{owner})
			})(nil)
		})
	cmd.Long = cmd.Short + ".\n\nIt exits with 1 if a connector is blocked, or if it or one of its tables needs a copy."
	return cmd
}

func (s *session) showConnectorStatus(at path, _ []string) error {
	c, err := s.api.Connector(s.ctx, at.tenant, at.name)
	if err != nil {
		return err
	}
	return cmp.Or(s.showConnector(at, c, fewTables), verdictOn(c))
}

func (s *session) showTenantStatus(t tenants.Tenant) error {
	all, listErr := collect(s.api.Connectors(s.ctx, t.Name))
	usage, usageErr := s.api.Usage(s.ctx, t.Name)
	err := show(s, all, cmp.Or(listErr, usageErr), func() {
		fmt.Fprintf(s.out, "%s is %s\n\n", printable(t.Name), s.out.tint(printable(string(t.State))))
		s.printShare(t, usage)
		connectorList.print(s, all)
	})
	return cmp.Or(err, verdictOn(all...))
}

func (s *session) showFleetStatus() error {
	fleet, err := collect(s.api.Fleet(s.ctx))
	var names []string
	for _, t := range fleet {
		if t.NeedPerson > 0 {
			names = append(names, t.Tenant)
		}
	}
	return cmp.Or(fleetList.in(s)(fleet, err), needAttention(names))
}

// verdictOn returns the error of status if any of the connectors, or of their tables, waits for a person.
func verdictOn(all ...connectors.Connector) error {
	var names []string
	for _, c := range all {
		tableWaits := slices.ContainsFunc(c.Status.Topics, func(t connectors.Topic) bool { return t.State.NeedsPerson() })
		if c.Status.State.NeedsPerson() || tableWaits && c.Status.State != connectors.Deleting {
			names = append(names, c.Name)
		}
	}
	return needAttention(names)
}

func needAttention(names []string) error {
	if len(names) == 0 {
		return nil
	}
	return &ExitError{No, errors.New(strings.TrimSpace(note("blocked or in need of a copy", names)))}
}

var workerList = listing[connectors.Worker]{"HOST,STATE,CONNECTORS,TENANTS,VERSION,STARTED,ID", "No worker is running. `headgate worker` starts one.", func(w connectors.Worker) []string {
	return []string{w.Host, map[bool]string{true: "live", false: "silent"}[w.Live], count(w.Connectors), count(w.Tenants), w.Version, ago(&w.StartedAt), w.ID}
}}

func (s *session) workersCommand() *cobra.Command {
	return s.command("workers", "List the workers", "headgate workers", func([]string) error { return workerList.in(s)(s.api.Workers(s.ctx)) })
}

var activityList = listing[tenants.Activity]{"TIME,ABOUT,KIND,BY,MESSAGE", "Nothing has happened yet.", func(a tenants.Activity) []string {
	return []string{a.At.Local().Format(time.DateTime), strings.Trim(a.Tenant+"/"+a.Connector, "/"), string(a.Kind), a.Actor, a.Message}
}}

func (s *session) activityCommand() *cobra.Command {
	var most int
	cmd := s.command("activity", "List who did what, newest first; for an operator, across all tenants", "headgate activity\nheadgate activity --tenant acme -n 500 -o json",
		s.ofOwner(func(owner string, _ []string) error {
			entries := []tenants.Activity{}
			for entry, err := range s.api.Activity(s.ctx, owner) {
				if err != nil {
					return err
				}
				if entries = append(entries, entry); len(entries) == most {
					break
				}
			}
			return activityList.in(s)(entries, nil)
		}))
	cmd.Flags().IntVarP(&most, "count", "n", 30, "how many entries; 0 for all")
	return cmd
}

package cli

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"
)

// Completion has no way to show an error, so on any failure it offers nothing.

func (e *environment) completeTenants(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	if e.setUp(cmd) != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	all, _ := collect(e.api.Tenants(cmd.Context()))
	var names []string
	for _, tenant := range all {
		names = append(names, tenant.Name)
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func (e *environment) completeConnectors(
	cmd *cobra.Command, args []string, _ string,
) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 || e.setUp(cmd) != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	// Flags are not filled from their variables during completion.
	tenant, err := e.tenantName(cmd.Context(), cmp.Or(e.tenantFlag, os.Getenv("HEADGATE_TENANT")))
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	all, _ := collect(e.api.Connectors(cmd.Context(), tenant))
	var names []string
	for _, connector := range all {
		names = append(names, cobra.CompletionWithDesc(connector.Name, string(connector.Status.State)))
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

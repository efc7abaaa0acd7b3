package cli

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"
)

func (s *session) completeTenants(cmd *cobra.Command, _ []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	if s.open(cmd) == nil {
		all, _ := collect(s.api.Tenants(s.ctx))
		for _, t := range all {
			names = append(names, t.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func (s *session) completeConnectors(cmd *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	if len(args) > 0 || s.open(cmd) != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	if tenant, err := s.tenant(cmp.Or(s.tenantFlag, os.Getenv("HEADGATE_TENANT"))); err == nil {
		all, _ := collect(s.api.Connectors(s.ctx, tenant))
		for _, c := range all {
			names = append(names, cobra.CompletionWithDesc(c.Name, string(c.Status.State)))
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

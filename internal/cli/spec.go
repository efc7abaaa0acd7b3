package cli

import (
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/connectors"
)

var errFailedChecks = &ExitError{No, errors.New("the preflight has failed: fix what is marked ✗, and try again")}

// plan checks a spec as a new connector's or, if there is one of its name, as a change.
// existing is the version of that connector which the plan is for, or nil.
func (s *session) plan(tenant string, spec connectors.Spec) (plan connectors.Forecast, existing *connectors.Connector, err error) {
	c, err := s.api.Connector(s.ctx, tenant, spec.Name)
	if err == nil {
		plan, err = s.api.IfMatch(c.ETag).CheckChange(s.ctx, tenant, spec)
		return plan, &c, err
	}
	if client.StatusOf(err) == http.StatusNotFound {
		plan, err = s.api.CheckConnector(s.ctx, tenant, spec)
	}
	return plan, nil, err
}

var plannedList = listing[connectors.PlannedTable]{"TABLE,TOPIC,ROWS,WOULD BE", "", func(t connectors.PlannedTable) []string {
	return []string{t.Table, t.Topic, count(t.Rows), t.Action.Describe()}
}}

func (s *session) checkCommand() *cobra.Command {
	var file string
	return addFile(s.command("check", "Run the preflight on a spec, and change nothing", "headgate connector check -f shop.yaml", s.ofSpec(&file, func(tenant string, spec connectors.Spec) error {
		plan, _, err := s.plan(tenant, spec)
		if err := show(s, plan, err, func() {
			if s.out.checks(plan.Checks); plan.OK && len(plan.Tables) > 0 {
				s.out.printf("\n")
				plannedList.print(s, plan.Tables)
			}
		}); err != nil || plan.OK {
			return err
		}
		return errFailedChecks
	})), &file)
}

func (s *session) createCommand() *cobra.Command {
	var file string
	var wait waiting
	return wait.addFlags(addFile(s.command("create", "Make a connector from a spec; apply also changes one", "headgate connector create -f shop.yaml --wait",
		s.ofSpec(&file, func(tenant string, spec connectors.Spec) error {
			at := path{tenant, spec.Name}
			c, err := s.api.CreateConnector(s.ctx, tenant, spec)
			if c.HasRestoredRules() && !spec.HasRestoredRules() {
				s.errOut.marked("!", "Some tables keep the rules that their topics were last written with. `headgate connector export %s` shows them.", spec.Name)
			}
			return s.afterWaiting(wait, at, c, err, connectors.Streaming, "Made "+at.String()+".")
		})), &file))
}

var catalogList = listing[connectors.CatalogTable]{"TABLE,ROWS,SIZE,KEY,NOTE", "The database has no table.", func(t connectors.CatalogTable) []string {
	return []string{t.Name, count(t.Rows), t.Bytes.String(), strings.Join(t.Key, ", "), t.Checks.String()}
}}

func (s *session) tablesCommand() *cobra.Command {
	var file string
	return addFile(s.command("tables", "List the tables of a spec's database, with their sizes and what would stop them", "headgate connector tables -f shop.yaml",
		s.ofSpec(&file, func(tenant string, spec connectors.Spec) error {
			catalog, err := s.api.Catalog(s.ctx, tenant, connectors.CatalogRequest{Source: spec.Source, Connector: spec.Name})
			if s.errOut.checks(catalog.Checks.Failed()); err == nil && !catalog.OK && len(catalog.Tables) == 0 {
				return errFailedChecks
			}
			return catalogList.in(s)(catalog.Tables, err)
		})), &file)
}

func (s *session) previewCommand() *cobra.Command {
	var file, table string
	cmd := s.command("preview", "Print a record as a spec would have it written", "headgate connector preview -f shop.yaml --table public.orders",
		s.ofSpec(&file, func(tenant string, spec connectors.Spec) error {
			preview, err := s.api.Preview(s.ctx, tenant, connectors.PreviewRequest{Spec: spec, Table: table})
			return show(s, preview, err, func() {
				value, _ := json.MarshalIndent(preview.Value, "", "  ")
				s.out.facts("Topic", preview.Topic, "Key", string(preview.Key), "Note", preview.WhyEmpty())
				s.out.printf("%s\n", value)
			})
		}))
	cmd.Flags().StringVar(&table, "table", "", "by default the largest")
	return addFile(cmd, &file)
}

package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/document"
)

var errFailedChecks = &ExitError{Failed, errors.New("the preflight has failed: fix what is marked ✗, and try again")}

// specCommands holds the connector commands that take a spec by --file.
type specCommands struct {
	env         *environment
	wait        waitFlags
	file, table string
}

type specAction func(ctx context.Context, tenant string, spec connectors.Spec) error

func (s *specCommands) command(run specAction, usage, summary, example string) *cobra.Command {
	readAndRun := func(ctx context.Context, _ []string) error {
		doc, err := ReadFile(s.file, s.env.console.in, document.ReadSpec)
		if err != nil {
			return err
		}
		tenant, err := s.env.tenantOfDocument(ctx, doc.Connector)
		if err != nil {
			return err
		}
		err = run(ctx, tenant, doc.Connector.Spec)
		return fileDocument{doc, s.file}.locate(err)
	}
	cmd := s.env.command(readAndRun, usage, summary, example)
	cmd.Flags().StringVarP(&s.file, "file", "f", "", "the spec, in YAML or JSON; - for standard input")
	requireFileFlag(cmd)
	return cmd
}

// runPreflight checks a spec as a new connector or, if there is one of its name, as a change to that.
// It also returns the version of the connector that it checked against, or nil.
func runPreflight(
	ctx context.Context, api *client.Client, tenant string, spec connectors.Spec,
) (connectors.Forecast, *connectors.Connector, error) {
	existing, err := api.Connector(ctx, tenant, spec.Name)
	if isNotFound(err) {
		forecast, err := api.CheckConnector(ctx, tenant, spec)
		return forecast, nil, err
	}
	if err != nil {
		return connectors.Forecast{}, nil, err
	}
	forecast, err := api.IfMatch(existing.ETag).CheckChange(ctx, tenant, spec)
	return forecast, &existing, err
}

var plannedTableList = listing[connectors.PlannedTable]{
	header: []string{"TABLE", "TOPIC", "ROWS", "WOULD BE"},
	row: func(t connectors.PlannedTable) []string {
		return []string{t.Table, t.Topic, count(t.Rows), t.Action.Describe()}
	},
}

func (s *specCommands) checkCommand() *cobra.Command {
	return s.command(s.check, "check", "Check a spec against its source, and change nothing",
		"headgate connector check -f shop.yaml")
}

func (s *specCommands) check(ctx context.Context, tenant string, spec connectors.Spec) error {
	forecast, _, err := runPreflight(ctx, s.env.api, tenant, spec)
	if err != nil {
		return err
	}
	console := s.env.console
	err = show(console, forecast, func() {
		console.out.checks(forecast.Checks)
		if forecast.OK && len(forecast.Tables) > 0 {
			console.out.printf("\n")
			plannedTableList.print(console, forecast.Tables)
		}
	})
	if err != nil {
		return err
	}
	if !forecast.OK {
		return errFailedChecks
	}
	return nil
}

func (s *specCommands) createCommand() *cobra.Command {
	cmd := s.command(s.create, "create", "Create a connector from a spec; to change one, use apply",
		"headgate connector create -f shop.yaml --wait")
	s.wait.addTo(cmd)
	return cmd
}

func (s *specCommands) create(ctx context.Context, tenant string, spec connectors.Spec) error {
	connector, err := s.env.api.CreateConnector(ctx, tenant, spec)
	if err != nil {
		return err
	}
	if connector.HasRestoredRules() && !spec.HasRestoredRules() {
		s.env.console.errOut.marked("!", "Some tables keep the rules that their topics were last written with. "+
			"`headgate connector export %s` shows them.", spec.Name)
	}
	ref := connectorRef{tenant, spec.Name}
	return accepted{ref, connector, connectors.Streaming, fmt.Sprintf("Created %s.", ref)}.show(ctx, s.env, s.wait)
}

var catalogList = listing[connectors.CatalogTable]{
	header: []string{"TABLE", "ROWS", "SIZE", "KEY", "NOTE"},
	empty:  "The database has no table.",
	row: func(t connectors.CatalogTable) []string {
		return []string{t.Name, count(t.Rows), t.Bytes.String(), strings.Join(t.Key, ", "), t.Checks.String()}
	},
}

func (s *specCommands) tablesCommand() *cobra.Command {
	return s.command(s.tables, "tables", "List the tables of a spec's database, with their sizes and any problems",
		"headgate connector tables -f shop.yaml")
}

func (s *specCommands) tables(ctx context.Context, tenant string, spec connectors.Spec) error {
	catalog, err := s.env.api.Catalog(ctx, tenant, connectors.CatalogRequest{Source: spec.Source, Connector: spec.Name})
	if err != nil {
		return err
	}
	s.env.console.errOut.checks(catalog.Checks.Failed())
	if !catalog.OK && len(catalog.Tables) == 0 {
		return errFailedChecks
	}
	return catalogList.show(s.env.console, catalog.Tables)
}

func (s *specCommands) previewCommand() *cobra.Command {
	cmd := s.command(s.preview, "preview", "Print a sample record as a spec would produce it",
		"headgate connector preview -f shop.yaml --table public.orders")
	cmd.Flags().StringVar(&s.table, "table", "", "the table to take a row from; by default the largest")
	return cmd
}

func (s *specCommands) preview(ctx context.Context, tenant string, spec connectors.Spec) error {
	preview, err := s.env.api.Preview(ctx, tenant, connectors.PreviewRequest{Spec: spec, Table: s.table})
	if err != nil {
		return err
	}
	out := s.env.console.out
	return show(s.env.console, preview, func() {
		value, _ := json.MarshalIndent(preview.Value, "", "  ")
		out.properties([]property{{"Topic", preview.Topic}, {"Key", string(preview.Key)}, {"Note", preview.WhyEmpty()}})
		out.printf("%s\n", value)
	})
}

package cli

import (
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/document"
	"github.com/headgate-cdc/headgate/tenants"
)

func newConnectorGroup(env *environment) *cobra.Command {
	read := connectorQueries{env: env}
	spec := &specCommands{env: env}
	control := &connectorControls{env: env}
	return group("connector", "Check, create, control and delete connectors",
		env.command(env.withTenant(read.list), "list", "List a tenant's connectors",
			"headgate connector list",
			"headgate connector list -o json | jq '.[].status.state'"),
		env.command(env.withConnector(read.get), "get CONNECTOR", "Show a connector's state, lag and tables",
			"headgate connector get shop",
			"headgate connector get acme/shop -o json"),
		spec.checkCommand(),
		spec.createCommand(),
		spec.tablesCommand(),
		spec.previewCommand(),
		env.command(read.export, "export [CONNECTOR]", "Print specs as YAML for apply, without their secrets",
			"headgate connector export shop > shop.yaml",
			"headgate connector export > all.yaml"),
		control.pauseCommand(),
		control.resumeCommand(),
		control.drainCommand(),
		control.attachCommand(),
		control.snapshotCommand(),
		control.acceptCommand(),
		newPurgeCommand(env),
		control.signalCommand(),
		env.command(env.withConnector(read.verifications), "verifications CONNECTOR [ID]",
			"List the latest verifications, or show one",
			"headgate connector verifications shop"),
		env.command(env.withConnector(read.history), "history CONNECTOR", "List the latest throughput, lag and retained WAL",
			"headgate connector history shop"),
		control.deleteCommand(),
	)
}

// connectorQueries holds the connector commands that only read.
type connectorQueries struct{ env *environment }

var connectorList = listing[connectors.Connector]{
	header: []string{"NAME", "STATE", "TABLES", "LAG", "SOURCE LOG", "REASON"},
	empty:  "There is no connector yet. `headgate apply -f` makes one from a spec.",
	row: func(c connectors.Connector) []string {
		status := c.Status
		return []string{
			c.Name,
			string(status.State),
			count(len(status.Topics)),
			tenants.Roughly(status.LagSeconds),
			status.DescribeLog(),
			strings.TrimSpace(status.Reason + " " + summarizeTables(status)),
		}
	},
}

func (q connectorQueries) list(ctx context.Context, tenant string, _ []string) error {
	return connectorList.showAll(q.env.console, q.env.api.Connectors(ctx, tenant))
}

func (q connectorQueries) get(ctx context.Context, ref connectorRef, _ []string) error {
	connector, err := q.env.api.Connector(ctx, ref.tenant, ref.name)
	if err != nil {
		return err
	}
	return showConnector(q.env.console, ref, connector, math.MaxInt)
}

var sampleList = listing[connectors.Sample]{
	header: []string{"TIME", "EVENTS/S", "LAG", "RETAINED WAL"},
	empty:  "There is no sample yet.",
	row: func(sample connectors.Sample) []string {
		return []string{
			sample.At.Local().Format(time.DateTime),
			fmt.Sprintf("%.1f", sample.EventsPerSecond),
			tenants.Roughly(sample.LagSeconds),
			tenants.Size(sample.RetainedWALBytes).String(),
		}
	},
}

func (q connectorQueries) history(ctx context.Context, ref connectorRef, _ []string) error {
	samples, err := q.env.api.History(ctx, ref.tenant, ref.name)
	if err != nil {
		return err
	}
	connector, err := q.env.api.Connector(ctx, ref.tenant, ref.name)
	if err != nil {
		return err
	}
	list := sampleList
	if !connector.Source.Kind().HasSlots() { // The last column is a slot's.
		last := len(list.header) - 1
		list.header = list.header[:last]
		list.row = func(sample connectors.Sample) []string { return sampleList.row(sample)[:last] }
	}
	return list.show(q.env.console, samples)
}

var verificationList = listing[connectors.Verification]{
	header: []string{"ID", "STATE", "REQUESTED", "ROWS", "DIFFERENCES"},
	empty:  "There has been no verification. `headgate verify` starts one.",
	row: func(v connectors.Verification) []string {
		return []string{v.ID, string(v.State), relativeTime(&v.CreatedAt), count(v.Rows), count(v.Differences())}
	},
}

func (q connectorQueries) verifications(ctx context.Context, ref connectorRef, args []string) error {
	if len(args) > 0 {
		verification, err := q.env.api.Verification(ctx, ref.tenant, ref.name, args[0])
		if err != nil {
			return err
		}
		return showVerification(q.env.console, verification)
	}
	all, err := q.env.api.Verifications(ctx, ref.tenant, ref.name)
	if err != nil {
		return err
	}
	return verificationList.show(q.env.console, all)
}

func (q connectorQueries) export(ctx context.Context, args []string) error {
	if len(args) == 0 {
		return q.exportAll(ctx)
	}
	ref, err := q.env.connectorRef(ctx, args[0])
	if err != nil {
		return err
	}
	connector, err := q.env.api.Connector(ctx, ref.tenant, ref.name)
	if err != nil {
		return err
	}
	return document.Write(q.env.console.out, document.Connector{Spec: connector.WithoutDefaults()})
}

func (q connectorQueries) exportAll(ctx context.Context) error {
	tenant, err := q.env.tenantName(ctx, "")
	if err != nil {
		return err
	}
	all, err := collect(q.env.api.Connectors(ctx, tenant))
	if err != nil {
		return err
	}
	return document.Write(q.env.console.out, connectorDocuments(all, "")...)
}

// connectorDocuments returns the connectors' specs as documents that name a tenant, unless that is "".
func connectorDocuments(all []connectors.Connector, tenant string) []document.Connector {
	documents := make([]document.Connector, len(all))
	for i, connector := range all {
		documents[i] = document.Connector{Tenant: tenant, Spec: connector.WithoutDefaults()}
	}
	return documents
}

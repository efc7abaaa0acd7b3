package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/document"
	"github.com/headgate-cdc/headgate/tenants"
)

func (s *session) connectorCommand() *cobra.Command {
	return family("connector", "Check, create, control and delete connectors",
		s.command("list", "List a tenant's connectors", "headgate connector list\nheadgate connector list -o json | jq '.[].status.state'",
			s.ofTenant(func(tenant string, _ []string) error {
				return connectorList.in(s)(collect(s.api.Connectors(s.ctx, tenant)))
			})),
		s.command("get CONNECTOR", "Show a connector's state, figures and tables", "headgate connector get shop\nheadgate connector get acme/shop -o json", s.ofConnector(s.getConnector)),
		s.checkCommand(), s.createCommand(), s.tablesCommand(), s.previewCommand(), s.exportConnectorsCommand(),
		s.steerCommand("pause", "Stop a stream; the source keeps its WAL meanwhile", (*client.Client).Pause, connectors.Paused),
		s.steerCommand("resume", "Resume a paused stream", (*client.Client).Resume, connectors.Streaming),
		s.drainCommand(), s.steerCommand("attach", "Resume after a drain, on the server that source.url leads to now", (*client.Client).Attach, connectors.Streaming),
		s.snapshotCommand(), s.acceptCommand(), s.purgeCommand(), s.signalCommand(), s.verificationsCommand(),
		s.command("history CONNECTOR", "List the latest throughput, lag and retained WAL", "headgate connector history shop",
			s.ofConnector(func(c path, _ []string) error { return sampleList.in(s)(s.api.History(s.ctx, c.tenant, c.name)) })),
		s.deleteConnectorCommand(),
	)
}

var connectorList = listing[connectors.Connector]{"NAME,STATE,TABLES,LAG,RETAINED WAL,REASON", "There is no connector yet. `headgate apply -f` makes one from a spec.", func(c connectors.Connector) []string {
	reason := strings.TrimSpace(c.Status.Reason + " " + tableNotes(c.Status))
	return []string{c.Name, string(c.Status.State), count(len(c.Status.Topics)), tenants.Roughly(c.Status.LagSeconds), tenants.Size(c.Status.RetainedWALBytes).String(), reason}
}}

var sampleList = listing[connectors.Sample]{"TIME,EVENTS/S,LAG,RETAINED WAL", "There is no sample yet.", func(sample connectors.Sample) []string {
	return []string{sample.At.Local().Format(time.DateTime), fmt.Sprintf("%.1f", sample.EventsPerSecond), tenants.Roughly(sample.LagSeconds), tenants.Size(sample.RetainedWALBytes).String()}
}}

func (s *session) getConnector(at path, _ []string) error {
	c, err := s.api.Connector(s.ctx, at.tenant, at.name)
	if err != nil {
		return err
	}
	return s.showConnector(at, c, math.MaxInt)
}

// showConnector lists up to mostTables of its tables for people.
func (s *session) showConnector(at path, c connectors.Connector, mostTables int) error {
	return show(s, c, nil, func() {
		status, copying, left := c.Status, "", ""
		if status.Copy != nil {
			copying = status.Copy.String()
		}
		if status.Budget.SecondsLeft != nil {
			left = "dropped in " + tenants.Roughly(float64(*status.Budget.SecondsLeft)) + " at this rate"
		}
		fmt.Fprintf(s.out, "%s is %s\n\n", printable(at.String()), s.out.tint(printable(string(status.State))))
		s.out.facts("Reason", status.Reason, "Pending", status.Pending, "Copy", copying, "Source", c.Source.URL, "Lag", tenants.Roughly(status.LagSeconds),
			"Retained WAL", outOf(tenants.Size(status.RetainedWALBytes), status.Budget.MaxWALBytes), "Slot", strings.TrimSuffix(status.Slot+", "+left, ", "))
		s.out.printf("\n")
		s.printTables(at, status, mostTables)
	})
}

func (s *session) exportConnectorsCommand() *cobra.Command {
	return s.command("export [CONNECTOR]", "Print specs as YAML that apply takes, without their secrets", "headgate connector export shop > shop.yaml\nheadgate connector export > all.yaml",
		func(args []string) error {
			if len(args) == 0 {
				return s.ofTenant(func(tenant string, _ []string) error { return s.exportConnectors(tenant, "") })(nil)
			}
			return s.ofConnector(func(at path, _ []string) error {
				c, err := s.api.Connector(s.ctx, at.tenant, at.name)
				if err != nil {
					return err
				}
				return document.Write(s.out, document.Connector{Spec: c.WithoutDefaults()})
			})(args)
		})
}

// exportConnectors writes shownAs in each as its tenant.
func (s *session) exportConnectors(tenant, shownAs string) error {
	all, err := collect(s.api.Connectors(s.ctx, tenant))
	documents := make([]document.Connector, len(all))
	for i, c := range all {
		documents[i] = document.Connector{Tenant: shownAs, Spec: c.WithoutDefaults()}
	}
	if len(documents) > 0 && shownAs != "" {
		s.out.printf("---\n")
	}
	return cmp.Or(err, document.Write(s.out, documents...))
}

func (s *session) steerCommand(verb, short string, steer func(*client.Client, context.Context, string, string) (connectors.Connector, error), goal connectors.State) *cobra.Command {
	var wait waiting
	return wait.addFlags(s.command(verb+" CONNECTOR", short, "headgate connector "+verb+" shop --wait", s.ofConnector(func(at path, _ []string) error {
		c, err := steer(s.api, s.ctx, at.tenant, at.name)
		return s.afterWaiting(wait, at, c, err, goal, "Asked "+at.String()+" to "+verb+".")
	})))
}

func (s *session) drainCommand() *cobra.Command {
	var wait waiting
	var request connectors.DrainRequest
	cmd := wait.addFlags(s.command("drain CONNECTOR", "Deliver all that the source has and drop the slot, as before an upgrade", "headgate connector drain shop --wait",
		s.ofConnector(func(at path, _ []string) error {
			c, err := s.api.Drain(s.ctx, at.tenant, at.name, request)
			if request.Cancel {
				return s.afterWaiting(wait, at, c, err, connectors.Streaming, "Called off the drain of "+at.String()+".")
			}
			return s.afterWaiting(wait, at, c, err, connectors.Paused, "Asked "+at.String()+" to drain.")
		})))
	cmd.Flags().BoolVar(&request.Cancel, "cancel", false, "call off a drain that has not ended")
	cmd.Flags().BoolVar(&request.SkipChecksums, "skip-checksums", false, "do not read the tables; what is written before attach is then lost unnoticed")
	return cmd
}

func (s *session) snapshotCommand() *cobra.Command {
	var wait waiting
	var request connectors.SnapshotRequest
	var cmd *cobra.Command
	cmd = s.command("snapshot CONNECTOR [TABLE...]", "Copy tables again; without any, those that need it, or else all",
		"headgate connector snapshot shop --wait\nheadgate connector snapshot shop public.orders --where 'id > 1000'", s.ofConnector(func(at path, tables []string) error {
			if cmd.Flags().Changed("where") && request.Where == "" {
				return misuse("--where is empty: give it a condition, or leave it out to copy every row")
			}
			request.Tables = tables
			c, err := s.api.Snapshot(s.ctx, at.tenant, at.name, request)
			return s.afterWaiting(wait, at, c, err, connectors.Streaming, "Asked "+at.String()+" for a copy.")
		}))
	cmd.Aliases = []string{"recopy"}
	cmd.Flags().StringVar(&request.Where, "where", "", "copy only the rows for which this SQL condition holds")
	cmd.Flags().StringVar(&request.Type, "type", "incremental", "incremental, or blocking for a consistent copy")
	return wait.addFlags(cmd)
}

func (s *session) acceptCommand() *cobra.Command {
	var wait waiting
	return wait.addFlags(s.command("accept CONNECTOR [TABLE...]", "Take the topics that need a copy as they are; also release the held columns of the tables named",
		"headgate connector accept shop\nheadgate connector accept shop public.users --wait", s.ofConnector(func(at path, tables []string) error {
			c, err := s.api.Accept(s.ctx, at.tenant, at.name, connectors.AcceptRequest{Tables: tables})
			return s.afterWaiting(wait, at, c, err, connectors.Streaming, "Asked "+at.String()+" to accept its tables as they are.")
		})))
}

func (s *session) signalCommand() *cobra.Command {
	return s.command("signal CONNECTOR TYPE [DATA]", "Send one of Debezium's signals",
		"headgate connector signal shop pause-snapshot\n"+`headgate connector signal shop execute-snapshot '{"data-collections": ["public.orders"]}'`,
		s.ofConnector(func(at path, args []string) error {
			data, _ := json.Marshal(strings.Join(args[1:], ""))
			c, err := s.api.Signal(s.ctx, at.tenant, at.name, connectors.Signal{Type: connectors.SignalType(args[0]), Data: data})
			return done(s, c, err, "Sent %s to %s.", args[0], at)
		}))
}

func (s *session) deleteConnectorCommand() *cobra.Command {
	var wait waiting
	var yes, topics, abandon bool
	cmd := s.command("delete CONNECTOR", "Delete a connector, its slot and its publication", "headgate connector delete shop\nheadgate connector delete shop --delete-topics --yes --wait",
		s.ofConnector(func(at path, _ []string) error {
			loss, options := "This drops the slot of "+at.String()+": changes from now on are not captured. Its topics are kept.", abandoning(abandon)
			// A second request cannot save the topics that the first has asked to delete.
			before, err := s.api.Connector(s.ctx, at.tenant, at.name)
			if err != nil {
				return err
			}
			if topics || before.Status.DeletesTopics {
				loss, options = "This drops the slot of "+at.String()+", and deletes its topics with every record in them.", append(options, client.DeleteTopics)
			}
			if err := s.confirm(yes, at.name, loss); err != nil {
				return err
			}
			c, err := s.api.DeleteConnector(s.ctx, at.tenant, at.name, options...)
			return s.afterWaiting(wait, at, c, err, gone, "Deleting "+at.String()+".")
		}))
	cmd.Flags().BoolVar(&topics, "delete-topics", false, "delete its topics too")
	cmd.Flags().BoolVar(&abandon, "abandon-source", false, "leave the slot and publication on a source that cannot be reached")
	return wait.addFlags(addYes(cmd, &yes))
}

func abandoning(abandon bool) []client.DeleteOption {
	if abandon {
		return []client.DeleteOption{client.AbandonSource}
	}
	return nil
}

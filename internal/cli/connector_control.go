package cli

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/connectors"
)

// connectorControls holds the commands that act on an existing connector.
type connectorControls struct {
	env  *environment
	wait waitFlags

	drainRequest                     connectors.DrainRequest
	snapshotRequest                  connectors.SnapshotRequest
	yes, deleteTopics, abandonSource bool
}

// accepted is a request that the API has taken, and that takes effect later.
type accepted struct {
	ref       connectorRef
	connector connectors.Connector
	// goal is the state that --wait waits for.
	goal connectors.State
	// message is shown without --wait.
	message string
}

// show reports the request, or with --wait its outcome.
func (a accepted) show(ctx context.Context, env *environment, wait waitFlags) error {
	if !wait.enabled {
		return showDone(env.console, a.connector, "%s", a.message)
	}
	reached, err := awaitConnectors(ctx, env, wait.timeout, a.goal, a.ref)
	if err != nil {
		return err
	}
	connector := reached[0]
	if a.goal == gone {
		connector = a.connector
		connector.Status = connectors.Status{State: gone}
	}
	return showDone(env.console, connector, "%s is %s.", a.ref, connector.Status.State)
}

func (c *connectorControls) pauseCommand() *cobra.Command {
	const summary = "Stop streaming; PostgreSQL retains its WAL meanwhile, and MySQL's log goes on expiring"
	return c.simpleCommand("pause", summary, (*client.Client).Pause, connectors.Paused)
}

func (c *connectorControls) resumeCommand() *cobra.Command {
	return c.simpleCommand("resume", "Resume a paused connector", (*client.Client).Resume, connectors.Streaming)
}

func (c *connectorControls) attachCommand() *cobra.Command {
	const summary = "Resume after a drain, on the server that source.url leads to now"
	return c.simpleCommand("attach", summary, (*client.Client).Attach, connectors.Streaming)
}

// simpleRequest is a method of the client that takes nothing but a connector.
type simpleRequest func(api *client.Client, ctx context.Context, tenant, name string) (connectors.Connector, error)

func (c *connectorControls) simpleCommand(
	verb, summary string, request simpleRequest, goal connectors.State,
) *cobra.Command {
	run := func(ctx context.Context, ref connectorRef, _ []string) error {
		connector, err := request(c.env.api, ctx, ref.tenant, ref.name)
		if err != nil {
			return err
		}
		message := fmt.Sprintf("Asked %s to %s.", ref, verb)
		return accepted{ref, connector, goal, message}.show(ctx, c.env, c.wait)
	}
	cmd := c.env.command(c.env.withConnector(run), verb+" CONNECTOR", summary, "headgate connector "+verb+" shop --wait")
	c.wait.addTo(cmd)
	return cmd
}

func (c *connectorControls) drainCommand() *cobra.Command {
	cmd := c.env.command(c.env.withConnector(c.drain), "drain CONNECTOR",
		"Deliver every pending change and let go of the source, as before its upgrade",
		"headgate connector drain shop --wait")
	cmd.Flags().BoolVar(&c.drainRequest.Cancel, "cancel", false, "cancel a drain that has not finished")
	cmd.Flags().BoolVar(&c.drainRequest.SkipChecksums, "skip-checksums", false,
		"do not checksum the tables; changes made before attach are then lost unnoticed")
	c.wait.addTo(cmd)
	return cmd
}

func (c *connectorControls) drain(ctx context.Context, ref connectorRef, _ []string) error {
	connector, err := c.env.api.Drain(ctx, ref.tenant, ref.name, c.drainRequest)
	if err != nil {
		return err
	}
	request := accepted{ref, connector, connectors.Paused, fmt.Sprintf("Asked %s to drain.", ref)}
	if c.drainRequest.Cancel {
		request.goal = connectors.Streaming
		request.message = fmt.Sprintf("Cancelled the drain of %s.", ref)
	}
	return request.show(ctx, c.env, c.wait)
}

func (c *connectorControls) snapshotCommand() *cobra.Command {
	cmd := c.env.command(c.env.withConnector(c.snapshot), "snapshot CONNECTOR [TABLE...]",
		"Snapshot tables again; by default those in the state needs-copy, or else all",
		"headgate connector snapshot shop --wait",
		"headgate connector snapshot shop public.orders --where 'id > 1000'")
	cmd.Aliases = []string{"recopy"}
	cmd.Flags().StringVar(&c.snapshotRequest.Where, "where", "", "read only the rows for which this SQL condition holds")
	cmd.Flags().StringVar(&c.snapshotRequest.Type, "type", "incremental",
		"incremental, or blocking for a consistent snapshot")
	c.wait.addTo(cmd)
	return cmd
}

func (c *connectorControls) snapshot(ctx context.Context, ref connectorRef, tables []string) error {
	if c.env.flags.Changed("where") && c.snapshotRequest.Where == "" {
		return misuse("--where is empty: give it a condition, or leave it out to read every row")
	}
	c.snapshotRequest.Tables = tables
	connector, err := c.env.api.Snapshot(ctx, ref.tenant, ref.name, c.snapshotRequest)
	if err != nil {
		return err
	}
	message := fmt.Sprintf("Asked %s for a snapshot.", ref)
	return accepted{ref, connector, connectors.Streaming, message}.show(ctx, c.env, c.wait)
}

func (c *connectorControls) acceptCommand() *cobra.Command {
	cmd := c.env.command(c.env.withConnector(c.accept), "accept CONNECTOR [TABLE...]",
		"Clear needs-copy without a snapshot; also release the held-back columns of the tables named",
		"headgate connector accept shop",
		"headgate connector accept shop public.users --wait")
	c.wait.addTo(cmd)
	return cmd
}

func (c *connectorControls) accept(ctx context.Context, ref connectorRef, tables []string) error {
	connector, err := c.env.api.Accept(ctx, ref.tenant, ref.name, connectors.AcceptRequest{Tables: tables})
	if err != nil {
		return err
	}
	message := fmt.Sprintf("Asked %s to accept its tables as they are.", ref)
	return accepted{ref, connector, connectors.Streaming, message}.show(ctx, c.env, c.wait)
}

func (c *connectorControls) signalCommand() *cobra.Command {
	return c.env.command(c.env.withConnector(c.signal), "signal CONNECTOR TYPE [DATA]", "Send one of Debezium's signals",
		"headgate connector signal shop pause-snapshot",
		`headgate connector signal shop execute-snapshot '{"data-collections": ["public.orders"]}'`)
}

func (c *connectorControls) signal(ctx context.Context, ref connectorRef, args []string) error {
	// The data goes as a string, as in Debezium's signal table, and the API checks it.
	data, err := json.Marshal(optionalArgument(args[1:]))
	if err != nil {
		return err
	}
	signal := connectors.Signal{Type: connectors.SignalType(args[0]), Data: data}
	connector, err := c.env.api.Signal(ctx, ref.tenant, ref.name, signal)
	if err != nil {
		return err
	}
	return showDone(c.env.console, connector, "Sent %s to %s.", signal.Type, ref)
}

func (c *connectorControls) deleteCommand() *cobra.Command {
	cmd := c.env.command(c.env.withConnector(c.delete), "delete CONNECTOR",
		"Delete a connector, with any slot and publication of its own",
		"headgate connector delete shop",
		"headgate connector delete shop --delete-topics --yes --wait")
	cmd.Flags().BoolVar(&c.deleteTopics, "delete-topics", false, "delete its topics too")
	cmd.Flags().BoolVar(&c.abandonSource, "abandon-source", false,
		"leave the slot and publication on a source that cannot be reached")
	addYesFlag(cmd, &c.yes)
	c.wait.addTo(cmd)
	return cmd
}

func (c *connectorControls) delete(ctx context.Context, ref connectorRef, _ []string) error {
	before, err := c.env.api.Connector(ctx, ref.tenant, ref.name)
	if err != nil {
		return err
	}
	var options []client.DeleteOption
	if c.abandonSource {
		options = append(options, client.AbandonSource)
	}
	action := fmt.Sprintf("This removes %s", ref)
	if before.Status.Slot != "" {
		action = fmt.Sprintf("This drops the slot of %s", ref)
	}
	loss := action + ": changes from now on are not captured. Its topics are kept."
	// A second request cannot save the topics that the first has asked to delete.
	if c.deleteTopics || before.Status.DeletesTopics {
		options = append(options, client.DeleteTopics)
		loss = action + ", and deletes its topics with every record in them."
	}
	if err := c.env.console.confirm(c.yes, ref.name, loss); err != nil {
		return err
	}
	connector, err := c.env.api.DeleteConnector(ctx, ref.tenant, ref.name, options...)
	if err != nil {
		return err
	}
	return accepted{ref, connector, gone, fmt.Sprintf("Deleting %s.", ref)}.show(ctx, c.env, c.wait)
}

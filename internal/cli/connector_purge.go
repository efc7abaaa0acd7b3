package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/headgate-cdc/headgate/connectors"
)

type purgeCommand struct {
	env  *environment
	wait waitFlags
	yes  bool
}

func newPurgeCommand(env *environment) *cobra.Command {
	p := &purgeCommand{env: env}
	cmd := env.command(env.withConnector(p.run), "purge CONNECTOR [TABLE...]",
		"Snapshot tables and delete their older records; by default those that show values now hidden",
		"headgate connector purge shop --wait",
		"headgate connector purge shop public.users --yes")
	addYesFlag(cmd, &p.yes)
	p.wait.addTo(cmd)
	return cmd
}

func (p *purgeCommand) run(ctx context.Context, ref connectorRef, tables []string) error {
	const loss = "This takes a new snapshot, and deletes every record from before it. " +
		"A consumer that is behind misses the changes that it had yet to read."
	if err := p.env.console.confirm(p.yes, ref.name, loss); err != nil {
		return err
	}
	connector, err := p.env.api.Purge(ctx, ref.tenant, ref.name, connectors.PurgeRequest{Tables: tables})
	if err != nil {
		return err
	}
	if !p.wait.enabled {
		return showDone(p.env.console, connector, "Asked %s for a purge.", ref)
	}
	atStart := connector.Status.Topics
	err = poll(ctx, p.wait.timeout, func(ctx context.Context) (ended bool, err error) {
		connector, err = p.env.api.Connector(ctx, ref.tenant, ref.name)
		if err != nil {
			return false, err
		}
		return purgeHasEnded(ref, atStart, connector)
	})
	if err != nil {
		return err
	}
	return showDone(p.env.console, connector, "The purge of %s has ended.", ref)
}

// purgeHasEnded fails if the connector needs a person first, or if the purge has ended and left old values behind.
// atStart is the connector's tables when the purge began.
func purgeHasEnded(ref connectorRef, atStart []connectors.Topic, c connectors.Connector) (bool, error) {
	if slices.ContainsFunc(c.Status.Topics, func(t connectors.Topic) bool { return t.Purging }) {
		if c.Status.State == connectors.Paused && !c.Status.Changing {
			return false, &ExitError{Failed, fmt.Errorf("%s is paused; the purge waits until it is resumed", ref)}
		}
		_, err := hasReached(ref, c, connectors.Streaming)
		return false, err
	}
	for _, table := range c.Status.Topics {
		wasPurging := func(t connectors.Topic) bool { return t.Purging && t.Table == table.Table }
		if table.OldValues && slices.ContainsFunc(atStart, wasPurging) {
			cancelled := fmt.Errorf("the purge of %s was cancelled; `headgate activity` says why", table.Table)
			return false, &ExitError{Failed, cancelled}
		}
	}
	return true, nil
}

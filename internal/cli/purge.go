package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/headgate-cdc/headgate/connectors"
)

func (s *session) purgeCommand() *cobra.Command {
	var wait waiting
	var yes bool
	cmd := s.command("purge CONNECTOR [TABLE...]", "Copy tables again and delete their older records; without any, those that still show what is now hidden",
		"headgate connector purge shop --wait\nheadgate connector purge shop public.users --yes", s.ofConnector(func(at path, tables []string) error {
			const loss = "This deletes every record from before a new copy. A consumer that is behind misses the changes that it had yet to read."
			if err := s.confirm(yes, at.name, loss); err != nil {
				return err
			}
			c, err := s.api.Purge(s.ctx, at.tenant, at.name, connectors.PurgeRequest{Tables: tables})
			if err != nil || !wait.on {
				return done(s, c, err, "Asked %s for a purge.", at)
			}
			asked := c.Status.Topics
			err = s.poll(wait.timeout, func() (ended bool, err error) {
				c, err = s.api.Connector(s.ctx, at.tenant, at.name)
				if err != nil {
					return false, err
				}
				return purgeHasEnded(at, asked, c)
			})
			return done(s, c, err, "The purge of %s has ended.", at)
		}))
	return wait.addFlags(addYes(cmd, &yes))
}

// purgeHasEnded fails if the connector needs a person first, or if old values have outlasted the purge. asked is the tables at its start.
func purgeHasEnded(at path, asked []connectors.Topic, c connectors.Connector) (bool, error) {
	if slices.ContainsFunc(c.Status.Topics, func(t connectors.Topic) bool { return t.Purging }) {
		if c.Status.State == connectors.Paused && !c.Status.Changing {
			return false, &ExitError{No, fmt.Errorf("%s is paused; the purge waits until it is resumed", at)}
		}
		_, err := hasReached(at, c, connectors.Streaming)
		return false, err
	}
	for _, table := range c.Status.Topics {
		if table.OldValues && slices.ContainsFunc(asked, func(t connectors.Topic) bool { return t.Purging && t.Table == table.Table }) {
			return false, &ExitError{No, fmt.Errorf("the purge of %s was cancelled; `headgate activity` says why", table.Table)}
		}
	}
	return true, nil
}

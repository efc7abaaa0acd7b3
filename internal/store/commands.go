package store

import (
	"context"
	"fmt"

	"github.com/headgate-cdc/headgate/connectors"
)

// QueueCommand numbers and stores a command for a connector's pipeline.
// It returns the connector, whose LastCommand is that number.
func (q *Queries) QueueCommand(ctx context.Context, id connectors.ID, command connectors.Command) (Connector, error) {
	var c Connector
	err := q.atomically(ctx, func(q *Queries) error {
		serial, err := q.numberCommand(ctx, command.Type == connectors.ExecuteSnapshot, id)
		if err != nil {
			return fmt.Errorf("number command: %w", err)
		}
		command.Serial = serial
		if err := q.insertCommand(ctx, id, serial, command); err != nil {
			return fmt.Errorf("insert command: %w", err)
		}
		c, err = q.connectorByID(ctx, id)
		return err
	})
	return c, err
}

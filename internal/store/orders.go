package store

import (
	"context"

	"github.com/headgate-cdc/headgate/connectors"
)

// QueueOrder numbers and stores an order for a connector's engine. It returns the connector's row, whose LastOrder is that number.
func (q *Queries) QueueOrder(ctx context.Context, id connectors.ID, order connectors.Command) (Connector, error) {
	c, err := q.NumberOrder(ctx, order.Type == connectors.ExecuteSnapshot, id)
	if err != nil {
		return c, err
	}
	order.Serial = c.LastOrder
	return c, q.InsertOrder(ctx, id, order.Serial, order)
}

// StatusOf returns what a worker last reported of a table. It reports nothing of one that simply streams under its first name.
func (c Connector) StatusOf(route connectors.Route) connectors.TableStatus {
	for _, status := range c.Tables {
		if status.Topic == route.Topic {
			return status
		}
	}
	return connectors.TableStatus{Topic: route.Topic, Name: route.Table}
}

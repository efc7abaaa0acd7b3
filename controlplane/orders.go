package controlplane

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/field"
	"github.com/headgate-cdc/headgate/internal/secret"
	"github.com/headgate-cdc/headgate/internal/source"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

const (
	mostOrders       = 100
	mostPatternBytes = 256 << 10
)

// Signal passes one of Debezium's signals to a connector's engine, as if by its signal table.
func (s *Service) Signal(ctx context.Context, caller Caller, path Path, signal connectors.Signal) (connectors.Connector, error) {
	t, c, err := s.connector(ctx, caller, Change, path)
	if err != nil {
		return connectors.Connector{}, err
	}
	signal.ID = cmp.Or(signal.ID, secret.NewID())
	order, err := signal.Order()
	if err == nil {
		c, err = s.order(ctx, t, c, order, "data.data-collections", func(q *store.Queries) error {
			return q.Record(ctx, caller.did(t.About(c.Name), tenants.SignalSent, "Sent the signal %q: %s%s.", order.ID, order.Type, ofTables(order)))
		})
	}
	if err != nil {
		return connectors.Connector{}, err
	}
	return s.showConnector(ctx, caller, t, c)
}

// ofTables leaves out an order's conditions, which can hold row data.
func ofTables(order connectors.Order) string {
	if len(order.Tables) == 0 {
		return ""
	}
	return fmt.Sprintf(" of %.500s", strings.Join(order.Tables, ", "))
}

// order queues an order, and runs also in the same transaction. tablesField names its tables in the request.
func (s *Service) order(ctx context.Context, t store.Tenant, c store.Connector, order connectors.Order, tablesField string, also func(*store.Queries) error) (store.Connector, error) {
	if err := s.checkPatterns(ctx, c, order, tablesField); err != nil {
		return c, err
	}
	copies := order.Type == connectors.ExecuteSnapshot
	err := s.Store.InTransaction(ctx, func(q *store.Queries) (err error) {
		if c, err = lockConnector(ctx, q, c.ID); err != nil {
			return err
		}
		if err := requireStream(t, c); err != nil {
			return err
		}
		if c.LastOrder-c.TakenOrder >= mostOrders {
			return refuse(Conflict, "%d requests are waiting for the connector. Get it streaming, and they are carried out.", mostOrders)
		}
		// A table that needs a copy may first need publishing again, or may have been made anew.
		if copies && slices.ContainsFunc(c.Tables, connectors.TableStatus.NeedsCopy) {
			if _, err = q.RequestRepublishing(ctx, c.ID); err != nil {
				return err
			}
		}
		if c, err = q.NumberOrder(ctx, copies, c.ID); err != nil {
			return err
		}
		order.Serial = c.LastOrder
		if err := q.InsertOrder(ctx, c.ID, order.Serial, order); err != nil {
			return err
		}
		return also(q)
	})
	if err == nil && c.Generation > c.ReachedGeneration {
		s.signal(ctx, nil, c)
	}
	return c, err
}

func (s *Service) checkPatterns(ctx context.Context, c store.Connector, order connectors.Order, tablesField string) error {
	if len(strings.Join(order.Tables, "")) > mostPatternBytes {
		return field.Invalid(tablesField, "keep it within %d bytes: a wildcard can stand for many tables", mostPatternBytes)
	}
	topics, err := s.Store.TopicsOf(ctx, c.ID)
	if err != nil {
		return err
	}
	routes := store.Routes(topics)
	routes = append(routes, source.ByName(routes, c.Tables)...)
	var faults field.Errors
	for i, pattern := range order.Tables {
		selects := connectors.Selector(pattern)
		if !slices.ContainsFunc(routes, func(route connectors.Route) bool { return selects(route.Table) }) {
			faults.Add(fmt.Sprintf("%s[%d]", tablesField, i), "it selects none of the connector's tables; status.topics lists them")
		}
	}
	return faults.Err()
}

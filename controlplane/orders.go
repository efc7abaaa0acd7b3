package controlplane

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/internal/lib/field"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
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
	order, err := signal.Command()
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
func ofTables(order connectors.Command) string {
	if len(order.Tables) == 0 {
		return ""
	}
	return fmt.Sprintf(" of %.500s", strings.Join(order.Tables, ", "))
}

// order queues an order, and runs also in the same transaction. tablesField names its tables in the request.
func (s *Service) order(ctx context.Context, t store.Tenant, c store.Connector, order connectors.Command, tablesField string, also func(*store.Queries) error) (store.Connector, error) {
	if _, err := s.selectRoutes(ctx, c, order.Tables, tablesField); err != nil {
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
		if waiting, err := q.CountOrders(ctx, c.ID); err != nil || waiting >= mostOrders {
			return cmp.Or(err, refuse(Conflict, "%d requests are waiting for the connector. Get it streaming, and they are carried out.", mostOrders))
		}
		// A table that needs a copy may first need publishing again, or may have been made anew.
		if copies && slices.ContainsFunc(c.Tables, connectors.TableStatus.NeedsCopy) {
			if _, err = q.RequestRepublishing(ctx, c.ID); err != nil {
				return err
			}
		}
		c, err = q.QueueOrder(ctx, c.ID, order)
		if err != nil {
			return err
		}
		return also(q)
	})
	if err == nil && c.Generation > c.ReachedGeneration {
		s.signal(ctx, nil, c)
	}
	return c, err
}

// selectRoutes returns the routes that some patterns select, or with none, all. It refuses a pattern that selects nothing.
func (s *Service) selectRoutes(ctx context.Context, c store.Connector, patterns []string, patternsField string) ([]connectors.Route, error) {
	if len(strings.Join(patterns, "")) > mostPatternBytes {
		return nil, field.Invalid(patternsField, "keep it within %d bytes: a wildcard can stand for many tables", mostPatternBytes)
	}
	topics, err := s.Store.TopicsOf(ctx, c.ID)
	routes := store.Routes(topics)
	if err != nil || len(patterns) == 0 {
		return routes, err
	}
	var faults field.Errors
	renamed, chosen := pgdb.ByName(routes, c.Tables), map[string]bool{}
	for i, pattern := range patterns {
		selects, some := connectors.Selector(pattern), false
		for n, route := range routes {
			if selects(route.Table) || renamed[n].Table != route.Table && selects(renamed[n].Table) {
				chosen[route.Topic], some = true, true
			}
		}
		if !some {
			faults.Add(fmt.Sprintf("%s[%d]", patternsField, i), "it selects none of the connector's tables; status.topics lists them")
		}
	}
	return slices.DeleteFunc(routes, func(route connectors.Route) bool { return !chosen[route.Topic] }), faults.Err()
}

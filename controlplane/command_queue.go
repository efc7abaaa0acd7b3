package controlplane

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/provision"
	"github.com/headgate-cdc/headgate/internal/lib/field"
	"github.com/headgate-cdc/headgate/internal/store"
)

const (
	maxQueuedCommands = 100
	maxPatternBytes   = 256 << 10
)

// commandQueue stores commands for the worker that runs a connector, which carries them out in order.
type commandQueue struct {
	store   *store.Store
	signals signaller
}

// queuedCommand is a command with what is needed to queue it.
type queuedCommand struct {
	command connectors.Command
	// tablesField is the request's field that lists the command's tables, for naming faults.
	tablesField string
	// entry goes into the activity.
	entry store.Entry
	// inTransaction, unless it is nil, runs in the transaction that queues the command.
	inTransaction func(*store.Queries) error
}

// add queues a command, and returns the connector's new row.
func (cq commandQueue) add(
	ctx context.Context, t store.Tenant, c store.Connector, queued queuedCommand,
) (store.Connector, error) {
	if _, err := selectRoutes(ctx, cq.store, c, queued.command.Tables, queued.tablesField); err != nil {
		return c, err
	}
	err := cq.store.InTransaction(ctx, func(q *store.Queries) (err error) {
		c, err = insertCommand(ctx, q, t, c.ID, queued.command)
		if err != nil {
			return err
		}
		if queued.inTransaction != nil {
			if err := queued.inTransaction(q); err != nil {
				return err
			}
		}
		if err := q.Record(ctx, queued.entry); err != nil {
			return fmt.Errorf("record activity: %w", err)
		}
		return nil
	})
	if err != nil {
		return c, err
	}
	if !c.Settled() {
		cq.signals.connectorChanged(ctx, c)
	}
	return c, nil
}

func insertCommand(
	ctx context.Context, q *store.Queries, t store.Tenant, id connectors.ID, command connectors.Command,
) (store.Connector, error) {
	c, err := lockConnector(ctx, q, id)
	if err != nil {
		return c, err
	}
	if err := requireResumable(t, c); err != nil {
		return c, err
	}
	waiting, err := q.CountCommands(ctx, id)
	if err != nil {
		return c, fmt.Errorf("count commands: %w", err)
	}
	if waiting >= maxQueuedCommands {
		return c, refuse(Conflict,
			"%d requests are waiting for the connector. Get it streaming, and they are carried out.", maxQueuedCommands)
	}
	// A table that needs a snapshot may have left the publication, or may have been dropped and created again.
	if command.Type == connectors.ExecuteSnapshot && slices.ContainsFunc(c.Tables, connectors.TableStatus.NeedsCopy) {
		if _, err := q.RequestRepublishing(ctx, id); err != nil {
			return c, fmt.Errorf("request republishing: %w", err)
		}
	}
	c, err = q.QueueCommand(ctx, id, command)
	if err != nil {
		return c, fmt.Errorf("queue command: %w", err)
	}
	return c, nil
}

// ofTables names a command's tables for the activity, like " of a, b". It leaves out the command's row conditions,
// which can hold row data.
func ofTables(command connectors.Command) string {
	if len(command.Tables) == 0 {
		return ""
	}
	return fmt.Sprintf(" of %.500s", strings.Join(command.Tables, ", "))
}

// selectRoutes returns the routes of the connector's tables that the patterns select, or all if there is no pattern.
// patternsField is the request's field that holds the patterns.
func selectRoutes(
	ctx context.Context, db *store.Store, c store.Connector, patterns []string, patternsField string,
) ([]connectors.Route, error) {
	if len(strings.Join(patterns, "")) > maxPatternBytes {
		return nil, field.Invalid(patternsField,
			"keep it within %d bytes: a wildcard can stand for many tables", maxPatternBytes)
	}
	topics, err := topicsOf(ctx, db.Queries, c)
	if err != nil {
		return nil, err
	}
	return matchRoutes(store.Routes(topics), c.Tables, patterns, patternsField, c.Spec.Syntax())
}

// matchRoutes is the part of selectRoutes that needs no query. A renamed table matches by its old name and by its
// present one. A pattern that selects nothing is a fault.
func matchRoutes(
	routes []connectors.Route, tables []connectors.TableStatus, patterns []string, patternsField string,
	syntax connectors.Syntax,
) ([]connectors.Route, error) {
	if len(patterns) == 0 {
		return routes, nil
	}
	present := provision.RoutesByName(routes, tables)
	selected := map[string]bool{}
	var faults field.Errors
	for i, pattern := range patterns {
		selects := syntax.Selector(pattern)
		matched := false
		for n, route := range routes {
			renamed := present[n].Table != route.Table
			matchesPresentName := renamed && selects(present[n].Table)
			if matchesPresentName || selects(route.Table) {
				selected[route.Topic] = true
				matched = true
			}
		}
		if !matched {
			faults.Add(fmt.Sprintf("%s[%d]", patternsField, i),
				"it selects none of the connector's tables; status.topics lists them")
		}
	}
	if len(faults) > 0 {
		return nil, faults
	}
	return slices.DeleteFunc(routes, func(route connectors.Route) bool { return !selected[route.Topic] }), nil
}

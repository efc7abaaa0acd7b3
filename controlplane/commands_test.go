package controlplane

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/lib/field"
	"github.com/headgate-cdc/headgate/internal/store"
)

func routesOf(tables ...string) []connectors.Route { return store.Routes(convertAll(tables, topicRow)) }

func TestPatternsSelectTablesByOldOrPresentName(t *testing.T) {
	renamed := []connectors.TableStatus{
		{Topic: "acme.shop.public.users", Name: connectors.TableName{Schema: "public", Name: "people"}},
	}
	for patterns, want := range map[string]string{
		"":             "orders order_lines users",
		"order*":       "orders order_lines",
		"users orders": "orders users",
		"people":       "users",
	} {
		routes, err := matchRoutes(routesOf("orders", "order_lines", "users"), renamed, strings.Fields(patterns), "t",
			connectors.Syntax{})
		got := convertAll(routes, func(route connectors.Route) string { return route.Table.Name })
		if err != nil || !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("%q selects %q, %v", patterns, got, err)
		}
	}
}

func TestPatternThatSelectsNothingIsAFault(t *testing.T) {
	_, err := matchRoutes(routesOf("orders"), nil, []string{"orders", "odrers"}, "tables", connectors.Syntax{})
	faults, _ := errors.AsType[field.Errors](err)
	if len(faults) != 1 || faults[0].Field != "tables[1]" {
		t.Errorf("got %v", err)
	}
}

func TestPurgeIsRefusedWhereNoSnapshotCouldRefillTheTopic(t *testing.T) {
	all := routesOf("a", "b")
	row := streamingRow()
	row.Tables = []connectors.TableStatus{{Topic: all[1].Topic, Dropped: true}}

	topics, err := topicsToPurge(row, all, all[:1])
	if err != nil || !slices.Equal(topics, []string{all[0].Topic}) {
		t.Errorf("a table beside a dropped one gives %q, %v", topics, err)
	}
	if _, err := topicsToPurge(row, all, all); !Conflict.Is(err) {
		t.Errorf("a dropped table gives %v", err)
	}
	if _, err := topicsToPurge(row, all, nil); !Conflict.Is(err) {
		t.Errorf("no table gives %v", err)
	}
}

func TestConnectorWithoutAPositionCannotResume(t *testing.T) {
	if err := requireResumable(acmeTenant, streamingRow()); err != nil {
		t.Errorf("a streaming connector gives %v", err)
	}
	for name, change := range map[string]func(*store.Connector){
		"gap":      func(c *store.Connector) { c.Gap = "The slot is gone." },
		"finished": func(c *store.Connector) { c.Finished = true },
		"deleted":  func(c *store.Connector) { c.Desired = store.Deleted },
	} {
		row := streamingRow()
		change(&row)
		if err := requireResumable(acmeTenant, row); !Conflict.Is(err) {
			t.Errorf("%s gives %v", name, err)
		}
	}
}

func TestActivityQuotesNoRowCondition(t *testing.T) {
	command, err := connectors.SnapshotRequest{Tables: []string{"a", "b"}, Where: "ssn = '123'"}.
		Command(nil, connectors.Syntax{})
	if got := ofTables(command); err != nil || got != " of a, b" {
		t.Errorf("got %q, %v", got, err)
	}
}

package connectors_test

import (
	"encoding/json"
	"fmt"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

func ExampleSpec() {
	spec := connectors.Spec{
		Name:   "shop",
		Source: connectors.Source{URL: "postgres://cdc:secret@db.example.com/shop"},
		Tables: []connectors.TableEntry{
			{Name: "public.orders"},
			{Name: "public.users", Choice: connectors.Choice{Mask: map[string]connectors.Mask{"email": connectors.Hash}}},
		},
	}
	fmt.Println(spec.Validate())
	fmt.Println(spec.Redacted().Source.URL)
	fmt.Println(spec.Tables[1].Describe())
	// Output:
	// <nil>
	// postgres://cdc@db.example.com/shop
	// public.users (email masked (hash))
}

func ExampleSpec_ChangesFrom() {
	old := connectors.Spec{Name: "shop", Tables: []connectors.TableEntry{{Name: "orders"}}}.WithDefaults()
	next := old
	next.Tables = []connectors.TableEntry{{Name: "orders"}, {Name: "users"}}
	next.OnGap = connectors.Wait

	for _, change := range next.ChangesFrom(old) {
		fmt.Println(change)
	}
	// Output:
	// onGap: repair → wait
	// tables: with public.users
}

func ExampleSyntax_ParsePattern() {
	source := connectors.Source{URL: "postgres://cdc@db.example.com/shop"}
	pattern, err := source.Syntax().ParsePattern("Sales.order_*")
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(pattern.Matches(connectors.TableName{Schema: "sales", Name: "order_lines"}))
	fmt.Println(pattern.Matches(connectors.TableName{Schema: "public", Name: "order_lines"}))
	// Output:
	// true
	// false
}

func ExampleNaming_PlainTopic() {
	naming := connectors.Naming{
		Namespace: tenants.Namespace{Name: "acme"},
		Spec:      connectors.Spec{Name: "shop"}.WithDefaults(),
	}
	fmt.Println(naming.PlainTopic(connectors.TableName{Schema: "public", Name: "Order Lines"}))
	// Output: acme.shop.public.Order_Lines
}

func ExampleSignal_Command() {
	signal := connectors.Signal{
		Type: connectors.ExecuteSnapshot,
		Data: json.RawMessage(`{"data-collections": ["public.orders"], "type": "BLOCKING", "additional-conditions":
			[{"data-collection": "public.orders", "filter": "SELECT * FROM public.orders WHERE id > 100"}]}`),
	}
	command, err := signal.Command(connectors.Syntax{})
	fmt.Println(command.Tables, command.Blocking, command.Conditions, err)
	// Output: [public.orders] true [{public.orders id > 100}] <nil>
}

func ExampleEvent_Change() {
	event := connectors.Event{Value: json.RawMessage(`{
		"before": {"id": 7, "status": "open"},
		"after": {"id": 7, "status": "paid"},
		"source": {"connector": "postgresql", "schema": "public", "table": "orders"},
		"op": "u"}`)}

	change := event.Change()
	for _, column := range change.Columns {
		if column.Changed() {
			fmt.Println(change.Op, change.Table, column.Name, column.Before, column.After)
		}
	}
	// Output: update public.orders status "open" "paid"
}

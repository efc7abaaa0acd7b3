package engine_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/signal"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/engine"
)

// This prints a table's rows and then its changes, until it is interrupted. The next run goes on from there.
func ExampleRun() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	options := engine.Options{
		Spec: connectors.Spec{
			Name:   "printer",
			Source: connectors.Source{URL: os.Getenv("SOURCE_URL")},
			Tables: []connectors.TableEntry{{Name: "public.products"}},
		},
		StateDir: "state",
	}
	err := engine.Run(ctx, options, func(_ context.Context, batch []engine.Record) error {
		for _, record := range batch {
			if change, ok := record.Change(); ok {
				fmt.Printf("%s %s %s\n", change.Op, record.Key, change.After)
			}
		}
		return nil
	})
	if err != nil {
		log.Print(err)
	}
}

// A handler that applies records in order, by key, ends with exactly the table.
func ExampleHandler() {
	rows := map[string]string{}
	var handle engine.Handler = func(_ context.Context, batch []engine.Record) error {
		for _, record := range batch {
			change, ok := record.Change()
			switch {
			case !ok: // It is a tombstone, or a record of no table.
			case change.Op == engine.Truncated:
				clear(rows)
			case change.Op == engine.Deleted:
				delete(rows, string(record.Key))
			default:
				rows[string(record.Key)] = string(change.After)
			}
		}
		return nil
	}

	record := func(op engine.Op, key, after string) engine.Record {
		value := fmt.Sprintf(`{"op":%q,"after":%s,"source":{"schema":"public","table":"products"}}`, op, after)
		return engine.Record{Key: json.RawMessage(key), Value: json.RawMessage(value)}
	}
	err := handle(context.Background(), []engine.Record{
		record(engine.Copied, `{"id":1}`, `{"id":1,"price":5}`),
		record(engine.Inserted, `{"id":2}`, `{"id":2,"price":7}`),
		record(engine.Updated, `{"id":1}`, `{"id":1,"price":6}`),
		record(engine.Deleted, `{"id":2}`, `null`),
		{Key: json.RawMessage(`{"id":2}`)},
	})
	fmt.Println(rows, err)
	// Output: map[{"id":1}:{"id":1,"price":6}] <nil>
}

func ExampleRecord_Change() {
	record := engine.Record{
		Topic: "shop.public.products",
		Key:   json.RawMessage(`{"id":1}`),
		Value: json.RawMessage(`{"before":null,"after":{"id":1,"price":6},
			"source":{"schema":"public","table":"products"},"op":"u"}`),
	}
	change, ok := record.Change()
	fmt.Println(ok, change.Op == engine.Updated, change.Schema, change.Table, string(change.After))

	tombstone := engine.Record{Topic: record.Topic, Key: record.Key}
	_, ok = tombstone.Change()
	fmt.Println(ok)
	// Output:
	// true true public products {"id":1,"price":6}
	// false
}

// A record can come again after a crash. Its ID lets a handler do its work only once.
func ExampleRecord_ID() {
	record := engine.Record{Headers: map[string]string{"headgate.id": "one change"}}
	handled := map[string]bool{}
	for _, record := range []engine.Record{record, record} {
		if !handled[record.ID()] {
			fmt.Println("sending mail")
		}
		handled[record.ID()] = true
	}
	// Output: sending mail
}

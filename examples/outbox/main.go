// Command outbox posts the events that an application inserts into an outbox table to a URL, in commit order.
//
//	CREATE TABLE outbox (id uuid PRIMARY KEY, aggregatetype text NOT NULL,
//		aggregateid text NOT NULL, payload jsonb NOT NULL);
//
//	SOURCE_URL=postgres://cdc:secret@localhost/shop go run ./examples/outbox -to http://localhost:9000/events
//
// The application may delete a row as soon as it has inserted it. No event is skipped: one that
// the receiver refuses is posted again, and its Idempotency-Key lets the receiver drop a repeat.
package main

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/engine"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	to := flag.String("to", "http://localhost:9000/events", "the receiver; an event's aggregatetype ends the path")
	state := flag.String("state", "outbox-state", "a folder for the position")
	remove := flag.Bool("remove", false, "drop the slot, which otherwise keeps WAL while this does not run")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	// Each event's topic is its aggregatetype, unchanged.
	outbox := &connectors.Outbox{ExpandJSON: true, Topic: &connectors.Rewrite{Regex: ".*", Replacement: "$0"}}
	options := engine.Options{StateDir: *state, Spec: connectors.Spec{
		Name:       "outbox",
		Source:     connectors.Source{URL: os.Getenv("SOURCE_URL")},
		Tables:     []connectors.TableEntry{{Name: "public.outbox"}},
		Transforms: []connectors.Transform{{Outbox: outbox}},
	}}
	if *remove {
		return engine.Remove(ctx, options)
	}
	return engine.Run(ctx, options, postTo(*to))
}

// postTo stops at the first event that is refused, so that none overtakes it.
func postTo(receiver string) engine.Handler {
	return func(ctx context.Context, batch []engine.Record) error {
		for _, record := range batch {
			id, isEvent := record.Headers["id"]
			if !isEvent {
				continue
			}
			if err := post(ctx, receiver+"/"+record.Topic, id, record.Value); err != nil {
				return fmt.Errorf("post event %s: %w", id, err)
			}
		}
		return nil
	}
}

func post(ctx context.Context, url, id string, payload []byte) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(payload))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Idempotency-Key", id)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= 300 {
		return fmt.Errorf("the receiver answers %s", response.Status)
	}
	return nil
}

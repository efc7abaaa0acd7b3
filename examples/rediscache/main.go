// Command rediscache keeps a Redis hash equal to a table: one field for each key, which holds the row as JSON.
//
//	SOURCE_URL=postgres://cdc:secret@localhost/shop go run ./examples/rediscache -table public.products
//
// It may be killed at any moment. A batch that comes again sets the same fields to the same rows.
package main

import (
	"context"
	"flag"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/redis/go-redis/v9"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/engine"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	table := flag.String("table", "public.products", "a table with a primary key; the hash has its name")
	address := flag.String("redis", "localhost:6379", "Redis's address")
	state := flag.String("state", "rediscache-state", "a folder for the position")
	remove := flag.Bool("remove", false, "drop the slot, which otherwise keeps WAL while this does not run")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	options := engine.Options{StateDir: *state, Spec: connectors.Spec{
		Name:   "rediscache",
		Source: connectors.Source{URL: os.Getenv("SOURCE_URL")},
		Tables: []connectors.TableEntry{{Name: *table}},
		OnGap:  connectors.Recopy, // A cache can be emptied and filled again without asking.
	}}
	if *remove {
		return engine.Remove(ctx, options)
	}
	cache := redis.NewClient(&redis.Options{Addr: *address})
	defer cache.Close()
	return engine.Run(ctx, options, func(ctx context.Context, batch []engine.Record) error {
		// In one transaction, so that readers see all of a batch or none.
		_, err := cache.TxPipelined(ctx, func(tx redis.Pipeliner) error {
			for _, record := range batch {
				apply(ctx, tx, *table, record)
			}
			return nil
		})
		return err
	})
}

// apply queues the command that brings the hash in line with one record.
func apply(ctx context.Context, tx redis.Pipeliner, hash string, record engine.Record) {
	change, ok := record.Change()
	if !ok {
		return
	}
	switch change.Op {
	case engine.Truncated:
		tx.Del(ctx, hash)
	case engine.Deleted:
		tx.HDel(ctx, hash, string(record.Key))
	default:
		tx.HSet(ctx, hash, string(record.Key), string(change.After))
	}
}

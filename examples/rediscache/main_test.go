package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/headgate-cdc/headgate/dataplane/engine"
)

func TestEachChangeBecomesItsCommand(t *testing.T) {
	cache := redis.NewClient(&redis.Options{}) // It never connects, since the commands are only queued.
	defer cache.Close()
	tx := cache.TxPipeline()
	for _, op := range []engine.Op{engine.Truncated, engine.Updated, engine.Deleted} {
		value := fmt.Sprintf(`{"op":%q,"after":{"n":2},"source":{"table":"t"}}`, op)
		apply(t.Context(), tx, "t", engine.Record{Key: json.RawMessage(`1`), Value: json.RawMessage(value)})
	}
	apply(t.Context(), tx, "t", engine.Record{Key: json.RawMessage(`1`)})

	var got []string
	for _, command := range tx.Cmds() {
		got = append(got, fmt.Sprint(command.Args()))
	}
	if !slices.Equal(got, []string{"[del t]", `[hset t 1 {"n":2}]`, "[hdel t 1]"}) {
		t.Errorf("got %q", got)
	}
}

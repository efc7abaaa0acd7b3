package deploy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/tidwall/gjson"

	"github.com/headgate-cdc/headgate/dataplane/engine"
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/internal/localstack"
)

func TestHandlersErrorIsRetriedAndNeverSkipped(t *testing.T) {
	t.Parallel()
	source := harness.NewSource(t, harness.SimpleTable+`; INSERT INTO t VALUES (0)`)
	options := engine.Options{
		Spec: harness.SpecFor(source.URL, "t"), StateDir: t.TempDir(), UntilCaughtUp: true,
		Log: slog.New(slog.DiscardHandler),
	}
	var summary string
	run := func(ctx context.Context, outcome func() error) {
		harness.Check(t, engine.Run(ctx, options, func(_ context.Context, batch []engine.Record) error {
			for _, record := range batch {
				if change, ok := record.Change(); ok {
					summary += string(change.Op) + gjson.GetBytes(record.Key, "id").Raw + " "
				}
			}
			return outcome()
		}))
	}
	succeed := func() error { return nil }
	// The handler has seen a row of the copy, which is gone when that is made again.
	interrupted, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	run(interrupted, func() error {
		interrupt()
		return interrupted.Err()
	})
	source.Exec(`UPDATE t SET id = 1`)
	run(t.Context(), succeed)
	source.Exec(`INSERT INTO t VALUES (2)`)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	failures := 0
	run(ctx, func() error {
		failures++
		if failures == 3 {
			cancel()
		}
		return errors.New("not now")
	})
	run(t.Context(), succeed)
	run(t.Context(), succeed)
	if want := "r0 t r1 c2 c2 c2 c2 "; summary != want {
		t.Errorf("the handler has got %q, and not %q", summary, want)
	}

	harness.Check(t, engine.Remove(t.Context(), options))
	harness.Eventually(t, func() error {
		return harness.Unless(len(source.Leftovers()) == 0, "the source has %q", source.Leftovers())
	})
	options.Spec.OnGap = "ignore"
	if !harness.ContainsAll(fmt.Sprint(engine.Run(t.Context(), options, nil)), "onGap", "recopy") {
		t.Error("a spec that is not valid was run")
	}
}

func startExample(tb testing.TB, program string, source *harness.Source, args ...string) *harness.Process {
	cmd := exec.CommandContext(context.Background(), program, args...)
	cmd.Env = append(os.Environ(), "SOURCE_URL="+source.URL)
	return harness.Spawn(tb, cmd)
}

func TestRedisCacheStaysExactThroughKills(t *testing.T) {
	t.Parallel()
	redisServer := harness.CondaProgram(t, "redis-server=8.8.0", "redis-server")
	port := strconv.Itoa(localstack.FreePort())
	harness.Spawn(t, exec.CommandContext(context.Background(), redisServer, "--bind", "127.0.0.1", "--port", port,
		"--save", ""))
	cache := redis.NewClient(&redis.Options{Addr: "127.0.0.1:" + port})
	defer cache.Close()
	source := harness.NewSource(t, harness.AuditedSchema+`; INSERT INTO t (id) SELECT generate_series(1, 20000)`)
	program := harness.Build(t, "rediscache", "./examples/rediscache")
	args := []string{"-table", "t", "-redis", "127.0.0.1:" + port, "-state", t.TempDir()}

	load := source.StartWorkload(500)
	batches := func() string {
		return regexp.MustCompile(`cmdstat_exec:calls=\d+`).FindString(cache.Info(t.Context(), "commandstats").Val())
	}
	for kill := range 6 {
		example := startExample(t, program, source, args...)
		for range kill + 1 {
			before := batches()
			harness.Eventually(t, func() error { return harness.Unless(batches() != before, "no batch has come") })
		}
		example.Kill()
		if kill == 3 { // a gap, in which rows go
			source.Admin.Await(`SELECT NOT bool_or(active) FROM pg_replication_slots`)
			source.Exec(`SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots`, `DELETE FROM t WHERE id > 2000`)
		}
	}
	load.Stop()
	startExample(t, program, source, args...)
	want := harness.Query[map[string]string](source.Database,
		`SELECT json_object_agg('{"id":' || id || '}', row_to_json(t)::text) FROM t`)
	harness.Eventually(t, func() error {
		got, err := cache.HGetAll(t.Context(), "t").Result()
		return errors.Join(err, harness.Unless(maps.Equal(got, want),
			"the cache's %d rows are not the table's %d", len(got), len(want)))
	})
}

func TestOutboxExamplePostsEveryEventInOrder(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var posts []string
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		posts = append(posts, fmt.Sprintf("%s %s %d", r.URL.Path, harness.First(io.ReadAll(r.Body)),
			len(r.Header.Get("Idempotency-Key"))))
		if len(posts) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer receiver.Close()
	source := harness.NewSource(t, harness.OutboxTable)
	startExample(t, harness.Build(t, "outbox", "./examples/outbox"), source, "-to", receiver.URL, "-state",
		t.TempDir()).AwaitLog(t, "now=streaming")
	source.Exec(`INSERT INTO outbox VALUES (DEFAULT, 'order', 1, '{"n": 1}'), (DEFAULT, 'refund', 1, '{"n": null}');
		DELETE FROM outbox`)
	harness.Eventually(t, func() error {
		mu.Lock()
		defer mu.Unlock()
		return harness.Unless(slices.Equal(posts,
			[]string{`/order {"n":1} 36`, `/order {"n":1} 36`, `/refund {"n":null} 36`}), "the posts are %q", posts)
	})
}

package integration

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
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/tidwall/gjson"

	"github.com/headgate-cdc/headgate/dataplane/engine"
	"github.com/headgate-cdc/headgate/internal/localstack"
)

func TestHandlersErrorIsRetriedAndNeverSkipped(t *testing.T) {
	t.Parallel()
	source := newSource(t, simpleTable+`; INSERT INTO t VALUES (0)`)
	options := engine.Options{Spec: specFor(source.url, "t"), StateDir: t.TempDir(), UntilCaughtUp: true, Log: slog.New(slog.DiscardHandler)}
	var story string
	run := func(ctx context.Context, outcome func() error) {
		check(t, engine.Run(ctx, options, func(_ context.Context, batch []engine.Record) error {
			for _, record := range batch {
				if change, ok := record.Change(); ok {
					story += string(change.Op) + gjson.GetBytes(record.Key, "id").Raw + " "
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
	source.exec(`UPDATE t SET id = 1`)
	run(t.Context(), succeed)
	source.exec(`INSERT INTO t VALUES (2)`)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	failures := 0
	run(ctx, func() error {
		if failures++; failures == 3 {
			cancel()
		}
		return errors.New("not now")
	})
	run(t.Context(), succeed)
	run(t.Context(), succeed)
	if want := "r0 t r1 c2 c2 c2 c2 "; story != want {
		t.Errorf("the handler has got %q, and not %q", story, want)
	}

	check(t, engine.Remove(t.Context(), options))
	eventually(t, func() error { return unless(len(source.leftovers()) == 0, "the source has %q", source.leftovers()) })
	if options.Spec.OnGap = "ignore"; !containsAll(fmt.Sprint(engine.Run(t.Context(), options, nil)), "onGap", "recopy") {
		t.Error("a spec that is not valid was run")
	}
}

func startExample(tb testing.TB, program string, source *sourceServer, args ...string) *process {
	cmd := exec.CommandContext(context.Background(), program, args...)
	cmd.Env = append(os.Environ(), "SOURCE_URL="+source.url)
	return spawn(tb, cmd)
}

func TestRedisCacheStaysExactThroughKills(t *testing.T) {
	t.Parallel()
	tool := must(localstack.FindTool(t.Context(), os.Stderr, "redis-server", "micromamba create -q -y -p ./env -c conda-forge redis-server"))(t)
	port := strconv.Itoa(localstack.FreePort())
	spawn(t, exec.CommandContext(context.Background(), filepath.Join(tool, "env/bin/redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", ""))
	cache := redis.NewClient(&redis.Options{Addr: "127.0.0.1:" + port})
	defer cache.Close()
	source := newSource(t, ledgerSchema+`; INSERT INTO t (id) SELECT generate_series(1, 20000)`)
	program, args := must(builder("rediscache", "../examples/rediscache")())(t), []string{"-table", "t", "-redis", "127.0.0.1:" + port, "-state", t.TempDir()}

	load, batches := source.startWorkload(500), func() string {
		return regexp.MustCompile(`cmdstat_exec:calls=\d+`).FindString(cache.Info(t.Context(), "commandstats").Val())
	}
	for kill := range 6 {
		example := startExample(t, program, source, args...)
		for range kill + 1 {
			before := batches()
			eventually(t, func() error { return unless(batches() != before, "no batch has come") })
		}
		if example.kill(); kill == 3 { // a gap, in which rows go
			source.admin.await(`SELECT NOT bool_or(active) FROM pg_replication_slots`)
			source.exec(`SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots`, `DELETE FROM t WHERE id > 2000`)
		}
	}
	load.stop()
	startExample(t, program, source, args...)
	want := query[map[string]string](source.database, `SELECT json_object_agg('{"id":' || id || '}', row_to_json(t)::text) FROM t`)
	eventually(t, func() error {
		got, err := cache.HGetAll(t.Context(), "t").Result()
		return errors.Join(err, unless(maps.Equal(got, want), "the cache's %d rows are not the table's %d", len(got), len(want)))
	})
}

func TestOutboxExamplePostsEveryEventInOrder(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var posts []string
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if posts = append(posts, fmt.Sprintf("%s %s %d", r.URL.Path, first(io.ReadAll(r.Body)), len(r.Header.Get("Idempotency-Key")))); len(posts) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer receiver.Close()
	source := newSource(t, outboxTable)
	startExample(t, must(builder("outbox", "../examples/outbox")())(t), source, "-to", receiver.URL, "-state", t.TempDir()).awaitLog(t, "now=streaming")
	source.exec(`INSERT INTO outbox VALUES (DEFAULT, 'order', 1, '{"n": 1}'), (DEFAULT, 'refund', 1, '{"n": null}'); DELETE FROM outbox`)
	eventually(t, func() error {
		mu.Lock()
		defer mu.Unlock()
		return unless(slices.Equal(posts, []string{`/order {"n":1} 36`, `/order {"n":1} 36`, `/refund {"n":null} 36`}), "the posts are %q", posts)
	})
}

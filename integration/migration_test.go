package integration

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/localstack"
	"github.com/headgate-cdc/headgate/tenants"
)

// consumer reads a topic all the while, and knows nothing of who writes it.
type consumer struct {
	mu      sync.Mutex
	records []record
}

func startConsumer(tb testing.TB, topic string) *consumer {
	c, reader := &consumer{}, kafkaClient(tb, localstack.KafkaAdmin, stack.Kafka.Password, kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(100*time.Millisecond))
	go func() {
		for ctx := tb.Context(); ctx.Err() == nil; {
			for r := range reader.PollFetches(ctx).RecordsAll() {
				read := record{Partition: r.Partition, Key: string(r.Key), Value: string(r.Value), Op: "-"}
				_ = json.Unmarshal([]byte(connectors.Payload(r.Value).Raw), &read) // a tombstone stays as it is
				c.mu.Lock()
				c.records = append(c.records, read)
				c.mu.Unlock()
			}
		}
	}()
	return c
}

// catchUp returns all that it has read, once that ends with rows which it has inserted for every partition.
func (c *consumer) catchUp(source *sourceServer, firstID int) (records []record) {
	source.exec(fmt.Sprintf(`INSERT INTO t (id, v) SELECT %d + n, 'last %[1]d' FROM generate_series(1, 20) n`, firstID))
	eventually(source.tb, func() error {
		c.mu.Lock()
		defer c.mu.Unlock()
		records = slices.Clone(c.records)
		last := slices.DeleteFunc(slices.Clone(records), func(r record) bool { return string(r.After["v"]) != fmt.Sprintf(`"last %d"`, firstID) })
		return unless(len(last) >= 20, "%d of the last rows have come", len(last))
	})
	return records
}

func requireTakeoverUnderLoad(t *testing.T, worker *connect) {
	site, source := newSite(t), newSource(t, ledgerSchema)
	site.startWorker()
	tenant, name := site.newTenant(), "old"+site.id
	// It confirms nothing, so that only its offset can keep all that it has sent from coming again.
	worker.run(debeziumConfig(source, name, "publication.autocreate.mode=filtered", "lsn.flush.mode=manual", "max.batch.size=7", "topic.creation.default.partitions=4"))
	worker.awaitStreaming(source, name)
	// If Debezium stopped at a change of key, that would be sent again: its offset does not say how much of it went out.
	load, topic := source.startWorkloadOf(200, false), name+".public.t"
	eventually(t, func() error {
		topics, err := worker.try(http.MethodGet, "/connectors/"+name+"/topics", "")
		return cmp.Or(err, unless(strings.Contains(topics, topic), "Debezium has written to %s", topics))
	})
	reader := startConsumer(t, topic)
	load.awaitMore(300)

	file := func(name, text string) string {
		path := filepath.Join(t.TempDir(), name)
		check(t, os.WriteFile(path, []byte(text), 0o600))
		return path
	}
	headgate := func(args ...string) (string, error) {
		var report strings.Builder
		cmd := exec.CommandContext(t.Context(), must(binary())(t), args...)
		cmd.Stderr, cmd.Env = &report, append(os.Environ(), "HEADGATE_URL="+site.url, "HEADGATE_TOKEN="+tenant.APIKey, "SOURCE_PASSWORD="+sourcePassword)
		out, err := cmd.Output()
		return string(out), unless(err == nil, "%v: %s%s", err, out, &report)
	}
	config := must(worker.try(http.MethodGet, "/connectors/"+name, ""))(t)
	if _, err := headgate("import", "-f", file("config.json", config)); err == nil || !containsAll(err.Error(), "refused", "lsn.flush.mode") {
		t.Fatalf("a property that cannot be honoured gave %v", err)
	}
	config = file("config.json", strings.Replace(config, `"manual"`, `"connector"`, 1))
	tenant.change(tenants.Change{TopicPrefixes: &[]string{name + "."}})
	if _, err := headgate("apply", "-f", file("early.yaml", must(headgate("import", "-f", config))(t))); err == nil || !strings.Contains(err.Error(), "Stop Debezium") {
		t.Fatalf("a slot that is being read gave %v", err)
	}

	must(worker.try(http.MethodPut, "/connectors/"+name+"/stop", ""))(t)
	source.admin.await(`SELECT NOT active FROM pg_replication_slots WHERE slot_name = $1`, name)
	var offsets string
	eventually(t, func() error { // its last offsets are stored a moment after it has stopped
		offsets = must(worker.try(http.MethodGet, "/connectors/"+name+"/offsets", ""))(t)
		var last uint64
		tenant.scan(topic, func(r *kgo.Record) {
			if sent := connectors.Payload(r.Value).Get("source.lsn").Uint(); sent == gjson.Get(offsets, "offsets.0.offset.lsn").Uint() {
				last = sent
			}
		})
		return unless(last != 0, "no record is at %s", offsets)
	})
	spec := must(headgate("import", "-f", config, "--offsets", file("offsets.json", offsets)))(t)
	if strings.Contains(spec, sourcePassword) {
		t.Errorf("the spec shows the password:\n%s", spec)
	}
	must(headgate("apply", "-f", file("spec.yaml", spec), "--wait"))(t)
	load.awaitMore(300)
	load.stop()

	records := reader.catchUp(source, 1000)
	source.requireExact(records)
	homes, writers := map[string]record{}, map[bool]int{}
	for _, r := range records {
		id := connectors.Payload([]byte(r.Key)).Get("id").Raw
		if first, seen := homes[id]; seen && (first.Partition != r.Partition || first.Key != r.Key) {
			t.Fatalf("the key %s has moved from the partition %d to %d, as %s", first.Key, first.Partition, r.Partition, r.Key)
		}
		homes[id] = r
		writers[strings.Contains(r.Value, `"version":"3.7.1.Final"`)]++
	}
	if t.Logf("Debezium has sent %d records, up to %s, and Headgate %d.", writers[true], offsets, writers[false]); writers[true] < 100 || writers[false] < 100 {
		t.Error("one of the two has sent too few")
	}
	c := &connector{tb: t, tenant: tenant, name: name}
	c.requireVerified()

	// The way back, as the manual has it.
	c.pause()
	source.exec(`UPDATE t SET n = n + 1`, fmt.Sprintf(`SELECT pg_copy_logical_replication_slot('%s', '%[1]s_back')`, name))
	c.delete()
	c.awaitGone()
	worker.run(debeziumConfig(source, name+"_back", "topic.prefix="+name, "publication.name="+name, "snapshot.mode=no_data"))
	source.requireTable("t", fold(t, reader.catchUp(source, 2000), false))
	must(worker.try(http.MethodDelete, "/connectors/"+name+"_back", ""))(t)
}

func TestTakeoverThatCannotBeLosslessIsRefusedAndLeavesTheSlot(t *testing.T) {
	t.Parallel()
	site, source := newSite(t), newSource(t, simpleTable+`; CREATE PUBLICATION theirs FOR TABLE t`)
	source.exec(`SELECT pg_create_logical_replication_slot('theirs', 'pgoutput')`, `SELECT pg_create_logical_replication_slot('other', 'test_decoding')`)
	tenant, other := site.newTenant(), site.onboard("b", tenants.Overrides{})
	prefix := "x" + site.id
	must(kafkaAdmin(t).CreateTopic(t.Context(), 2, 1, map[string]*string{"retention.ms": new("-1")}, prefix+".public.t"))(t)
	tenant.change(tenants.Change{TopicPrefixes: &[]string{prefix + "."}})
	for _, overlapping := range []string{prefix + "_public", tenant.Name} {
		_, err := site.operator.ChangeTenant(t.Context(), other.Name, tenants.Change{TopicPrefixes: &[]string{overlapping}})
		requireProblem(t, err, http.StatusConflict, "topic prefix", tenant.Name)
	}

	spec := specFor(source.url, "t")
	spec.Source.Slot, spec.Source.Publication, spec.Topics.Prefix = "theirs", "theirs", prefix
	for words, edit := range map[string]func(*connectors.Source){
		"adopting it would delete": func(*connectors.Source) {},
		"has no slot absent":       func(s *connectors.Source) { s.Slot = "absent" },
		"test_decoding":            func(s *connectors.Source) { s.Slot = "other" },
		"beyond all":               func(s *connectors.Source) { s.Offset = &connectors.Offset{Commit: 1 << 50} },
		"would not cover":          func(s *connectors.Source) { s.Publication = "" },
	} {
		changed := spec
		edit(&changed.Source)
		_, err := tenant.api.CreateConnector(t.Context(), tenant.Name, changed)
		requireProblem(t, err, http.StatusUnprocessableEntity, words)
	}

	_, err := other.api.CreateConnector(t.Context(), other.Name, spec)
	requireProblem(t, err, http.StatusUnprocessableEntity, "another topic than so far", prefix+".public.t", "topicPrefixes")
	config := debeziumConfig(source, "theirs", "topic.prefix="+other.Name)
	body := fmt.Sprintf(`{"name":"theirs","initial_state":"STOPPED","config":%s}`, must(json.Marshal(config))(t))
	for _, step := range [][3]string{{"POST", "", body}, {"DELETE", "/theirs", ""}} {
		if status, answer := site.request(step[0], "/v1/tenants/"+other.Name+"/connect/connectors"+step[1], other.APIKey, step[2]); status >= 300 {
			t.Fatal(answer)
		}
	}
	if left := source.leftovers(); len(left) != 3 {
		t.Errorf("a connector that never began has left %q", left)
	}
}

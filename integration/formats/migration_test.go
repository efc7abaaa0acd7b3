package formats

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
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/internal/localstack"
	"github.com/headgate-cdc/headgate/tenants"
)

// consumer reads a topic all the while, and knows nothing of who writes it.
type consumer struct {
	mu      sync.Mutex
	records []harness.Record
}

func startConsumer(tb testing.TB, topic string) *consumer {
	c := &consumer{}
	reader := harness.KafkaClient(tb, localstack.KafkaAdmin, harness.Stack(tb).Kafka.Password, kgo.ConsumeTopics(topic),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(100*time.Millisecond))
	go func() {
		for ctx := tb.Context(); ctx.Err() == nil; {
			for r := range reader.PollFetches(ctx).RecordsAll() {
				read := harness.Record{Partition: r.Partition, Key: string(r.Key), Value: string(r.Value), Op: "-"}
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
func (c *consumer) catchUp(source *harness.Source, firstID int) (records []harness.Record) {
	source.Exec(fmt.Sprintf(`INSERT INTO t (id, v) SELECT %d + n, 'last %[1]d' FROM generate_series(1, 20) n`, firstID))
	harness.Eventually(source.TB, func() error {
		c.mu.Lock()
		defer c.mu.Unlock()
		records = slices.Clone(c.records)
		last := slices.DeleteFunc(slices.Clone(records), func(r harness.Record) bool {
			return string(r.After["v"]) != fmt.Sprintf(`"last %d"`, firstID)
		})
		return harness.Unless(len(last) >= 20, "%d of the last rows have come", len(last))
	})
	return records
}

func writeTemporary(tb testing.TB, name, text string) (path string) {
	path = filepath.Join(tb.TempDir(), name)
	harness.Check(tb, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// newCLI returns a function that runs headgate as a tenant, and returns its standard output.
func newCLI(tenant *harness.Tenant) func(args ...string) (string, error) {
	return func(args ...string) (string, error) {
		var report strings.Builder
		cmd := exec.CommandContext(tenant.TB.Context(), harness.Binary(tenant.TB), args...)
		cmd.Stderr = &report
		cmd.Env = append(os.Environ(), "HEADGATE_URL="+tenant.Site.URL, "HEADGATE_TOKEN="+tenant.APIKey,
			"SOURCE_PASSWORD="+harness.SourcePassword)
		out, err := cmd.Output()
		return string(out), harness.Unless(err == nil, "%v: %s%s", err, out, &report)
	}
}

// requireKeysStay fails if the records of one row differ in their partition, or in the bytes of their key.
func requireKeysStay(tb testing.TB, records []harness.Record) {
	homes := map[string]harness.Record{}
	for _, r := range records {
		id := connectors.Payload([]byte(r.Key)).Get("id").Raw
		if first, seen := homes[id]; seen && (first.Partition != r.Partition || first.Key != r.Key) {
			tb.Fatalf("the key %s has moved from the partition %d to %d, as %s", first.Key, first.Partition, r.Partition, r.Key)
		}
		homes[id] = r
	}
}

func requireTakeoverUnderLoad(t *testing.T, worker *harness.KafkaConnect) {
	site := harness.NewSite(t)
	source := harness.NewSource(t, harness.AuditedSchema)
	site.StartWorker()
	tenant, name := site.NewTenant(), "old"+site.ID
	// It confirms nothing, so that only its offset can keep all that it has sent from coming again.
	worker.Run(harness.DebeziumConfig(source, name, "publication.autocreate.mode=filtered", "lsn.flush.mode=manual",
		"max.batch.size=7", "topic.creation.default.partitions=4"))
	worker.AwaitStreaming(source, name)
	// If Debezium stopped at a change of key, that would be sent again: its offset does not say how much of it went out.
	load, topic := source.StartWorkloadOf(200, false), name+".public.t"
	harness.Eventually(t, func() error {
		topics, err := worker.Try(http.MethodGet, "/connectors/"+name+"/topics", "")
		return cmp.Or(err, harness.Unless(strings.Contains(topics, topic), "Debezium has written to %s", topics))
	})
	reader := startConsumer(t, topic)
	load.AwaitMore(300)

	file := func(name, text string) string { return writeTemporary(t, name, text) }
	headgate := newCLI(tenant)
	config := harness.Must(worker.Try(http.MethodGet, "/connectors/"+name, ""))(t)
	_, err := headgate("import", "-f", file("config.json", config))
	if err == nil || !harness.ContainsAll(err.Error(), "refused", "lsn.flush.mode") {
		t.Fatalf("a property that cannot be honoured gave %v", err)
	}
	config = file("config.json", strings.Replace(config, `"manual"`, `"connector"`, 1))
	tenant.Change(tenants.Change{TopicPrefixes: &[]string{name + "."}})
	_, err = headgate("apply", "-f", file("early.yaml", harness.Must(headgate("import", "-f", config))(t)))
	if err == nil || !strings.Contains(err.Error(), "Stop Debezium") {
		t.Fatalf("a slot that is being read gave %v", err)
	}

	harness.Must(worker.Try(http.MethodPut, "/connectors/"+name+"/stop", ""))(t)
	source.Admin.Await(`SELECT NOT active FROM pg_replication_slots WHERE slot_name = $1`, name)
	var offsets string
	harness.Eventually(t, func() error { // its last offsets are stored a moment after it has stopped
		offsets = harness.Must(worker.Try(http.MethodGet, "/connectors/"+name+"/offsets", ""))(t)
		var last uint64
		tenant.Scan(topic, func(r *kgo.Record) {
			sent := connectors.Payload(r.Value).Get("source.lsn").Uint()
			if sent == gjson.Get(offsets, "offsets.0.offset.lsn").Uint() {
				last = sent
			}
		})
		return harness.Unless(last != 0, "no record is at %s", offsets)
	})
	spec := harness.Must(headgate("import", "-f", config, "--offsets", file("offsets.json", offsets)))(t)
	if strings.Contains(spec, harness.SourcePassword) {
		t.Errorf("the spec shows the password:\n%s", spec)
	}
	harness.Must(headgate("apply", "-f", file("spec.yaml", spec), "--wait"))(t)
	load.AwaitMore(300)
	load.Stop()

	records := reader.catchUp(source, 1000)
	source.RequireExact(records)
	requireKeysStay(t, records)
	writers := map[bool]int{}
	for _, r := range records {
		writers[isDebeziums(r)]++
	}
	t.Logf("Debezium has sent %d records, up to %s, and Headgate %d.", writers[true], offsets, writers[false])
	if writers[true] < 100 || writers[false] < 100 {
		t.Error("one of the two has sent too few")
	}
	c := &harness.Connector{TB: t, Tenant: tenant, Name: name}
	c.RequireVerified()

	// The way back, as the manual has it.
	c.Pause()
	source.Exec(`UPDATE t SET n = n + 1`, fmt.Sprintf(`SELECT pg_copy_logical_replication_slot('%s', '%[1]s_back')`, name))
	c.Delete()
	c.AwaitGone()
	worker.Run(harness.DebeziumConfig(source, name+"_back", "topic.prefix="+name, "publication.name="+name,
		"snapshot.mode=no_data"))
	source.RequireTable("t", harness.Fold(t, reader.catchUp(source, 2000), false))
	harness.Must(worker.Try(http.MethodDelete, "/connectors/"+name+"_back", ""))(t)
}

func TestTakeoverThatCannotBeLosslessIsRefusedAndLeavesTheSlot(t *testing.T) {
	t.Parallel()
	site := harness.NewSite(t)
	source := harness.NewSource(t, harness.SimpleTable+`; CREATE PUBLICATION theirs FOR TABLE t`)
	source.Exec(`SELECT pg_create_logical_replication_slot('theirs', 'pgoutput')`,
		`SELECT pg_create_logical_replication_slot('other', 'test_decoding')`)
	tenant := site.NewTenant()
	other := site.Onboard("b", tenants.Overrides{})
	prefix := "x" + site.ID
	harness.Must(harness.KafkaAdmin(t).CreateTopic(t.Context(), 2, 1, map[string]*string{"retention.ms": new("-1")},
		prefix+".public.t"))(t)
	tenant.Change(tenants.Change{TopicPrefixes: &[]string{prefix + "."}})
	for _, overlapping := range []string{prefix + "_public", tenant.Name} {
		_, err := site.Operator.ChangeTenant(t.Context(), other.Name, tenants.Change{TopicPrefixes: &[]string{overlapping}})
		harness.RequireProblem(t, err, http.StatusConflict, "topic prefix", tenant.Name)
	}

	spec := harness.SpecFor(source.URL, "t")
	spec.Source.Slot = "theirs"
	spec.Source.Publication = "theirs"
	spec.Topics.Prefix = prefix
	for words, edit := range map[string]func(*connectors.Source){
		"adopting it would delete": func(*connectors.Source) {},
		"has no slot absent":       func(s *connectors.Source) { s.Slot = "absent" },
		"test_decoding":            func(s *connectors.Source) { s.Slot = "other" },
		"beyond all":               func(s *connectors.Source) { s.Offset = &connectors.Offset{Commit: 1 << 50} },
		"would not cover":          func(s *connectors.Source) { s.Publication = "" },
	} {
		changed := spec
		edit(&changed.Source)
		_, err := tenant.API.CreateConnector(t.Context(), tenant.Name, changed)
		harness.RequireProblem(t, err, http.StatusUnprocessableEntity, words)
	}

	_, err := other.API.CreateConnector(t.Context(), other.Name, spec)
	harness.RequireProblem(t, err, http.StatusUnprocessableEntity, "another topic than so far", prefix+".public.t",
		"topicPrefixes")
	config := harness.DebeziumConfig(source, "theirs", "topic.prefix="+other.Name)
	body := fmt.Sprintf(`{"name":"theirs","initial_state":"STOPPED","config":%s}`, harness.Must(json.Marshal(config))(t))
	for _, step := range [][3]string{{"POST", "", body}, {"DELETE", "/theirs", ""}} {
		status, answer := site.Request(step[0], "/v1/tenants/"+other.Name+"/connect/connectors"+step[1], other.APIKey,
			step[2])
		if status >= 300 {
			t.Fatal(answer)
		}
	}
	if left := source.Leftovers(); len(left) != 3 {
		t.Errorf("a connector that never began has left %q", left)
	}
}

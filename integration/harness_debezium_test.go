package integration

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/headgate-cdc/headgate/internal/debezium"
	"github.com/headgate-cdc/headgate/internal/localstack"
)

//go:embed testdata/debezium/pom.xml
var debeziumPOM []byte

var debeziumJars = sync.OnceValues(func() (string, error) {
	return localstack.FindJars(context.Background(), os.Stderr, programs.Java, "debezium=3.7.1-scripting=3.3.1", debeziumPOM)
})

// connect is a Kafka Connect worker that has Debezium.
type connect struct {
	tb      testing.TB
	url     string
	process *process
}

// connectProperties takes the broker's address, the worker's own, and further properties.
const connectProperties = `bootstrap.servers=%s
listeners=%s
offset.flush.interval.ms=500
plugin.discovery=service_load
key.converter=org.apache.kafka.connect.json.JsonConverter
value.converter=org.apache.kafka.connect.json.JsonConverter
%s`

// quickJVM starts fast and runs slowly.
var quickJVM = []string{"-Xmx1g", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"}

func java(ctx context.Context, jvm []string, jars string, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, programs.Java, slices.Concat(jvm, []string{"-Duser.timezone=UTC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error", "-cp", jars + "/*"}, args)...)
}

func startConnect(tb testing.TB) *connect {
	tb.Helper()
	return startConnectAs(tb, must(debeziumJars())(tb), "ConnectStandalone", quickJVM, "offset.storage.file.filename="+filepath.Join(tb.TempDir(), "offsets"))
}

func startConnectAs(tb testing.TB, jars, class string, jvm []string, moreProperties string) *connect {
	tb.Helper()
	c, dir := &connect{tb: tb, url: fmt.Sprintf("http://127.0.0.1:%d", localstack.FreePort())}, tb.TempDir()
	var login strings.Builder
	for _, client := range []string{"", "producer.", "consumer.", "admin."} {
		fmt.Fprintf(&login, "%[1]ssecurity.protocol=SASL_PLAINTEXT\n%[1]ssasl.mechanism=SCRAM-SHA-512\n"+
			"%[1]ssasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required username=%q password=%q;\n", client, localstack.KafkaAdmin, stack.Kafka.Password)
	}
	properties := filepath.Join(dir, "connect.properties")
	check(tb, os.WriteFile(properties, fmt.Appendf(nil, connectProperties, stack.Kafka.Address(), c.url, login.String()+moreProperties), 0o600))
	c.process = spawn(tb, java(context.Background(), jvm, jars, "org.apache.kafka.connect.cli."+class, properties))
	eventually(tb, func() error {
		if c.process.ended() {
			tb.Fatal("Kafka Connect has ended")
		}
		_, err := c.try(http.MethodGet, "/health", "")
		return err
	})
	return c
}

// in returns the same worker for a subtest.
func (c *connect) in(tb testing.TB) *connect { return &connect{tb, c.url, c.process} }

func (c *connect) try(method, path, body string) (string, error) {
	request := must(http.NewRequestWithContext(c.tb.Context(), method, c.url+path, strings.NewReader(body)))(c.tb)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	return string(answer), cmp.Or(err, unless(response.StatusCode < 300, "%s %s: %s", method, path, answer))
}

const jsonConverter = "org.apache.kafka.connect.json.JsonConverter"

// debeziumConfig is that of a connector called name, for every table of a source. settings, as NAME=VALUE, replace its own.
func debeziumConfig(source *sourceServer, name string, settings ...string) map[string]string {
	config := map[string]string{
		"name": name, "connector.class": "io.debezium.connector.postgresql.PostgresConnector", "plugin.name": "pgoutput", "topic.prefix": name,
		"database.hostname": "127.0.0.1", "database.port": strconv.Itoa(source.server.Port), "database.dbname": "app", "database.user": "app", "database.password": sourcePassword,
		"key.converter": jsonConverter, "value.converter": jsonConverter,
		"slot.name": name, "publication.name": name, "publication.autocreate.mode": "filtered", "schema.include.list": "public",
		"topic.creation.default.partitions": "3", "topic.creation.default.replication.factor": "1",
	}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		config[strings.TrimSpace(name)] = strings.TrimSpace(value)
	}
	maps.DeleteFunc(config, func(_, value string) bool { return value == "" })
	return config
}

// newTwin returns Headgate's connector for a config of Debezium's. settings are debeziumConfig's, in which NAME stands for the connector's.
func newTwin(tb testing.TB, source *sourceServer, settings string) (*solo, map[string]string) {
	tb.Helper()
	s := newSolo(tb, source)
	config := debeziumConfig(source, s.name, strings.FieldsFunc(strings.ReplaceAll(settings, "NAME", s.name), func(r rune) bool { return r == '\n' || r == '|' })...)
	conversion := debezium.Convert(config)
	check(tb, conversion.Err())
	s.spec = conversion.Spec
	return s, config
}

// theirs begins the names of Debezium's topics in a comparison.
const theirs = "debezium."

// runAside starts a connector whose topics are renamed at the last moment, so that all else can be the same as for Headgate's.
func (c *connect) runAside(config map[string]string) {
	c.tb.Helper()
	config = maps.Clone(config)
	config["transforms"] = strings.TrimPrefix(config["transforms"]+",aside", ",")
	config["transforms.aside.type"], config["transforms.aside.regex"], config["transforms.aside.replacement"] = "org.apache.kafka.connect.transforms.RegexRouter", ".*", theirs+"$0"
	c.run(config)
}

func (c *connect) run(config map[string]string) {
	c.tb.Helper()
	must(c.try(http.MethodPut, "/connectors/"+config["name"]+"/config", string(must(json.Marshal(config))(c.tb))))(c.tb)
}

// await waits for a query on the slot of a connector, which must not fail meanwhile.
func (c *connect) await(source *sourceServer, name, condition string, meanwhile ...string) {
	c.tb.Helper()
	eventually(c.tb, func() error {
		if status, _ := c.try(http.MethodGet, "/connectors/"+name+"/status", ""); strings.Contains(status, "FAILED") {
			c.tb.Fatalf("Debezium has failed: %.6000s", status)
		}
		source.exec(meanwhile...)
		return unless(query[bool](source.admin, `SELECT EXISTS (SELECT FROM pg_replication_slots LEFT JOIN pg_stat_replication ON pid = active_pid WHERE slot_name = $1 AND `+condition+`)`, name),
			"the slot %s is not so: %s", name, condition)
	})
}

func (c *connect) awaitStreaming(source *sourceServer, name string) {
	c.tb.Helper()
	c.await(source, name, `state = 'streaming'`)
}

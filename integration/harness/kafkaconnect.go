package harness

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
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/headgate-cdc/headgate/internal/debezium"
	"github.com/headgate-cdc/headgate/internal/localstack"
)

//go:embed testdata/debezium/pom.xml
var debeziumPOM []byte

// DebeziumJars returns the folder of Debezium's and Kafka Connect's jars.
func DebeziumJars(tb testing.TB) string {
	tb.Helper()
	return Jars(tb, "debezium=3.7.1-postgres-mysql-mariadb-scripting=3.3.1", debeziumPOM)
}

// KafkaConnect is a Kafka Connect worker that has Debezium.
type KafkaConnect struct {
	TB      testing.TB
	URL     string
	Process *Process
}

// connectProperties takes the broker's address, the worker's own, and further properties.
const connectProperties = `bootstrap.servers=%s
listeners=%s
offset.flush.interval.ms=500
plugin.discovery=service_load
key.converter=org.apache.kafka.connect.json.JsonConverter
value.converter=org.apache.kafka.connect.json.JsonConverter
%s`

// QuickJVM holds the options of a JVM that starts fast and runs slowly.
var QuickJVM = []string{"-Xmx1g", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"}

// Java returns a command that runs a class or a source file, with JVM options and a folder of jars.
func Java(ctx context.Context, tb testing.TB, jvm []string, jars string, args ...string) *exec.Cmd {
	tb.Helper()
	java := Must(localstack.FindJDK(ctx, os.Stderr, Programs(tb).Java))(tb)
	common := []string{"-Duser.timezone=UTC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error", "-cp", jars + "/*"}
	return exec.CommandContext(ctx, java, slices.Concat(jvm, common, args)...)
}

// StartKafkaConnect starts a standalone worker that has Debezium's connectors.
func StartKafkaConnect(tb testing.TB) *KafkaConnect {
	tb.Helper()
	return StartKafkaConnectAs(tb, DebeziumJars(tb), "ConnectStandalone", QuickJVM,
		"offset.storage.file.filename="+filepath.Join(tb.TempDir(), "offsets"))
}

// StartKafkaConnectAs starts a worker of a class, ConnectStandalone or ConnectDistributed, and waits until it answers.
func StartKafkaConnectAs(tb testing.TB, jars, class string, jvm []string, moreProperties string) *KafkaConnect {
	tb.Helper()
	c := &KafkaConnect{TB: tb, URL: "http://" + FreeAddress()}
	dir := tb.TempDir()
	var login strings.Builder
	for _, client := range []string{"", "producer.", "consumer.", "admin."} {
		fmt.Fprintf(&login, "%[1]ssecurity.protocol=SASL_PLAINTEXT\n%[1]ssasl.mechanism=SCRAM-SHA-512\n"+
			"%[1]ssasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required username=%q password=%q;\n",
			client, localstack.KafkaAdmin, Stack(tb).Kafka.Password)
	}
	properties := filepath.Join(dir, "connect.properties")
	text := fmt.Appendf(nil, connectProperties, Stack(tb).Kafka.Address(), c.URL, login.String()+moreProperties)
	Check(tb, os.WriteFile(properties, text, 0o600))
	c.Process = Spawn(tb, Java(context.Background(), tb, jvm, jars, "org.apache.kafka.connect.cli."+class, properties))
	Eventually(tb, func() error {
		if c.Process.Ended() {
			tb.Fatal("Kafka Connect has ended")
		}
		_, err := c.Try(http.MethodGet, "/health", "")
		return err
	})
	return c
}

// In returns the same worker for a subtest.
func (c *KafkaConnect) In(tb testing.TB) *KafkaConnect { return &KafkaConnect{tb, c.URL, c.Process} }

// Try sends a request to the worker's API. A status of 300 or more is an error.
func (c *KafkaConnect) Try(method, path, body string) (string, error) {
	request := Must(http.NewRequestWithContext(c.TB.Context(), method, c.URL+path, strings.NewReader(body)))(c.TB)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	return string(answer), cmp.Or(err, Unless(response.StatusCode < 300, "%s %s: %s", method, path, answer))
}

const jsonConverter = "org.apache.kafka.connect.json.JsonConverter"

// DebeziumConfig is that of a connector called name, for every table of a source. settings, as NAME=VALUE, replace its
// own.
func DebeziumConfig(source *Source, name string, settings ...string) map[string]string {
	config := map[string]string{
		"connector.class": string(debezium.Postgres), "plugin.name": "pgoutput",
		"database.dbname": "app", "schema.include.list": "public",
		"slot.name": name, "publication.name": name, "publication.autocreate.mode": "filtered",
	}
	return completeConfig(config, name, source.Server.Port, settings)
}

// debeziumServerIDs counts the server ids that configs have been given, since no two readers of a binlog may share one.
var debeziumServerIDs atomic.Int64

// DebeziumConfig is like the function of that name, for every table of the database.
func (m *MySQL) DebeziumConfig(name string, settings ...string) map[string]string {
	class := debezium.MySQL
	if m.Flavor.IsMariaDB() {
		class = debezium.MariaDB
	}
	config := map[string]string{
		"connector.class": string(class), "database.include.list": m.Database,
		"database.server.id":      fmt.Sprint(1_000_000 + debeziumServerIDs.Add(1)),
		"schema.history.internal": "io.debezium.relational.history.MemorySchemaHistory",
		"snapshot.locking.mode":   "none", "include.schema.changes": "false", "database.connectionTimeZone": "UTC",
	}
	return completeConfig(config, name, m.Server.Port, settings)
}

// completeConfig adds the properties that all connectors have, and then the settings.
func completeConfig(config map[string]string, name string, port int, settings []string) map[string]string {
	maps.Copy(config, map[string]string{
		"name": name, "topic.prefix": name,
		"database.hostname": "127.0.0.1", "database.port": strconv.Itoa(port),
		"database.user": "app", "database.password": SourcePassword,
		"key.converter": jsonConverter, "value.converter": jsonConverter,
		"topic.creation.default.partitions": "3", "topic.creation.default.replication.factor": "1",
	})
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		config[strings.TrimSpace(name)] = strings.TrimSpace(value)
	}
	maps.DeleteFunc(config, func(_, value string) bool { return value == "" })
	return config
}

// NewTwin returns a config of Debezium's, and the Headgate connector that it converts to. settings are as for
// DebeziumConfig, separated by | or newlines, and NAME in them stands for the connector's name.
func NewTwin(tb testing.TB, source *Source, settings string) (*Standalone, map[string]string) {
	tb.Helper()
	s := NewStandalone(tb, source)
	return s.convertFrom(DebeziumConfig(source, s.Name, s.splitSettings(settings)...))
}

// NewMySQLTwin is NewTwin for MySQL and MariaDB.
func NewMySQLTwin(tb testing.TB, source *MySQL, settings string) (*Standalone, map[string]string) {
	tb.Helper()
	s := NewMySQLStandalone(tb, source)
	return s.convertFrom(source.DebeziumConfig(s.Name, s.splitSettings(settings)...))
}

func (s *Standalone) splitSettings(settings string) []string {
	isSeparator := func(r rune) bool { return r == '\n' || r == '|' }
	return strings.FieldsFunc(strings.ReplaceAll(settings, "NAME", s.Name), isSeparator)
}

func (s *Standalone) convertFrom(config map[string]string) (*Standalone, map[string]string) {
	s.TB.Helper()
	conversion := debezium.Convert(config)
	Check(s.TB, conversion.Err())
	s.Spec = conversion.Spec
	return s, config
}

// DebeziumPrefix begins the names of Debezium's topics in a comparison.
const DebeziumPrefix = "debezium."

// RunAside starts a connector whose topics are renamed at the last moment, so that all else can be the same as for
// Headgate's.
func (c *KafkaConnect) RunAside(config map[string]string) {
	c.TB.Helper()
	config = maps.Clone(config)
	config["transforms"] = strings.TrimPrefix(config["transforms"]+",aside", ",")
	config["transforms.aside.type"] = "org.apache.kafka.connect.transforms.RegexRouter"
	config["transforms.aside.regex"] = ".*"
	config["transforms.aside.replacement"] = DebeziumPrefix + "$0"
	c.Run(config)
}

// Run creates or replaces a connector.
func (c *KafkaConnect) Run(config map[string]string) {
	c.TB.Helper()
	Must(c.Try(http.MethodPut, "/connectors/"+config["name"]+"/config", string(Must(json.Marshal(config))(c.TB))))(c.TB)
}

// Await waits until a connector's slot meets an SQL condition, and fails if the connector does. It runs the statements
// in meanwhile before each try.
func (c *KafkaConnect) Await(source *Source, name, condition string, meanwhile ...string) {
	c.TB.Helper()
	Eventually(c.TB, func() error {
		c.requireNotFailed(name)
		source.Exec(meanwhile...)
		return Unless(Query[bool](source.Admin, `SELECT EXISTS (SELECT FROM pg_replication_slots LEFT JOIN pg_stat_replication
			ON pid = active_pid WHERE slot_name = $1 AND `+condition+`)`, name),
			"the slot %s is not so: %s", name, condition)
	})
}

func (c *KafkaConnect) requireNotFailed(name string) {
	c.TB.Helper()
	if status, _ := c.Try(http.MethodGet, "/connectors/"+name+"/status", ""); strings.Contains(status, "FAILED") {
		c.TB.Fatalf("Debezium has failed: %.6000s", status)
	}
}

// AwaitBinlogRead waits until a connector has stored an offset beyond all that has been committed so far. Debezium
// stores one only with a record, so each try runs a statement that makes one.
func (c *KafkaConnect) AwaitBinlogRead(source *MySQL, name, nudge string) {
	c.TB.Helper()
	files := source.Query("SHOW BINARY LOGS")
	last := files[len(files)-1]
	end := Must(strconv.ParseUint(last[1], 10, 64))(c.TB)
	Eventually(c.TB, func() error {
		c.requireNotFailed(name)
		source.Exec(nudge)
		offsets, err := c.Try(http.MethodGet, "/connectors/"+name+"/offsets", "")
		offset := gjson.Get(offsets, "offsets.0.offset")
		isBeyond := offset.Get("file").Str == last[0] && offset.Get("pos").Uint() > end && offset.Get("event").Exists()
		return cmp.Or(err, Unless(isBeyond, "the offsets of %s are %s", name, offsets))
	})
}

// AwaitStreaming waits until a connector reads from its slot.
func (c *KafkaConnect) AwaitStreaming(source *Source, name string) {
	c.TB.Helper()
	c.Await(source, name, `state = 'streaming'`)
}

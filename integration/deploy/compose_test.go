package deploy

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
)

// Kafka and Temporal run from the file's own commands and settings too. Only PostgreSQL is the tests'.
func TestComposeStackStreamsToATenant(t *testing.T) {
	t.Parallel()
	site := harness.PlanSite(t, harness.Binary(t))
	dir := t.TempDir()
	secrets := []string{
		"DATABASE_PASSWORD=x", "ENCRYPTION_KEYS=" + site.EncryptionKey, "OPERATOR_KEY=" + site.Key,
		"KAFKA_PASSWORD=" + secret.NewPassword(), "ALLOW_NETWORKS=127.0.0.0/8",
	}
	config := gjson.ParseBytes(harness.Output(t, secrets,
		harness.CondaProgram(t, "docker-compose=5.5.1", "docker-compose"), "-f", "../../deploy/compose.yaml", "config",
		"--format", "json"))
	// On loopback these would not be missed.
	for _, setting := range []string{
		"server.environment.HEADGATE_TLS", "server.environment.HEADGATE_TEMPORAL_TLS",
		"server.environment.HEADGATE_KAFKA_TLS", "worker.environment.HEADGATE_KAFKA_TLS",
	} {
		if config.Get("services."+setting).Str != "false" {
			t.Errorf("%s is not off", setting)
		}
	}

	moved := harness.Ports{}
	_, temporalPort, _ := strings.Cut(moved.Of("7233"), ":")
	local := strings.NewReplacer("/opt/kafka/bin", dir, "/kafka.properties", dir+"/kafka.properties", "/var/lib/kafka",
		dir, "/home/temporal", dir,
		"--ip=0.0.0.0", "--ip=127.0.0.1", "--port=7233", "--port="+
			temporalPort, "postgres://headgate:x@postgres:5432/headgate", site.ControlURL)
	java := fmt.Sprintf("#!/bin/sh\nexec %s -Xmx512m -XX:TieredStopAtLevel=1 -XX:+UseSerialGC "+
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=error -cp '%s/*' ", harness.Programs(t).Java, harness.Programs(t).KafkaLibs)
	for name, text := range map[string]string{
		"kafka-storage.sh": java + `kafka.tools.StorageTool "$@"`, "kafka-server-start.sh": java + `kafka.Kafka "$@"`,
		"kafka.properties": moved.Apply(local.Replace(config.Get(`configs.kafka\.properties.content`).Str))[0],
	} {
		harness.Check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o700))
	}
	start := func(service, program string) *harness.Process {
		var args, env []string
		for _, arg := range config.Get("services." + service + ".command").Array() {
			args = append(args, local.Replace(arg.Str))
		}
		for name, value := range config.Get("services." + service + ".environment").Map() {
			env = append(env, name+"="+local.Replace(value.Str))
		}
		delete(moved, "9464") // which each container has for itself
		return harness.Launch(t, append(moved.Apply(env...), "HOME="+dir), program, args...)
	}
	start("kafka", "env")
	start("temporal", harness.Programs(t).Temporal)
	start("worker", site.Program)
	site.URL = "http://" + moved.Of("8080")
	site.Operator = client.New(site.URL, site.Key)
	start("server", site.Program).AwaitAnswer(t, site.URL+"/readyz", http.StatusOK)

	tenant := site.NewTenant()
	c := tenant.CreateConnector(harness.SpecFor(harness.NewSource(t, harness.SimpleTable+`; INSERT INTO t VALUES (7)`).URL,
		"t"))
	c.Await(connectors.Streaming)
	if given := tenant.Kafka.Brokers; len(given) != 1 || given[0] != moved.Of("9094") {
		t.Fatalf("the tenant is given %s", given)
	}
	reader := harness.Must(kafka.Cluster{Brokers: tenant.Kafka.Brokers}.As(tenant.Kafka.Username,
		tenant.Kafka.Password).Client(kgo.ConsumeTopics(c.Topic("t"))))(t)
	defer reader.Close()
	if key := string(harness.Poll(t, reader).Records()[0].Key); key != `{"id":7}` {
		t.Errorf("the first key is %s", key)
	}
}

package integration

import (
	"crypto/tls"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/internal/localstack"
)

func TestUnitsGetReadyOnceTheirFilesAreFilledIn(t *testing.T) {
	t.Parallel()
	site, certificates := planSite(t, must(binary())(t)), certificateFolder(t)
	moved := ports{"9093": newSecureKafka(t, tls.NoClientCert).address, "7233": stack.Temporal.Address()}
	filledIn := strings.NewReplacer("postgres://headgate:PASSWORD@control.example.com/headgate?sslmode=verify-full", site.controlURL,
		"KEYS=", "KEYS="+site.encryptionKey, "OPERATOR_KEY=", "OPERATOR_KEY="+site.key, "USER=headgate", "USER="+localstack.KafkaAdmin, "PASSWORD=", "PASSWORD="+stack.Kafka.Password,
		"#HEADGATE_KAFKA_CA=/etc/headgate/kafka-", "HEADGATE_KAFKA_CA="+certificates+"/", "/etc/headgate/tls", certificates+"/tls")
	lines := func(name string) []string {
		return strings.Split(filledIn.Replace(string(must(os.ReadFile(filepath.Join("../deploy/systemd", filepath.Base(name))))(t))), "\n")
	}
	start := func(unit string) *process {
		env, command := []string{"HEADGATE_TEMPORAL_TASK_QUEUE=" + site.id, "HEADGATE_SCHEDULE_INTERVAL=87600h"}, []string{}
		for _, line := range lines(unit) {
			switch name, value, _ := strings.Cut(line, "="); name {
			case "Environment":
				env = append(env, value)
			case "EnvironmentFile":
				for _, setting := range lines(value) {
					if strings.HasPrefix(setting, "HEADGATE_") {
						env = append(env, setting)
					}
				}
			case "ExecStart":
				command = strings.Fields(value)
			}
		}
		return launch(t, moved.apply(env...), site.program, command[1:]...)
	}
	server, worker := start("headgate-server.service"), start("headgate-worker.service")
	server.awaitAnswer(t, "https://"+moved.of("8443")+"/readyz", http.StatusOK)
	server.awaitAnswer(t, "http://"+moved.of("9464")+"/readyz", http.StatusOK)
	worker.awaitAnswer(t, "http://"+moved.of("9465")+"/readyz", http.StatusOK)
}

package deploy

import (
	"crypto/tls"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/internal/localstack"
)

func TestUnitsGetReadyOnceTheirFilesAreFilledIn(t *testing.T) {
	t.Parallel()
	site := harness.PlanSite(t, harness.Binary(t))
	certificates := harness.CertificateFolder(t)
	moved := harness.Ports{
		"9093": harness.NewSecureKafka(t, tls.NoClientCert).Address, "7233": harness.Stack(t).Temporal.Address(),
	}
	filledIn := strings.NewReplacer("postgres://headgate:PASSWORD@control.example.com/headgate?sslmode=verify-full",
		site.ControlURL,
		"KEYS=", "KEYS="+site.EncryptionKey, "OPERATOR_KEY=", "OPERATOR_KEY="+site.Key, "USER=headgate", "USER="+
			localstack.KafkaAdmin, "PASSWORD=", "PASSWORD="+harness.Stack(t).Kafka.Password,
		"#HEADGATE_KAFKA_CA=/etc/headgate/kafka-", "HEADGATE_KAFKA_CA="+certificates+"/", "/etc/headgate/tls", certificates+
			"/tls")
	lines := func(name string) []string {
		return strings.Split(filledIn.Replace(
			string(harness.Must(os.ReadFile(filepath.Join("../../deploy/systemd", filepath.Base(name))))(t)),
		), "\n")
	}
	start := func(unit string) *harness.Process {
		env, command := []string{"HEADGATE_TEMPORAL_TASK_QUEUE=" + site.ID, "HEADGATE_SCHEDULE_INTERVAL=87600h"}, []string{}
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
		return harness.Launch(t, moved.Apply(env...), site.Program, command[1:]...)
	}
	server := start("headgate-server.service")
	worker := start("headgate-worker.service")
	server.AwaitAnswer(t, "https://"+moved.Of("8443")+"/readyz", http.StatusOK)
	server.AwaitAnswer(t, "http://"+moved.Of("9464")+"/readyz", http.StatusOK)
	worker.AwaitAnswer(t, "http://"+moved.Of("9465")+"/readyz", http.StatusOK)
}

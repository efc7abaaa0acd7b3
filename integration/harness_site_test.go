package integration

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"go.temporal.io/sdk/client"

	api "github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
	"github.com/headgate-cdc/headgate/internal/localstack"
)

// site is one installation of Headgate. Its processes reach Kafka through a proxy.
type site struct {
	tb            testing.TB
	id            string
	url           string
	key           string
	encryptionKey string
	operator      *api.Client
	kafka         *kafkaProxy
	control       *database
	controlURL    string // as its owner
	env           []string
	program       string
	server        *process
	// secrets must appear in no log.
	secrets []string
}

// newSite starts a server, and no worker. Its schedules run only when the test says. env overrides the site's settings.
func newSite(tb testing.TB, env ...string) *site {
	tb.Helper()
	s := planSite(tb, must(binary())(tb), env...)
	s.startServer()
	return s
}

// newReleaseSite is newSite without the race detector, for measuring.
func newReleaseSite(tb testing.TB, env ...string) *site {
	tb.Helper()
	s := planSite(tb, must(releaseBinary())(tb), env...)
	s.startServer()
	return s
}

// planSite starts nothing.
func planSite(tb testing.TB, program string, env ...string) *site {
	tb.Helper()
	s := &site{tb: tb, id: "t" + secret.NewID()[:8], key: secret.NewAPIKey(), kafka: newKafkaProxy(tb), program: program}
	s.controlURL = must(stack.Postgres.EnsureDatabase(tb.Context(), s.id, secret.NewPassword()))(tb)
	s.control = &database{tb: tb, url: stack.Postgres.SuperuserURL(s.id)}
	address := fmt.Sprintf("127.0.0.1:%d", localstack.FreePort())
	s.url, s.secrets = "http://"+address, []string{s.key, stack.Kafka.Password, sourcePassword}
	s.operator, s.encryptionKey = api.New(s.url, s.key), secret.NewEncryptionKey()
	s.env = append([]string{
		"HEADGATE_LISTEN=" + address, "HEADGATE_DATABASE_URL=" + s.controlURL, "HEADGATE_OPERATOR_KEY=" + s.key,
		"HEADGATE_ENCRYPTION_KEYS=" + s.encryptionKey, "HEADGATE_ALLOW_NETWORKS=127.0.0.0/8",
		"HEADGATE_KAFKA_BROKERS=" + s.kafka.address, "HEADGATE_KAFKA_USER=" + localstack.KafkaAdmin, "HEADGATE_KAFKA_PASSWORD=" + stack.Kafka.Password,
		"HEADGATE_TEMPORAL_ADDRESS=" + stack.Temporal.Address(), "HEADGATE_TEMPORAL_TASK_QUEUE=" + s.id, "HEADGATE_SCHEDULE_INTERVAL=87600h",
	}, env...)
	tb.Cleanup(func() {
		temporal := dialTemporal(tb)
		defer temporal.Close()
		for _, name := range []schedule{catchUp, sweep, meter, drift} {
			_ = temporal.ScheduleClient().GetHandle(context.Background(), s.id+"/"+string(name)).Delete(context.Background())
		}
	})
	return s
}

func dialTemporal(tb testing.TB) client.Client {
	tb.Helper()
	return must(client.Dial(client.Options{HostPort: stack.Temporal.Address(), Logger: slog.New(slog.DiscardHandler)}))(tb)
}

func (s *site) startServer(env ...string) {
	s.tb.Helper()
	s.server = s.start("server", env...)
	eventually(s.tb, func() error {
		if s.server.ended() {
			s.tb.Fatal("the server has ended")
		}
		status, _, err := s.try(http.MethodGet, "/healthz", "", "")
		return unless(status == http.StatusOK, "no server: %v", err)
	})
}

func (s *site) startWorker(env ...string) *process { return s.start("worker", env...) }

// process is one of Headgate's.
type process struct {
	*localstack.Process
	logFile string
}

func (s *site) start(subcommand string, env ...string) *process {
	s.tb.Helper()
	cmd := exec.CommandContext(context.Background(), s.program, subcommand)
	cmd.Env = append(append(os.Environ(), s.env...), env...)
	p := spawn(s.tb, cmd)
	s.tb.Cleanup(func() {
		for _, text := range s.secrets {
			if strings.Contains(p.log(), text) {
				s.tb.Errorf("the %s's log holds a secret", subcommand)
			}
		}
	})
	return p
}

// spawn fails the test, at its end, if the process has met a data race or a panic.
func spawn(tb testing.TB, cmd *exec.Cmd) *process {
	tb.Helper()
	name := cmd.Args[1]
	p := &process{logFile: filepath.Join(tb.TempDir(), "log")}
	p.Process = must(localstack.Spawn(name, cmd, p.logFile, syscall.SIGKILL))(tb)
	tb.Cleanup(func() {
		p.kill()
		if log := p.log(); strings.Contains(log, "DATA RACE") || strings.Contains(log, "panic") {
			tb.Errorf("the %s raced or panicked", name)
		}
		if tb.Failed() {
			tb.Logf("log of the %s:\n%s", name, p.log()[max(len(p.log())-20000, 0):])
		}
	})
	return p
}

func (p *process) kill() { p.Stop(syscall.SIGKILL) }
func (p *process) stop() { p.Stop(syscall.SIGTERM) }

func (p *process) ended() bool {
	select {
	case <-p.Done():
		return true
	default:
		return false
	}
}

func (p *process) log() string {
	text, _ := os.ReadFile(p.logFile)
	return string(text)
}

func (p *process) awaitLog(tb testing.TB, text string) {
	tb.Helper()
	eventually(tb, func() error { return unless(strings.Contains(p.log(), text), "the log lacks %q", text) })
}

func (p *process) requireUninterrupted(tb testing.TB) {
	tb.Helper()
	if strings.Contains(p.log(), "stream interrupted") {
		tb.Error("the stream had to start again")
	}
}

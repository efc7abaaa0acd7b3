package harness

import (
	"context"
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

// Site is one installation of Headgate. Its processes reach Kafka through a proxy.
type Site struct {
	TB            testing.TB
	ID            string
	URL           string
	Key           string
	EncryptionKey string
	Operator      *api.Client
	Kafka         *KafkaProxy
	Control       *Database
	ControlURL    string // as its owner
	Env           []string
	Program       string
	Server        *Process
	// Secrets must appear in no log.
	Secrets []string
}

// NewSite starts a server, and no worker. Its schedules run only when the test says. env overrides the site's settings.
func NewSite(tb testing.TB, env ...string) *Site {
	tb.Helper()
	s := PlanSite(tb, Binary(tb), env...)
	s.StartServer()
	return s
}

// NewReleaseSite is newSite without the race detector, for measuring.
func NewReleaseSite(tb testing.TB, env ...string) *Site {
	tb.Helper()
	s := PlanSite(tb, ReleaseBinary(tb), env...)
	s.StartServer()
	return s
}

// PlanSite starts nothing.
func PlanSite(tb testing.TB, program string, env ...string) *Site {
	tb.Helper()
	s := &Site{TB: tb, ID: "t" + secret.NewID()[:8], Key: secret.NewAPIKey(), Kafka: newKafkaProxy(tb), Program: program}
	s.ControlURL = Must(Stack(tb).Postgres.EnsureDatabase(tb.Context(), s.ID, secret.NewPassword()))(tb)
	s.Control = &Database{TB: tb, URL: Stack(tb).Postgres.SuperuserURL(s.ID)}
	address := FreeAddress()
	s.URL, s.Secrets = "http://"+address, []string{s.Key, Stack(tb).Kafka.Password, SourcePassword}
	s.Operator, s.EncryptionKey = api.New(s.URL, s.Key), secret.NewEncryptionKey()
	s.Env = append([]string{
		"HEADGATE_LISTEN=" + address, "HEADGATE_DATABASE_URL=" + s.ControlURL, "HEADGATE_OPERATOR_KEY=" + s.Key,
		"HEADGATE_ENCRYPTION_KEYS=" + s.EncryptionKey, "HEADGATE_ALLOW_NETWORKS=127.0.0.0/8",
		"HEADGATE_KAFKA_BROKERS=" + s.Kafka.Address, "HEADGATE_KAFKA_USER=" + localstack.KafkaAdmin, "HEADGATE_KAFKA_PASSWORD=" + Stack(tb).Kafka.Password,
		"HEADGATE_TEMPORAL_ADDRESS=" + Stack(tb).Temporal.Address(), "HEADGATE_TEMPORAL_TASK_QUEUE=" + s.ID, "HEADGATE_SCHEDULE_INTERVAL=87600h",
	}, env...)
	tb.Cleanup(func() {
		temporal := DialTemporal(tb)
		defer temporal.Close()
		for _, name := range []Schedule{CatchUpSchedule, SweepSchedule, MeterSchedule, DriftSchedule} {
			_ = temporal.ScheduleClient().GetHandle(context.Background(), s.ID+"/"+string(name)).Delete(context.Background())
		}
	})
	return s
}

func DialTemporal(tb testing.TB) client.Client {
	tb.Helper()
	return Must(client.Dial(client.Options{HostPort: Stack(tb).Temporal.Address(), Logger: slog.New(slog.DiscardHandler)}))(tb)
}

func (s *Site) StartServer(env ...string) {
	s.TB.Helper()
	s.Server = s.Start("server", env...)
	Eventually(s.TB, func() error {
		if s.Server.Ended() {
			s.TB.Fatal("the server has ended")
		}
		status, _, err := s.TryRequest(http.MethodGet, "/healthz", "", "")
		return Unless(status == http.StatusOK, "no server: %v", err)
	})
}

func (s *Site) StartWorker(env ...string) *Process { return s.Start("worker", env...) }

// Process is one of Headgate's.
type Process struct {
	*localstack.Process
	logFile string
}

func (s *Site) Start(subcommand string, env ...string) *Process {
	s.TB.Helper()
	cmd := exec.CommandContext(context.Background(), s.Program, subcommand)
	cmd.Env = append(append(os.Environ(), s.Env...), env...)
	p := Spawn(s.TB, cmd)
	s.TB.Cleanup(func() {
		for _, text := range s.Secrets {
			if strings.Contains(p.Log(), text) {
				s.TB.Errorf("the %s's log holds a secret", subcommand)
			}
		}
	})
	return p
}

// Spawn fails the test, at its end, if the process has met a data race or a panic.
func Spawn(tb testing.TB, cmd *exec.Cmd) *Process {
	tb.Helper()
	name := cmd.Args[1]
	p := &Process{logFile: filepath.Join(tb.TempDir(), "log")}
	p.Process = Must(localstack.Spawn(name, cmd, p.logFile, syscall.SIGKILL))(tb)
	tb.Cleanup(func() {
		p.Kill()
		if log := p.Log(); strings.Contains(log, "DATA RACE") || strings.Contains(log, "panic") {
			tb.Errorf("the %s raced or panicked", name)
		}
		if tb.Failed() {
			tb.Logf("log of the %s:\n%s", name, p.Log()[max(len(p.Log())-20000, 0):])
		}
	})
	return p
}

func (p *Process) Kill()      { p.Stop(syscall.SIGKILL) }
func (p *Process) Terminate() { p.Stop(syscall.SIGTERM) }

func (p *Process) Ended() bool {
	select {
	case <-p.Done():
		return true
	default:
		return false
	}
}

func (p *Process) Log() string {
	text, _ := os.ReadFile(p.logFile)
	return string(text)
}

func (p *Process) AwaitLog(tb testing.TB, text string) {
	tb.Helper()
	Eventually(tb, func() error { return Unless(strings.Contains(p.Log(), text), "the log lacks %q", text) })
}

func (p *Process) RequireUninterrupted(tb testing.TB) {
	tb.Helper()
	if strings.Contains(p.Log(), "stream interrupted") {
		tb.Error("the stream had to start again")
	}
}

func (s *Site) RequireServerRefuses(env []string, words ...string) {
	s.TB.Helper()
	server := s.Start("server", append(env, "HEADGATE_LISTEN=127.0.0.1:0")...)
	server.AwaitLog(s.TB, "headgate: ")
	<-server.Done()
	if !ContainsAll(server.Log(), words...) {
		s.TB.Errorf("the server said %s", server.Log())
	}
}

package harness

import (
	"context"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"go.temporal.io/sdk/client"

	api "github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
	"github.com/headgate-cdc/headgate/internal/localstack"
)

// Site is one installation of Headgate. Its processes reach Kafka through a proxy.
type Site struct {
	TB testing.TB
	// ID is unique among the sites that share the services. It names the task queue, and begins each tenant's name.
	ID string
	// URL is the server's, Key is the operator's API key, and Operator is a client with that key.
	URL           string
	Key           string
	Operator      *api.Client
	EncryptionKey string
	Kafka         *KafkaProxy
	// Control is the control database as its superuser, and ControlURL reaches it as its owner.
	Control    *Database
	ControlURL string
	// Program and Env are what the site's processes start with. A test may change them between two starts.
	Program string
	Env     []string
	// Server is the one that StartServer started last.
	Server *Process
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

// NewReleaseSite is NewSite without the race detector, for measuring.
func NewReleaseSite(tb testing.TB, env ...string) *Site {
	tb.Helper()
	s := PlanSite(tb, ReleaseBinary(tb), env...)
	s.StartServer()
	return s
}

// PlanSite prepares a site that will run program, and its control database. It starts no process.
func PlanSite(tb testing.TB, program string, env ...string) *Site {
	tb.Helper()
	stack := Stack(tb)
	address := FreeAddress()
	s := &Site{
		TB:            tb,
		ID:            "t" + secret.NewID()[:8],
		URL:           "http://" + address,
		Key:           secret.NewAPIKey(),
		EncryptionKey: secret.NewEncryptionKey(),
		Kafka:         newKafkaProxy(tb),
		Program:       program,
	}
	s.Operator = api.New(s.URL, s.Key)
	s.ControlURL = Must(stack.Postgres.EnsureDatabase(tb.Context(), s.ID, secret.NewPassword()))(tb)
	s.Control = &Database{TB: tb, URL: stack.Postgres.SuperuserURL(s.ID)}
	s.Secrets = []string{s.Key, stack.Kafka.Password, SourcePassword}
	s.Env = append([]string{
		"HEADGATE_LISTEN=" + address,
		"HEADGATE_DATABASE_URL=" + s.ControlURL,
		"HEADGATE_OPERATOR_KEY=" + s.Key,
		"HEADGATE_ENCRYPTION_KEYS=" + s.EncryptionKey,
		"HEADGATE_ALLOW_NETWORKS=127.0.0.0/8",
		"HEADGATE_KAFKA_BROKERS=" + s.Kafka.Address,
		"HEADGATE_KAFKA_USER=" + localstack.KafkaAdmin,
		"HEADGATE_KAFKA_PASSWORD=" + stack.Kafka.Password,
		"HEADGATE_TEMPORAL_ADDRESS=" + stack.Temporal.Address(),
		"HEADGATE_TEMPORAL_TASK_QUEUE=" + s.ID,
		"HEADGATE_SCHEDULE_INTERVAL=87600h",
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

// DialTemporal returns a client of the shared Temporal, which the caller closes.
func DialTemporal(tb testing.TB) client.Client {
	tb.Helper()
	return Must(client.Dial(client.Options{
		HostPort: Stack(tb).Temporal.Address(), Logger: slog.New(slog.DiscardHandler),
	}))(tb)
}

// StartServer returns once the server answers. env overrides the site's settings.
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

// StartWorker returns without waiting for the worker. env overrides the site's settings.
func (s *Site) StartWorker(env ...string) *Process { return s.Start("worker", env...) }

// Start runs a subcommand of headgate with the site's settings, and fails the test if its log shows a secret.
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

// RequireServerRefuses checks that a server ends at its start, with a message that holds all of words.
func (s *Site) RequireServerRefuses(env []string, words ...string) {
	s.TB.Helper()
	server := s.Start("server", append(env, "HEADGATE_LISTEN=127.0.0.1:0")...)
	server.AwaitLog(s.TB, "headgate: ")
	<-server.Done()
	if !ContainsAll(server.Log(), words...) {
		s.TB.Errorf("the server said %s", server.Log())
	}
}

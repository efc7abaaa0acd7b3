package chaos

import (
	"context"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/headgate-cdc/headgate/integration/harness"

	"golang.org/x/sync/errgroup"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/integration/link"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
	"github.com/headgate-cdc/headgate/internal/localstack"
)

// site is one installation, with all its services. Its processes reach Kafka and the control database through links.
type site struct {
	t      *testing.T
	dir    string
	random *rand.Rand
	env    []string
	key    string

	kafka       *cluster
	temporal    *localstack.Temporal
	control     *localstack.Postgres
	controlLink *link.Link
	servers     []*process
	workers     []*process
	started     []*process
	names       int
}

// process is a server or a worker.
type process struct {
	*localstack.Process
	log, api, profiles string
}

func newSite(t *testing.T, seed, brokers int) *site {
	s := &site{t: t, dir: t.TempDir(), random: rand.New(rand.NewPCG(uint64(seed), 0)), key: secret.NewAPIKey()}
	t.Cleanup(s.keepLogs)
	s.temporal, s.control = localstack.NewTemporal(s.dir, harness.Programs(t), localstack.FreePort()),
		s.newPostgres(harness.Programs(t).PostgresBin, "control")
	t.Cleanup(s.temporal.Kill)
	var starting errgroup.Group
	starting.Go(func() error { return s.temporal.Start(t.Context()) })
	starting.Go(func() error { return s.control.Start(t.Context()) })
	s.kafka = newCluster(t, s.dir, brokers)
	harness.Check(t, starting.Wait())

	harness.Must(s.control.EnsureDatabase(t.Context(), "headgate", password))(t)
	s.controlLink = s.openLink(s.control.Port, link.Postgres())
	s.env = append(os.Environ(),
		"HEADGATE_DATABASE_URL="+databaseURL("headgate", s.controlLink), "HEADGATE_OPERATOR_KEY="+
			s.key, "HEADGATE_ENCRYPTION_KEYS="+secret.NewEncryptionKey(),
		"HEADGATE_KAFKA_BROKERS="+addresses(s.kafka.links...), "HEADGATE_KAFKA_USER="+
			localstack.KafkaAdmin, "HEADGATE_KAFKA_PASSWORD="+s.kafka.nodes[0].Password,
		"HEADGATE_TEMPORAL_ADDRESS="+s.temporal.Address(), "HEADGATE_SCHEDULE_INTERVAL=10s",
		"HEADGATE_ALLOW_NETWORKS=127.0.0.0/8")
	if seed%2 == 0 {
		s.env = append(s.env, "HEADGATE_BUFFER_MEMORY=16MiB")
	}
	s.startServers()
	s.awaitAPI()
	for range 3 {
		s.addWorker()
	}
	return s
}

const password = "chaos"

func (s *site) newName(stem string) string {
	s.names++
	return fmt.Sprint(stem, s.names)
}

func (s *site) newPostgres(bin, stem string) *localstack.Postgres {
	return s.own(&localstack.Postgres{
		Bin: bin, Dir: s.folder(stem), Port: localstack.FreePort(), Password: password,
		Settings: []string{"fsync=off", "autovacuum=off", "wal_retrieve_retry_interval=200"},
	})
}

func (s *site) folder(stem string) string { return filepath.Join(s.dir, s.newName(stem)) }

func (s *site) own(server *localstack.Postgres) *localstack.Postgres {
	s.t.Cleanup(server.Crash)
	return server
}

// discard frees the disk, but keeps the log.
func (s *site) discard(server *localstack.Postgres) {
	server.Crash()
	harness.Check(s.t, os.RemoveAll(server.DataDir()))
}

func (s *site) openLink(port int, protocol link.Protocol) *link.Link {
	l := harness.Must(link.Open(harness.FreeAddress(), fmt.Sprint("127.0.0.1:", port), protocol))(s.t)
	s.t.Cleanup(l.Close)
	return l
}

func addresses(links ...*link.Link) string {
	var list []string
	for _, l := range links {
		list = append(list, l.Address())
	}
	return strings.Join(list, ",")
}

func databaseURL(name string, links ...*link.Link) string {
	return fmt.Sprintf("postgres://%s:%s@%s/%[1]s?sslmode=disable", name, password, addresses(links...))
}

func (s *site) start(subcommand string) *process {
	p := &process{log: s.folder(subcommand) + ".log", api: harness.FreeAddress(), profiles: harness.FreeAddress()}
	cmd := exec.CommandContext(context.Background(), harness.ReleaseBinary(s.t), subcommand, "--profile-listen",
		p.profiles)
	cmd.Env = append(slices.Clip(s.env), "HEADGATE_LISTEN="+p.api)
	p.Process = harness.Must(localstack.Spawn(subcommand, cmd, p.log, syscall.SIGKILL))(s.t)
	s.started = append(s.started, p)
	s.t.Cleanup(func() {
		p.Stop(syscall.SIGKILL)
		if strings.Contains(p.logged(), "panic") {
			s.t.Errorf("%s has a panic", filepath.Base(p.log))
		}
	})
	return p
}

func (p *process) logged() string {
	text, _ := os.ReadFile(p.log)
	return string(text)
}

func (s *site) startServers() { s.servers = []*process{s.start("server"), s.start("server")} }

func (s *site) killServers() {
	for _, server := range s.servers {
		server.Stop(syscall.SIGKILL)
	}
}

// awaitAPI waits for every server.
func (s *site) awaitAPI() {
	for _, server := range s.servers {
		eventually(s.t, func(ctx context.Context) error {
			_, err := client.New("http://"+server.api, s.key).Plan(ctx, "default")
			return err
		})
	}
}

// api returns a client of either server.
func (s *site) api() *client.Client {
	return client.New("http://"+s.servers[rand.IntN(len(s.servers))].api, s.key)
}

// addWorker returns once the worker has joined.
func (s *site) addWorker() {
	before := harness.Query[string](s.controlDatabase(), `SELECT now()::text`)
	s.workers = append(s.workers, s.start("worker"))
	awaitTrue(s.t, s.controlDatabase(), `SELECT count(*) > 0 FROM workers WHERE started_at > $1::text::timestamptz`,
		before)
}

func (s *site) endWorker(worker *process, signal syscall.Signal) {
	worker.Stop(signal)
	s.workers = slices.DeleteFunc(s.workers, func(p *process) bool { return p == worker })
}

// workerOf returns the one that runs a tenant's connector, or if none does, any.
func (s *site) workerOf(tenant string) *process {
	id := harness.Query[string](s.controlDatabase(),
		`SELECT coalesce(min(worker_id), '') FROM connector_details c JOIN tenants t ON t.id = tenant_id
			WHERE t.name = $1`, tenant)
	some := s.workers[s.random.IntN(len(s.workers))]
	i := slices.IndexFunc(s.workers, func(p *process) bool { return strings.Contains(p.logged(), `"worker":"`+id+`"`) })
	if i >= 0 {
		return s.workers[i]
	}
	return some
}

func (s *site) controlDatabase() *harness.Database {
	return &harness.Database{TB: s.t, URL: s.control.SuperuserURL("headgate")}
}

func (s *site) keepLogs() {
	if !s.t.Failed() {
		return
	}
	for _, p := range s.started {
		lines := strings.Split(p.logged(), "\n")
		s.t.Logf("the end of %s:\n%s", filepath.Base(p.log), strings.Join(lines[max(len(lines)-6, 0):], "\n"))
	}
	if *logFolder == "" {
		return
	}
	kept := filepath.Join(*logFolder, filepath.Base(s.t.Name()))
	harness.Check(s.t, os.MkdirAll(kept, 0o750))
	inner, _ := fs.Glob(os.DirFS(s.dir), "*/log")
	outer, _ := fs.Glob(os.DirFS(s.dir), "*.log")
	for _, name := range slices.Concat(inner, outer) {
		harness.Check(s.t, os.WriteFile(filepath.Join(kept, strings.ReplaceAll(name, "/", ".")),
			harness.Must(os.ReadFile(filepath.Join(s.dir, name)))(s.t), 0o600))
	}
}

// awaitTrue is harness.Database.Await with the patience that a fault needs.
func awaitTrue(t *testing.T, db *harness.Database, sql string, args ...any) {
	t.Helper()
	conn := db.Session()
	defer conn.Close(t.Context())
	eventually(t, func(ctx context.Context) error {
		var ok *bool
		err := conn.QueryRow(ctx, sql, args...).Scan(&ok)
		return harness.Unless(ok != nil && *ok, "not true: %s %v (%v)", sql, args, err)
	})
}

package harness

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
	"github.com/headgate-cdc/headgate/internal/localstack"
	"github.com/headgate-cdc/headgate/tenants"
)

// Standalone is a connector for `headgate run`, which reads its topics as Kafka's administrator.
type Standalone struct {
	*Connector
	// Source is nil unless the source is PostgreSQL.
	Source *Source
	tables tableChecker
	// url is the source's, which a spec may give as a variable.
	url   string
	Spec  connectors.Spec
	kafka *KafkaProxy
	// Program is the headgate program that runs it.
	Program string
	// Args says where its records go.
	Args  []string
	cache string
}

// tableChecker is a source of any kind.
type tableChecker interface {
	RequireTable(table string, rows []Row)
}

// NewStandalone captures every table in public, to Kafka. Nothing has run yet.
func NewStandalone(tb testing.TB, source *Source, edit ...func(*connectors.Spec)) *Standalone {
	tb.Helper()
	s := newStandalone(tb, source, SpecFor(source.URL, "public.*"), edit)
	s.Source = source
	return s
}

func newStandalone(
	tb testing.TB, source tableChecker, spec connectors.Spec, edit []func(*connectors.Spec),
) *Standalone {
	tb.Helper()
	s := &Standalone{
		Program: Binary(tb), tables: source, url: spec.Source.URL, Spec: spec, kafka: newKafkaProxy(tb),
		cache: tb.TempDir(),
	}
	s.Spec.Name, s.Args = "r"+secret.NewID()[:8], []string{"--kafka", s.kafka.Address}
	admin := &Tenant{
		TB: tb, Tenant: tenants.Tenant{
			Kafka: tenants.KafkaAccess{Username: localstack.KafkaAdmin, Password: Stack(tb).Kafka.Password},
		},
	}
	s.Connector = &Connector{TB: tb, Tenant: admin, Name: s.Spec.Name, Prefix: s.Spec.Name, Schema: schemaOf(s.url)}
	s.Spec = edited(s.Spec, edit)
	return s
}

// Command returns the command of a run under the present Spec and Args.
func (s *Standalone) Command(ctx context.Context, args ...string) *exec.Cmd {
	s.TB.Helper()
	file := filepath.Join(s.cache, "spec.json")
	Check(s.TB, os.WriteFile(file, Must(json.Marshal(s.Spec))(s.TB), 0o600))
	cmd := exec.CommandContext(ctx, s.Program, slices.Concat([]string{"run", "-f", file}, s.Args, args)...)
	cmd.Env = append(os.Environ(), "XDG_CACHE_HOME="+s.cache, "GORACE=atexit_sleep_ms=0", "SOURCE_URL="+s.url,
		"HEADGATE_KAFKA_USER="+localstack.KafkaAdmin, "HEADGATE_KAFKA_PASSWORD="+Stack(s.TB).Kafka.Password)
	return cmd
}

// Start starts a run, and does not wait for it.
func (s *Standalone) Start(args ...string) *Process {
	s.TB.Helper()
	return Spawn(s.TB, s.Command(context.Background(), args...))
}

// Stream starts a run, and returns once it has finished any snapshot.
func (s *Standalone) Stream() *Process {
	s.TB.Helper()
	p := s.Start()
	p.AwaitLog(s.TB, "now=streaming")
	if s.Source != nil {
		s.Slot = Query[string](s.Source.Admin, `SELECT slot_name FROM pg_replication_slots WHERE NOT temporary`)
	}
	return p
}

// Try runs to the end, and returns both outputs.
func (s *Standalone) Try(args ...string) (stdout, stderr string, err error) {
	s.TB.Helper()
	ctx, cancel := context.WithTimeout(s.TB.Context(), WaitLimit)
	defer cancel()
	var out, log strings.Builder
	cmd := s.Command(ctx, args...)
	cmd.Stdout, cmd.Stderr = &out, &log
	err = cmd.Run()
	text := log.String()
	if ctx.Err() != nil || strings.Contains(text, "DATA RACE") || strings.Contains(text, "panic") ||
		strings.Contains(text, SourcePassword) {
		s.TB.Fatalf("the run hung, raced, panicked or showed a password:\n%.20000s", text)
	}
	return out.String(), log.String(), err
}

// CatchUp requires a run to end well once it has sent all there is.
func (s *Standalone) CatchUp(args ...string) (stdout, stderr string) {
	s.TB.Helper()
	stdout, stderr, err := s.Try(append(args, "--until-caught-up")...)
	if err != nil {
		s.TB.Fatalf("%v: %.10000s\n%.10000s", err, stdout, stderr)
	}
	return stdout, stderr
}

// RequireFailure requires a run that is to catch up to fail, with a last message that holds all of words.
func (s *Standalone) RequireFailure(args []string, words ...string) (stdout string) {
	s.TB.Helper()
	stdout, stderr, err := s.Try(append(args, "--until-caught-up")...)
	if _, last, _ := strings.Cut("\n"+stderr, "\nheadgate: "); err == nil || !ContainsAll(last, words...) {
		s.TB.Fatalf("got %v, want a failure with %q:\n%.10000s", err, words, stderr)
	}
	return stdout
}

// RequireEqual checks tables of integers and text against their topics, both by folding those and by --verify.
func (s *Standalone) RequireEqual(tables ...string) {
	s.TB.Helper()
	s.CatchUp("--verify")
	for _, table := range tables {
		s.tables.RequireTable(table, Fold(s.TB, s.Records(table), false))
	}
}

// Printed parses the records in a run's standard output.
func Printed(tb testing.TB, stdout string) (records []Record) {
	tb.Helper()
	for text := range strings.Lines(stdout) {
		var line struct {
			Topic      string
			Key, Value json.RawMessage
			Headers    map[string]string
		}
		Check(tb, json.Unmarshal([]byte(text), &line))
		r := Record{
			Key: strings.TrimPrefix(string(line.Key), "null"), Value: string(line.Value), Headers: line.Headers, Op: "-",
		}
		Check(tb, json.Unmarshal(line.Value, &r))
		if r.Headers["headgate.id"] == "" || line.Topic == "" {
			tb.Fatalf("the line lacks its id or its topic: %s", text)
		}
		records = append(records, r)
	}
	return records
}

package integration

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

// solo is a connector for `headgate run`, which reads its topics as Kafka's administrator.
type solo struct {
	*connector
	source *sourceServer
	spec   connectors.Spec
	kafka  *kafkaProxy
	// args says where its records go.
	args  []string
	cache string
}

// newSolo captures every table in public, to Kafka. Nothing has run yet.
func newSolo(tb testing.TB, source *sourceServer, edit ...func(*connectors.Spec)) *solo {
	tb.Helper()
	s := &solo{source: source, spec: specFor(source.url, "public.*"), kafka: newKafkaProxy(tb), cache: tb.TempDir()}
	s.spec.Name, s.args = "r"+secret.NewID()[:8], []string{"--kafka", s.kafka.address}
	admin := &tenant{tb: tb, Tenant: tenants.Tenant{Kafka: tenants.KafkaAccess{Username: localstack.KafkaAdmin, Password: stack.Kafka.Password}}}
	s.connector = &connector{tb: tb, tenant: admin, name: s.spec.Name, prefix: s.spec.Name}
	for _, f := range edit {
		f(&s.spec)
	}
	return s
}

func (s *solo) command(ctx context.Context, args ...string) *exec.Cmd {
	s.tb.Helper()
	file := filepath.Join(s.cache, "spec.json")
	check(s.tb, os.WriteFile(file, must(json.Marshal(s.spec))(s.tb), 0o600))
	cmd := exec.CommandContext(ctx, must(binary())(s.tb), slices.Concat([]string{"run", "-f", file}, s.args, args)...)
	cmd.Env = append(os.Environ(), "XDG_CACHE_HOME="+s.cache, "GORACE=atexit_sleep_ms=0", "SOURCE_URL="+s.source.url,
		"HEADGATE_KAFKA_USER="+localstack.KafkaAdmin, "HEADGATE_KAFKA_PASSWORD="+stack.Kafka.Password)
	return cmd
}

func (s *solo) start(args ...string) *process {
	s.tb.Helper()
	return spawn(s.tb, s.command(context.Background(), args...))
}

// stream returns once the run has caught up with any copy.
func (s *solo) stream() *process {
	s.tb.Helper()
	p := s.start()
	p.awaitLog(s.tb, "now=streaming")
	s.slot = query[string](s.source.admin, `SELECT slot_name FROM pg_replication_slots WHERE NOT temporary`)
	return p
}

// try runs to the end, and returns both outputs.
func (s *solo) try(args ...string) (stdout, stderr string, err error) {
	s.tb.Helper()
	ctx, cancel := context.WithTimeout(s.tb.Context(), patience)
	defer cancel()
	var out, log strings.Builder
	cmd := s.command(ctx, args...)
	cmd.Stdout, cmd.Stderr = &out, &log
	err = cmd.Run()
	if text := log.String(); ctx.Err() != nil || strings.Contains(text, "DATA RACE") || strings.Contains(text, "panic") || strings.Contains(text, sourcePassword) {
		s.tb.Fatalf("the run hung, raced, panicked or showed a password:\n%.20000s", text)
	}
	return out.String(), log.String(), err
}

// catchUp requires a run to end well once it has sent all there is.
func (s *solo) catchUp(args ...string) (stdout, stderr string) {
	s.tb.Helper()
	stdout, stderr, err := s.try(append(args, "--until-caught-up")...)
	if err != nil {
		s.tb.Fatalf("%v: %.10000s\n%.10000s", err, stdout, stderr)
	}
	return stdout, stderr
}

// requireFailure requires a run that is to catch up to fail, with a last message that holds all of words.
func (s *solo) requireFailure(args []string, words ...string) (stdout string) {
	s.tb.Helper()
	stdout, stderr, err := s.try(append(args, "--until-caught-up")...)
	if _, last, _ := strings.Cut("\n"+stderr, "\nheadgate: "); err == nil || !containsAll(last, words...) {
		s.tb.Fatalf("got %v, want a failure with %q:\n%.10000s", err, words, stderr)
	}
	return stdout
}

// requireEqual checks tables of integers and text against their topics, both by folding those and by --verify.
func (s *solo) requireEqual(tables ...string) {
	s.tb.Helper()
	s.catchUp("--verify")
	for _, table := range tables {
		s.source.requireTable(table, fold(s.tb, s.records(table), false))
	}
}

// printed reads a run's standard output.
func printed(tb testing.TB, stdout string) (records []record) {
	tb.Helper()
	for text := range strings.Lines(stdout) {
		var line struct {
			Topic      string
			Key, Value json.RawMessage
			Headers    map[string]string
		}
		check(tb, json.Unmarshal([]byte(text), &line))
		r := record{Key: strings.TrimPrefix(string(line.Key), "null"), Value: string(line.Value), Headers: line.Headers, Op: "-"}
		if check(tb, json.Unmarshal(line.Value, &r)); r.Headers["headgate.id"] == "" || line.Topic == "" {
			tb.Fatalf("the line lacks its id or its topic: %s", text)
		}
		records = append(records, r)
	}
	return records
}

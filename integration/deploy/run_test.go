package deploy

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/integration/harness"
)

func TestRunPrintsAndGoesOnFromItsStateFolder(t *testing.T) {
	t.Parallel()
	s := harness.NewStandalone(t,
		harness.NewSource(t, harness.SimpleTable+
			`; INSERT INTO t VALUES (1); CREATE TABLE d (id int PRIMARY KEY);
				INSERT INTO d VALUES (7)`), harness.WithTableNames("t"), harness.WithPartitions(3))
	s.Args, s.Spec.Source.URL = []string{"--state-dir", filepath.Join(t.TempDir(), "new", "state")}, "${SOURCE_URL}"
	requirePrinted := func(summary string, args ...string) {
		t.Helper()
		stdout, _ := s.CatchUp(args...)
		harness.RequireChanges(t, harness.Printed(t, stdout), summary)
	}
	requirePrinted("r1")
	requirePrinted("")
	s.Source.Exec(`INSERT INTO t VALUES (2)`, `DELETE FROM t WHERE id = 1`, `TRUNCATE t; INSERT INTO t VALUES (3)`)
	requirePrinted("c2 d1 -1 t c3")
	harness.WithTableNames("t", "d")(&s.Spec)
	requirePrinted("r7")

	s.Source.Admin.Await(`SELECT NOT bool_or(active) FROM pg_replication_slots`)
	s.Source.Exec(`SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots`)
	s.RequireFailure(nil, "does not have the connector's slot", "--recopy")
	requirePrinted("t r7 t r3", "--recopy")

	s.CatchUp("--remove")
	s.Source.AwaitNoLeftovers()
	s.RequireFailure([]string{"--remove"}, "there is no state")
}

func TestRunWithoutStateLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	s := harness.NewStandalone(t,
		harness.NewSource(t, harness.SimpleTable+`; INSERT INTO t SELECT generate_series(1, 2000)`))
	s.Args = nil
	s.Stream().Terminate()
	s.Source.AwaitNoLeftovers()

	s.Stream().Kill()
	if stdout, _ := s.CatchUp(); harness.Count(harness.Printed(t, stdout), "r") != 2000 {
		t.Errorf("the run after a killed one has printed %.300s", stdout)
	}
	s.Source.AwaitNoLeftovers()

	cmd := s.Command(t.Context())
	reader := harness.Must(cmd.StdoutPipe())(t)
	harness.Check(t, cmd.Start())
	harness.Must(reader.Read(make([]byte, 1)))(t)
	harness.Check(t, errors.Join(reader.Close(), cmd.Wait()))
	s.Source.AwaitNoLeftovers()
}

func TestRunWhoseReaderStallsDoesNotHoldUpTheSourcesShutdown(t *testing.T) {
	t.Parallel()
	s := harness.NewStandalone(t, harness.NewSource(t, harness.SimpleTable))
	s.Args = []string{"--state-dir", t.TempDir()}
	s.CatchUp()
	cmd := s.Command(t.Context())
	reader := harness.Must(cmd.StdoutPipe())(t)
	harness.Check(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	s.Source.Exec(`INSERT INTO t SELECT generate_series(1, 2000)`)
	first := make([]byte, 1)
	harness.Must(reader.Read(first))(t)
	s.Source.RequireCleanShutdown()

	s.Source.Start()
	s.Source.Exec(`INSERT INTO t VALUES (2001)`)
	lines := bufio.NewScanner(io.MultiReader(bytes.NewReader(first), reader))
	// What was printed after the last checkpoint may be printed again.
	seen := map[string]bool{}
	for len(seen) < 2001 {
		lines.Scan()
		records := harness.Printed(t, lines.Text())
		if !seen[harness.Summarize(records)] {
			harness.RequireChanges(t, records, fmt.Sprint("c", len(seen)+1))
		}
		seen[harness.Summarize(records)] = true
	}
}

func TestRunToKafkaIsExactThroughKillsAndRemovesOnlyItsOwn(t *testing.T) {
	t.Parallel()
	s := harness.NewStandalone(t, harness.NewSource(t, harness.AuditedSchema+`; CREATE TABLE d (id int PRIMARY KEY)`),
		harness.WithPartitions(2))
	admin := harness.KafkaAdmin(t)
	harness.Must(admin.CreateTopic(t.Context(), 2, 1, nil, s.Topic("d")))(t)
	first := s.Stream()
	load := s.Source.StartWorkload(100)
	load.AwaitMore(50)
	second := s.Stream()
	first.AwaitLog(t, "has taken over")
	load.AwaitMore(50)
	second.Kill()
	load.AwaitMore(50)
	load.Stop()
	s.CatchUp()
	s.Source.RequireExact(s.Records("t"))

	s.CatchUp("--remove-topics")
	s.Source.AwaitNoLeftovers()
	harness.Eventually(t, func() error {
		left := slices.DeleteFunc(harness.Must(harness.KafkaAdmin(t).ListTopics(t.Context()))(t).Names(),
			func(topic string) bool { return !strings.Contains(topic, s.Name) })
		return harness.Unless(slices.Equal(left, []string{s.Topic("d")}), "Kafka has %q", left)
	})
}

func TestRunReachesKafkaOverTLS(t *testing.T) {
	t.Parallel()
	ca := filepath.Join(harness.CertificateFolder(t), "ca.crt")
	proxy := harness.NewSecureKafka(t, tls.NoClientCert)
	s := harness.NewStandalone(t, harness.NewSource(t, harness.SimpleTable+`; INSERT INTO t VALUES (1)`))
	s.Args = []string{"--kafka", proxy.Address}
	s.RequireFailure([]string{"--kafka-tls"}, "certificate")
	s.RequireFailure([]string{"--kafka-ca", ca, "--kafka-password", "wrong"}, "SASL", "--kafka-user")
	s.RequireFailure([]string{"--kafka-ca", ca, "--kafka-mechanism", "plain"}, "MECHANISM", "--kafka-mechanism")
	s.Source.AwaitNoLeftovers()
	s.CatchUp("--kafka-ca", ca)
	harness.RequireChanges(t, s.Records("t"), "r1")
}

func TestRunRefusesWhatCannotWorkAndMakesNothing(t *testing.T) {
	t.Parallel()
	s := harness.NewStandalone(t, harness.NewSource(t, harness.SimpleTable+`; CREATE TABLE keyless (v text)`),
		harness.WithTableNames("t", "keyless"))
	s.RequireFailure(nil, "replica_identity", `Fix: ALTER TABLE "public"."keyless" REPLICA IDENTITY FULL;`)
	s.RequireFailure([]string{"--max-record-bytes", "lots"}, "--max-record-bytes", "give a size from 4 KiB to 16 MiB")
	s.RequireFailure([]string{"--kafka-ca", os.DevNull}, "--kafka-ca takes")
	s.Args = nil
	s.RequireFailure([]string{"--verify"}, "add --kafka")
	s.Source.AwaitNoLeftovers()
	if slices.ContainsFunc(harness.Must(harness.KafkaAdmin(t).ListTopics(t.Context()))(t).Names(),
		func(topic string) bool { return strings.Contains(topic, s.Name) }) {
		t.Error("a topic was made")
	}
}

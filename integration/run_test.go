package integration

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
)

func (s *sourceServer) awaitNoLeftovers() {
	s.tb.Helper()
	eventually(s.tb, func() error { return unless(len(s.leftovers()) == 0, "the source still has %q", s.leftovers()) })
}

func TestRunPrintsAndGoesOnFromItsStateFolder(t *testing.T) {
	t.Parallel()
	s := newSolo(t, newSource(t, simpleTable+`; INSERT INTO t VALUES (1); CREATE TABLE d (id int PRIMARY KEY); INSERT INTO d VALUES (7)`), named("t"), partitions(3))
	s.args, s.spec.Source.URL = []string{"--state-dir", filepath.Join(t.TempDir(), "new", "state")}, "${SOURCE_URL}"
	requirePrinted := func(story string, args ...string) {
		t.Helper()
		stdout, _ := s.catchUp(args...)
		requireStory(t, printed(t, stdout), story)
	}
	requirePrinted("r1")
	requirePrinted("")
	s.source.exec(`INSERT INTO t VALUES (2)`, `DELETE FROM t WHERE id = 1`, `TRUNCATE t; INSERT INTO t VALUES (3)`)
	requirePrinted("c2 d1 -1 t c3")
	named("t", "d")(&s.spec)
	requirePrinted("r7")

	s.source.admin.await(`SELECT NOT bool_or(active) FROM pg_replication_slots`)
	s.source.exec(`SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots`)
	s.requireFailure(nil, "does not have the connector's slot", "--recopy")
	requirePrinted("t r7 t r3", "--recopy")

	s.catchUp("--remove")
	s.source.awaitNoLeftovers()
	s.requireFailure([]string{"--remove"}, "there is no state")
}

func TestRunWithoutStateLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	s := newSolo(t, newSource(t, simpleTable+`; INSERT INTO t SELECT generate_series(1, 2000)`))
	s.args = nil
	s.stream().stop()
	s.source.awaitNoLeftovers()

	s.stream().kill()
	if stdout, _ := s.catchUp(); count(printed(t, stdout), "r") != 2000 {
		t.Errorf("the run after a killed one has printed %.300s", stdout)
	}
	s.source.awaitNoLeftovers()

	cmd := s.command(t.Context())
	reader := must(cmd.StdoutPipe())(t)
	check(t, cmd.Start())
	must(reader.Read(make([]byte, 1)))(t)
	check(t, errors.Join(reader.Close(), cmd.Wait()))
	s.source.awaitNoLeftovers()
}

func TestRunWhoseReaderStallsDoesNotHoldUpTheSourcesShutdown(t *testing.T) {
	t.Parallel()
	s := newSolo(t, newSource(t, simpleTable))
	s.args = []string{"--state-dir", t.TempDir()}
	s.catchUp()
	cmd := s.command(t.Context())
	reader := must(cmd.StdoutPipe())(t)
	check(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	s.source.exec(`INSERT INTO t SELECT generate_series(1, 2000)`)
	first := make([]byte, 1)
	must(reader.Read(first))(t)
	s.source.requireCleanShutdown()

	s.source.start()
	s.source.exec(`INSERT INTO t VALUES (2001)`)
	lines := bufio.NewScanner(io.MultiReader(bytes.NewReader(first), reader))
	// What was printed after the last checkpoint may be printed again.
	seen := map[string]bool{}
	for len(seen) < 2001 {
		lines.Scan()
		records := printed(t, lines.Text())
		if !seen[storyOf(records)] {
			requireStory(t, records, fmt.Sprint("c", len(seen)+1))
		}
		seen[storyOf(records)] = true
	}
}

func TestRunToKafkaIsExactThroughKillsAndRemovesOnlyItsOwn(t *testing.T) {
	t.Parallel()
	s := newSolo(t, newSource(t, ledgerSchema+`; CREATE TABLE d (id int PRIMARY KEY)`), partitions(2))
	admin := kafkaAdmin(t)
	must(admin.CreateTopic(t.Context(), 2, 1, nil, s.topic("d")))(t)
	first := s.stream()
	load := s.source.startWorkload(100)
	load.awaitMore(50)
	second := s.stream()
	first.awaitLog(t, "has taken over")
	load.awaitMore(50)
	second.kill()
	load.awaitMore(50)
	load.stop()
	s.catchUp()
	s.source.requireExact(s.records("t"))

	s.catchUp("--remove-topics")
	s.source.awaitNoLeftovers()
	eventually(t, func() error {
		left := slices.DeleteFunc(must(kafkaAdmin(t).ListTopics(t.Context()))(t).Names(), func(topic string) bool { return !strings.Contains(topic, s.name) })
		return unless(slices.Equal(left, []string{s.topic("d")}), "Kafka has %q", left)
	})
}

func TestRunReachesKafkaOverTLS(t *testing.T) {
	t.Parallel()
	ca, proxy := filepath.Join(certificateFolder(t), "ca.crt"), newSecureKafka(t, tls.NoClientCert)
	s := newSolo(t, newSource(t, simpleTable+`; INSERT INTO t VALUES (1)`))
	s.args = []string{"--kafka", proxy.address}
	s.requireFailure([]string{"--kafka-tls"}, "certificate")
	s.requireFailure([]string{"--kafka-ca", ca, "--kafka-password", "wrong"}, "SASL", "--kafka-user")
	s.requireFailure([]string{"--kafka-ca", ca, "--kafka-mechanism", "plain"}, "MECHANISM", "--kafka-mechanism")
	s.source.awaitNoLeftovers()
	s.catchUp("--kafka-ca", ca)
	requireStory(t, s.records("t"), "r1")
}

func TestRunRefusesWhatCannotWorkAndMakesNothing(t *testing.T) {
	t.Parallel()
	s := newSolo(t, newSource(t, simpleTable+`; CREATE TABLE keyless (v text)`), named("t", "keyless"))
	s.requireFailure(nil, "replica_identity", `Fix: ALTER TABLE "public"."keyless" REPLICA IDENTITY FULL;`)
	s.requireFailure([]string{"--max-record-bytes", "lots"}, "--max-record-bytes", "give a size from 4 KiB to 16 MiB")
	s.requireFailure([]string{"--kafka-ca", os.DevNull}, "--kafka-ca takes")
	s.args = nil
	s.requireFailure([]string{"--verify"}, "add --kafka")
	s.source.awaitNoLeftovers()
	if slices.ContainsFunc(must(kafkaAdmin(t).ListTopics(t.Context()))(t).Names(), func(topic string) bool { return strings.Contains(topic, s.name) }) {
		t.Error("a topic was made")
	}
}

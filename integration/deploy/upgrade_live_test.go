package deploy

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/tenants"
)

// The tests in this file run release 0.1.0 against a live source, and replace it by the present program.
//
// The source has two tables. The table t is written to all through the upgrade, and a trigger records each change.
// The table users is what is being sent when the upgrade comes. Its rows never change, so each must arrive once,
// and ten emails recur in it, so each must have one hash whichever release sent it.

// firstRelease is the commit of release 0.1.0.
const firstRelease = "cac2a72cd1f6a45aed193fc3debec7a9049e4f56"

const (
	upgradeSchema = harness.AuditedSchema + `; CREATE TABLE users (id int PRIMARY KEY, email text, noise text);`
	emailCount    = 10
	fewUsers      = 100
	// manyUsers take several minutes at slowRate, and several commits on standard output.
	manyUsers = 12_000
	slowRate  = 16 * tenants.KiB
)

// insertUsers returns a statement that adds the users from first to last. Their noise does not compress.
func insertUsers(first, last int) string {
	return fmt.Sprintf(`INSERT INTO users SELECT id, 'user' || id %% %d || '@example.com',
		encode(sha512(int4send(id)) || sha512(int4send(-id)) || sha512(int8send(id)), 'hex')
		FROM generate_series(%d, %d) id; ANALYZE users`, emailCount, first, last)
}

func hashingEmails(spec *connectors.Spec) {
	hashed := connectors.Choice{Mask: map[string]connectors.Mask{"email": "hash"}}
	spec.Tables = []connectors.TableEntry{{Name: "t"}, {Name: "users", Choice: hashed}}
}

// requireUsers checks that records are the users 1 to count, once each and in order, and that an email has one hash.
func requireUsers(t *testing.T, records []harness.Record, count int) {
	t.Helper()
	for i, r := range records {
		if r.Key != fmt.Sprintf(`{"id":%d}`, i+1) {
			t.Fatalf("the record %s%s stands where user %d should", r.Op, r.Key, i+1)
		}
		hash := string(r.After["email"])
		firstHash := string(records[i%emailCount].After["email"])
		if hash != firstHash || len(hash) != len(`""`)+64 {
			t.Fatalf("the email of user %d is %s, and was first sent as %s", i+1, hash, firstHash)
		}
	}
	if len(records) != count {
		t.Fatalf("%d users were sent, want %d", len(records), count)
	}
}

// upgradeMoment is a moment in a connector's life at which it is upgraded.
type upgradeMoment struct {
	name string
	// users is the number of users in the source. With manyUsers, the upgrade comes after some of them have been sent.
	users int
	// snapshot is what the first user's record says in source.snapshot.
	snapshot string
}

var (
	midStream      = upgradeMoment{name: "stream", users: fewUsers, snapshot: "true"}
	whilePaused    = upgradeMoment{name: "paused", users: fewUsers, snapshot: "true"}
	midTransaction = upgradeMoment{name: "large transaction", users: manyUsers, snapshot: "false"}
	midConsistent  = upgradeMoment{name: "consistent snapshot", users: manyUsers, snapshot: "true"}
	midIncremental = upgradeMoment{name: "incremental snapshot", users: manyUsers, snapshot: "incremental"}
)

func (m upgradeMoment) newSource(t *testing.T) *harness.Source {
	t.Helper()
	if m == midTransaction {
		return harness.NewSource(t, upgradeSchema)
	}
	return harness.NewSource(t, upgradeSchema+insertUsers(1, m.users))
}

func (m upgradeMoment) editSpec(spec *connectors.Spec) {
	hashingEmails(spec)
	if m == midIncremental {
		spec.Snapshot.Mode = connectors.SnapshotNever
	}
}

// requireReached checks that the first release did stop at this moment, by the users that it has sent.
func (m upgradeMoment) requireReached(t *testing.T, sent []harness.Record) {
	t.Helper()
	stoppedMidway := len(sent) < m.users
	if len(sent) == 0 || stoppedMidway != (m.users == manyUsers) {
		t.Fatalf("the first release has sent %d of %d users", len(sent), m.users)
	}
	if sent[0].Source.Snapshot != m.snapshot {
		t.Fatalf("the first user has source.snapshot %q, want %q", sent[0].Source.Snapshot, m.snapshot)
	}
}

func TestUpgradeOfAnInstallationLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	for _, moment := range []upgradeMoment{midStream, whilePaused, midTransaction, midConsistent, midIncremental} {
		t.Run(moment.name, func(t *testing.T) {
			t.Parallel()
			p := startFirstRelease(t, moment)
			load := p.Source.StartWorkload(200)
			load.AwaitMore(50)
			if moment.users == fewUsers {
				awaitRecords(p.Connector, "t")
			}
			if moment == whilePaused {
				p.Pause()
			}

			// These are the steps of docs/upgrading.md: the first release's worker runs on while the server migrates.
			p.Site.Program = harness.Binary(t)
			p.Site.Server.Terminate()
			p.Site.StartServer()
			p.RestartWorker(func() { moment.requireReached(t, p.Records("users")) })
			if moment == whilePaused {
				p.Await(connectors.Paused)
				p.Resume()
			}

			p.Tenant.SetLimits(tenants.Overrides{WriteBytesPerSecond: new(tenants.GiB)})
			p.Source.AwaitConfirmed(p.Slot)
			p.AwaitHealthy()
			load.AwaitMore(50)
			load.Stop()
			p.Source.Exec(insertUsers(moment.users+1, moment.users+emailCount))
			requireUsers(t, p.SettledRecords("users"), moment.users+emailCount)
			p.Source.RequireExact(p.Records("t"))
			p.RequireVerified()
			p.Tenant.RequireActivity(tenants.ConnectorGap)

			// The present release knows what the first one has made in the source.
			p.Delete()
			p.AwaitGone()
			p.Source.AwaitNoLeftovers()
		})
	}
}

// startFirstRelease returns an installation of the first release, once it has sent some users.
func startFirstRelease(t *testing.T, moment upgradeMoment) *harness.Pipeline {
	t.Helper()
	site := harness.PlanSite(t, harness.BinaryOfCommit(t, firstRelease))
	site.StartServer()
	p := &harness.Pipeline{Site: site, Source: moment.newSource(t), Worker: site.StartWorker()}
	var limits tenants.Overrides
	if moment.users == manyUsers {
		limits.WriteBytesPerSecond = new(slowRate)
	}
	spec := harness.SpecFor(p.Source.URL)
	moment.editSpec(&spec)
	p.Connector = site.Onboard("", limits).CreateConnector(spec)

	if moment == midConsistent {
		p.AwaitStatus(harness.SnapshotHasRows)
	} else {
		p.Await(connectors.Streaming)
	}
	switch moment {
	case midTransaction:
		p.Source.Exec(insertUsers(1, moment.users))
	case midIncremental:
		p.Snapshot(connectors.SnapshotRequest{Tables: []string{"users"}})
	}
	awaitRecords(p.Connector, "users")
	return p
}

func awaitRecords(c *harness.Connector, table string) {
	c.TB.Helper()
	harness.Eventually(c.TB, func() error {
		return harness.Unless(len(c.Records(table)) > 0, "the topic of %s is empty", table)
	})
}

func TestUpgradeOfARunToKafkaLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	s := harness.NewStandalone(t, midStream.newSource(t), hashingEmails)
	s.Program = harness.BinaryOfCommit(t, firstRelease)
	old := s.Stream()
	load := s.Source.StartWorkload(200)
	awaitRecords(s.Connector, "t")
	old.Kill()
	load.AwaitMore(50)
	load.Stop()
	s.Source.Exec(insertUsers(fewUsers+1, fewUsers+emailCount))

	s.Program = harness.Binary(t)
	s.CatchUp("--verify")
	requireUsers(t, s.Records("users"), fewUsers+emailCount)
	s.Source.RequireExact(s.Records("t"))
	s.CatchUp("--remove-topics")
	s.Source.AwaitNoLeftovers()
}

// A run that is killed may print again what it printed after it last wrote its state, and nothing from before.
func TestUpgradeOfAStateFolderGoesOnFromItsCheckpoint(t *testing.T) {
	t.Parallel()
	for _, moment := range []upgradeMoment{midStream, midConsistent, midIncremental} {
		t.Run(moment.name, func(t *testing.T) {
			t.Parallel()
			s := harness.NewStandalone(t, moment.newSource(t), moment.editSpec)
			stateDir := t.TempDir()
			s.Args = []string{"--state-dir", stateDir}
			s.Program = harness.BinaryOfCommit(t, firstRelease)
			state := firstReleaseState{t: t, file: filepath.Join(stateDir, s.Name+".json")}

			var args []string
			if moment == midIncremental {
				s.CatchUp()
				args = []string{"--recopy"}
			}
			old := startPrinting(s, args...)
			old.readUntil(func() bool { return len(recordsOfTable(old.records, "users")) > 0 })
			load := s.Source.StartWorkload(200)
			load.AwaitMore(50)
			if moment == midStream {
				old.readUntil(func() bool { return len(state.covered(old.records)) > fewUsers+20 })
			} else {
				// A commit is due after half a second at most. Without this pause, one might hold the whole snapshot.
				time.Sleep(600 * time.Millisecond)
				old.readUntil(func() bool { return state.lastUserOfSnapshot() > 0 })
			}
			old.kill()
			covered := state.covered(old.records)
			moment.requireReached(t, recordsOfTable(covered, "users"))
			load.Stop()

			s.Program = harness.Binary(t)
			resumed, _ := s.CatchUp()
			s.Source.Exec(insertUsers(moment.users+1, moment.users+emailCount))
			later, _ := s.CatchUp()
			printed := harness.Printed(t, resumed+later)

			users := recordsOfTable(slices.Concat(covered, printed), "users")
			requireUsers(t, users, moment.users+emailCount)
			requireNoneAgain(t, covered, printed)
			s.Source.RequireExact(recordsOfTable(withoutRepeats(slices.Concat(old.records, printed)), "t"))
			s.CatchUp("--remove")
			s.Source.AwaitNoLeftovers()
		})
	}
}

// recordsOfTable leaves out tombstones, which name no table.
func recordsOfTable(records []harness.Record, table string) []harness.Record {
	return slices.DeleteFunc(slices.Clone(records), func(r harness.Record) bool { return r.Source.Table != table })
}

// withoutRepeats drops what a consumer would drop: each record whose id has come before.
func withoutRepeats(records []harness.Record) []harness.Record {
	seen := map[string]bool{}
	return slices.DeleteFunc(records, func(r harness.Record) bool {
		repeated := seen[r.Headers["headgate.id"]]
		seen[r.Headers["headgate.id"]] = true
		return repeated
	})
}

func requireNoneAgain(t *testing.T, earlier, later []harness.Record) {
	t.Helper()
	both := slices.Concat(earlier, later)
	if repeats := len(both) - len(withoutRepeats(both)); repeats > 0 {
		t.Fatalf("%d records from before the checkpoint were printed again", repeats)
	}
}

// firstReleaseState reads the state file of `headgate run` in the first release's format.
type firstReleaseState struct {
	t    *testing.T
	file string
}

func (s firstReleaseState) position() gjson.Result {
	return gjson.GetBytes(harness.Must(os.ReadFile(s.file))(s.t), "entries.position")
}

// lastUserOfSnapshot returns the id up to which a snapshot under way is in the checkpoint, or else 0.
func (s firstReleaseState) lastUserOfSnapshot() int {
	id, _ := strconv.Atoi(s.position().Get("copy.cursor.key.0").Str)
	return id
}

// covered returns those of a run's records that its checkpoint counts as delivered.
func (s firstReleaseState) covered(records []harness.Record) []harness.Record {
	written := int(s.position().Get("written.eventsWritten").Int())
	return records[:min(written, len(records))]
}

// printingRun is a run that prints into a pipe, and so gets no further than the test has read.
type printingRun struct {
	tb      testing.TB
	cmd     *exec.Cmd
	stdout  *bufio.Reader
	stderr  strings.Builder
	records []harness.Record
}

func startPrinting(s *harness.Standalone, args ...string) *printingRun {
	s.TB.Helper()
	r := &printingRun{tb: s.TB, cmd: s.Command(s.TB.Context(), args...)}
	r.cmd.Stderr = &r.stderr
	r.stdout = bufio.NewReader(harness.Must(r.cmd.StdoutPipe())(s.TB))
	harness.Check(s.TB, r.cmd.Start())
	hung := time.AfterFunc(harness.WaitLimit, func() { _ = r.cmd.Process.Kill() })
	s.TB.Cleanup(func() {
		hung.Stop()
		_ = r.cmd.Wait()
	})
	return r
}

// readLine reports false at the end of the output. It drops a line that a kill has cut short.
func (r *printingRun) readLine() bool {
	line, err := r.stdout.ReadString('\n')
	if errors.Is(err, io.EOF) {
		return false
	}
	harness.Check(r.tb, err)
	r.records = append(r.records, harness.Printed(r.tb, line)...)
	return true
}

func (r *printingRun) readUntil(enough func() bool) {
	r.tb.Helper()
	for !enough() {
		if !r.readLine() {
			err := r.cmd.Wait()
			r.tb.Fatalf("the run has ended after %d records (%v):\n%s", len(r.records), err, &r.stderr)
		}
	}
}

// kill ends the run, and reads the rest of what it has printed.
func (r *printingRun) kill() {
	harness.Check(r.tb, r.cmd.Process.Kill())
	for more := true; more; {
		more = r.readLine()
	}
	_ = r.cmd.Wait()
}

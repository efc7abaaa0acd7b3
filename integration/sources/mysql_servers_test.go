package sources

import (
	"testing"

	"github.com/headgate-cdc/headgate/integration/harness"
)

// The tests of failovers and restores prove nothing unless the servers really lose and keep what they should.
func TestMySQLServersReplicateCrashAndRestore(t *testing.T) {
	t.Parallel()
	harness.EachMySQL(t, func(t *testing.T, flavor harness.MySQLFlavor) {
		requireIDs := func(m *harness.MySQL, want string) {
			t.Helper()
			if got := m.Value("SELECT GROUP_CONCAT(id ORDER BY id) FROM t"); got != want {
				t.Fatalf("the ids are %s, want %s", got, want)
			}
		}
		primary := harness.NewMySQL(t, flavor, "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
		if primary.Try("DO 1; INSERT INTO t VALUES (1); DO 2") == nil {
			t.Error("a failed statement after the first was not reported")
		}
		restore := primary.DiskSnapshot()
		primary.Exec("INSERT INTO t VALUES (2)")
		primary.Kill()
		primary.Start()
		requireIDs(primary, "1,2")

		replica := primary.NewReplica()
		replica.Promote()
		replica.Exec("INSERT INTO t VALUES (3)")
		requireIDs(replica, "1,2,3")

		restore()
		primary.Start()
		requireIDs(primary, "1")
	})
}

package harness

import "fmt"

// NewReplica starts a read-only replica with flags of its own, and returns once that has caught up. The replica replays
// the whole binlog, so none of that may have been purged.
func (m *MySQL) NewReplica(flags ...string) *MySQL {
	m.TB.Helper()
	replica := emptyMySQL(m.TB, m.Flavor, flags)
	replica.Follow(m.ownServer().Port)
	replica.AwaitCaughtUp(m)
	return replica
}

// Follow makes the server a read-only replica of the one on a loopback port.
func (m *MySQL) Follow(port int) {
	m.TB.Helper()
	follow := `CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = %d, SOURCE_USER = 'root',
		SOURCE_PASSWORD = '%s', SOURCE_AUTO_POSITION = 1, SOURCE_CONNECT_RETRY = 1, GET_SOURCE_PUBLIC_KEY = 1`
	if m.Flavor.IsMariaDB() {
		follow = `SET GLOBAL gtid_slave_pos = @@gtid_current_pos;
			CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = %d, MASTER_USER = 'root',
			MASTER_PASSWORD = '%s', MASTER_USE_GTID = slave_pos, MASTER_CONNECT_RETRY = 1`
	}
	Check(m.TB, execAsRoot(m.TB.Context(), m.ownServer(), "",
		"STOP REPLICA", "SET GLOBAL read_only = ON", fmt.Sprintf(follow, port, m.Server.Password), "START REPLICA"))
}

// GTIDs returns the server's position: on MySQL the set that it has executed, and on MariaDB the end of its binlog.
func (m *MySQL) GTIDs() string {
	m.TB.Helper()
	if m.Flavor.IsMariaDB() {
		return m.Value("SELECT @@gtid_binlog_pos")
	}
	return m.Value("SELECT @@global.gtid_executed")
}

// AwaitCaughtUp waits until this replica has applied all that primary has committed.
func (m *MySQL) AwaitCaughtUp(primary *MySQL) {
	m.TB.Helper()
	wait := "SELECT WAIT_FOR_EXECUTED_GTID_SET(?, ?)"
	if m.Flavor.IsMariaDB() {
		wait = "SELECT MASTER_GTID_WAIT(?, ?)"
	}
	// The database may not have been replicated yet.
	session := m.connectTo("")
	defer session.Close()
	if session.Value(wait, primary.GTIDs(), WaitLimit.Seconds()) != "0" {
		m.TB.Fatalf("the replica has not caught up: %q", session.Query("SHOW REPLICA STATUS"))
	}
}

// Promote ends replication, without waiting for what the replica lacks, and allows writes.
func (m *MySQL) Promote() {
	m.TB.Helper()
	m.Exec("STOP REPLICA; RESET REPLICA ALL; SET GLOBAL read_only = OFF")
}

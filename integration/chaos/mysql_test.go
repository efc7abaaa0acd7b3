package chaos

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/headgate-cdc/headgate/integration/chaos/checker"
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/integration/link"
	"github.com/headgate-cdc/headgate/internal/localstack"
)

// mysqlDatabase is a database of MySQL or MariaDB.
type mysqlDatabase struct {
	*site
	current atomic.Pointer[harness.MySQL]
	replica *harness.MySQL
}

func (s *site) newMySQLDatabase(flavor harness.MySQLFlavor, bulkRows int) *mysqlDatabase {
	m := &mysqlDatabase{site: s}
	m.current.Store(harness.NewMySQL(s.t, flavor, checker.MySQLSchema(bulkRows)))
	// The logs that are kept are those in the site's folder.
	harness.Check(s.t, os.Symlink(m.primary().Server.Dir, s.folder("source")))
	return m
}

func (m *mysqlDatabase) primary() *harness.MySQL { return m.current.Load() }

func (m *mysqlDatabase) url(links []*link.Link) string {
	return fmt.Sprintf("mysql://%s:%s@%s/%s?sslmode=disable", harness.MySQLUser, harness.SourcePassword,
		addresses(links...), m.schema())
}

func (m *mysqlDatabase) schema() string { return m.primary().Database }

func (*mysqlDatabase) protocol() link.Protocol { return link.MySQL() }

func (m *mysqlDatabase) port() int { return m.primary().Server.Port }

func (m *mysqlDatabase) connect(ctx context.Context) (session, error) {
	conn, err := m.primary().Server.Connect(ctx, m.schema())
	return session{
		exec:  func(sql string) error { return localstack.ExecMySQL(conn, sql) },
		close: func() { _ = conn.Close() },
	}, err
}

func (m *mysqlDatabase) exec(sql string) { m.primary().Exec(sql) }

func (m *mysqlDatabase) query(sql string) [][]string { return m.primary().Query(sql) }

func (m *mysqlDatabase) shutDown() {
	server := m.primary().Server.Process()
	server.Signal(syscall.SIGTERM)
	select {
	case <-server.Done():
	case <-time.After(patience):
		m.t.Fatal("the shutdown is waiting for Headgate")
	}
}

func (m *mysqlDatabase) crash() { m.primary().Kill() }

func (m *mysqlDatabase) start() { m.primary().Start() }

// addStandby starts the replica from a copy of the primary's files, since the binlog may have been purged.
func (m *mysqlDatabase) addStandby(port int) {
	from := m.primary().Server
	server := &localstack.MySQL{
		Program: from.Program, Dir: m.folder("source"), Port: port, Password: from.Password,
		Flags: append(slices.Clip(from.Flags), "--read-only"),
	}
	m.t.Cleanup(server.Kill)
	harness.Check(m.t, os.MkdirAll(server.Dir, 0o700))
	m.shutDown()
	harness.Check(m.t, server.CopyData(m.t.Context(), from.DataDir()))
	m.start()
	// Without this file, MySQL chooses a new server UUID.
	harness.Check(m.t, os.RemoveAll(filepath.Join(server.DataDir(), "auto.cnf")))

	m.replica = &harness.MySQL{TB: m.t, Flavor: m.primary().Flavor, Database: m.schema(), Server: server}
	m.replica.Start()
	server.Flags = from.Flags // It is next started as the primary.
	if m.replica.Flavor.IsMariaDB() {
		m.replica.Exec("SET GLOBAL gtid_slave_pos = @@gtid_binlog_pos")
	}
	m.replica.Follow(from.Port)
	m.awaitReplica()
}

func (m *mysqlDatabase) awaitReplica() { m.replica.AwaitCaughtUp(m.primary()) }

func (m *mysqlDatabase) failOver() {
	m.crash()
	harness.Check(m.t, os.RemoveAll(m.primary().Server.DataDir()))
	m.replica.Promote()
	m.current.Store(m.replica)
	m.replica = nil
}

func (m *mysqlDatabase) snapshotDisk() (restore func()) {
	putBack := m.primary().DiskSnapshot()
	return func() {
		putBack()
		m.start()
	}
}

// hasGivenOut reports whether the primary has given out every GTID of a position. MariaDB's has a single domain.
func (m *mysqlDatabase) hasGivenOut(gtids string) bool {
	query := "SELECT GTID_SUBSET(?, @@gtid_executed)"
	if m.primary().Flavor.IsMariaDB() {
		query = "SELECT SUBSTRING_INDEX(?, '-', -1) + 0 <= SUBSTRING_INDEX(@@gtid_binlog_pos, '-', -1) + 0"
	}
	return m.primary().Value(query, gtids) == "1"
}

// rotate begins a new binlog file, and returns its name.
func (m *mysqlDatabase) rotate() string {
	m.exec("FLUSH LOCAL BINARY LOGS")
	files := m.query("SHOW BINARY LOGS")
	return files[len(files)-1][0]
}

// purgeBefore has to try again while a reader is still in an older file.
func (m *mysqlDatabase) purgeBefore(file string) {
	eventually(m.t, func(context.Context) error {
		m.exec("PURGE BINARY LOGS TO '" + file + "'")
		oldest := m.query("SHOW BINARY LOGS")[0][0]
		return harness.Unless(oldest == file, "the server keeps %s", oldest)
	})
}

// frameAsChange puts the byte that marks an event before the content.
func (*mysqlDatabase) frameAsChange(content []byte) []byte {
	return link.MySQLPackets(append([]byte{0}, content...))
}

// oversizedMessage has to be large itself, since no packet tells the size of its whole message.
func (*mysqlDatabase) oversizedMessage() []byte {
	packets := link.MySQLPackets(make([]byte, 160<<20))
	return packets[:len(packets)-1]
}

func (m *mysqlDatabase) leftovers() (left []string) {
	sessions := m.primary().Query("SELECT command FROM information_schema.processlist WHERE user = ?", harness.MySQLUser)
	for _, row := range sessions {
		left = append(left, "connection "+row[0])
	}
	return left
}

func (*mysqlDatabase) leftoverKinds() []string { return []string{"connection "} }

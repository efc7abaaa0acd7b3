package harness

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/headgate-cdc/headgate/internal/localstack"
)

// MySQLFlavor is a release line of MySQL, or MariaDB.
type MySQLFlavor = localstack.MySQLFlavor

// The flavors, for a test that is about one of them.
const (
	MySQL80 = localstack.MySQL80
	MySQL84 = localstack.MySQL84
	MySQL9  = localstack.MySQL9
	MariaDB = localstack.MariaDB
)

// MySQLUser is the user in a MySQL's URL. It may connect from any host, and its password is SourcePassword.
const MySQLUser = "app"

var mysqlFlavors = flag.String("mysql", "8.4,mariadb", "the flavors of MySQL to test, of 8.0, 8.4, 9 and mariadb")

// MySQLFlavors returns the flavors under test, which the flag -mysql chooses.
func MySQLFlavors() (flavors []MySQLFlavor) {
	for name := range strings.SplitSeq(*mysqlFlavors, ",") {
		flavors = append(flavors, MySQLFlavor(name))
	}
	return flavors
}

// EachMySQL runs a parallel subtest for each flavor under test.
func EachMySQL(t *testing.T, test func(t *testing.T, flavor MySQLFlavor)) {
	t.Helper()
	for _, flavor := range MySQLFlavors() {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			test(t, flavor)
		})
	}
}

// MySQL is a database on a tenant's MySQL or MariaDB server. Its methods act as root, each on a new connection, so it
// outlasts restarts of the server.
type MySQL struct {
	TB       testing.TB
	Flavor   MySQLFlavor
	Database string
	// URL is for MySQLUser, who has only SELECT, REPLICATION SLAVE and REPLICATION CLIENT.
	URL    string
	Server *localstack.MySQL
	shared bool
}

const createMySQLUser = `CREATE USER ` + MySQLUser + ` IDENTIFIED BY '` + SourcePassword + `';
	GRANT SELECT, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO ` + MySQLUser

// withoutFsync still hands each commit to the kernel, so a killed server loses none.
var withoutFsync = []string{
	"--sync-binlog=0", "--innodb-flush-log-at-trx-commit=2", "--loose-innodb-flush-method=nosync",
	"--innodb-doublewrite=OFF",
}

// startMySQL starts an empty server. The caller must end it, even if there is an error.
func startMySQL(ctx context.Context, flavor MySQLFlavor, dir string, flags []string) (*localstack.MySQL, error) {
	program, err := localstack.FindMySQL(ctx, os.Stderr, flavor)
	server := &localstack.MySQL{
		Program: program, Dir: dir, Port: localstack.FreePort(), Password: "superuser",
		Flags: slices.Concat(withoutFsync, flags),
	}
	if err != nil {
		return server, err
	}
	return server, server.Start(ctx)
}

func mysqlOn(tb testing.TB, server *localstack.MySQL, database string) *MySQL {
	return &MySQL{
		TB: tb, Flavor: server.Program.Flavor, Database: database, Server: server,
		URL: server.URL(MySQLUser, SourcePassword, database),
	}
}

// emptyMySQL starts a server that ends with the test. The database and the user are not there yet.
func emptyMySQL(tb testing.TB, flavor MySQLFlavor, flags []string) *MySQL {
	tb.Helper()
	server, err := startMySQL(tb.Context(), flavor, tb.TempDir(), flags)
	tb.Cleanup(server.Kill)
	Check(tb, err)
	return mysqlOn(tb, server, "shop")
}

// NewMySQL starts a server of the test's own with flags such as "--name=value", and runs setup in its database shop.
func NewMySQL(tb testing.TB, flavor MySQLFlavor, setup string, flags ...string) *MySQL {
	tb.Helper()
	m := emptyMySQL(tb, flavor, flags)
	Check(tb, execAsRoot(tb.Context(), m.Server, "", createMySQLUser, "CREATE DATABASE shop"))
	m.Exec(setup)
	return m
}

// sharedMySQL holds the servers that a package's tests share, until Main ends them.
var sharedMySQL struct {
	starts    sync.Map // from a flavor to the function that starts its server once
	servers   sync.Map // from a flavor to its *localstack.MySQL
	databases atomic.Int64
}

// SharedMySQL runs setup in a new database on a server that the package's tests share. The test must leave the server's
// settings, its binlog files and MySQLUser alone, and will find other tests' transactions in the binlog.
func SharedMySQL(tb testing.TB, flavor MySQLFlavor, setup string) *MySQL {
	tb.Helper()
	requireMain(tb)
	start, _ := sharedMySQL.starts.LoadOrStore(flavor, sync.OnceValues(func() (*localstack.MySQL, error) {
		server, err := startMySQL(context.Background(), flavor, filepath.Join(scratch, "mysql-"+string(flavor)), nil)
		sharedMySQL.servers.Store(flavor, server)
		if err != nil {
			return nil, err
		}
		return server, execAsRoot(context.Background(), server, "", createMySQLUser)
	}))
	server := Must(start.(func() (*localstack.MySQL, error))())(tb)
	m := mysqlOn(tb, server, fmt.Sprint("shop", sharedMySQL.databases.Add(1)))
	m.shared = true
	Check(tb, execAsRoot(tb.Context(), server, "", "CREATE DATABASE "+m.Database))
	m.Exec(setup)
	return m
}

func killSharedMySQL() {
	for _, server := range sharedMySQL.servers.Range {
		server.(*localstack.MySQL).Kill()
	}
}

// For returns the same database for use in a subtest, which its failures then end.
func (m *MySQL) For(tb testing.TB) *MySQL {
	other := *m
	other.TB = tb
	return &other
}

// ownServer returns the server, for something that would disturb other tests on it.
func (m *MySQL) ownServer() *localstack.MySQL {
	m.TB.Helper()
	if m.shared {
		m.TB.Fatal("other tests use this server: take one from NewMySQL")
	}
	return m.Server
}

// Stop shuts the server down.
func (m *MySQL) Stop() { m.ownServer().Stop() }

// Kill ends the server as a crash would.
func (m *MySQL) Kill() { m.ownServer().Kill() }

// Start starts the server again after it has stopped.
func (m *MySQL) Start() {
	m.TB.Helper()
	Check(m.TB, m.ownServer().Start(m.TB.Context()))
}

// DiskSnapshot stops the server, copies its data folder with the binlog, and starts it again. It returns a function
// that ends the server and puts the copy back, after which the test calls Start.
func (m *MySQL) DiskSnapshot() (restore func()) {
	m.TB.Helper()
	saved := filepath.Join(Must(os.MkdirTemp(m.Server.Dir, "saved"))(m.TB), "data")
	m.Stop()
	Check(m.TB, exec.CommandContext(m.TB.Context(), "cp", "-Rp", m.Server.DataDir(), saved).Run())
	m.Start()
	return func() {
		m.TB.Helper()
		m.Kill()
		Check(m.TB, m.Server.CopyData(m.TB.Context(), saved))
	}
}

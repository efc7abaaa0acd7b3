package localstack

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/headgate-cdc/headgate/internal/lib/folder"
)

// MySQL is one MySQL or MariaDB server that logs whole rows, with their metadata, under GTIDs.
// Its server id is its port.
type MySQL struct {
	Program  MySQLProgram
	Dir      string // holds the data folder and the log
	Port     int
	Password string   // of root; letters and digits only
	Flags    []string // --name=value, overriding ours

	process *Process
}

// Address returns the server's host and port.
func (m *MySQL) Address() string { return loopback(m.Port) }

// URL returns a source URL for this server.
func (m *MySQL) URL(user, password, database string) string {
	u := url.URL{Scheme: "mysql", User: url.UserPassword(user, password), Host: m.Address(), Path: "/" + database}
	return u.String()
}

// DataDir returns the server's data folder, which also holds the binlog.
func (m *MySQL) DataDir() string { return filepath.Join(m.Dir, "data") }

// Start runs the server, making its data folder first if there is none.
func (m *MySQL) Start(ctx context.Context) error {
	if err := requireFree(ctx, "MySQL", m.Port); err != nil {
		return err
	}
	// A server that starts deletes the temporary tables that it finds, so each has its own folder for them.
	temporary := filepath.Join(m.Dir, "tmp")
	if err := os.MkdirAll(temporary, 0o700); err != nil {
		return err
	}
	if !exists(m.DataDir()) {
		if err := m.CopyData(ctx, m.Program.template); err != nil {
			return err
		}
	}
	initFile := filepath.Join(m.Dir, "init.sql")
	if err := folder.WritePrivate(initFile, fmt.Appendf(nil, prepareRoot, m.Password)); err != nil {
		return err
	}
	defer os.Remove(initFile)

	port := strconv.Itoa(m.Port)
	flags := []string{
		"--datadir=" + m.DataDir(), "--tmpdir=" + temporary, "--init-file=" + initFile, "--pid-file=server.pid",
		"--bind-address=127.0.0.1", "--port=" + port, "--socket=", "--skip-name-resolve", "--secure-file-priv=" + temporary,
		"--character-set-server=utf8mb4", "--max-connections=300", "--server-id=" + port, "--relay-log=relay",
		"--log-bin=binlog", "--binlog-format=ROW", "--binlog-row-image=FULL", "--binlog-row-metadata=FULL",
	}
	if m.Program.Flavor.IsMariaDB() {
		flags = append(flags, "--log-slave-updates=ON")
	} else {
		flags = append(flags, "--gtid-mode=ON", "--enforce-gtid-consistency=ON")
	}
	cmd := m.Program.command(m.Program.server, append(flags, m.Flags...)...)
	var err error
	m.process, err = Spawn("MySQL", cmd, m.log(), syscall.SIGKILL)
	if err != nil {
		return err
	}
	return m.process.awaitReady(ctx, func(ctx context.Context) error {
		conn, err := m.Connect(ctx, "")
		if err != nil {
			return err
		}
		return conn.Quit()
	})
}

// prepareRoot sets the password before any connection is accepted. It is not logged, so a new server has no GTIDs.
const prepareRoot = `SET sql_log_bin = 0;
DROP USER IF EXISTS root@'::1';
CREATE USER IF NOT EXISTS root@'127.0.0.1';
ALTER USER root@'127.0.0.1' IDENTIFIED BY '%[1]s', root@localhost IDENTIFIED BY '%[1]s';
GRANT ALL ON *.* TO root@'127.0.0.1' WITH GRANT OPTION;
`

// CopyData gives the stopped server a copy of the data folder from, in place of its own. The copy is made under another
// name, so that an interruption leaves no half of one.
func (m *MySQL) CopyData(ctx context.Context, from string) error {
	draft := filepath.Join(m.Dir, "draft")
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	if err := runToEnd(ctx, "copying the data folder", command("cp", "-Rp", from, draft), m.log()); err != nil {
		return err
	}
	if from == m.Program.template {
		// MySQL keeps its server UUID in this file, and chooses a new one if the file is missing.
		if err := os.RemoveAll(filepath.Join(draft, "auto.cnf")); err != nil {
			return err
		}
	}
	return errors.Join(os.RemoveAll(m.DataDir()), os.Rename(draft, m.DataDir()))
}

// Connect opens a session as root, in a database or in none. ctx bounds only the dial.
func (m *MySQL) Connect(ctx context.Context, database string) (*client.Conn, error) {
	return client.ConnectWithDialer(ctx, "tcp", m.Address(), "root", m.Password, database, new(net.Dialer).DialContext,
		func(conn *client.Conn) error {
			return errors.Join(conn.SetCapability(mysql.CLIENT_MULTI_STATEMENTS),
				conn.SetCapability(mysql.CLIENT_MULTI_RESULTS), conn.SetCollation("utf8mb4_general_ci"))
		})
}

// ExecMySQL runs statements that are separated by semicolons, up to the first that fails.
func ExecMySQL(conn *client.Conn, statements string) error {
	var failure error
	_, err := conn.ExecuteMultiple(statements, func(_ *mysql.Result, err error) { failure = errors.Join(failure, err) })
	return errors.Join(failure, err)
}

// Stop shuts the server down, and returns once it is gone.
func (m *MySQL) Stop() { m.process.Stop(syscall.SIGTERM) }

// Kill ends the server at once. It recovers at its next start.
func (m *MySQL) Kill() { m.process.Stop(syscall.SIGKILL) }

// Process returns the server's latest process.
func (m *MySQL) Process() *Process { return m.process }

func (m *MySQL) log() string { return filepath.Join(m.Dir, "log") }

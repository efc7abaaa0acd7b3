package localstack

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/jackc/pgx/v5"

	"github.com/headgate-cdc/headgate/internal/lib/folder"
)

// Postgres is one PostgreSQL server, set up for logical replication.
type Postgres struct {
	Bin      string
	Dir      string // holds the data folder and the log
	Port     int
	Password string   // of the superuser, postgres
	Settings []string // name=value, overriding ours

	process *Process
}

// URL returns a connection string for this server.
func (p *Postgres) URL(role, password, database string) string {
	u := url.URL{Scheme: "postgres", User: url.UserPassword(role, password), Host: loopback(p.Port), Path: "/" + database}
	return u.String()
}

// SuperuserURL returns the superuser's connection string for a database.
func (p *Postgres) SuperuserURL(database string) string {
	return p.URL("postgres", p.Password, database)
}

// DataDir returns the server's data folder.
func (p *Postgres) DataDir() string { return filepath.Join(p.Dir, "data") }

// Start runs the server, making its data folder first if there is none.
func (p *Postgres) Start(ctx context.Context) error {
	if err := requireFree(ctx, "PostgreSQL", p.Port); err != nil {
		return err
	}
	dir, err := p.openDir()
	if err != nil {
		return err
	}
	defer dir.Close()
	if !exists(p.DataDir()) {
		if err := p.initialize(ctx, dir); err != nil {
			return err
		}
	}

	args := []string{"-D", p.seenAs("data"), "-p", strconv.Itoa(p.Port)}
	for _, setting := range append([]string{
		"listen_addresses=127.0.0.1", "unix_socket_directories=", "max_connections=300",
		"wal_level=logical", "max_replication_slots=50", "max_wal_senders=50", "max_slot_wal_keep_size=10GB",
	}, p.Settings...) {
		args = append(args, "-c", setting)
	}
	cmd, err := p.command(dir, "postgres", args...)
	if err != nil {
		return err
	}
	p.process, err = Spawn("PostgreSQL", cmd, p.log(), syscall.SIGQUIT)
	if err != nil {
		return err
	}
	return p.process.awaitReady(ctx, func(ctx context.Context) error {
		conn, err := pgx.Connect(ctx, p.SuperuserURL("postgres"))
		if err != nil {
			return err
		}
		return conn.Close(ctx)
	})
}

// openDir makes Dir if it is missing.
func (p *Postgres) openDir() (*os.File, error) {
	if err := errors.Join(os.MkdirAll(p.Dir, 0o700), GiveToPostgres(p.Dir)); err != nil {
		return nil, err
	}
	return os.Open(p.Dir)
}

// Stop makes a fast shutdown and returns once the server is gone.
func (p *Postgres) Stop() { p.process.Stop(syscall.SIGINT) }

// Crash makes an immediate shutdown, which saves nothing.
func (p *Postgres) Crash() { p.process.Stop(syscall.SIGQUIT) }

// Process returns the server's latest process.
func (p *Postgres) Process() *Process { return p.process }

// EnsureDatabase makes, where missing, a database and the role of the same name that owns it. The
// role is no superuser but may replicate. It returns the role's connection string.
func (p *Postgres) EnsureDatabase(ctx context.Context, name, password string) (string, error) {
	conn, err := pgx.Connect(ctx, p.SuperuserURL("postgres"))
	if err != nil {
		return "", err
	}
	defer conn.Close(ctx)
	rows, _ := conn.Query(ctx, `
		SELECT format('CREATE ROLE %I LOGIN REPLICATION PASSWORD %L', $1::text, $2::text)
		WHERE NOT EXISTS (SELECT FROM pg_roles WHERE rolname = $1)
		UNION ALL
		SELECT format('CREATE DATABASE %1$I OWNER %1$I', $1) WHERE NOT EXISTS (SELECT FROM pg_database WHERE datname = $1)
		UNION ALL
		SELECT format('REVOKE CONNECT ON DATABASE %I FROM PUBLIC', $1)`, name, password)
	statements, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return "", err
	}
	for _, statement := range statements {
		if _, err := conn.Exec(ctx, statement); err != nil {
			return "", fmt.Errorf("make database %s: %w", name, err)
		}
	}
	return p.URL(name, password, name), nil
}

// initialize builds the data folder under another name, so that an interruption leaves no half of one.
func (p *Postgres) initialize(ctx context.Context, dir *os.File) error {
	draft := filepath.Join(p.Dir, "draft")
	passwordFile := filepath.Join(p.Dir, "password")
	if err := errors.Join(os.RemoveAll(draft), folder.WritePrivate(passwordFile, []byte(p.Password)),
		GiveToPostgres(passwordFile)); err != nil {
		return err
	}
	defer os.Remove(passwordFile)
	cmd, err := p.command(dir, "initdb", "-D", p.seenAs("draft"), "--username=postgres", "--pwfile="+p.seenAs("password"),
		"--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--no-sync")
	if err != nil {
		return err
	}
	if err := runToEnd(ctx, "initdb", cmd, p.log()); err != nil {
		return err
	}
	return os.Rename(draft, p.DataDir())
}

func (p *Postgres) log() string { return filepath.Join(p.Dir, "log") }

func (p *Postgres) command(dir *os.File, program string, args ...string) (*exec.Cmd, error) {
	cmd := command(filepath.Join(p.Bin, program), args...)
	cmd.ExtraFiles = []*os.File{dir}
	return cmd, dropRoot(cmd)
}

// seenAs returns the path by which the server reaches an entry of Dir. Under root the server runs
// as a user who may not be able to walk to Dir, so it goes through the descriptor that it inherits.
func (p *Postgres) seenAs(entry string) string {
	if os.Geteuid() == 0 {
		return "/proc/self/fd/3/" + entry
	}
	return filepath.Join(p.Dir, entry)
}

// postgresUser returns the user that stands in for root, which PostgreSQL refuses, or nil if we are not root.
func postgresUser() (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return nil, fmt.Errorf("PostgreSQL does not run as root, and no user can stand in (%w): run as an ordinary user", err)
	}
	var who syscall.Credential
	_, err = fmt.Sscan(nobody.Uid+" "+nobody.Gid, &who.Uid, &who.Gid)
	return &who, err
}

func dropRoot(cmd *exec.Cmd) error {
	who, err := postgresUser()
	cmd.Dir, cmd.SysProcAttr = "/", &syscall.SysProcAttr{Credential: who}
	return err
}

// GiveToPostgres makes a file belong to the user that PostgreSQL runs as.
func GiveToPostgres(path string) error {
	who, err := postgresUser()
	if who == nil || err != nil {
		return err
	}
	return os.Chown(path, int(who.Uid), int(who.Gid))
}

package deploy

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	mysql "github.com/go-mysql-org/go-mysql/client"

	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/internal/localstack"
)

// dev is `headgate dev --demo --with mysql`, run in a folder of its own.
type dev struct {
	*harness.Process
	tb  testing.TB
	dir string
	// mysqlAddress is set by inSampleMySQL.
	mysqlAddress string
}

func startDev(tb testing.TB, dir string) *dev {
	tb.Helper()
	// It finds its programs installed, so the wait for it does not include their download.
	harness.Programs(tb)
	harness.Must(localstack.FindKcat(tb.Context(), os.Stderr))(tb)
	harness.Must(localstack.FindMySQL(tb.Context(), os.Stderr, localstack.MySQL84))(tb)
	cmd := exec.CommandContext(context.Background(), harness.Binary(tb), "dev", "--demo", "--with", "mysql",
		"--listen", "127.0.0.1:0")
	cmd.Dir = dir
	d := &dev{Process: harness.Spawn(tb, cmd), tb: tb, dir: dir}
	d.AwaitLog(tb, "Ctrl-C stops everything")
	harness.Eventually(tb, func() error {
		_, err := os.Stat(d.envFile())
		return err
	})
	return d
}

func (d *dev) envFile() string { return filepath.Join(d.dir, ".headgate", "env") }

func (d *dev) shell(script string) string {
	d.tb.Helper()
	jq := harness.Program(d.tb, "jq=1.8.2", "jq")
	path := harness.Programs(d.tb).PostgresBin + ":" + os.Getenv("PATH") + ":" + filepath.Dir(jq)
	ctx, cancel := context.WithTimeout(d.tb.Context(), harness.WaitLimit)
	defer cancel()
	cmd := exec.CommandContext(ctx, "bash", "-euo", "pipefail", "-c", script)
	cmd.Dir = d.dir
	cmd.Env = append(os.Environ(), "PATH="+path)
	out, err := cmd.CombinedOutput()
	if err != nil {
		d.tb.Fatalf("%s\n%v: %s", script, err, out)
	}
	return string(out)
}

// servicePorts returns the addresses of the folder's PostgreSQL, Kafka and Temporal.
func (d *dev) servicePorts() (addresses []string) {
	settings := harness.Must(os.ReadFile(filepath.Join(d.dir, ".headgate", "stack.json")))(d.tb)
	for _, match := range regexp.MustCompile(`Port": (\d+)`).FindAllSubmatch(settings, -1) {
		addresses = append(addresses, "127.0.0.1:"+string(match[1]))
	}
	return addresses
}

// inSampleMySQL runs a statement through SAMPLE_MYSQL_URL, and returns the number of rows that it has changed.
func (d *dev) inSampleMySQL(statement string) uint64 {
	d.tb.Helper()
	u := harness.Must(url.Parse(d.shell(`source .headgate/env; printf %s "$SAMPLE_MYSQL_URL"`)))(d.tb)
	d.mysqlAddress = u.Host
	password, _ := u.User.Password()
	conn := harness.Must(mysql.Connect(u.Host, u.User.Username(), password, u.Path[1:]))(d.tb)
	defer conn.Close()
	return harness.Must(conn.Execute(statement))(d.tb).AffectedRows
}

func (d *dev) servicesGone() error {
	for _, address := range append(d.servicePorts(), d.mysqlAddress) {
		listener, err := new(net.ListenConfig).Listen(d.tb.Context(), "tcp", address)
		if err != nil {
			return err
		}
		_ = listener.Close()
	}
	return nil
}

// readmeScript returns the README's first shell block that holds words.
func readmeScript(tb testing.TB, words string) string {
	tb.Helper()
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllSubmatch(
		harness.Must(os.ReadFile("../../README.md"))(tb), -1,
	) {
		if bytes.Contains(block[1], []byte(words)) {
			return string(block[1])
		}
	}
	tb.Fatalf("the README has no block with %q", words)
	return ""
}

// Not parallel: it starts a second set of services.
func TestDevFollowsTheREADMEAndKeepsItsState(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a földer") // t.TempDir is closed to other users, as root's home is
	harness.Check(t, os.Mkdir(dir, 0o700))
	harness.Check(t, os.Mkdir(filepath.Join(dir, "bin"), 0o700))
	harness.Check(t, os.Symlink(harness.Binary(t), filepath.Join(dir, "bin", "headgate")))
	first := startDev(t, dir)
	if mode := harness.Must(os.Stat(first.envFile()))(t).Mode(); mode != 0o600 {
		t.Errorf("the env file's mode is %s", mode)
	}
	out := first.shell(`.headgate/kcat -F .headgate/acme.kcat -C -q -c 1 -t acme.shop.public.orders`)
	if !harness.ContainsAll(out, `"name":"acme.shop"`, `"op":"`) {
		t.Errorf("the demo's topic: %s", out)
	}
	out = first.shell(readmeScript(t, "tenant create"))
	if !harness.ContainsAll(out, `body: "hello"`, "equal", `"body":"hello"`, `"name":"initech.notes"`) {
		t.Errorf("the walk-through: %s", out)
	}
	out = first.shell("source .headgate/env\n" + readmeScript(t, "headgate run"))
	if !strings.Contains(out, `"topic":"demo.public.notes"`) {
		t.Errorf("the standalone run: %s", out)
	}
	first.shell(regexp.MustCompile(`psql .*`).FindString(first.Log()))
	harness.RequireOneLine(t, dir, nil, []string{"dev", "--listen", "127.0.0.1:0"}, "another Headgate is using .headgate")
	if deleted := first.inSampleMySQL("DELETE FROM customers WHERE id > 5"); deleted != 15 {
		t.Errorf("deleted %d of MySQL's customers, want 15", deleted)
	}

	first.Stop(syscall.SIGINT)
	harness.Check(t, first.servicesGone())
	if _, err := os.Stat(first.envFile()); err == nil {
		t.Error("the env file is still there")
	}

	taken := harness.Must(new(net.ListenConfig).Listen(t.Context(), "tcp", first.servicePorts()[1]))(t)
	harness.RequireOneLine(t, dir, nil, []string{"dev", "--listen", taken.Addr().String()}, "is taken", "--listen")
	harness.RequireOneLine(t, dir, nil, []string{"dev", "--listen", "127.0.0.1:0"},
		fmt.Sprint("port ", taken.Addr().(*net.TCPAddr).Port), "Kafka", "is taken")
	harness.Check(t, taken.Close())

	second := startDev(t, dir)
	keys := regexp.MustCompile(`hg_\w+`)
	before := keys.FindAllString(first.Log(), -1)
	after := keys.FindAllString(second.Log(), -1)
	if len(before) != 6 || fmt.Sprint(before) != fmt.Sprint(after) {
		t.Errorf("the keys were %s and are %s", before, after)
	}
	harness.Eventually(t, func() error {
		out := second.shell(`.headgate/kcat -F .headgate/acme.kcat -C -q -e -t acme.shop.public.orders`)
		return harness.Unless(strings.Count(out, `"before":null,"after":{"id":1,`) == 1 &&
			strings.Contains(out, `"quantity":42`), "the topic holds %.2000s", out)
	})
	if left := second.inSampleMySQL("DELETE FROM customers"); left != 5 {
		t.Errorf("MySQL has %d customers after the restart, want 5", left)
	}

	second.Kill()
	harness.Eventually(t, second.servicesGone)
}

func TestMisconfigurationGetsOneClearLine(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	harness.RequireOneLine(t, dir, []string{"PATH=" + dir, "HEADGATE_CACHE_DIR=" + dir},
		[]string{"dev", "--listen", "127.0.0.1:0"}, "PostgreSQL 14 or later is missing", "install")
	harness.RequireOneLine(t, dir, nil, []string{"dev", "--with", "mysql,oracle"}, `"oracle"`, "choose from mysql")
	harness.RequireOneLine(t, dir, nil, []string{"worker"}, "database-url", "not set")
	harness.RequireOneLine(t, dir, []string{"HEADGATE_ENCRYPTION_KEYS=short"},
		[]string{"worker", "--database-url=x", "--kafka-brokers=x"}, "--encryption-keys", "openssl rand")
	server := []string{
		"server", "--database-url=x", "--encryption-keys=x", "--kafka-brokers=127.0.0.1:1", "--kafka-user=x",
		"--kafka-password=x", "--listen=127.0.0.1:0",
	}
	harness.RequireOneLine(t, dir, nil, server, "operator-key", "not set")
	harness.RequireOneLine(t, dir, []string{"HEADGATE_OPERATOR_KEY=short"}, server, "--operator-key is shorter",
		"openssl rand")
	harness.RequireOneLine(t, dir, []string{"HEADGATE_OPERATOR_KEY=" + strings.Repeat("password", 8)}, server,
		"--operator-key is not random", "openssl rand")
	harness.RequireOneLine(t, dir, []string{"HEADGATE_BUFFER_MEMORY=1"}, []string{"worker"}, "HEADGATE_BUFFER_MEMORY",
		"from 16 MiB")
	harness.RequireOneLine(t, dir, []string{"HEADGATE_SCHEDULE_INTERVAL=often"}, []string{"server"},
		"HEADGATE_SCHEDULE_INTERVAL", "duration")
}

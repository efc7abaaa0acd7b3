package integration

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

// dev is `headgate dev --demo`, run in a folder of its own.
type dev struct {
	*process
	tb  testing.TB
	dir string
}

func startDev(tb testing.TB, dir string) *dev {
	tb.Helper()
	cmd := exec.CommandContext(context.Background(), must(binary())(tb), "dev", "--demo", "--listen", "127.0.0.1:0")
	cmd.Dir = dir
	d := &dev{spawn(tb, cmd), tb, dir}
	d.awaitLog(tb, "Ctrl-C stops everything")
	eventually(tb, func() error {
		_, err := os.Stat(d.envFile())
		return err
	})
	return d
}

func (d *dev) envFile() string { return filepath.Join(d.dir, ".headgate", "env") }

func (d *dev) shell(script string) string {
	d.tb.Helper()
	ctx, cancel := context.WithTimeout(d.tb.Context(), patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, "bash", "-euo", "pipefail", "-c", script)
	cmd.Dir, cmd.Env = d.dir, append(os.Environ(), "PATH="+programs.PostgresBin+":"+os.Getenv("PATH"))
	out, err := cmd.CombinedOutput()
	if err != nil {
		d.tb.Fatalf("%s\n%v: %s", script, err, out)
	}
	return string(out)
}

// servicePorts returns the addresses of the folder's PostgreSQL, Kafka and Temporal.
func (d *dev) servicePorts() (addresses []string) {
	settings := must(os.ReadFile(filepath.Join(d.dir, ".headgate", "stack.json")))(d.tb)
	for _, match := range regexp.MustCompile(`Port": (\d+)`).FindAllSubmatch(settings, -1) {
		addresses = append(addresses, "127.0.0.1:"+string(match[1]))
	}
	return addresses
}

func (d *dev) servicesGone() error {
	for _, address := range d.servicePorts() {
		listener, err := new(net.ListenConfig).Listen(d.tb.Context(), "tcp", address)
		if err != nil {
			return err
		}
		_ = listener.Close()
	}
	return nil
}

// requireOneLine runs headgate, and checks that it fails with one line that holds words.
func requireOneLine(tb testing.TB, dir string, env []string, args []string, words ...string) {
	tb.Helper()
	cmd := exec.CommandContext(tb.Context(), must(binary())(tb), args...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), &stderr
	if err := cmd.Run(); err == nil || strings.Count(stderr.String(), "\n") != 1 || !containsAll(stderr.String(), words...) {
		tb.Errorf("%q: got %v: %s", args, err, &stderr)
	}
}

// readmeScript returns the README's first shell block that holds words.
func readmeScript(tb testing.TB, words string) string {
	tb.Helper()
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllSubmatch(must(os.ReadFile("../README.md"))(tb), -1) {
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
	check(t, os.Mkdir(dir, 0o700))
	check(t, os.Mkdir(filepath.Join(dir, "bin"), 0o700))
	check(t, os.Symlink(must(binary())(t), filepath.Join(dir, "bin", "headgate")))
	first := startDev(t, dir)
	if mode := must(os.Stat(first.envFile()))(t).Mode(); mode != 0o600 {
		t.Errorf("the env file's mode is %s", mode)
	}
	if out := first.shell(`.headgate/kcat -F .headgate/acme.kcat -C -q -c 1 -t acme.shop.public.orders`); !containsAll(out, `"name":"acme.shop"`, `"op":"`) {
		t.Errorf("the demo's topic: %s", out)
	}
	if out := first.shell(readmeScript(t, "tenant create")); !containsAll(out, `body: "hello"`, "equal", `"body":"hello"`, `"name":"initech.notes"`) {
		t.Errorf("the walk-through: %s", out)
	}
	if out := first.shell("source .headgate/env\n" + readmeScript(t, "headgate run")); !strings.Contains(out, `"topic":"demo.public.notes"`) {
		t.Errorf("the standalone run: %s", out)
	}
	first.shell(regexp.MustCompile(`psql .*`).FindString(first.log()))
	requireOneLine(t, dir, nil, []string{"dev", "--listen", "127.0.0.1:0"}, "another Headgate is using .headgate")

	first.Stop(syscall.SIGINT)
	check(t, first.servicesGone())
	if _, err := os.Stat(first.envFile()); err == nil {
		t.Error("the env file is still there")
	}

	taken := must(new(net.ListenConfig).Listen(t.Context(), "tcp", first.servicePorts()[1]))(t)
	requireOneLine(t, dir, nil, []string{"dev", "--listen", taken.Addr().String()}, "is taken", "--listen")
	requireOneLine(t, dir, nil, []string{"dev", "--listen", "127.0.0.1:0"}, fmt.Sprint("port ", taken.Addr().(*net.TCPAddr).Port), "Kafka", "is taken")
	check(t, taken.Close())

	second := startDev(t, dir)
	keys := regexp.MustCompile(`hg_\w+`)
	if before, after := keys.FindAllString(first.log(), -1), keys.FindAllString(second.log(), -1); len(before) != 6 || fmt.Sprint(before) != fmt.Sprint(after) {
		t.Errorf("the keys were %s and are %s", before, after)
	}
	eventually(t, func() error {
		out := second.shell(`.headgate/kcat -F .headgate/acme.kcat -C -q -e -t acme.shop.public.orders`)
		return unless(strings.Count(out, `"before":null,"after":{"id":1,`) == 1 && strings.Contains(out, `"quantity":42`), "the topic holds %.2000s", out)
	})

	second.kill()
	eventually(t, second.servicesGone)
}

func TestMisconfigurationGetsOneClearLine(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	requireOneLine(t, dir, []string{"PATH=" + dir, "HEADGATE_CACHE_DIR=" + dir}, []string{"dev", "--listen", "127.0.0.1:0"}, "PostgreSQL 14 or later is missing", "install")
	requireOneLine(t, dir, nil, []string{"worker"}, "database-url", "not set")
	requireOneLine(t, dir, []string{"HEADGATE_ENCRYPTION_KEYS=short"}, []string{"worker", "--database-url=x", "--kafka-brokers=x"}, "--encryption-keys", "openssl rand")
	server := []string{"server", "--database-url=x", "--encryption-keys=x", "--kafka-brokers=127.0.0.1:1", "--kafka-user=x", "--kafka-password=x", "--listen=127.0.0.1:0"}
	requireOneLine(t, dir, nil, server, "operator-key", "not set")
	requireOneLine(t, dir, []string{"HEADGATE_OPERATOR_KEY=short"}, server, "--operator-key is shorter", "openssl rand")
	requireOneLine(t, dir, []string{"HEADGATE_OPERATOR_KEY=" + strings.Repeat("password", 8)}, server, "--operator-key is not random", "openssl rand")
	requireOneLine(t, dir, []string{"HEADGATE_BUFFER_MEMORY=1"}, []string{"worker"}, "HEADGATE_BUFFER_MEMORY", "from 16 MiB")
	requireOneLine(t, dir, []string{"HEADGATE_SCHEDULE_INTERVAL=often"}, []string{"server"}, "HEADGATE_SCHEDULE_INTERVAL", "duration")
}

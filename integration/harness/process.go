package harness

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/headgate-cdc/headgate/internal/localstack"
	"github.com/headgate-cdc/headgate/tenants"
)

// Process is a program that runs until it is stopped or the test ends. Its output goes to a log.
type Process struct {
	*localstack.Process
	logFile string
}

// Spawn starts a process. At the test's end it fails the test if the process has met a data race or a panic.
func Spawn(tb testing.TB, cmd *exec.Cmd) *Process {
	tb.Helper()
	name := cmd.Args[1]
	p := &Process{logFile: filepath.Join(tb.TempDir(), "log")}
	p.Process = Must(localstack.Spawn(name, cmd, p.logFile, syscall.SIGKILL))(tb)
	tb.Cleanup(func() {
		p.Kill()
		if log := p.Log(); strings.Contains(log, "DATA RACE") || strings.Contains(log, "panic") {
			tb.Errorf("the %s raced or panicked", name)
		}
		if tb.Failed() {
			tb.Logf("log of the %s:\n%s", name, p.Log()[max(len(p.Log())-20000, 0):])
		}
	})
	return p
}

// Launch runs a command with no variables but the given ones, as a container or a unit has.
func Launch(tb testing.TB, env []string, program string, args ...string) *Process {
	tb.Helper()
	cmd := exec.CommandContext(context.Background(), program, args...)
	cmd.Env = append([]string{"GORACE=atexit_sleep_ms=0"}, env...)
	return Spawn(tb, cmd)
}

// Kill ends the process at once.
func (p *Process) Kill() { p.Stop(syscall.SIGKILL) }

// Terminate asks the process to stop, and waits until it has.
func (p *Process) Terminate() { p.Stop(syscall.SIGTERM) }

// Ended reports whether the process has ended.
func (p *Process) Ended() bool {
	select {
	case <-p.Done():
		return true
	default:
		return false
	}
}

// Log returns all that the process has printed.
func (p *Process) Log() string {
	text, _ := os.ReadFile(p.logFile)
	return string(text)
}

// AwaitLog waits until the log holds text.
func (p *Process) AwaitLog(tb testing.TB, text string) {
	tb.Helper()
	Eventually(tb, func() error { return Unless(strings.Contains(p.Log(), text), "the log lacks %q", text) })
}

// AwaitAnswer waits until one of the process's pages has a status, and holds all of words.
func (p *Process) AwaitAnswer(tb testing.TB, url string, want int, words ...string) {
	tb.Helper()
	Eventually(tb, func() error {
		if p.Ended() {
			tb.Fatal("the process has ended")
		}
		status, body := Get(tb, url)
		return Unless(status == want && ContainsAll(body, words...), "%s gives %d %.2000s", url, status, body)
	})
}

// RequireUninterrupted fails the test if a stream in this process has had to start again.
func (p *Process) RequireUninterrupted(tb testing.TB) {
	tb.Helper()
	if strings.Contains(p.Log(), "stream interrupted") {
		tb.Error("the stream had to start again")
	}
}

// MemoryOf returns a figure of a process's resident memory, by Linux's name for it.
func MemoryOf(tb testing.TB, p *Process, figure string) tenants.Size {
	tb.Helper()
	status := Must(os.ReadFile("/proc/" + strconv.Itoa(p.PID()) + "/status"))(tb)
	_, rest, _ := strings.Cut(string(status), figure+":")
	return tenants.Size(Must(strconv.Atoi(strings.Fields(rest)[0]))(tb)) * tenants.KiB
}

// PeakMemory returns the most resident memory that a process has had.
func PeakMemory(tb testing.TB, p *Process) tenants.Size { return MemoryOf(tb, p, "VmHWM") }

// RequireOneLine runs headgate, and checks that it fails with one line that holds words.
func RequireOneLine(tb testing.TB, dir string, env []string, args []string, words ...string) {
	tb.Helper()
	cmd := exec.CommandContext(tb.Context(), Binary(tb), args...)
	var stderr bytes.Buffer
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), env...)
	cmd.Stderr = &stderr
	err := cmd.Run()
	if err == nil || strings.Count(stderr.String(), "\n") != 1 || !ContainsAll(stderr.String(), words...) {
		tb.Errorf("%q: got %v: %s", args, err, &stderr)
	}
}

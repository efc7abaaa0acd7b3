package harness

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/headgate-cdc/headgate/internal/localstack"
)

// CondaProgram returns the path of a program from conda-forge.
func CondaProgram(tb testing.TB, packages, name string) string {
	tb.Helper()
	return filepath.Join(Must(localstack.FindConda(tb.Context(), os.Stderr, packages))(tb), name)
}

// Program is CondaProgram that prefers the program on PATH, for one whose version does not matter.
func Program(tb testing.TB, packages, name string) string {
	tb.Helper()
	return Must(localstack.FindProgram(tb.Context(), os.Stderr, name, packages))(tb)
}

// PythonProgram returns the path of a program in a virtual environment that has a requirement from PyPI.
func PythonProgram(tb testing.TB, requirement, name string) string {
	tb.Helper()
	return filepath.Join(Must(localstack.FindPythonPackage(tb.Context(), os.Stderr, requirement))(tb), name)
}

// Output runs a program to its end, with some more variables.
func Output(tb testing.TB, env []string, program string, args ...string) []byte {
	tb.Helper()
	cmd := exec.CommandContext(tb.Context(), program, args...)
	cmd.Env = append(os.Environ(), env...)
	out, err := cmd.Output()
	if failure, ok := err.(*exec.ExitError); ok { //nolint:errorlint // Output does not wrap it.
		tb.Fatalf("%s: %s%s", filepath.Base(program), out, failure.Stderr)
	}
	return Must(out, err)(tb)
}

func PostgresTool(tb testing.TB, name string, args ...string) []byte {
	tb.Helper()
	return Output(tb, nil, filepath.Join(Programs(tb).PostgresBin, name), args...)
}

// Launch runs a command with no variables but the given ones, as a container or a unit has.
func Launch(tb testing.TB, env []string, program string, args ...string) *Process {
	tb.Helper()
	cmd := exec.CommandContext(context.Background(), program, args...)
	cmd.Env = append([]string{"GORACE=atexit_sleep_ms=0"}, env...)
	return Spawn(tb, cmd)
}

// Ports puts a deployment's addresses on loopback. Each of its ports gets a free one, unless it has been given one.
type Ports map[string]string

var hostAndPort = regexp.MustCompile(`\b[a-z0-9.]+:(5432|7233|8080|8443|909\d|946\d)\b`)

func (p Ports) Of(port string) string {
	if p[port] == "" {
		p[port] = FreeAddress()
	}
	return p[port]
}

func (p Ports) Apply(texts ...string) (moved []string) {
	for _, text := range texts {
		moved = append(moved, hostAndPort.ReplaceAllStringFunc(text, func(address string) string { return p.Of(address[len(address)-4:]) }))
	}
	return moved
}

func Get(tb testing.TB, url string) (status int, body string) {
	response, err := http.DefaultClient.Do(Must(http.NewRequestWithContext(tb.Context(), http.MethodGet, url, nil))(tb))
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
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

// FreeAddress returns a loopback address on which nothing listens.
func FreeAddress() string { return fmt.Sprint("127.0.0.1:", localstack.FreePort()) }

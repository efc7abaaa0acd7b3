package integration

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

// tool returns the path of a program from conda-forge.
func tool(tb testing.TB, packages, name string) string {
	tb.Helper()
	return filepath.Join(must(localstack.FindConda(tb.Context(), os.Stderr, packages))(tb), name)
}

// output runs a program to its end, with some more variables.
func output(tb testing.TB, env []string, program string, args ...string) []byte {
	tb.Helper()
	cmd := exec.CommandContext(tb.Context(), program, args...)
	cmd.Env = append(os.Environ(), env...)
	out, err := cmd.Output()
	if failure, ok := err.(*exec.ExitError); ok { //nolint:errorlint // Output does not wrap it.
		tb.Fatalf("%s: %s%s", filepath.Base(program), out, failure.Stderr)
	}
	return must(out, err)(tb)
}

func postgresTool(tb testing.TB, name string, args ...string) []byte {
	tb.Helper()
	return output(tb, nil, filepath.Join(programs.PostgresBin, name), args...)
}

// launch runs a command with no variables but the given ones, as a container or a unit has.
func launch(tb testing.TB, env []string, program string, args ...string) *process {
	tb.Helper()
	cmd := exec.CommandContext(context.Background(), program, args...)
	cmd.Env = append([]string{"GORACE=atexit_sleep_ms=0"}, env...)
	return spawn(tb, cmd)
}

// ports puts a deployment's addresses on loopback. Each of its ports gets a free one, unless it has been given one.
type ports map[string]string

var hostAndPort = regexp.MustCompile(`\b[a-z0-9.]+:(5432|7233|8080|8443|909\d|946\d)\b`)

func (p ports) of(port string) string {
	if p[port] == "" {
		p[port] = fmt.Sprint("127.0.0.1:", localstack.FreePort())
	}
	return p[port]
}

func (p ports) apply(texts ...string) (moved []string) {
	for _, text := range texts {
		moved = append(moved, hostAndPort.ReplaceAllStringFunc(text, func(address string) string { return p.of(address[len(address)-4:]) }))
	}
	return moved
}

func get(tb testing.TB, url string) (status int, body string) {
	response, err := http.DefaultClient.Do(must(http.NewRequestWithContext(tb.Context(), http.MethodGet, url, nil))(tb))
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

// awaitAnswer waits until one of the process's pages has a status, and holds all of words.
func (p *process) awaitAnswer(tb testing.TB, url string, want int, words ...string) {
	tb.Helper()
	eventually(tb, func() error {
		if p.ended() {
			tb.Fatal("the process has ended")
		}
		status, body := get(tb, url)
		return unless(status == want && containsAll(body, words...), "%s gives %d %.2000s", url, status, body)
	})
}

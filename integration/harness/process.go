package harness

import (
	"bytes"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// RequireOneLine runs headgate, and checks that it fails with one line that holds words.
func RequireOneLine(tb testing.TB, dir string, env []string, args []string, words ...string) {
	tb.Helper()
	cmd := exec.CommandContext(tb.Context(), Binary(tb), args...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), &stderr
	if err := cmd.Run(); err == nil || strings.Count(stderr.String(), "\n") != 1 || !ContainsAll(stderr.String(), words...) {
		tb.Errorf("%q: got %v: %s", args, err, &stderr)
	}
}

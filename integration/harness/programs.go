package harness

import (
	"os"
	"os/exec"
	"path/filepath"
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

// PostgresTool runs one of PostgreSQL's programs to its end, and returns its output.
func PostgresTool(tb testing.TB, name string, args ...string) []byte {
	tb.Helper()
	return Output(tb, nil, filepath.Join(Programs(tb).PostgresBin, name), args...)
}

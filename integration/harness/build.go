package harness

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"syscall"
	"testing"

	"github.com/headgate-cdc/headgate/internal/lib/folder"
)

// Binary returns the path of the headgate program. It has the race detector if the tests do.
func Binary(tb testing.TB) string {
	tb.Helper()
	info, _ := debug.ReadBuildInfo()
	if slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return Build(tb, "headgate-race", "-race", "./cmd/headgate")
	}
	return ReleaseBinary(tb)
}

// ReleaseBinary is Binary without the race detector, for tests that measure time or memory.
func ReleaseBinary(tb testing.TB) string {
	tb.Helper()
	return Build(tb, "headgate", "./cmd/headgate")
}

// builds maps a program's name to the function that builds it once.
var builds sync.Map

// Build returns the path of a program, which it builds once for each name.
// The arguments are those of `go build` in the root of the checkout.
func Build(tb testing.TB, name string, args ...string) string {
	tb.Helper()
	root := checkoutRoot(tb)
	return buildOnce(tb, name, func() (string, error) { return buildShared(root, name, args) })
}

func buildOnce(tb testing.TB, name string, build func() (string, error)) string {
	tb.Helper()
	once, _ := builds.LoadOrStore(name, sync.OnceValues(build))
	return Must(once.(func() (string, error))())(tb)
}

// buildShared writes to the checkout's bin/test, where Go finds the program up to date if another package's tests have
// built it. It returns a copy, so that a later build cannot change the program in the middle of a test.
func buildShared(root, name string, args []string) (string, error) {
	shared, lock, err := lockShared(root, name)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	err = runIn(root, "go", slices.Concat([]string{"build", "-o", shared}, args)...)
	if err != nil {
		return "", err
	}
	private := filepath.Join(scratch, name)
	return private, runIn(root, "cp", shared, private)
}

// runIn runs a program to its end in a folder. Its error holds what the program printed.
func runIn(dir, program string, args ...string) error {
	cmd := exec.CommandContext(context.Background(), program, args...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		return fmt.Errorf("%s: %w: %s", cmd, err, out)
	}
	return nil
}

// checkoutRoot returns the nearest folder above the test's own that holds go.mod.
func checkoutRoot(tb testing.TB) string {
	tb.Helper()
	for dir := Must(os.Getwd())(tb); dir != "/"; dir = filepath.Dir(dir) {
		_, err := os.Stat(filepath.Join(dir, "go.mod"))
		if err == nil {
			return dir
		}
	}
	tb.Fatal("the test does not run inside a checkout")
	return ""
}

// BinaryOfCommit returns the path of the headgate program as it was at a commit of this repository.
func BinaryOfCommit(tb testing.TB, commit string) string {
	tb.Helper()
	root := checkoutRoot(tb)
	git := Program(tb, "git=2", "git")
	return buildOnce(tb, commit, func() (string, error) { return buildCommit(root, git, commit) })
}

// buildCommit keeps the program in the checkout's bin/test, since a commit never changes.
func buildCommit(root, git, commit string) (string, error) {
	program, lock, err := lockShared(root, "headgate-"+commit)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if _, err := os.Stat(program); err == nil {
		return program, nil
	}

	source := filepath.Join(scratch, commit)
	archive := source + ".tar"
	err = runIn(root, git, "archive", "--output", archive, "--prefix", commit+"/", commit)
	if err != nil {
		return "", fmt.Errorf("this test needs a git checkout that has the commit %s; "+
			"in a shallow clone, run git fetch --unshallow: %w", commit, err)
	}
	if err := runIn(scratch, "tar", "xf", archive); err != nil {
		return "", err
	}
	// The rename keeps an interrupted build from leaving half a program.
	draft := program + ".draft"
	if err := runIn(source, "go", "build", "-buildvcs=false", "-o", draft, "./cmd/headgate"); err != nil {
		return "", err
	}
	return program, os.Rename(draft, program)
}

// lockShared returns a program's path in the checkout's bin/test, and keeps other packages' tests from building it.
func lockShared(root, name string) (path string, lock *os.File, err error) {
	path = filepath.Join(root, "bin", "test", name)
	lock, err = folder.LockFile(path+".lock", 0o755, syscall.LOCK_EX)
	return path, lock, err
}

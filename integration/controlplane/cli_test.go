package controlplane

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/internal/localstack"
)

// TestCLI runs each script in testdata/cli on a site of its own, as the operator. A script has
// $TENANT for a name that is free, $SOURCE_URL, and these commands:
//
//	exits CODE COMMAND...      runs a command that must end with that code
//	eventually COMMAND...      runs a command until it succeeds
//	sql TEXT                   runs as the source's superuser
//	meter                      keeps the schedule Meter running
//	capture NAME REGEXP        sets a variable to the expression's group in the last standard output
func TestCLI(t *testing.T) {
	t.Parallel()
	for _, file := range harness.Must(filepath.Glob("testdata/cli/*.txtar"))(t) {
		t.Run(filepath.Base(file), func(t *testing.T) {
			t.Parallel()
			site := harness.NewSite(t)
			source := harness.NewSource(t, `CREATE TABLE orders (id int PRIMARY KEY, status text);
				INSERT INTO orders SELECT generate_series(1, 100), 'placed';
				CREATE TABLE users (id int PRIMARY KEY, email text); CREATE TABLE views (url text); ANALYZE orders`)
			site.StartWorker()
			bin := t.TempDir()
			harness.Check(t, os.Symlink(site.Program, filepath.Join(bin, "headgate")))
			testscript.Run(t, testscript.Params{
				Files: []string{file},
				Setup: func(env *testscript.Env) error {
					env.Vars = append(env.Vars, "PATH="+bin+":"+os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0",
						"HEADGATE_URL="+site.URL, "HEADGATE_TOKEN="+site.Key,
						"TENANT="+site.ID, "SOURCE_URL="+source.URL, fmt.Sprint("SOURCE_PORT=", source.Server.Port), "FREE_PORT="+
							strconv.Itoa(localstack.FreePort()))
					return nil
				},
				Cmds: map[string]func(*testscript.TestScript, bool, []string){
					"exits": scriptExits, "eventually": scriptEventually, "capture": scriptCapture,
					"meter": func(*testscript.TestScript, bool, []string) { site.KeepRunning(harness.MeterSchedule) },
					"sql": func(ts *testscript.TestScript, _ bool, args []string) {
						ts.Check(source.Admin.With(func(conn *pgx.Conn) error {
							_, err := conn.Exec(t.Context(), args[0])
							return err
						}))
					},
				},
				Deadline: time.Now().Add(3 * harness.WaitLimit),
			})
		})
	}
}

func scriptExits(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("got %v, want the exit code %s", err, args[0])
	}
}

func scriptEventually(ts *testscript.TestScript, _ bool, args []string) {
	for deadline := time.Now().Add(harness.WaitLimit); ts.Exec(args[0],
		args[1:]...) != nil; time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			ts.Fatalf("it never succeeds")
		}
	}
}

func scriptCapture(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile(args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if match == nil {
		ts.Fatalf("nothing matches %s", args[1])
	}
	ts.Setenv(args[0], match[1])
}

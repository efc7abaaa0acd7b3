//go:build consumers

package healing

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/internal/localstack"
)

// installRepack gives the source pg_repack's functions, and returns a function that repacks a table.
func installRepack(s *harness.Source) (repack func(table string)) {
	s.TB.Helper()
	major := harness.Query[int](s.Admin, `SELECT current_setting('server_version_num')::int / 10000`)
	// conda-forge has no pg_repack.
	debianPackage := fmt.Sprintf("postgresql-%d-repack", major)
	dir := harness.Must(localstack.FindDebianPackage(s.TB.Context(), os.Stderr, debianPackage))(s.TB)
	lib := fmt.Sprintf("%s/usr/lib/postgresql/%d", dir, major)

	// CREATE EXTENSION looks only in the server's own folders, so we run its script as that would.
	scripts := harness.Must(filepath.Glob(fmt.Sprintf("%s/usr/share/postgresql/%d/extension/pg_repack--*.sql", dir,
		major)))(s.TB)
	if len(scripts) != 1 {
		s.TB.Fatalf("the package has the scripts %q", scripts)
	}
	s.Admin.Exec(strings.ReplaceAll(string(harness.Must(os.ReadFile(scripts[0]))(s.TB)), "MODULE_PATHNAME",
		lib+"/lib/pg_repack"))

	return func(table string) {
		s.TB.Helper()
		const file = `SELECT pg_relation_filenode($1::text::regclass)`
		before := harness.Query[uint32](s.Admin, file, table)
		// pg_repack takes no connection string.
		cmd := exec.CommandContext(s.TB.Context(), lib+"/bin/pg_repack",
			"--host", "127.0.0.1", "--port", strconv.Itoa(s.Server.Port), "--username", "postgres", "--dbname", "app", "--table",
			table)
		cmd.Env = []string{"PGPASSWORD=" + s.Server.Password}
		out, err := cmd.CombinedOutput()
		if err != nil || harness.Query[uint32](s.Admin, file, table) == before {
			s.TB.Fatalf("pg_repack has not rewritten %s (%v): %s", table, err, out)
		}
	}
}

//go:build consumers

package integration

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/headgate-cdc/headgate/internal/localstack"
)

// unpackRepack takes PostgreSQL's major version. conda-forge has no pg_repack, so it comes from Debian's package.
// That is only unpacked into the cache, where the server's user must be able to read it.
const unpackRepack = `package=postgresql-%d-repack
apt-get download "$package" || { apt-get update && apt-get download "$package"; }
dpkg-deb --extract "$package"_*.deb .
chmod -R a+rX .`

// installRepack gives the source pg_repack's functions, and returns a function that repacks a table.
func (s *sourceServer) installRepack() (repack func(table string)) {
	s.tb.Helper()
	major := query[int](s.admin, `SELECT current_setting('server_version_num')::int / 10000`)
	dir := must(localstack.FindTool(context.Background(), os.Stderr, fmt.Sprintf("postgresql-%d-repack", major), fmt.Sprintf(unpackRepack, major)))(s.tb)
	lib := fmt.Sprintf("%s/usr/lib/postgresql/%d", dir, major)

	// CREATE EXTENSION looks only in the server's own folders, so we run its script as that would.
	scripts := must(filepath.Glob(fmt.Sprintf("%s/usr/share/postgresql/%d/extension/pg_repack--*.sql", dir, major)))(s.tb)
	if len(scripts) != 1 {
		s.tb.Fatalf("the package has the scripts %q", scripts)
	}
	s.admin.exec(strings.ReplaceAll(string(must(os.ReadFile(scripts[0]))(s.tb)), "MODULE_PATHNAME", lib+"/lib/pg_repack"))

	return func(table string) {
		s.tb.Helper()
		const file = `SELECT pg_relation_filenode($1::text::regclass)`
		before := query[uint32](s.admin, file, table)
		// pg_repack takes no connection string.
		cmd := exec.CommandContext(s.tb.Context(), lib+"/bin/pg_repack",
			"--host", "127.0.0.1", "--port", strconv.Itoa(s.server.Port), "--username", "postgres", "--dbname", "app", "--table", table)
		cmd.Env = []string{"PGPASSWORD=" + s.server.Password}
		out, err := cmd.CombinedOutput()
		if err != nil || query[uint32](s.admin, file, table) == before {
			s.tb.Fatalf("pg_repack has not rewritten %s (%v): %s", table, err, out)
		}
	}
}

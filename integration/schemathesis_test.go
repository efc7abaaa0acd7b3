//go:build schemathesis

package integration

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/headgate-cdc/headgate/internal/localstack"
)

func TestSchemathesisFindsNoFailureAndNoMismatch(t *testing.T) {
	tool := must(localstack.FindTool(t.Context(), os.Stderr, "schemathesis=4.32.5", "python3 -m venv . && bin/pip install schemathesis==4.32.5"))(t)
	p := newPipeline(t, simpleTable+`; INSERT INTO t VALUES (1)`)
	p.requireVerified()
	receiver := httptest.NewServer(http.NotFoundHandler())
	defer receiver.Close()

	settings := must(filepath.Abs("testdata/schemathesis"))(t)
	cmd := exec.CommandContext(t.Context(), filepath.Join(tool, "bin", "schemathesis"), "--config-file", filepath.Join(settings, "schemathesis.toml"),
		"run", p.site.url+"/openapi.json", "--header", "Authorization: Bearer "+p.site.key)
	cmd.Dir, cmd.Stdout, cmd.Stderr = t.TempDir(), os.Stdout, os.Stderr
	cmd.Env = append(os.Environ(), "SCHEMATHESIS_HOOKS="+filepath.Join(settings, "hooks.py"), "PYTHONDONTWRITEBYTECODE=1",
		"TENANT="+p.tenant.Name, "SOURCE_URL="+p.source.url, "RECEIVER_URL="+receiver.URL)
	check(t, cmd.Run())
}

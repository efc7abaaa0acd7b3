//go:build schemathesis

package controlplane

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/internal/localstack"
)

func TestSchemathesisFindsNoFailureAndNoMismatch(t *testing.T) {
	tool := harness.Must(localstack.FindTool(t.Context(), os.Stderr, "schemathesis=4.32.5", "python3 -m venv . && bin/pip install schemathesis==4.32.5"))(t)
	p := harness.NewPipeline(t, harness.SimpleTable+`; INSERT INTO t VALUES (1)`)
	p.RequireVerified()
	receiver := httptest.NewServer(http.NotFoundHandler())
	defer receiver.Close()

	settings := harness.Must(filepath.Abs("testdata/schemathesis"))(t)
	cmd := exec.CommandContext(t.Context(), filepath.Join(tool, "bin", "schemathesis"), "--config-file", filepath.Join(settings, "schemathesis.toml"),
		"run", p.Site.URL+"/openapi.json", "--header", "Authorization: Bearer "+p.Site.Key)
	cmd.Dir, cmd.Stdout, cmd.Stderr = t.TempDir(), os.Stdout, os.Stderr
	cmd.Env = append(os.Environ(), "SCHEMATHESIS_HOOKS="+filepath.Join(settings, "hooks.py"), "PYTHONDONTWRITEBYTECODE=1",
		"TENANT="+p.Tenant.Name, "SOURCE_URL="+p.Source.URL, "RECEIVER_URL="+receiver.URL)
	harness.Check(t, cmd.Run())
}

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
)

func TestSchemathesisFindsNoFailureAndNoMismatch(t *testing.T) {
	schemathesis := harness.PythonProgram(t, "schemathesis==4.32.5", "schemathesis")
	p := harness.NewPipeline(t, harness.SimpleTable+`; INSERT INTO t VALUES (1)`)
	p.RequireVerified()
	receiver := httptest.NewServer(http.NotFoundHandler())
	defer receiver.Close()

	settings := harness.Must(filepath.Abs("testdata/schemathesis"))(t)
	cmd := exec.CommandContext(t.Context(), schemathesis, "--config-file", filepath.Join(settings, "schemathesis.toml"),
		"run", p.Site.URL+"/openapi.json", "--header", "Authorization: Bearer "+p.Site.Key)
	cmd.Dir = t.TempDir()
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	cmd.Env = append(os.Environ(), "SCHEMATHESIS_HOOKS="+filepath.Join(settings, "hooks.py"), "PYTHONDONTWRITEBYTECODE=1",
		"TENANT="+p.Tenant.Name, "SOURCE_URL="+p.Source.URL, "RECEIVER_URL="+receiver.URL)
	harness.Check(t, cmd.Run())
}

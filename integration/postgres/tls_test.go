package postgres

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/internal/localstack"
)

func TestSourceBehindAPrivateCAAndClientCertificates(t *testing.T) {
	t.Parallel()
	serverCert, serverKey := harness.SelfSigned("db")
	clientCert, clientKey := harness.SelfSigned("app")
	source := harness.NewSource(t, harness.SimpleTable+`; INSERT INTO t VALUES (1)`)
	for name, text := range map[string]string{
		"server.crt": serverCert, "server.key": serverKey, "clients.crt": clientCert,
		"pg_hba.conf": "host all postgres all scram-sha-256\nhostssl all app all cert\n",
	} {
		path := filepath.Join(source.Server.DataDir(), name)
		harness.Check(t, errors.Join(os.WriteFile(path, []byte(text), 0o600), localstack.GiveToPostgres(path)))
	}
	source.Server.Stop()
	source.Server.Settings = append(source.Server.Settings, "ssl=on", "ssl_ca_file=clients.crt")
	source.Start()
	url := source.URL
	source.Database = source.Admin

	site := harness.NewSite(t)
	site.Secrets = append(site.Secrets, strings.Split(clientKey, "\n")[1])
	tenant := site.NewTenant()
	with := func(url, ca string) connectors.Spec {
		spec := harness.SpecFor(url, "t")
		spec.Source.TLS = connectors.TLS{CA: ca, Cert: clientCert, Key: clientKey}
		return spec
	}
	byName := strings.Replace(url, "127.0.0.1", "localhost", 1)
	tenant.RequireRefused(with(url+"?sslmode=verify-full", ""), "tls")
	tenant.RequireRefused(with(url+"?sslmode=verify-ca", clientCert), "tls")
	tenant.RequireRefused(with(byName, serverCert), "tls")
	harness.RequireFailed(t, tenant.Preflight(with(byName+"?sslmode=verify-ca", serverCert)))

	site.StartWorker()
	c := tenant.CreateConnector(with(url, serverCert))
	c.Await(connectors.Streaming)
	source.Exec(`INSERT INTO t VALUES (2)`)
	source.AwaitConfirmed(c.Slot)
	harness.RequireChanges(t, c.Records("t"), "r1 c2")
	shown := harness.Must(tenant.API.Connector(t.Context(), tenant.Name, c.Name))(t).Source.TLS
	if shown.Key != "" || shown.CA != serverCert {
		t.Errorf("the answer has %+v", shown)
	}
}

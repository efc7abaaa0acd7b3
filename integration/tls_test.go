package integration

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/localstack"
)

func TestSourceBehindAPrivateCAAndClientCertificates(t *testing.T) {
	t.Parallel()
	serverCert, serverKey := selfSigned("db")
	clientCert, clientKey := selfSigned("app")
	source := newSource(t, simpleTable+`; INSERT INTO t VALUES (1)`)
	for name, text := range map[string]string{
		"server.crt": serverCert, "server.key": serverKey, "clients.crt": clientCert,
		"pg_hba.conf": "host all postgres all scram-sha-256\nhostssl all app all cert\n",
	} {
		path := filepath.Join(source.server.DataDir(), name)
		check(t, errors.Join(os.WriteFile(path, []byte(text), 0o600), localstack.GiveToPostgres(path)))
	}
	source.server.Stop()
	source.server.Settings = append(source.server.Settings, "ssl=on", "ssl_ca_file=clients.crt")
	source.start()
	url := source.url
	source.database = source.admin

	site := newSite(t)
	site.secrets = append(site.secrets, strings.Split(clientKey, "\n")[1])
	tenant := site.newTenant()
	with := func(url, ca string) connectors.Spec {
		spec := specFor(url, "t")
		spec.Source.TLS = connectors.TLS{CA: ca, Cert: clientCert, Key: clientKey}
		return spec
	}
	byName := strings.Replace(url, "127.0.0.1", "localhost", 1)
	tenant.requireRefused(with(url+"?sslmode=verify-full", ""), "tls")
	tenant.requireRefused(with(url+"?sslmode=verify-ca", clientCert), "tls")
	tenant.requireRefused(with(byName, serverCert), "tls")
	requireFailed(t, tenant.check(with(byName+"?sslmode=verify-ca", serverCert)))

	site.startWorker()
	c := tenant.connect(with(url, serverCert))
	c.await(connectors.Streaming)
	source.exec(`INSERT INTO t VALUES (2)`)
	source.awaitConfirmed(c.slot)
	requireStory(t, c.records("t"), "r1 c2")
	if shown := must(tenant.api.Connector(t.Context(), tenant.Name, c.name))(t).Source.TLS; shown.Key != "" || shown.CA != serverCert {
		t.Errorf("the answer has %+v", shown)
	}
}

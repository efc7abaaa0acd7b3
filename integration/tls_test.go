package integration

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/localstack"
)

// selfSigned returns a certificate for name and 127.0.0.1, and its key, as PEM.
func selfSigned(tb testing.TB, name string) (certificate, key string) {
	tb.Helper()
	private := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(tb)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	der := must(x509.CreateCertificate(rand.Reader, template, template, private.Public(), private))(tb)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})),
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(private))(tb)}))
}

func TestSourceBehindAPrivateCAAndClientCertificates(t *testing.T) {
	t.Parallel()
	serverCert, serverKey := selfSigned(t, "db")
	clientCert, clientKey := selfSigned(t, "app")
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

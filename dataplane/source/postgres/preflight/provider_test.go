package preflight

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"io"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
)

func TestPoolersAreKnownByTheirAddresses(t *testing.T) {
	for address, fix := range map[string]string{
		"shop.proxy-c1a2b3.eu-west-1.rds.amazonaws.com": "RDS Proxy",
		"aws-0-eu-west-1.pooler.supabase.com:5432":      "direct connection",
		"db.abcdefgh.supabase.co:6543":                  "direct connection",
		"EP-calm-123-pooler.eu-central-1.aws.neon.tech": `"-pooler"`,
		"shop.postgres.database.azure.com:6432":         "port 5432",
		"shop.c1a2b3.eu-west-1.rds.amazonaws.com":       "",
		"db.abcdefgh.supabase.co":                       "",
		"ep-calm-123.eu-central-1.aws.neon.tech":        "",
		"my-pooler.example.com:6432":                    "",
	} {
		a, _ := connectors.ParseAddress("postgres://u@" + address + "/d")
		var checks connectors.Checks
		refused := providerAt(a).refusePooler(a, &checks)
		if refused != (fix != "") || !strings.Contains(checks.String(), fix) {
			t.Errorf("%s: got %s", address, checks)
		}
	}
}

func TestAdviceIsInTheProvidersTerms(t *testing.T) {
	issuedBy := func(name string) error {
		return &tls.CertificateVerificationError{
			UnverifiedCertificates: []*x509.Certificate{{Issuer: pkix.Name{CommonName: name}}},
			Err:                    x509.UnknownAuthorityError{},
		}
	}
	for _, c := range []struct {
		address string
		err     error
		fix     string
	}{
		{"shop.c1a2b3.eu-west-1.rds.amazonaws.com", issuedBy("any"), "global-bundle.pem"},
		{"203.0.113.7", issuedBy("Google Cloud SQL Server CA"), "server-ca.pem"},
		{"db.abcdefgh.supabase.co", issuedBy("any"), "SSL Configuration"},
		{"db.example.com", issuedBy("Our own CA"), "source.tls.ca"},
		{"db.example.com:6432", io.ErrUnexpectedEOF, "PgBouncer"},
	} {
		a, _ := connectors.ParseAddress("postgres://u@" + c.address + "/d")
		if d := providerAt(a).advise(pgdb.Diagnose(c.err), a, c.err); !strings.Contains(d.Fix, c.fix) {
			t.Errorf("%s: got %+v", c.address, d)
		}
	}
}

package connectors

import (
	"crypto/tls"
	"crypto/x509"
	"slices"
	"strings"

	"github.com/headgate-cdc/headgate/internal/lib/field"
)

// Source says how to reach the tenant's database.
type Source struct {
	URL         string  `json:"url" example:"postgres://cdc:secret@db.example.com/shop" doc:"postgres://, mysql:// or mariadb://. Answers leave the password out."`
	TLS         TLS     `json:"tls,omitzero"`
	Publication string  `json:"publication,omitempty" doc:"PostgreSQL only. One that the owner made. Headgate never alters or drops it."`
	Slot        string  `json:"slot,omitempty" doc:"PostgreSQL only. One that nobody reads any more, to take over. It is then Headgate's, and is dropped with the connector."`
	Offset      *Offset `json:"offset,omitempty" doc:"Where Debezium stopped reading that slot, or a MySQL server's log. What it has sent is not sent again."`

	DebeziumPublication string `json:"debeziumPublication,omitempty" doc:"PostgreSQL only. The one that a Debezium config reads. Unless publication is set, a table of which this one leaves something out is refused."`
}

// TLS holds certificates as PEM text.
type TLS struct {
	CA   string `json:"ca,omitempty"`
	Cert string `json:"cert,omitempty"`
	Key  string `json:"key,omitempty" doc:"Answers leave it out."`
}

// Redacted returns s without its secrets.
func (s Source) Redacted() Source {
	s.URL = WithoutPassword(s.URL)
	s.TLS.Key = ""
	return s
}

// SameDatabase reports whether the two name the same database, and s names no server that other lacks.
func (s Source) SameDatabase(other Source) bool {
	a, _ := ParseAddress(s.URL)
	b, _ := ParseAddress(other.URL)
	isNew := func(e Endpoint) bool { return !slices.Contains(b.Endpoints, e) }
	return a.Kind == b.Kind && a.Database == b.Database && !slices.ContainsFunc(a.Endpoints, isNew)
}

// WithSecretsOf fills in the secrets that Redacted left out, provided that s still leads to the same place as the
// same user.
func (s Source) WithSecretsOf(old Source) Source {
	if s.Redacted().URL != old.Redacted().URL {
		return s
	}
	if address, _ := ParseAddress(s.URL); address.Password == "" {
		s.URL = old.URL
	}
	if s.TLS.Key == "" && s.TLS.Cert == old.TLS.Cert {
		s.TLS.Key = old.TLS.Key
	}
	return s
}

func (s Source) validate(faults *field.Errors) {
	address, err := ParseAddress(s.URL)
	faults.Check("source.url", err)
	if s.Kind() == MySQL {
		s.validateForMySQL(faults)
	} else {
		s.validateForPostgreSQL(faults, address)
	}
	if address.SSLMode == SSLDisable && s.TLS != (TLS{}) {
		faults.Add("source.tls", "sslmode=disable would leave these certificates unused: remove one or the other")
	}
	s.TLS.validate(faults)
}

func (s Source) validateForPostgreSQL(faults *field.Errors, address Address) {
	s.validateSlotTakeover(faults)
	if address.Standby && s.Publication == "" {
		faults.Add("source.publication", "a standby takes no DDL: make a publication on its primary, and name it here")
	}
	checkPublicationName(faults, "source.publication", s.Publication)
	checkPublicationName(faults, "source.debeziumPublication", s.DebeziumPublication)
}

func (s Source) validateForMySQL(faults *field.Errors) {
	const noPublications = "remove it: MySQL has no publications, and tables alone says what is captured"
	if s.Publication != "" {
		faults.Add("source.publication", noPublications)
	}
	if s.DebeziumPublication != "" {
		faults.Add("source.debeziumPublication", noPublications)
	}
	if s.Slot != "" {
		faults.Add("source.slot", "remove it: MySQL has no slots. To take over from Debezium, give only source.offset")
	}
	if s.Offset != nil {
		s.Offset.validateForMySQL(faults)
	}
}

func (t TLS) validate(faults *field.Errors) {
	if t.CA != "" {
		isPEM := x509.NewCertPool().AppendCertsFromPEM([]byte(t.CA))
		if !isPEM || strings.ContainsRune(t.CA, 0) {
			faults.Add("source.tls.ca", "give the certificate itself, as PEM text from -----BEGIN CERTIFICATE-----")
		}
	}
	if t.Cert != "" || t.Key != "" {
		_, err := tls.X509KeyPair([]byte(t.Cert), []byte(t.Key))
		if err != nil || strings.ContainsRune(t.Cert, 0) {
			faults.Add("source.tls.cert",
				"give cert and key as the PEM texts of a certificate and its unencrypted private key")
		}
	}
	if strings.Contains(t.CA+t.Cert, "PRIVATE KEY") {
		faults.Add("source.tls", "ca and cert are shown in answers: move the private key to source.tls.key")
	}
}

func checkPublicationName(faults *field.Errors, path, name string) {
	if len(name) > maxIdentifierBytes || hasControl(name) {
		faults.Add(path, "give the name as pg_publication.pubname has it")
	}
}

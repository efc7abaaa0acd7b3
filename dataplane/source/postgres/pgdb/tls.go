package pgdb

import (
	"crypto/tls"
	"crypto/x509"
	"errors"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/headgate-cdc/headgate/connectors"
)

// sslMode returns the mode for one server. The default verifies the server, unless that is on this machine.
func sslMode(address connectors.Address, at connectors.Endpoint, pem connectors.TLS) connectors.SSLMode {
	switch {
	case address.SSLMode == connectors.SSLRequire && pem.CA != "":
		return connectors.SSLVerifyCA // libpq does the same.
	case address.SSLMode != "":
		return address.SSLMode
	case at.IsLoopback() && pem.CA == "":
		return connectors.SSLPrefer
	default:
		return connectors.SSLVerifyFull
	}
}

func configureTLS(config *pgconn.Config, address connectors.Address, at connectors.Endpoint, pem connectors.TLS) error {
	mode := sslMode(address, at, pem)
	config.TLSConfig = nil
	config.Fallbacks = nil
	if mode == connectors.SSLDisable {
		return nil
	}

	settings := &tls.Config{ServerName: at.Host, MinVersion: tls.VersionTLS12}
	if pem.CA != "" {
		settings.RootCAs = x509.NewCertPool()
		if !settings.RootCAs.AppendCertsFromPEM([]byte(pem.CA)) {
			return errors.New("ca holds no certificate")
		}
	}
	if pem.Cert != "" {
		certificate, err := tls.X509KeyPair([]byte(pem.Cert), []byte(pem.Key))
		if err != nil {
			return err
		}
		settings.Certificates = []tls.Certificate{certificate}
	}
	settings.InsecureSkipVerify = mode != connectors.SSLVerifyFull
	if mode == connectors.SSLVerifyCA {
		settings.VerifyConnection = func(state tls.ConnectionState) error { return verifyChain(state, settings.RootCAs) }
	}
	config.TLSConfig = settings
	if mode == connectors.SSLPrefer {
		config.Fallbacks = []*pgconn.FallbackConfig{{Host: at.Host, Port: at.Port}}
	}
	return nil
}

// verifyChain checks who signed the server's certificate, but not whose name it bears.
func verifyChain(state tls.ConnectionState, roots *x509.CertPool) error {
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
	for _, certificate := range state.PeerCertificates[1:] {
		options.Intermediates.AddCert(certificate)
	}
	if _, err := state.PeerCertificates[0].Verify(options); err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
	}
	return nil
}

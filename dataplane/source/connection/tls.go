// Package connection has what every adapter's connections share: their TLS settings, and the words in which a tenant
// is told of their failures.
package connection

import (
	"crypto/tls"
	"crypto/x509"
	"errors"

	"github.com/headgate-cdc/headgate/connectors"
)

// SSLMode returns the mode for one server. The default verifies the server, unless that is on this machine.
func SSLMode(address connectors.Address, at connectors.Endpoint, pem connectors.TLS) connectors.SSLMode {
	switch {
	case address.SSLMode == connectors.SSLRequire && pem.CA != "":
		return connectors.SSLVerifyCA // libpq and the mysql client do the same.
	case address.SSLMode != "":
		return address.SSLMode
	case at.IsLoopback() && pem.CA == "":
		return connectors.SSLPrefer
	default:
		return connectors.SSLVerifyFull
	}
}

// TLSConfig returns the settings for one server, or nil if the mode disables TLS.
func TLSConfig(mode connectors.SSLMode, at connectors.Endpoint, pem connectors.TLS) (*tls.Config, error) {
	if mode == connectors.SSLDisable {
		return nil, nil
	}
	settings := &tls.Config{ServerName: at.Host, MinVersion: tls.VersionTLS12}
	if pem.CA != "" {
		settings.RootCAs = x509.NewCertPool()
		if !settings.RootCAs.AppendCertsFromPEM([]byte(pem.CA)) {
			return nil, errors.New("ca holds no certificate")
		}
	}
	if pem.Cert != "" {
		certificate, err := tls.X509KeyPair([]byte(pem.Cert), []byte(pem.Key))
		if err != nil {
			return nil, err
		}
		settings.Certificates = []tls.Certificate{certificate}
	}
	settings.InsecureSkipVerify = mode != connectors.SSLVerifyFull
	if mode == connectors.SSLVerifyCA {
		settings.VerifyConnection = func(state tls.ConnectionState) error { return verifyChain(state, settings.RootCAs) }
	}
	return settings, nil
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

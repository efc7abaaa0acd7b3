package inspection

import (
	"crypto/tls"
	"errors"
	"slices"
	"strings"
)

// The managed services whose servers have certificates from a CA of their own.
const (
	AmazonRDS = "Amazon RDS"
	CloudSQL  = "Cloud SQL"
	Supabase  = "Supabase"
)

var certificateFixes = []struct{ provider, fix string }{
	{AmazonRDS, "Put Amazon's certificate bundle for RDS, global-bundle.pem, in source.tls.ca."},
	{CloudSQL, "Put the instance's server-ca.pem in source.tls.ca, and add ?sslmode=verify-ca to source.url, " +
		"since its certificate names no IP address."},
	{Supabase, "Download the certificate under SSL Configuration in the project's database settings, " +
		"and put it in source.tls.ca."},
}

// CertificateFix says how to trust a provider's server, if err is about its certificate. It returns "" if it has
// nothing to say. The provider is empty for a server that is reached by its IP address, which is then known only by
// its certificate's issuer.
func CertificateFix(provider string, err error) string {
	refusal, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	if !untrusted || len(refusal.UnverifiedCertificates) == 0 {
		return ""
	}
	issuer := refusal.UnverifiedCertificates[0].Issuer.CommonName
	for _, known := range certificateFixes {
		if provider == known.provider || provider == "" && strings.Contains(issuer, known.provider) {
			return known.fix
		}
	}
	return ""
}

// IsHostUnder reports whether a host's name, in any case, ends in one of some lower-case suffixes.
func IsHostUnder(host string, suffixes []string) bool {
	host = strings.ToLower(host)
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(host, suffix) })
}

package connectors

import (
	"net/url"
	"strings"
)

// Secrets is the parts of a spec that can hold a password or a private key.
type Secrets struct {
	Source   Source `json:"source"`
	Registry string `json:"registry,omitempty"`
}

// Secrets returns the parts of the spec that must be stored encrypted.
func (s Spec) Secrets() Secrets { return Secrets{s.Source, s.Format.Registry} }

// With reverses Redacted.
func (s Spec) With(secrets Secrets) Spec {
	s.Source = secrets.Source
	s.Format.Registry = secrets.Registry
	return s
}

// Redacted returns s without its secrets.
func (s Spec) Redacted() Spec {
	return s.With(Secrets{s.Source.Redacted(), WithoutPassword(s.Format.Registry)})
}

// WithSecretsOf fills in the secrets that Redacted left out, where s still leads to the same place as the same user.
func (s Spec) WithSecretsOf(old Spec) Spec {
	s.Source = s.Source.WithSecretsOf(old.Source)
	if s.Format.Registry == WithoutPassword(old.Format.Registry) {
		s.Format.Registry = old.Format.Registry
	}
	return s
}

// WithoutPassword returns a URL without its password, or "" for a text that is not a URL.
func WithoutPassword(address string) string {
	u, err := parseURL(trimURL(address))
	if err != nil {
		return ""
	}
	if u.User != nil {
		u.User = url.User(u.User.Username())
	}
	// As in libpq, a plus sign stands for itself, and not for a space.
	query, _ := url.ParseQuery(strings.ReplaceAll(u.RawQuery, "+", "%2B"))
	query.Del("password")
	u.RawQuery = strings.ReplaceAll(query.Encode(), "+", "%20")
	return u.String()
}

package connectors

import (
	"net/url"
	"strings"
)

// Secrets is the parts of a spec that hold any.
type Secrets struct {
	Source   Source `json:"source"`
	Registry string `json:"registry,omitempty"`
}

// Secrets returns them.
func (s Spec) Secrets() Secrets { return Secrets{s.Source, s.Format.Registry} }

// With reverses Redacted.
func (s Spec) With(secrets Secrets) Spec {
	s.Source, s.Format.Registry = secrets.Source, secrets.Registry
	return s
}

// Redacted returns s without its secrets.
func (s Spec) Redacted() Spec {
	return s.With(Secrets{s.Source.Redacted(), WithoutPassword(s.Format.Registry)})
}

// WithSecretsOf fills in the secrets that Redacted left out, where s still leads to the same place as the same user.
func (s Spec) WithSecretsOf(old Spec) Spec {
	if s.Source = s.Source.WithSecretsOf(old.Source); s.Format.Registry == WithoutPassword(old.Format.Registry) {
		s.Format.Registry = old.Format.Registry
	}
	return s
}

// WithoutPassword returns "" for a text that is no URL.
func WithoutPassword(address string) string {
	u, err := parseURL(strings.TrimSpace(address))
	if err != nil {
		return ""
	}
	if u.User != nil {
		u.User = url.User(u.User.Username())
	}
	query, _ := url.ParseQuery(strings.ReplaceAll(u.RawQuery, "+", "%2B")) // to PostgreSQL a plus is no space
	query.Del("password")
	u.RawQuery = strings.ReplaceAll(query.Encode(), "+", "%20")
	return u.String()
}

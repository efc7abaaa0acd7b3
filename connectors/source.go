package connectors

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/headgate-cdc/headgate/internal/field"
)

// Source says how to reach the tenant's database.
type Source struct {
	URL         string  `json:"url" example:"postgres://cdc:secret@db.example.com/shop" doc:"Answers leave the password out."`
	TLS         TLS     `json:"tls,omitzero"`
	Publication string  `json:"publication,omitempty" doc:"One that the owner made. Headgate never alters or drops it."`
	Slot        string  `json:"slot,omitempty" doc:"One that nobody reads any more, to take over. It is then Headgate's, and is dropped with the connector."`
	Offset      *Offset `json:"offset,omitempty" doc:"Where Debezium stopped reading that slot. What it has sent is not sent again."`
}

// TLS holds certificates as PEM text.
type TLS struct {
	CA   string `json:"ca,omitempty"`
	Cert string `json:"cert,omitempty"`
	Key  string `json:"key,omitempty" doc:"Answers leave it out."`
}

// Redacted returns s without its secrets.
func (s Source) Redacted() Source {
	s.URL, s.TLS.Key = WithoutPassword(s.URL), ""
	return s
}

// SameDatabase reports whether the two name one host, port and database.
func (s Source) SameDatabase(other Source) bool {
	a, _ := ParseAddress(s.URL)
	b, _ := ParseAddress(other.URL)
	return a.Host == b.Host && a.Port == b.Port && a.Database == b.Database
}

// WithSecretsOf fills in the secrets that Redacted left out, provided that s still leads to the same place as the same user.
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
	s.validateTakeover(faults)
	address, err := ParseAddress(s.URL)
	faults.Check("source.url", err)
	if address.SSLMode == SSLDisable && s.TLS != (TLS{}) {
		faults.Add("source.tls", "sslmode=disable would leave these certificates unused: remove one or the other")
	}
	if s.TLS.CA != "" && (strings.ContainsRune(s.TLS.CA, 0) || !x509.NewCertPool().AppendCertsFromPEM([]byte(s.TLS.CA))) {
		faults.Add("source.tls.ca", "give the certificate itself, as PEM text from -----BEGIN CERTIFICATE-----")
	}
	if s.TLS.Cert != "" || s.TLS.Key != "" {
		if _, err := tls.X509KeyPair([]byte(s.TLS.Cert), []byte(s.TLS.Key)); err != nil || strings.ContainsRune(s.TLS.Cert, 0) {
			faults.Add("source.tls.cert", "give cert and key as the PEM texts of a certificate and its unencrypted private key")
		}
	}
	if strings.Contains(s.TLS.CA+s.TLS.Cert, "PRIVATE KEY") {
		faults.Add("source.tls", "ca and cert are shown in answers: move the private key to source.tls.key")
	}
	if len(s.Publication) > maxIdentifierBytes || hasControl(s.Publication) {
		faults.Add("source.publication", "give the name as pg_publication.pubname has it")
	}
}

// SSLMode is libpq's sslmode.
type SSLMode string

// The modes, from weakest to strongest.
const (
	SSLDisable    SSLMode = "disable"
	SSLPrefer     SSLMode = "prefer"
	SSLRequire    SSLMode = "require"
	SSLVerifyCA   SSLMode = "verify-ca"
	SSLVerifyFull SSLMode = "verify-full"
)

// Address is a connection string taken apart. It names no file and takes nothing from the environment.
type Address struct {
	Host                     string
	Port                     uint16
	Database, User, Password string
	SSLMode                  SSLMode // empty if the string does not say
	ChannelBinding           string
	ApplicationName          string
	Options                  string
	ConnectTimeout           time.Duration
}

// IsLoopback reports whether the host names this machine, without resolving it.
func (a Address) IsLoopback() bool {
	ip, err := netip.ParseAddr(a.Host)
	return a.Host == "localhost" || err == nil && ip.IsLoopback()
}

const urlForm = "postgres://user:password@host:5432/database" //nolint:gosec // A form to show, not a password.

var errMalformedURL = errors.New("write it like " + urlForm + `, with one host, and percent-encode any of / ? # % and space in the password ("#" is %23)`)

// ParseAddress reads a connection URL. Its errors never repeat any part of a password.
func ParseAddress(text string) (Address, error) {
	text = strings.TrimSpace(text)
	if !strings.HasPrefix(text, "postgres://") && !strings.HasPrefix(text, "postgresql://") {
		return Address{}, errors.New("write it as a URL, like " + urlForm)
	}
	u, err := url.Parse(text)
	// An "@" beyond the host is the sign of a password that was cut short by a "/" or "?" in it.
	if err != nil || strings.Contains(text, "#") || strings.Contains(u.Host, ",") || u.Hostname() == "" || atBeyondHost(text) {
		return Address{}, errMalformedURL
	}
	port, err := strconv.ParseUint(cmp.Or(u.Port(), "5432"), 10, 16)
	if err != nil || port == 0 {
		return Address{}, errors.New("use a port from 1 to 65535")
	}
	a := Address{
		Host: u.Hostname(), Port: uint16(port), Database: strings.TrimPrefix(u.Path, "/"), User: u.User.Username(),
		ChannelBinding: "prefer", ApplicationName: "headgate", ConnectTimeout: 10 * time.Second,
	}
	a.Password, _ = u.User.Password()
	// A plus sign is itself here, as in libpq, and not a space.
	query, err := url.ParseQuery(strings.ReplaceAll(u.RawQuery, "+", "%2B"))
	if err != nil {
		return Address{}, errMalformedURL
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if err := a.set(name, query.Get(name)); err != nil {
			return Address{}, err
		}
	}
	if a.User == "" || a.Database == "" {
		return Address{}, errors.New("name a user and a database, like " + urlForm)
	}
	if all := a.Host + a.Database + a.User + a.Password + a.ApplicationName + a.Options; hasControl(all) || !utf8.ValidString(all) {
		return Address{}, errors.New("remove the control characters, and percent-encode other text as UTF-8")
	}
	return a, nil
}

func atBeyondHost(text string) bool {
	_, rest, _ := strings.Cut(text, "://")
	end := strings.IndexAny(rest, "/?")
	return end >= 0 && strings.Contains(rest[end:], "@")
}

func (a *Address) set(name, value string) error {
	switch name {
	case "user":
		a.User = value
	case "password":
		a.Password = value
	case "application_name":
		a.ApplicationName = value
	case "options":
		a.Options = value
	case "sslmode":
		a.SSLMode = SSLMode(value)
		return oneOf(name, a.SSLMode, SSLDisable, SSLPrefer, SSLRequire, SSLVerifyCA, SSLVerifyFull)
	case "channel_binding":
		a.ChannelBinding = value
		return oneOf(name, value, "disable", "prefer", "require")
	case "connect_timeout":
		seconds, err := strconv.Atoi(value)
		if err != nil || seconds < 1 || seconds > 30 {
			return errors.New("set connect_timeout to a number of seconds from 1 to 30")
		}
		a.ConnectTimeout = time.Duration(seconds) * time.Second
	case "sslrootcert", "sslcert", "sslkey", "sslcrl", "passfile", "service", "servicefile":
		return fmt.Errorf("remove %s, as Headgate reads no file for a tenant; certificates go in source.tls, as PEM text", name)
	default:
		return fmt.Errorf("remove the parameter %.40q; the ones allowed are sslmode, channel_binding, application_name, connect_timeout, options, user and password", name)
	}
	return nil
}

func oneOf[T ~string](name string, value T, allowed ...T) error {
	if !slices.Contains(allowed, value) {
		return fmt.Errorf("set %s to one of %v", name, allowed)
	}
	return nil
}

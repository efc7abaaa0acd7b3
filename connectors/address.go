package connectors

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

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

// Endpoint is where one server listens.
type Endpoint struct {
	Host string
	Port uint16
}

// Address is a connection string taken apart. It names no file and takes nothing from the environment.
type Address struct {
	// Endpoints are servers of one cluster. Headgate reads from whichever is the primary.
	Endpoints []Endpoint
	// Standby asks to read from the one endpoint even if it is a standby.
	Standby                  bool
	Database, User, Password string
	SSLMode                  SSLMode // It is empty if the URL does not say.
	ChannelBinding           string
	ApplicationName          string
	Options                  string
	ConnectTimeout           time.Duration
}

// First returns the first endpoint, or the zero value.
func (a Address) First() Endpoint {
	if len(a.Endpoints) == 0 {
		return Endpoint{}
	}
	return a.Endpoints[0]
}

// IsLoopback reports whether the host names this machine, without resolving it.
func (e Endpoint) IsLoopback() bool {
	ip, err := netip.ParseAddr(e.Host)
	if err != nil {
		return e.Host == "localhost"
	}
	return ip.IsLoopback()
}

// IsLoopback is Endpoint.IsLoopback for a host that may have a port.
func IsLoopback(address string) bool {
	return Endpoint{Host: (&url.URL{Host: address}).Hostname()}.IsLoopback()
}

const mostEndpoints = 8

const urlForm = "postgres://user:password@host:5432/database" //nolint:gosec // A form to show, not a password.

var errMalformedURL = errors.New(
	"write it like " + urlForm + `, and percent-encode any of / ? # % and space in the password ("#" is %23)`,
)

// ParseAddress reads a connection URL. Its errors never repeat any part of a password.
func ParseAddress(text string) (Address, error) {
	text = strings.TrimSpace(text)
	if !strings.HasPrefix(text, "postgres://") && !strings.HasPrefix(text, "postgresql://") {
		return Address{}, errors.New("write it as a URL, like " + urlForm)
	}
	u, err := parseURL(text)
	if err != nil || strings.Contains(text, "#") || atBeyondHost(text) {
		return Address{}, errMalformedURL
	}
	a := Address{
		Database:        strings.TrimPrefix(u.Path, "/"),
		User:            u.User.Username(),
		ChannelBinding:  "prefer",
		ApplicationName: "headgate",
		ConnectTimeout:  10 * time.Second,
	}
	a.Endpoints, err = parseEndpoints(u.Host)
	if err != nil {
		return Address{}, err
	}
	a.Password, _ = u.User.Password()
	// As in libpq, a plus sign stands for itself, and not for a space.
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
	if a.Standby && len(a.Endpoints) > 1 {
		return Address{}, errors.New("name just the standby to read from: its slot exists on no other server")
	}
	all := u.Host + a.Database + a.User + a.Password + a.ApplicationName + a.Options
	if hasControl(all) || !utf8.ValidString(all) {
		return Address{}, errors.New("remove the control characters, and percent-encode other text as UTF-8")
	}
	return a, nil
}

var hostList = regexp.MustCompile(`^(\w+://(?:[^/?#]*@)?)([^/?#@]*,[^/?#@]*)([/?#].*)?$`)

// parseURL is url.Parse that also takes libpq's list of hosts, which it leaves in Host.
func parseURL(text string) (*url.URL, error) {
	parts := hostList.FindStringSubmatch(text)
	if parts == nil {
		return url.Parse(text)
	}
	u, err := url.Parse(parts[1] + "hosts" + parts[3])
	if err != nil {
		return nil, err
	}
	u.Host = parts[2]
	return u, nil
}

func parseEndpoints(list string) (endpoints []Endpoint, err error) {
	for entry := range strings.SplitSeq(list, ",") {
		u, err := url.Parse("postgres://" + entry)
		if err != nil || u.Hostname() == "" {
			return nil, errMalformedURL
		}
		port, err := strconv.ParseUint(cmp.Or(u.Port(), "5432"), 10, 16)
		if err != nil || port == 0 {
			return nil, errors.New("use a port from 1 to 65535")
		}
		endpoints = append(endpoints, Endpoint{u.Hostname(), uint16(port)})
		if len(endpoints) > mostEndpoints {
			return nil, fmt.Errorf("name at most %d hosts", mostEndpoints)
		}
	}
	return endpoints, nil
}

// atBeyondHost reports whether a URL has an "@" after its host.
// That is the sign of a password which was cut short by a "/" or "?" in it.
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
	case "target_session_attrs":
		a.Standby = slices.Contains([]string{"standby", "prefer-standby", "read-only"}, value)
		return oneOf(name, value, "primary", "read-write", "any", "standby", "prefer-standby", "read-only")
	case "connect_timeout":
		seconds, err := strconv.Atoi(value)
		if err != nil || seconds < 1 || seconds > 30 {
			return errors.New("set connect_timeout to a number of seconds from 1 to 30")
		}
		a.ConnectTimeout = time.Duration(seconds) * time.Second
	case "sslrootcert", "sslcert", "sslkey", "sslcrl", "passfile", "service", "servicefile":
		return fmt.Errorf(
			"remove %s, as Headgate reads no file for a tenant; certificates go in source.tls, as PEM text",
			name,
		)
	default:
		return fmt.Errorf(
			"remove the parameter %.40q; the ones allowed are sslmode, channel_binding, application_name, "+
				"connect_timeout, target_session_attrs, options, user and password",
			name,
		)
	}
	return nil
}

func oneOf[T ~string](name string, value T, allowed ...T) error {
	if !slices.Contains(allowed, value) {
		return fmt.Errorf("set %s to one of %v", name, allowed)
	}
	return nil
}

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

// SSLMode is libpq's sslmode. MySQL's ssl-mode has the same five under other names.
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
	Kind SourceKind
	// Endpoints are servers of one cluster. Headgate reads from whichever is the primary.
	Endpoints []Endpoint
	// Standby asks to read from the one endpoint even if it is a standby.
	Standby bool
	// Database may be empty for MySQL, where it only says in which database an unqualified table is.
	Database        string
	User, Password  string
	SSLMode         SSLMode // It is empty if the URL does not say.
	ChannelBinding  string
	ApplicationName string
	Options         string
	ConnectTimeout  time.Duration
	// ServerID is the id under which to read a MySQL server's log. It is 0 if the URL does not say.
	ServerID uint32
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

// urlRules is what differs between the URLs of the kinds of source.
type urlRules struct {
	example       string
	port          string
	needsDatabase bool
	defaults      Address
	// set applies one parameter of the URL.
	set func(a *Address, name, value string) error
}

var urlRulesByKind = map[SourceKind]urlRules{PostgreSQL: postgresURLs, MySQL: mysqlURLs}

func (r urlRules) errMalformed() error {
	return errors.New(
		"write it like " + r.example + `, and percent-encode any of / ? # % and space in the password ("#" is %23)`)
}

// ParseAddress reads a connection URL. Its errors never repeat any part of a password.
func ParseAddress(text string) (Address, error) {
	text = trimURL(text)
	kind, known := kindOfURL(text)
	if !known {
		return Address{}, fmt.Errorf("write it as a URL, like %s or %s", postgresURLs.example, mysqlURLs.example)
	}
	rules := urlRulesByKind[kind]
	u, err := parseURL(text)
	if err != nil || strings.Contains(text, "#") || atBeyondHost(text) {
		return Address{}, rules.errMalformed()
	}
	a := rules.defaults
	a.Database = strings.TrimPrefix(u.Path, "/")
	a.User = u.User.Username()
	a.Endpoints, err = rules.parseEndpoints(u.Host)
	if err != nil {
		return Address{}, err
	}
	a.Password, _ = u.User.Password()
	// As in libpq, a plus sign stands for itself, and not for a space.
	query, err := url.ParseQuery(strings.ReplaceAll(u.RawQuery, "+", "%2B"))
	if err != nil {
		return Address{}, rules.errMalformed()
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if err := rules.set(&a, name, query.Get(name)); err != nil {
			return Address{}, err
		}
	}
	if rules.needsDatabase && (a.User == "" || a.Database == "") {
		return Address{}, errors.New("name a user and a database, like " + rules.example)
	}
	if a.User == "" {
		return Address{}, errors.New("name a user, like " + rules.example)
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

func (r urlRules) parseEndpoints(list string) (endpoints []Endpoint, err error) {
	for entry := range strings.SplitSeq(list, ",") {
		u, err := url.Parse("any://" + entry)
		if err != nil || u.Hostname() == "" {
			return nil, r.errMalformed()
		}
		port, err := strconv.ParseUint(cmp.Or(u.Port(), r.port), 10, 16)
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

func (a *Address) setSSLMode(name, value string) error {
	a.SSLMode = SSLMode(value)
	return oneOf(name, a.SSLMode, SSLDisable, SSLPrefer, SSLRequire, SSLVerifyCA, SSLVerifyFull)
}

func (a *Address) setConnectTimeout(value string) error {
	seconds, err := strconv.Atoi(value)
	if err != nil || seconds < 1 || seconds > 30 {
		return errors.New("set connect_timeout to a number of seconds from 1 to 30")
	}
	a.ConnectTimeout = time.Duration(seconds) * time.Second
	return nil
}

func errNamesFile(parameter string) error {
	return fmt.Errorf(
		"remove %s, as Headgate reads no file for a tenant; certificates go in source.tls, as PEM text", parameter)
}

func oneOf[T ~string](name string, value T, allowed ...T) error {
	if !slices.Contains(allowed, value) {
		return fmt.Errorf("set %s to one of %v", name, allowed)
	}
	return nil
}

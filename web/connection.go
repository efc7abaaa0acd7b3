package web

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
)

var (
	// pastedURL finds a URL in what a provider's dashboard gives: a psql command, a line of a .env file,
	// or a JDBC string.
	pastedURL         = regexp.MustCompile(`(?:postgres(?:ql)?|mysql|mariadb)://.*`)
	userInfo          = regexp.MustCompile(`^(\w+://)([^:/@]*)(?::.*)?@([^@]*)$`)
	passwordParameter = regexp.MustCompile(`([?&])password=[^&]*&?`)
	keyword           = regexp.MustCompile(`(\w+) *= *('(?:[^'\\]|\\.)*'|[^\s"]+)`)
	escaped           = regexp.MustCompile(`\\(.)`)
)

// connectionURL makes a URL of a pasted connection string.
// password, unless it is empty, replaces the string's own, and needs no escaping.
func connectionURL(pasted, password string) string {
	text := findURL(strings.TrimSpace(pasted))
	if password == "" {
		return text
	}
	text = strings.TrimRight(passwordParameter.ReplaceAllString(text, "$1"), "?&")
	if parts := userInfo.FindStringSubmatch(text); parts != nil {
		scheme := parts[1]
		user := parts[2]
		rest := parts[3]
		return scheme + user + url.UserPassword("", password).String() + "@" + rest
	}
	separator := either(strings.Contains(text, "?"), "&", "?")
	return text + separator + "password=" + strings.ReplaceAll(url.QueryEscape(password), "+", "%20")
}

// findURL returns the URL within a pasted text. If a quote comes just before the URL, the next such quote ends it.
func findURL(pasted string) string {
	text := pastedURL.FindString(pasted)
	if text == "" {
		return keywordsAsURL(pasted)
	}
	before := strings.TrimSuffix(pasted, text)
	for _, quote := range []string{`"`, "'"} {
		if strings.HasSuffix(before, quote) {
			text, _, _ = strings.Cut(text, quote)
		}
	}
	return text
}

// keywordsAsURL reads libpq's other form, "host=… dbname=…". It returns any other text as it is.
func keywordsAsURL(text string) string {
	settings := url.Values{}
	for _, match := range keyword.FindAllStringSubmatch(text, -1) {
		value := match[2]
		if len(value) > 1 && value[0] == '\'' {
			value = value[1 : len(value)-1]
		}
		settings.Set(match[1], escaped.ReplaceAllString(value, "$1"))
	}
	if !settings.Has("host") {
		return text
	}
	take := func(name string) string {
		defer settings.Del(name)
		return settings.Get(name)
	}
	hosts := strings.Split(take("host"), ",")
	ports := strings.Split(take("port"), ",")
	for i, host := range hosts {
		hosts[i] = net.JoinHostPort(host, cmp.Or(ports[min(i, len(ports)-1)], "5432"))
	}
	u := url.URL{
		Scheme: "postgres",
		Host:   strings.Join(hosts, ","),
		Path:   "/" + take("dbname"),
		User:   url.User(take("user")),
	}
	if password := take("password"); password != "" {
		u.User = url.UserPassword(u.User.Username(), password)
	}
	u.RawQuery = strings.ReplaceAll(settings.Encode(), "+", "%20")
	return u.String()
}

var notInName = regexp.MustCompile(`^[^a-z]+|[^a-z0-9]+`)

// nameFor suggests a connector's name from its database's, with a number if that is taken.
func nameFor(source connectors.Source, taken func(name string) bool) string {
	address, _ := connectors.ParseAddress(source.URL)
	stem := notInName.ReplaceAllString(strings.ToLower(address.Database), "-")
	stem = strings.Trim(fmt.Sprintf("%.30s", stem), "-")
	// No connector can be called check, since the API has an operation at that path.
	if stem == "" || stem == "check" {
		stem = "main"
	}
	name := stem
	for n := 2; taken(name); n++ {
		name = fmt.Sprint(stem, "-", n)
	}
	return name
}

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
	// pastedURL finds a URL in what a provider's dashboard gives: a psql command, a line of a .env file, or a JDBC string.
	pastedURL         = regexp.MustCompile(`postgres(?:ql)?://.*`)
	userInfo          = regexp.MustCompile(`^(\w+://)([^:/@]*)(?::.*)?@([^@]*)$`)
	passwordParameter = regexp.MustCompile(`([?&])password=[^&]*&?`)
	keyword           = regexp.MustCompile(`(\w+) *= *('(?:[^'\\]|\\.)*'|[^\s"]+)`)
	escaped           = regexp.MustCompile(`\\(.)`)
)

// connectionURL makes a URL of a pasted connection string. password, if any, replaces the string's own, and needs no escaping.
func connectionURL(pasted, password string) string {
	pasted = strings.TrimSpace(pasted)
	text := pastedURL.FindString(pasted)
	if text == "" {
		text = keywordsAsURL(pasted)
	} else if before := strings.TrimSuffix(pasted, text); strings.HasSuffix(before, `"`) || strings.HasSuffix(before, "'") {
		text, _, _ = strings.Cut(text, before[len(before)-1:])
	}
	if password == "" {
		return text
	}
	text = strings.TrimRight(passwordParameter.ReplaceAllString(text, "$1"), "?&")
	if parts := userInfo.FindStringSubmatch(text); parts != nil {
		return parts[1] + parts[2] + url.UserPassword("", password).String() + "@" + parts[3]
	}
	return text + either(strings.Contains(text, "?"), "&", "?") + "password=" + strings.ReplaceAll(url.QueryEscape(password), "+", "%20")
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
	hosts, ports := strings.Split(take("host"), ","), strings.Split(take("port"), ",")
	for i, host := range hosts {
		hosts[i] = net.JoinHostPort(host, cmp.Or(ports[min(i, len(ports)-1)], "5432"))
	}
	u := url.URL{Scheme: "postgres", Host: strings.Join(hosts, ","), Path: "/" + take("dbname"), User: url.User(take("user"))}
	if password := take("password"); password != "" {
		u.User = url.UserPassword(u.User.Username(), password)
	}
	u.RawQuery = strings.ReplaceAll(settings.Encode(), "+", "%20")
	return u.String()
}

var notInName = regexp.MustCompile(`^[^a-z]+|[^a-z0-9]+`)

// nameFor suggests a connector's name that is not taken.
func nameFor(source connectors.Source, taken func(name string) bool) string {
	address, _ := connectors.ParseAddress(source.URL)
	stem := strings.Trim(fmt.Sprintf("%.30s", notInName.ReplaceAllString(strings.ToLower(address.Database), "-")), "-")
	if stem == "" || stem == "check" {
		stem = "main"
	}
	name := stem
	for n := 2; taken(name); n++ {
		name = fmt.Sprint(stem, "-", n)
	}
	return name
}

package integration

import (
	"cmp"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
	"github.com/headgate-cdc/headgate/web"
)

// consoleRequest is one that a browser might make, of a server behind a proxy that ends TLS.
type consoleRequest struct {
	method, path, origin, form string
	cookie                     *http.Cookie
}

type consoleAnswer struct {
	status int
	header http.Header
	body   string
}

const consoleOrigin = "https://headgate.example.com"

func (s *site) askConsole(r consoleRequest) consoleAnswer {
	s.tb.Helper()
	request := must(http.NewRequestWithContext(s.tb.Context(), r.method, s.url+web.Root+r.path, strings.NewReader(r.form)))(s.tb)
	request.Host = "headgate.example.com"
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Origin", cmp.Or(r.origin, consoleOrigin))
	if r.cookie != nil {
		request.AddCookie(r.cookie)
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	check(s.tb, err)
	defer response.Body.Close()
	return consoleAnswer{response.StatusCode, response.Header, string(must(io.ReadAll(response.Body))(s.tb))}
}

func (s *site) session(key string) *http.Cookie {
	s.tb.Helper()
	cookie := must(http.ParseSetCookie(s.askConsole(consoleRequest{method: "POST", path: "/signin", form: "key=" + key}).header.Get("Set-Cookie")))(s.tb)
	s.secrets = append(s.secrets, cookie.Value)
	return cookie
}

func TestSessionIsGuardedAndEndsWithItsKey(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	owner, stranger := site.newTenant(), site.onboard("-eu", tenants.Overrides{})
	cookie, own := site.session(owner.APIKey), "/t/"+owner.Name
	if cookie.Name != "__Host-headgate" || !cookie.Secure || !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode || strings.Contains(cookie.Value, owner.APIKey) {
		t.Errorf("the cookie is %s", cookie)
	}
	viewer := site.session(site.readOnlyKey(owner.Name))
	for _, c := range []struct {
		consoleRequest
		status int
		words  string
	}{
		{consoleRequest{"GET", own, "", "", cookie}, 200, "No connector yet"},
		{consoleRequest{"GET", own + "/usage.csv", "", "", cookie}, 200, "hour,tenant"},
		{consoleRequest{"GET", own, "", "", nil}, 303, "signin?next="},
		{consoleRequest{"GET", own, "", "", &http.Cookie{Name: "headgate", Value: cookie.Value}}, 303, "signin?next="},
		{consoleRequest{"GET", own, "", "", site.session(stranger.APIKey)}, 404, "no tenant"},
		{consoleRequest{"GET", "/fleet", "", "", cookie}, 403, "Only the operator"},
		{consoleRequest{"GET", "/usage.csv", "", "", cookie}, 403, "Only the operator"},
		{consoleRequest{"POST", own + "/limits", "", "storageBytes=1TiB", cookie}, 403, "only whenFull and retention"},
		{consoleRequest{"POST", own + "/keys", "", "name=x", viewer}, 403, "read-only"},
		{consoleRequest{"POST", own + "/keys", "", "name=x", nil}, 401, "session has ended"},
		{consoleRequest{"POST", own + "/keys", "https://elsewhere.example.com", "name=x", cookie}, 403, "cross-origin"},
		{consoleRequest{"POST", own + "/keys", "", "name=" + strings.Repeat("x", 1<<20), cookie}, 400, "over the limit"},
		{consoleRequest{"POST", "/signin", "http://headgate.example.com", "key=" + owner.APIKey, nil}, 403, "plain HTTP"},
	} {
		answer := site.askConsole(c.consoleRequest)
		if answer.status != c.status || !strings.Contains(answer.body, c.words) || !strings.HasPrefix(answer.header.Get("Content-Security-Policy"), "default-src 'none'; script-src 'self';") {
			t.Errorf("%s %s %.40s: got %d %v %.2000s", c.method, c.path, c.form, answer.status, answer.header, answer.body)
		}
	}
	for next, want := range map[string]string{"/console/t/x/usage": "/console/t/x/usage", "//elsewhere.example.com": "/console/"} {
		if got := site.askConsole(consoleRequest{method: "POST", path: "/signin", form: "key=" + site.key + "&next=" + next}).header.Get("X-Go"); got != want {
			t.Errorf("next=%s leads to %s", next, got)
		}
	}

	requireEnded := func(how string, cookie *http.Cookie) {
		if answer := site.askConsole(consoleRequest{method: "GET", path: own, cookie: cookie}); answer.status != http.StatusSeeOther {
			t.Errorf("after %s: got %d", how, answer.status)
		}
	}
	site.askConsole(consoleRequest{method: "POST", path: "/signout", cookie: viewer})
	requireEnded("signing out", viewer)
	must(site.operator.RevokeKey(t.Context(), owner.Name, must(site.operator.Keys(t.Context(), owner.Name))(t)[0].ID))(t)
	requireEnded("its key was revoked", cookie)
	root := site.session(site.key)
	site.control.exec(`UPDATE sessions SET expires_at = now()`)
	requireEnded("its time", root)
}

func TestTailEndsWithItsKeyAndATenantHasFewOfThem(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, simpleTable+`; INSERT INTO t VALUES (1), (2), (3)`)
	ctx, name := t.Context(), p.tenant.Name
	key := must(p.tenant.api.IssueKey(ctx, name, tenants.KeyRequest{Name: "watcher"}))(t)
	events := must(client.New(p.site.url, key.Key).Events(ctx, name, p.name, connectors.Tail{Last: 2}))(t)
	for range 7 {
		must(p.tenant.api.Events(ctx, name, p.name, connectors.Tail{}))(t)
	}
	_, err := p.tenant.api.Events(ctx, name, p.name, connectors.Tail{})
	requireProblem(t, err, http.StatusTooManyRequests, "8 live tails")

	var keys []string
	for event, err := range events {
		if err != nil {
			requireProblem(t, err, http.StatusUnauthorized)
			break
		}
		switch keys = append(keys, string(event.Key)); len(keys) {
		case 2:
			p.source.exec(`INSERT INTO t VALUES (4)`)
		case 3:
			p.source.exec(`CREATE TABLE later (id int PRIMARY KEY); INSERT INTO later VALUES (5)`)
			p.site.keepRunning(catchUp)
		case 4:
			must(p.tenant.api.RevokeKey(ctx, name, key.ID))(t)
		}
	}
	if want := []string{`{"id":2}`, `{"id":3}`, `{"id":4}`, `{"id":5}`}; !slices.Equal(keys, want) {
		t.Errorf("the tail gave %q", keys)
	}
}

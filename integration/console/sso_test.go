package console

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"

	"github.com/oauth2-proxy/mockoidc"

	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/tenants"
	"github.com/headgate-cdc/headgate/web"
)

// visitor is a browser without scripts.
type visitor struct {
	http.Client
	site *harness.Site
}

func newVisitor(s *harness.Site) *visitor {
	return &visitor{http.Client{Jar: harness.Must(cookiejar.New(nil))(s.TB)}, s}
}

// require follows redirects. A path is the console's.
func (v *visitor) require(method, target string, status int, words ...string) *http.Response {
	tb := v.site.TB
	tb.Helper()
	if strings.HasPrefix(target, "/") {
		target = v.site.URL + web.Root + target
	}
	request := harness.Must(http.NewRequestWithContext(tb.Context(), method, target, strings.NewReader("name=made")))(tb)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := v.Do(request)
	harness.Check(tb, err)
	defer response.Body.Close()
	body := string(harness.Must(io.ReadAll(response.Body))(tb))
	if response.StatusCode != status || !harness.ContainsAll(body, words...) {
		tb.Errorf("%s %s: got %d, want %d %q: %.3000s", method, target, response.StatusCode, status, words, body)
	}
	return response
}

//nolint:bodyclose // require closes it.
func TestPeopleSignInByTheirGroups(t *testing.T) {
	t.Parallel()
	provider := harness.Must(mockoidc.Run())(t)
	t.Cleanup(func() { _ = provider.Shutdown() })
	site := harness.PlanSite(t, harness.Binary(t), "HEADGATE_OIDC_ISSUER="+provider.Issuer(),
		"HEADGATE_OIDC_CLIENT_ID="+provider.ClientID, "HEADGATE_OIDC_CLIENT_SECRET="+provider.ClientSecret,
		"HEADGATE_OIDC_GROUPS=platform=operator, cdc-*.viewers=tenant/*/read-only, cdc-*=tenant/*")
	site.RequireServerRefuses(nil, "--public-url")
	site.RequireServerRefuses([]string{"HEADGATE_PUBLIC_URL=http://headgate.example.com"}, "--public-url", "https://")
	site.Env = append(site.Env, "HEADGATE_PUBLIC_URL="+site.URL+"/")
	site.Secrets = append(site.Secrets, provider.ClientSecret)
	site.StartServer()
	own := site.NewTenant()
	watched := site.Onboard("-eu", tenants.Overrides{}).Name
	foreign := site.Onboard("-us", tenants.Overrides{}).Name
	next := func(groups ...string) *visitor {
		provider.QueueUser(&mockoidc.MockUser{Subject: "1", Email: "dev@example.com", EmailVerified: true, Groups: groups})
		return newVisitor(site)
	}

	member := next("other", "cdc-"+own.Name, "cdc-"+watched+".viewers", "cdc-nobody")
	member.require("GET", "/t/"+own.Name+"/keys", 200, "Use single sign-on",
		"/console/sso?next=%2Fconsole%2Ft%2F"+own.Name+"%2Fkeys")
	member.require("GET", "/sso?next=/console/t/"+own.Name+"/keys", 200, "API keys ·", "dev@example.com",
		"Your other roles", "/console/t/"+watched)
	member.require("POST", "/t/"+own.Name+"/keys", 200, "hg_")
	member.require("GET", "/t/"+watched, 200, ", read-only")
	member.require("POST", "/t/"+watched+"/keys", 403, "read-only")
	member.require("GET", "/t/"+foreign, 404)
	member.require("GET", "/fleet", 403)
	if told := own.Activity(tenants.KeyChanged); len(told) != 1 || told[0].Actor != "tenant/sso:dev@example.com" {
		t.Errorf("the activity has %+v", told)
	}
	operator := next("platform")
	operator.require("GET", "/sso?next=//elsewhere.example.com", 200, "Fleet ·", foreign)
	next("other", "cdc-nobody").require("GET", "/sso", 403, "none of your groups has a role")

	// A link that one browser has been given signs no other in, with or without a sign-in of its own under way.
	stopAt := func(v *visitor, place string) *visitor {
		v.CheckRedirect = func(r *http.Request, _ []*http.Request) error {
			return map[bool]error{true: http.ErrUseLastResponse}[strings.HasSuffix(r.URL.Path, place)]
		}
		return v
	}
	link := stopAt(next("platform"), "callback").require("GET", "/sso", 302).Header.Get("Location")
	victim := stopAt(newVisitor(site), "authorize")
	victim.require("GET", link, 400, "not begun in this browser")
	state := harness.Must(url.Parse(victim.require("GET", "/sso", 303).Header.Get("Location")))(t).Query().Get("state")
	victim.require("GET", link, 400, "not begun in this browser")
	victim.require("GET", "/sso/callback?state="+state+"&code="+harness.Must(url.Parse(link))(t).Query().Get("code"), 502)
	victim.require("GET", "/fleet", 200, "Sign in to Headgate")

	site.Server.Terminate()
	site.StartServer("HEADGATE_OIDC_GROUPS=cdc-*=tenant/*")
	operator.require("GET", "/fleet", 200, "Sign in to Headgate")
	member.require("GET", "/t/"+own.Name, 200, "dev@example.com")
}

package integration

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"

	"github.com/oauth2-proxy/mockoidc"

	"github.com/headgate-cdc/headgate/tenants"
	"github.com/headgate-cdc/headgate/web"
)

// visitor is a browser without scripts.
type visitor struct {
	http.Client
	site *site
}

func (s *site) newVisitor() *visitor {
	return &visitor{http.Client{Jar: must(cookiejar.New(nil))(s.tb)}, s}
}

// require follows redirects. A path is the console's.
func (v *visitor) require(method, target string, status int, words ...string) *http.Response {
	tb := v.site.tb
	tb.Helper()
	if strings.HasPrefix(target, "/") {
		target = v.site.url + web.Root + target
	}
	request := must(http.NewRequestWithContext(tb.Context(), method, target, strings.NewReader("name=made")))(tb)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := v.Do(request)
	check(tb, err)
	defer response.Body.Close()
	if body := string(must(io.ReadAll(response.Body))(tb)); response.StatusCode != status || !containsAll(body, words...) {
		tb.Errorf("%s %s: got %d, want %d %q: %.3000s", method, target, response.StatusCode, status, words, body)
	}
	return response
}

//nolint:bodyclose // require closes it.
func TestPeopleSignInByTheirGroups(t *testing.T) {
	t.Parallel()
	provider := must(mockoidc.Run())(t)
	t.Cleanup(func() { _ = provider.Shutdown() })
	site := planSite(t, must(binary())(t), "HEADGATE_OIDC_ISSUER="+provider.Issuer(), "HEADGATE_OIDC_CLIENT_ID="+provider.ClientID, "HEADGATE_OIDC_CLIENT_SECRET="+provider.ClientSecret,
		"HEADGATE_OIDC_GROUPS=platform=operator, cdc-*.viewers=tenant/*/read-only, cdc-*=tenant/*")
	site.requireServerRefuses(nil, "--public-url")
	site.requireServerRefuses([]string{"HEADGATE_PUBLIC_URL=http://headgate.example.com"}, "--public-url", "https://")
	site.env, site.secrets = append(site.env, "HEADGATE_PUBLIC_URL="+site.url+"/"), append(site.secrets, provider.ClientSecret)
	site.startServer()
	own, watched, foreign := site.newTenant(), site.onboard("-eu", tenants.Overrides{}).Name, site.onboard("-us", tenants.Overrides{}).Name
	next := func(groups ...string) *visitor {
		provider.QueueUser(&mockoidc.MockUser{Subject: "1", Email: "dev@example.com", EmailVerified: true, Groups: groups})
		return site.newVisitor()
	}

	member := next("other", "cdc-"+own.Name, "cdc-"+watched+".viewers", "cdc-nobody")
	member.require("GET", "/t/"+own.Name+"/keys", 200, "Use single sign-on", "/console/sso?next=%2Fconsole%2Ft%2F"+own.Name+"%2Fkeys")
	member.require("GET", "/sso?next=/console/t/"+own.Name+"/keys", 200, "API keys ·", "dev@example.com", "Your other roles", "/console/t/"+watched)
	member.require("POST", "/t/"+own.Name+"/keys", 200, "hg_")
	member.require("GET", "/t/"+watched, 200, ", read-only")
	member.require("POST", "/t/"+watched+"/keys", 403, "read-only")
	member.require("GET", "/t/"+foreign, 404)
	member.require("GET", "/fleet", 403)
	if told := own.told(tenants.KeyChanged); len(told) != 1 || told[0].Actor != "tenant/sso:dev@example.com" {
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
	victim := stopAt(site.newVisitor(), "authorize")
	victim.require("GET", link, 400, "not begun in this browser")
	state := must(url.Parse(victim.require("GET", "/sso", 303).Header.Get("Location")))(t).Query().Get("state")
	victim.require("GET", link, 400, "not begun in this browser")
	victim.require("GET", "/sso/callback?state="+state+"&code="+must(url.Parse(link))(t).Query().Get("code"), 502)
	victim.require("GET", "/fleet", 200, "Sign in to Headgate")

	site.server.stop()
	site.startServer("HEADGATE_OIDC_GROUPS=cdc-*=tenant/*")
	operator.require("GET", "/fleet", 200, "Sign in to Headgate")
	member.require("GET", "/t/"+own.Name, 200, "dev@example.com")
}

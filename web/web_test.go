package web

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/controlplane"
)

// sendSignedOut sends a request to a console that has no database. headers are pairs of a name and a value.
func sendSignedOut(t *testing.T, method, target string, headers ...string) *httptest.ResponseRecorder {
	service := controlplane.New(controlplane.Config{Log: slog.New(slog.DiscardHandler)})
	rest := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTeapot) })
	incoming := httptest.NewRequestWithContext(t.Context(), method, target, nil)
	for i := 0; i < len(headers); i += 2 {
		incoming.Header.Set(headers[i], headers[i+1])
	}
	response := httptest.NewRecorder()
	Handler(service, rest).ServeHTTP(response, incoming)
	return response
}

// posted returns a request that has posted a form.
func posted(t *testing.T, form url.Values) *request {
	incoming := httptest.NewRequestWithContext(t.Context(), "POST", "/", nil)
	incoming.Form = form
	return &request{w: httptest.NewRecorder(), http: incoming, ctx: t.Context()}
}

func TestEveryRouteNeedsASession(t *testing.T) {
	parameter := regexp.MustCompile(`\{\w+\}`)
	for route := range routes {
		method, pattern, _ := strings.Cut(route, " ")
		path := Root + parameter.ReplaceAllString(strings.TrimSuffix(pattern, "{$}"), "x")
		response := sendSignedOut(t, method, path)
		if method == http.MethodPost && response.Code != http.StatusUnauthorized {
			t.Errorf("%s gives %d", route, response.Code)
		}
		location := response.Header().Get("Location")
		if method == http.MethodGet && location != signInPath+"?next="+url.QueryEscape(path) {
			t.Errorf("%s gives %d, and leads to %q", route, response.Code, location)
		}
	}
}

func TestOtherPathsArePassedOn(t *testing.T) {
	for _, path := range []string{"/v1/me", Root + "s"} {
		if response := sendSignedOut(t, "GET", path); response.Code != http.StatusTeapot {
			t.Errorf("%s gives %d", path, response.Code)
		}
	}
}

func TestPagesHaveASecurityPolicyAndAreNotCached(t *testing.T) {
	response := sendSignedOut(t, "GET", signInPath)
	if !strings.Contains(response.Body.String(), "Sign in to Headgate") {
		t.Errorf("the page is %s", response.Body)
	}
	header := response.Header()
	hasPolicy := strings.HasPrefix(header.Get("Content-Security-Policy"), "default-src 'none'")
	if !hasPolicy || header.Get("Cache-Control") != "no-store" {
		t.Errorf("the headers are %v", header)
	}
}

func TestAssetsAreCachedOnlyUnderTheirOwnVersion(t *testing.T) {
	for path, cached := range map[string]bool{assetsPath + "base.css": true, Root + "/assets/other/base.css": false} {
		response := sendSignedOut(t, "GET", path)
		caching := response.Header().Get("Cache-Control")
		if response.Code != http.StatusOK || strings.Contains(caching, "immutable") != cached {
			t.Errorf("%s gives %d, with %q", path, response.Code, caching)
		}
	}
}

func TestSignInIsRefusedFromAnotherSiteAndOverPlainHTTP(t *testing.T) {
	for _, header := range [][]string{{"Sec-Fetch-Site", "cross-site"}, {"Origin", "http://example.com"}} {
		if response := sendSignedOut(t, "POST", signInPath, header...); response.Code != http.StatusForbidden {
			t.Errorf("%q gives %d", header, response.Code)
		}
	}
}

func TestSignInLeadsOnlyToTheConsolesOwnPages(t *testing.T) {
	const own = Root + "/t/acme/usage?after=a.b"
	if got := ownPageOrHome(own); got != own {
		t.Errorf("its own page gives %q", got)
	}
	for _, page := range []string{"", "//example.com", "https://example.com/console/", Root + `/\example.com`} {
		if got := ownPageOrHome(page); got != Root+"/" {
			t.Errorf("%q leads to %q", page, got)
		}
	}
}

func TestCookieWithoutItsPrefixCountsOnlyOnLoopback(t *testing.T) {
	for host, want := range map[string]string{"localhost:8080": "token", "example.com": ""} {
		r := posted(t, nil)
		r.http.Host = host
		r.http.Header.Set("Cookie", sessionCookie+"=token")
		if got := r.cookie(sessionCookie); got != want {
			t.Errorf("%s gives %q", host, got)
		}
	}
}

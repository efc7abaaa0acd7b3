package console

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/tenants"
)

func TestSessionIsGuardedAndEndsWithItsKey(t *testing.T) {
	t.Parallel()
	site := harness.NewSite(t)
	owner := site.NewTenant()
	stranger := site.Onboard("-eu", tenants.Overrides{})
	cookie, own := site.ConsoleSession(owner.APIKey), "/t/"+owner.Name
	if cookie.Name != "__Host-headgate" || !cookie.Secure || !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode ||
		strings.Contains(cookie.Value, owner.APIKey) {
		t.Errorf("the cookie is %s", cookie)
	}
	viewer := site.ConsoleSession(site.ReadOnlyKey(owner.Name))
	for _, c := range []struct {
		harness.ConsoleRequest
		status int
		words  string
	}{
		{harness.ConsoleRequest{Method: "GET", Path: own, Origin: "", Form: "", Cookie: cookie}, 200, "No connector yet"},
		{
			harness.ConsoleRequest{Method: "GET", Path: own + "/usage.csv", Origin: "", Form: "", Cookie: cookie},
			200,
			"hour,tenant",
		},
		{harness.ConsoleRequest{Method: "GET", Path: own, Origin: "", Form: "", Cookie: nil}, 303, "signin?next="},
		{
			harness.ConsoleRequest{
				Method: "GET", Path: own, Origin: "", Form: "", Cookie: &http.Cookie{Name: "headgate", Value: cookie.Value},
			}, 303, "signin?next=",
		},
		{
			harness.ConsoleRequest{Method: "GET", Path: own, Origin: "", Form: "", Cookie: site.ConsoleSession(stranger.APIKey)},
			404, "no tenant",
		},
		{
			harness.ConsoleRequest{Method: "GET", Path: "/fleet", Origin: "", Form: "", Cookie: cookie},
			403,
			"Only the operator",
		},
		{
			harness.ConsoleRequest{Method: "GET", Path: "/usage.csv", Origin: "", Form: "", Cookie: cookie},
			403,
			"Only the operator",
		},
		{
			harness.ConsoleRequest{Method: "POST", Path: own + "/limits", Origin: "", Form: "storageBytes=1TiB", Cookie: cookie},
			403, "only whenFull and retention",
		},
		{
			harness.ConsoleRequest{Method: "POST", Path: own + "/keys", Origin: "", Form: "name=x", Cookie: viewer},
			403,
			"read-only",
		},
		{
			harness.ConsoleRequest{Method: "POST", Path: own + "/keys", Origin: "", Form: "name=x", Cookie: nil},
			401,
			"session has ended",
		},
		{
			harness.ConsoleRequest{
				Method: "POST", Path: own + "/keys", Origin: "https://elsewhere.example.com", Form: "name=x", Cookie: cookie,
			}, 403, "cross-origin",
		},
		{
			harness.ConsoleRequest{
				Method: "POST", Path: own + "/keys", Origin: "", Form: "name=" + strings.Repeat("x", 1<<20), Cookie: cookie,
			}, 400, "over the limit",
		},
		{
			harness.ConsoleRequest{
				Method: "POST", Path: "/signin", Origin: "http://headgate.example.com", Form: "key=" + owner.APIKey, Cookie: nil,
			}, 403, "plain HTTP",
		},
	} {
		answer := site.AskConsole(c.ConsoleRequest)
		if answer.Status != c.status || !strings.Contains(answer.Body, c.words) ||
			!strings.HasPrefix(answer.Header.Get("Content-Security-Policy"), "default-src 'none'; script-src 'self';") {
			t.Errorf("%s %s %.40s: got %d %v %.2000s", c.Method, c.Path, c.Form, answer.Status, answer.Header, answer.Body)
		}
	}
	for next, want := range map[string]string{
		"/console/t/x/usage": "/console/t/x/usage", "//elsewhere.example.com": "/console/",
	} {
		got := site.AskConsole(harness.ConsoleRequest{
			Method: "POST", Path: "/signin", Form: "key=" + site.Key + "&next=" + next,
		}).Header.Get("X-Go")
		if got != want {
			t.Errorf("next=%s leads to %s", next, got)
		}
	}

	requireEnded := func(how string, cookie *http.Cookie) {
		answer := site.AskConsole(harness.ConsoleRequest{Method: "GET", Path: own, Cookie: cookie})
		if answer.Status != http.StatusSeeOther {
			t.Errorf("after %s: got %d", how, answer.Status)
		}
	}
	site.AskConsole(harness.ConsoleRequest{Method: "POST", Path: "/signout", Cookie: viewer})
	requireEnded("signing out", viewer)
	harness.Must(site.Operator.RevokeKey(t.Context(), owner.Name,
		harness.Must(site.Operator.Keys(t.Context(), owner.Name))(t)[0].ID))(t)
	requireEnded("its key was revoked", cookie)
	root := site.ConsoleSession(site.Key)
	site.Control.Exec(`UPDATE sessions SET expires_at = now()`)
	requireEnded("its time", root)
}

func TestTailEndsWithItsKeyAndATenantHasFewOfThem(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.SimpleTable+`; INSERT INTO t VALUES (1), (2), (3)`)
	ctx, name := t.Context(), p.Tenant.Name
	key := harness.Must(p.Tenant.API.IssueKey(ctx, name, tenants.KeyRequest{Name: "watcher"}))(t)
	events := harness.Must(client.New(p.Site.URL, key.Key).Events(ctx, name, p.Name, connectors.Tail{Last: 2}))(t)
	for range 7 {
		harness.Must(p.Tenant.API.Events(ctx, name, p.Name, connectors.Tail{}))(t)
	}
	_, err := p.Tenant.API.Events(ctx, name, p.Name, connectors.Tail{})
	harness.RequireProblem(t, err, http.StatusTooManyRequests, "8 live tails")

	var keys []string
	for event, err := range events {
		if err != nil {
			harness.RequireProblem(t, err, http.StatusUnauthorized)
			break
		}
		keys = append(keys, string(event.Key))
		switch len(keys) {
		case 2:
			p.Source.Exec(`INSERT INTO t VALUES (4)`)
		case 3:
			p.Source.Exec(`CREATE TABLE later (id int PRIMARY KEY); INSERT INTO later VALUES (5)`)
			p.Site.KeepRunning(harness.CatchUpSchedule)
		case 4:
			harness.Must(p.Tenant.API.RevokeKey(ctx, name, key.ID))(t)
		}
	}
	if want := []string{`{"id":2}`, `{"id":3}`, `{"id":4}`, `{"id":5}`}; !slices.Equal(keys, want) {
		t.Errorf("the tail gave %q", keys)
	}
}

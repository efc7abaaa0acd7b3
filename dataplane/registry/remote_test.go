package registry

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
)

func serve(t *testing.T, handler http.HandlerFunc) *Remote {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	remote := At(strings.Replace(server.URL, "//", "//ann:secret@", 1)+"/", new(net.Dialer).DialContext)
	t.Cleanup(remote.Close)
	return remote
}

func answering(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func TestRemoteRegistersASchemaOnceWithItsLogin(t *testing.T) {
	var requests atomic.Int32
	remote := serve(t, func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		user, password, _ := r.BasicAuth()
		got := fmt.Sprintf("%s %s %s:%s", r.Method, r.URL.EscapedPath(), user, password)
		if got != "POST /subjects/a%2Fb-value/versions ann:secret" {
			t.Errorf("got %s", got)
		}
		fmt.Fprint(w, `{"id":5}`)
	})
	mustRegister(t, remote, "a/b-value", `"int"`)
	if id := mustRegister(t, remote, "a/b-value", `"int"`); id != 5 || requests.Load() != 1 {
		t.Errorf("got the id %d after %d requests", id, requests.Load())
	}
}

func TestRemoteKeepsAKeysIDIfOnlyAnnotationsDiffer(t *testing.T) {
	remote := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodPost:
			fmt.Fprint(w, `{"id":9}`)
		case r.URL.Path == "/subjects/old-key/versions/latest":
			fmt.Fprint(w, `{"id":3,"schema":"\"int\""}`)
		default:
			http.NotFound(w, r)
		}
	})
	for _, c := range []struct {
		subject, schema string
		want            int32
	}{
		{"old-key", `{"type":"int","connect.doc":"d"}`, 3},
		{"old-key", `"long"`, 9},
		{"new-key", `"int"`, 9},
	} {
		if id := mustRegister(t, remote, c.subject, c.schema); id != c.want {
			t.Errorf("%s in %s has the id %d", c.schema, c.subject, id)
		}
	}
}

func TestRemoteExplainsRefusals(t *testing.T) {
	tooLong := `{"id":1,"schema":"` + strings.Repeat("x", maxReplyBytes) + `"}`
	for _, c := range []struct {
		status int
		body   string
		state  connectors.State
		reason string
	}{
		{503, "", connectors.Retrying, "503"},
		{429, "", connectors.Retrying, "429"},
		{409, `{"message":"field removed"}`, connectors.Blocked, "field removed"},
		{401, "", connectors.Blocked, "password"},
		{404, "", connectors.Blocked, "404"},
		{200, "<html>", connectors.Blocked, "Check the address"},
		{200, tooLong, connectors.Blocked, "Check the address"},
		{200, "{}", connectors.Blocked, "no id"},
	} {
		_, err := serve(t, answering(c.status, c.body)).Register(t.Context(), "a-value", `"int"`)
		state, reason := connectors.Explain(err)
		if state != c.state || !strings.Contains(reason, c.reason) {
			t.Errorf("%d %.20s gives %s: %s", c.status, c.body, state, reason)
		}
	}
}

func TestRemoteCheckAcceptsALoginWithoutTheRightToTheConfig(t *testing.T) {
	for status, passes := range map[int]bool{200: true, 403: true, 401: false, 404: false} {
		if err := serve(t, answering(status, "{}")).Check(t.Context()); (err == nil) != passes {
			t.Errorf("%d gives %v", status, err)
		}
	}
}

func TestRemoteFollowsNoRedirect(t *testing.T) {
	remote := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/elsewhere" {
			t.Error("the redirect was followed")
			return
		}
		http.Redirect(w, r, "/elsewhere", http.StatusFound)
	})
	if err := remote.Check(t.Context()); err == nil {
		t.Error("a redirect passed the check")
	}
}

func TestRemoteConnectsOnlyThroughItsDialerAndHidesThePassword(t *testing.T) {
	server := httptest.NewServer(answering(200, "{}"))
	defer server.Close()
	refused := errors.New("refused by the guard")
	dial := func(context.Context, string, string) (net.Conn, error) { return nil, refused }
	err := At(strings.Replace(server.URL, "//", "//ann:secret@", 1), dial).Check(t.Context())
	if !errors.Is(err, refused) || strings.Contains(err.Error(), "secret") {
		t.Errorf("got %v", err)
	}
}

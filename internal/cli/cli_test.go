package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/spf13/cobra"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

// fakeAPI is a server that the commands of one test talk to. It answers 404 to what it has no handler for.
type fakeAPI struct {
	t   *testing.T
	mux *http.ServeMux

	mu sync.Mutex
	// writes has the method and URL of each request other than a GET.
	writes []string
}

func newFakeAPI(t *testing.T) *fakeAPI {
	t.Helper()
	api := &fakeAPI{t: t, mux: http.NewServeMux()}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		api.mu.Lock()
		if r.Method != http.MethodGet {
			api.writes = append(api.writes, r.Method+" "+r.RequestURI)
		}
		api.mu.Unlock()
		api.mux.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	t.Setenv("HEADGATE_URL", server.URL)
	t.Setenv("HEADGATE_TOKEN", "key")
	return api
}

func answering[T any](body T) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(body) }
}

func (f *fakeAPI) requireWrites(want ...string) {
	f.t.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	if fmt.Sprint(f.writes) != fmt.Sprint(want) {
		f.t.Errorf("got the writes %q, want %q", f.writes, want)
	}
}

type result struct {
	out string
	// errOut ends with the command's error.
	errOut string
	code   ExitCode
}

func (f *fakeAPI) run(stdin string, args ...string) result {
	var out, errOut strings.Builder
	root := &cobra.Command{Use: "headgate", SilenceErrors: true, SilenceUsage: true}
	root.AddCommand(Commands()...)
	root.SetIn(strings.NewReader(stdin))
	root.SetOut(&out)
	root.SetErr(&errOut)
	root.SetArgs(args)
	err := root.ExecuteContext(f.t.Context())
	if err == nil {
		return result{out.String(), errOut.String(), 0}
	}
	code := Misused
	if exit, ok := errors.AsType[*ExitError](err); ok {
		code = exit.Code
	}
	return result{out.String(), errOut.String() + err.Error(), code}
}

func (r result) require(t *testing.T, code ExitCode, text string) {
	t.Helper()
	if r.code != code || !strings.Contains(r.out+r.errOut, text) {
		t.Errorf("want the code %d and %q, got %d after\n%s%s", code, text, r.code, r.out, r.errOut)
	}
}

func TestMisuseChangesNothing(t *testing.T) {
	api := newFakeAPI(t)
	api.mux.Handle("GET /v1/me", answering(tenants.Identity{}))
	for want, args := range map[string][]string{
		"use it as":            {"connector", "pause"},
		"an argument is empty": {"connector", "snapshot", "acme/shop", ""},
		"--where is empty":     {"connector", "snapshot", "acme/shop", "--where", ""},
		"name a connector":     {"connector", "pause", "acme/"},
		"add --tenant NAME":    {"connector", "pause", "shop"},
		"a tenant's name":      {"key", "revoke", "id", "--tenant", ""},
		"--operator":           {"key", "create", "ci"},
		`did you mean "list"`:  {"tenant", "lst"},
		"say what to set":      {"tenant", "set", "acme"},
		"NAME=VALUE":           {"plan", "set", "gold", "retention"},
		"--output takes":       {"workers", "-o", "xml"},
	} {
		api.run("", args...).require(t, Misused, want)
	}
	api.requireWrites()
}

func TestRefusalsHaveTheirExitCodes(t *testing.T) {
	for status, code := range map[int]ExitCode{400: Misused, 401: Refused, 404: NotFound, 412: Conflict, 502: NoAnswer} {
		api := newFakeAPI(t)
		api.mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })
		api.run("", "workers").require(t, code, "")
	}
}

func TestTextFromTheAPICannotControlTheTerminal(t *testing.T) {
	const hostile = "a\x1b[2J\u202eb"
	api := newFakeAPI(t)
	api.mux.Handle("/v1/tenants", answering(client.Page[tenants.Tenant]{Items: []tenants.Tenant{{Reason: hostile}}}))
	api.mux.HandleFunc("/v1/workers", func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusConflict)
		answering(client.Problem{Status: http.StatusConflict, Detail: hostile})(w, r)
	})
	api.run("", "tenant", "list").require(t, 0, "a\ufffd[2J\ufffdb")
	api.run("", "workers").require(t, Conflict, "a\ufffd[2J\ufffdb")
}

func TestEmptyListIsAnArrayInJSONAndAHintForPeople(t *testing.T) {
	api := newFakeAPI(t)
	api.mux.Handle("/v1/tenants", answering(client.Page[tenants.Tenant]{}))
	if got := api.run("", "tenant", "list", "-o", "json"); got.out != "[]\n" {
		t.Errorf("got %+v", got)
	}
	if got := api.run("", "tenant", "list"); got.out != "" || !strings.Contains(got.errOut, "tenant create") {
		t.Errorf("got %+v", got)
	}
}

func TestSecondDeletionStillDeletesTheTopics(t *testing.T) {
	api := newFakeAPI(t)
	status := connectors.Status{State: connectors.Deleting, DeletesTopics: true}
	api.mux.Handle("/v1/tenants/acme/connectors/shop", answering(connectors.Connector{Status: status}))
	api.run("", "connector", "delete", "acme/shop", "--abandon-source").require(t, 0, "Deleting acme/shop")
	api.requireWrites("DELETE /v1/tenants/acme/connectors/shop?source=abandon&topics=delete")
}

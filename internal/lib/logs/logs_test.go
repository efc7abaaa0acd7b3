package logs

import (
	"bytes"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestNotedFieldsAppearOnlyInTheirOwnWork(t *testing.T) {
	var out bytes.Buffer
	log := New(slog.NewTextHandler(&out, nil)).With("role", "server")
	ctx := Begin(t.Context())
	Note(ctx, "tenant", "first")
	Note(ctx, "tenant", "acme")
	Note(t.Context(), "tenant", "nobody")
	log.InfoContext(ctx, "noted")
	log.InfoContext(Begin(t.Context()), "other")

	for _, want := range []string{"msg=noted role=server tenant=acme\n", "msg=other role=server\n"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("%q is not in:\n%s", want, &out)
		}
	}
}

// serve sends one request, and returns what was logged at the level info and the id in the response.
func serve(t *testing.T, method string, status int, proxyID string) (logged, id string) {
	t.Helper()
	var out bytes.Buffer
	log := New(slog.NewTextHandler(&out, nil))
	handler := Requests(log, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		Note(r.Context(), "seen", RequestID(r.Context()))
		w.WriteHeader(status)
	}))
	request := httptest.NewRequestWithContext(t.Context(), method, "/sign-in?code=hunter2", nil)
	request.Header.Set(requestIDHeader, proxyID)
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, request)
	return out.String(), response.Header().Get(requestIDHeader)
}

func TestRequestIsLoggedWithItsIDAndWithoutItsQuery(t *testing.T) {
	for proxyID, kept := range map[string]bool{"abc-1.2": true, "two words": false, "": false} {
		logged, id := serve(t, http.MethodPost, http.StatusCreated, proxyID)
		if id == "" || (id == proxyID) != kept {
			t.Errorf("%q becomes %q", proxyID, id)
		}
		if !strings.Contains(logged, "requestId="+id+" seen="+id) || strings.Contains(logged, "hunter2") {
			t.Errorf("logged %s", logged)
		}
	}
}

func TestRoutineRequestsAreLoggedOnlyForDebugging(t *testing.T) {
	for _, c := range []struct {
		method string
		status int
		logged bool
	}{{"GET", 200, false}, {"POST", 429, false}, {"GET", 404, true}, {"POST", 200, true}} {
		if logged, _ := serve(t, c.method, c.status, ""); (logged != "") != c.logged {
			t.Errorf("%+v logged %q", c, logged)
		}
	}
}

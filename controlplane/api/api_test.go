package api

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/headgate-cdc/headgate/controlplane"
)

const operatorKey = "the operator's key"

// testAPI has no database. The operator's key needs none, so it serves every request that ends before a query.
var testAPI = sync.OnceValue(func() http.Handler {
	return Handler(controlplane.New(controlplane.Config{OperatorKey: operatorKey, Log: slog.New(slog.DiscardHandler)}))
})

// send makes a request as the operator. headers are pairs of a name and a value.
func send(t *testing.T, method, target, body string, headers ...string) *httptest.ResponseRecorder {
	request := httptest.NewRequestWithContext(t.Context(), method, target, strings.NewReader(body))
	request.Header.Set("Authorization", "bearer "+operatorKey)
	request.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response := httptest.NewRecorder()
	testAPI().ServeHTTP(response, request)
	return response
}

func jsonOf(response *httptest.ResponseRecorder) gjson.Result {
	return gjson.Parse(response.Body.String())
}

func TestKeyIdentifiesItsHolderAndAnswersAreNotCached(t *testing.T) {
	response := send(t, "GET", "/v1/me/", "")
	if response.Code != http.StatusOK || jsonOf(response).Get("key").Str != "root" {
		t.Errorf("got %d: %s", response.Code, response.Body)
	}
	if got := response.Header().Get("Cache-Control"); got != "no-store" {
		t.Errorf("Cache-Control is %q", got)
	}
}

func TestBadRequestIsAProblemThatNamesItsField(t *testing.T) {
	for name, c := range map[string]struct {
		method, target, body string
		headers              []string
		field                string
	}{
		"an empty parameter":    {"GET", "/v1/plans?limit=", "", nil, "limit"},
		"a limit out of bounds": {"GET", "/v1/plans?limit=501", "", nil, "limit"},
		"a malformed cursor":    {"GET", "/v1/plans?after=%00", "", nil, "after"},
		"an empty If-Match":     {"DELETE", "/v1/plans/gold", "", []string{"If-Match", ""}, "If-Match"},
		"an unknown field":      {"POST", "/v1/plans", `{"name":"gold","limits":{},"limts":{}}`, nil, "limts"},
		"a renamed plan":        {"PUT", "/v1/plans/gold", `{"name":"silver","limits":{}}`, nil, "name"},
		"a body after a BOM":    {"POST", "/v1/plans", "\ufeff" + `{"name":"No Name","limits":{}}`, nil, "name"},
		"a body from curl -d": {
			"POST", "/v1/plans", `{"name":"No Name","limits":{}}`,
			[]string{"Content-Type", "application/x-www-form-urlencoded"},
			"name",
		},
	} {
		response := send(t, c.method, c.target, c.body, c.headers...)
		isProblem := response.Header().Get("Content-Type") == problemType
		field := jsonOf(response).Get("errors.0.field").Str
		if response.Code != http.StatusUnprocessableEntity || !isProblem || field != c.field {
			t.Errorf("%s gives %d: %s", name, response.Code, response.Body)
		}
	}
}

func TestRefusalsHaveTheirStatus(t *testing.T) {
	for name, c := range map[string]struct {
		response *httptest.ResponseRecorder
		status   int
	}{
		"no such operation":  {send(t, "GET", "/v1/nothing", ""), http.StatusNotFound},
		"an impossible name": {send(t, "GET", "/v1/tenants/No_Name", ""), http.StatusNotFound},
		"the default plan":   {send(t, "DELETE", "/v1/plans/default", ""), http.StatusConflict},
		"a huge body": {
			send(t, "POST", "/v1/plans", strings.Repeat(" ", maxBodyBytes+1)), http.StatusRequestEntityTooLarge,
		},
	} {
		if c.response.Code != c.status || jsonOf(c.response).Get("status").Int() != int64(c.status) {
			t.Errorf("%s gives %d: %s", name, c.response.Code, c.response.Body)
		}
	}
}

func TestValidationNeverQuotesASecret(t *testing.T) {
	spec := `{"name":"shop","source":{"url":["postgres://cdc:hunter2@db.example.com/shop"]},"tables":["t"]}`
	response := send(t, "POST", "/v1/tenants/acme/connectors", spec)
	if response.Code != http.StatusUnprocessableEntity || strings.Contains(response.Body.String(), "hunter2") {
		t.Errorf("got %d: %s", response.Code, response.Body)
	}
}

func TestEveryOperationButTheProbesNeedsAKey(t *testing.T) {
	paths := jsonOf(send(t, "GET", "/openapi.json", "")).Get("paths").Map()
	if len(paths) < 30 {
		t.Fatalf("the document has only %d paths", len(paths))
	}
	for path, item := range paths {
		isProbe := path == "/healthz" || path == "/readyz"
		for method, operation := range item.Map() {
			if operation.Get("security.0."+keyScheme).Exists() == isProbe {
				t.Errorf("%s %s has the security %q", method, path, operation.Get("security"))
			}
		}
	}
}

func TestProblemTellsAClientHowToGoOn(t *testing.T) {
	if got := newProblem(http.StatusUnauthorized, "").GetHeaders().Get("WWW-Authenticate"); got != "Bearer" {
		t.Errorf("401 has WWW-Authenticate: %q", got)
	}
	if got := newProblem(http.StatusTooManyRequests, "").GetHeaders().Get("Retry-After"); got != "1" {
		t.Errorf("429 has Retry-After: %q", got)
	}
}

package connect

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/controlplane"
	"github.com/headgate-cdc/headgate/internal/debezium"
	"github.com/headgate-cdc/headgate/internal/lib/field"
)

const operatorKey = "the operator's key"

// testService has no database, and so serves only what ends before a query.
func testService() *controlplane.Service {
	return controlplane.New(controlplane.Config{OperatorKey: operatorKey, Log: slog.New(slog.DiscardHandler)})
}

// serve runs a handler as if its request had been authenticated.
func serve(t *testing.T, use handler, body string) (*httptest.ResponseRecorder, gjson.Result) {
	response := httptest.NewRecorder()
	request := httptest.NewRequestWithContext(t.Context(), "POST", "/", strings.NewReader(body))
	c := &call{r: request, w: response, service: testService(), tenant: "acme"}
	if err := use(c); err != nil {
		c.fail(err)
	}
	return response, gjson.Parse(response.Body.String())
}

func failWith(err error) handler { return func(*call) error { return err } }

func TestOnlyItsOwnPathsAreServed(t *testing.T) {
	for path, own := range map[string]bool{
		"/v1/tenants/acme/connect":             true,
		"/v1/tenants/acme/connect/connectors/": true,
		"/v1/tenants/acme/registry/subjects":   true,
		"/v1/tenants/acme/connectors":          false,
		"/v1/tenants/connect":                  false,
		"/v1/tenants/connect/keys":             false,
		"/acme/connect":                        false,
		"/connect":                             false,
	} {
		if isOwnPath(path) != own {
			t.Errorf("%s: own is %v", path, !own)
		}
	}
}

func TestKeyIsABearerTokenOrABasicPassword(t *testing.T) {
	for header, want := range map[string]string{
		"bearer  key ":       "key",
		"Basic dXNlcjprZXk=": "key", // user:key
		"Digest key":         "",
		"":                   "",
	} {
		if got := apiKeyOf(&http.Request{Header: http.Header{"Authorization": {header}}}); got != want {
			t.Errorf("%q gives %q", header, got)
		}
	}
}

func TestAnotherSiteCannotUseABrowsersPassword(t *testing.T) {
	request := httptest.NewRequestWithContext(t.Context(), "PUT", "/v1/tenants/acme/connect/connectors/a/pause", nil)
	request.SetBasicAuth("anyone", operatorKey)
	request.Header.Set("Sec-Fetch-Site", "cross-site")
	response := httptest.NewRecorder()
	Handler(testService(), nil).ServeHTTP(response, request)
	if response.Code != http.StatusForbidden {
		t.Errorf("got %d: %s", response.Code, response.Body)
	}
}

func TestMalformedConnectorIsRefused(t *testing.T) {
	for body, want := range map[string]string{
		`{"name":`: "Send the body as JSON.",
		`{"name":"a","config":{},"initial_state":"FAILED"}`: "Set initial_state",
		`{"name":"a","config":{"name":"b"}}`:                "The name in the config differs",
	} {
		response, got := serve(t, postConnector, body)
		if response.Code != http.StatusBadRequest || !strings.Contains(got.Get("message").Str, want) {
			t.Errorf("%s gives %d: %s", body, response.Code, got)
		}
	}
}

func TestFailedChecksAreToldInAConfigsTerms(t *testing.T) {
	var checks connectors.Checks
	checks.Fail("connection", "Add ?sslmode=disable to source.url.", "The server has no TLS.")
	checks.Fail("takeover", "Correct source.slot.", "There is no such slot.")
	response, got := serve(t, failWith(&controlplane.PreflightError{Failed: checks}), "")
	const want = "Connector configuration is invalid and contains the following 2 error(s):\n" +
		"database.hostname: The server has no TLS. Fix: Add database.sslmode=disable to the config.\n" +
		"slot.name: There is no such slot. Fix: Correct slot.name."
	if response.Code != http.StatusBadRequest || got.Get("message").Str != want {
		t.Errorf("got %d: %s", response.Code, got)
	}
}

func TestErrorsHaveTheCodesAndHeadersThatToolsExpect(t *testing.T) {
	response, got := serve(t, failWith(errNoSubject), "")
	if response.Code != http.StatusNotFound || got.Get("error_code").Int() != 40401 {
		t.Errorf("a missing subject gives %d: %s", response.Code, got)
	}
	response, _ = serve(t, failWith(&controlplane.Error{Kind: controlplane.Unauthenticated}), "")
	challenge := response.Header().Get("WWW-Authenticate")
	if response.Code != http.StatusUnauthorized || !strings.HasPrefix(challenge, "Basic") {
		t.Errorf("a wrong key gives %d, with the challenge %q", response.Code, challenge)
	}
}

func TestValidationHasEachFaultUnderItsPropertyAndNoSecret(t *testing.T) {
	config := debezium.Config{"database.password": "hunter2"}
	result := validationOf(debezium.Postgres, config, field.Errors{{Field: "unheard.of", Message: "remove it"}})
	_, got := serve(t, func(c *call) error { return answer(c, http.StatusOK, result) }, "")

	if got.Get("error_count").Int() != 1 || strings.Contains(got.Raw, "hunter2") {
		t.Errorf("got %s", got)
	}
	if fault := got.Get(`configs.#(value.name=="unheard.of").value.errors.0`).Str; fault != "remove it" {
		t.Errorf("the fault is %q", fault)
	}
	if kind := got.Get(`configs.#(value.name=="database.password").definition.type`).Str; kind != "PASSWORD" {
		t.Errorf("the password has the type %q", kind)
	}
}

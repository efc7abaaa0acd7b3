package harness

import (
	"io"
	"net/http"
	"strings"
	"testing"
)

// AskConnect sends a request as a script for Kafka Connect would, with any password in the URL.
func AskConnect(tb testing.TB, method, url, body string) (int, string) {
	tb.Helper()
	request := Must(http.NewRequestWithContext(tb.Context(), method, url, strings.NewReader(body)))(tb)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	Check(tb, err)
	defer response.Body.Close()
	return response.StatusCode, string(Must(io.ReadAll(response.Body))(tb))
}

// ConnectURL returns the root of the tenant's Kafka Connect API, with its key.
func (t *Tenant) ConnectURL() string {
	return strings.Replace(t.Site.URL, "://", "://any:"+t.APIKey+"@", 1) + "/v1/tenants/" + t.Name + "/connect"
}

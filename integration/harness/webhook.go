package harness

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/headgate-cdc/headgate/tenants"
)

const webhookToken = "planted-webhook-token"

// WebhookReceiver is a tenant's webhook endpoint. It checks signatures as the Standard Webhooks specification says.
type WebhookReceiver struct {
	tenants.Webhook
	tb     testing.TB
	Status atomic.Int64

	mu       sync.Mutex
	tries    map[string]int
	accepted map[string]tenants.Activity
}

// AddWebhook adds a webhook whose endpoint answers with status.
func (t *Tenant) AddWebhook(status int, kinds ...tenants.Kind) *WebhookReceiver {
	t.TB.Helper()
	r := &WebhookReceiver{tb: t.TB, tries: map[string]int{}, accepted: map[string]tenants.Activity{}}
	r.Status.Store(int64(status))
	server := httptest.NewServer(r)
	t.TB.Cleanup(server.Close)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.Webhook = Must(t.API.CreateWebhook(t.TB.Context(), t.Name,
		tenants.WebhookRequest{URL: server.URL + "/" + webhookToken, Kinds: kinds}))(t.TB)
	t.Site.Secrets = append(t.Site.Secrets, webhookToken, strings.TrimPrefix(r.Secret, "whsec_"))
	return r
}

func (r *WebhookReceiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	body, _ := io.ReadAll(request.Body)
	key, _ := base64.StdEncoding.DecodeString(strings.TrimPrefix(r.Secret, "whsec_"))
	id := request.Header.Get("webhook-id")
	mac := hmac.New(sha256.New, key)
	fmt.Fprint(mac, id, ".", request.Header.Get("webhook-timestamp"), ".", string(body))
	var payload struct {
		Type tenants.Kind
		Data tenants.Activity
	}
	if json.Unmarshal(body, &payload) != nil || payload.Type != payload.Data.Kind ||
		request.URL.Path != "/"+webhookToken ||
		request.Header.Get("webhook-signature") != "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)) {
		r.tb.Errorf("a bad request to %s: %v %s", request.URL, request.Header, body)
	}
	status := int(r.Status.Load())
	r.tries[id]++
	if status == http.StatusOK {
		r.accepted[id] = payload.Data
	}
	w.Header().Set("Location", "/elsewhere")
	w.WriteHeader(status)
}

// Await waits until alerts of exactly these kinds, in alphabetical order, have been accepted.
func (r *WebhookReceiver) Await(kinds ...tenants.Kind) {
	r.tb.Helper()
	Eventually(r.tb, func() error {
		r.mu.Lock()
		defer r.mu.Unlock()
		var got []tenants.Kind
		for _, alert := range r.accepted {
			got = append(got, alert.Kind)
		}
		slices.Sort(got)
		return Unless(slices.Equal(got, kinds), "the webhook has %q, want %q", got, kinds)
	})
}

// AlertsTried returns the number of different alerts that have come, whether or not they were accepted.
func (r *WebhookReceiver) AlertsTried() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.tries)
}

package webhook

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/internal/lib/egress"
	"github.com/headgate-cdc/headgate/tenants"
)

// The signature is openssl's: printf '%s' 'msg_7.1700000000.{}' | openssl dgst -sha256 -hmac key -binary | base64
func TestSignatureCoversIDTimeAndBody(t *testing.T) {
	target := Target{Key: []byte("key")}
	got := target.sign("msg_7", "1700000000", []byte("{}"))
	if got != "v1,lVSdux1N8UVplFqxz2MXYR93fVG4IGRp0w6XY5AowkA=" || target.Secret() != "whsec_a2V5" {
		t.Errorf("got %s for %s", got, target.Secret())
	}
}

// receiver is a server on loopback that passes on each request's headers and body, and answers with a status.
func receiver(t *testing.T, status int) (Target, chan received) {
	requests := make(chan received, 10)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests <- received{r.Header, body}
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
	}))
	t.Cleanup(server.Close)
	return NewTarget(server.URL), requests
}

type received struct {
	header http.Header
	body   []byte
}

func allowLoopback(t *testing.T) egress.Guard {
	guard, err := egress.NewGuard("127.0.0.0/8", "::1/128")
	if err != nil {
		t.Fatal(err)
	}
	return guard
}

func TestAlertArrivesWithASignatureOfWhatWasSent(t *testing.T) {
	target, requests := receiver(t, http.StatusNoContent)
	if failure := target.Send(t.Context(), allowLoopback(t), tenants.Activity{ID: 7}); failure != "" {
		t.Fatal(failure)
	}
	got := <-requests
	want := target.sign(got.header.Get("Webhook-Id"), got.header.Get("Webhook-Timestamp"), got.body)
	if got.header.Get("Webhook-Signature") != want {
		t.Errorf("the headers are %v", got.header)
	}
}

func TestRedirectIsAFailureAndIsNotFollowed(t *testing.T) {
	target, requests := receiver(t, http.StatusTemporaryRedirect)
	failure := target.Send(t.Context(), allowLoopback(t), tenants.Activity{})
	if !strings.Contains(failure, "307") || len(requests) != 1 {
		t.Errorf("got %q after %d requests", failure, len(requests))
	}
}

func TestPrivateAddressGetsNothingUnlessAllowed(t *testing.T) {
	target, requests := receiver(t, http.StatusNoContent)
	failure := target.Send(t.Context(), egress.Guard{}, tenants.Activity{})
	if !strings.Contains(failure, "not at a public address") || len(requests) > 0 {
		t.Errorf("got %q after %d requests", failure, len(requests))
	}
}

// Package webhook posts alerts to tenants, signed as the Standard Webhooks specification says.
package webhook

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/headgate-cdc/headgate/internal/lib/build"
	"github.com/headgate-cdc/headgate/internal/lib/egress"
	"github.com/headgate-cdc/headgate/tenants"
)

// timeout bounds one try.
const timeout = 10 * time.Second

// Target is where a webhook's requests go, and what signs them.
type Target struct {
	URL string `json:"url"`
	Key []byte `json:"key"`
}

// NewTarget generates a signing key for url.
func NewTarget(url string) Target {
	target := Target{URL: url, Key: make([]byte, 32)}
	_, _ = rand.Read(target.Key)
	return target
}

// Secret returns the key as the specification's libraries take it.
func (t Target) Secret() string { return "whsec_" + base64.StdEncoding.EncodeToString(t.Key) }

func (t Target) sign(id, timestamp string, body []byte) string {
	mac := hmac.New(sha256.New, t.Key)
	_, _ = fmt.Fprintf(mac, "%s.%s.%s", id, timestamp, body)
	return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

// payload is the body of a request.
type payload struct {
	Type      tenants.Kind     `json:"type"`
	Timestamp time.Time        `json:"timestamp"`
	Data      tenants.Activity `json:"data"`
}

// Send posts an alert once, and returns why that failed, or "".
// The tenant sees that text, so it holds neither the URL nor anything about the operator's network.
func (t Target) Send(ctx context.Context, guard egress.Guard, alert tenants.Activity) (failure string) {
	body, err := json.Marshal(payload{Type: alert.Kind, Timestamp: alert.At, Data: alert})
	if err != nil {
		return "the alert cannot be written as JSON"
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, t.URL, bytes.NewReader(body))
	if err != nil {
		return "the URL cannot be read"
	}
	// The id includes the alert's time, because a restored database gives out the same numbers again.
	id := fmt.Sprint("msg_", alert.ID, "_", alert.At.Unix())
	timestamp := strconv.FormatInt(time.Now().Unix(), 10)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "headgate/"+build.Version)
	request.Header.Set("Webhook-Id", id)
	request.Header.Set("Webhook-Timestamp", timestamp)
	request.Header.Set("Webhook-Signature", t.sign(id, timestamp, body))

	// The client uses no proxy and shares no connection with another tenant, since either would bypass the guard.
	client := http.Client{
		Transport: &http.Transport{
			DialContext:            guard.DialContext,
			DisableKeepAlives:      true,
			MaxResponseHeaderBytes: 32 << 10,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       timeout,
	}
	response, err := client.Do(request)
	if err != nil {
		return explain(err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Sprintf("the server answered with status %d, and only 2xx counts", response.StatusCode)
	}
	return ""
}

func explain(err error) string {
	if _, refused := errors.AsType[*egress.RefusedError](err); refused {
		return "the host is not at a public address; ask the operator to allow its network"
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return "the server's certificate cannot be trusted"
	}
	return fmt.Sprintf("no HTTP server answered at the host within %s", timeout)
}

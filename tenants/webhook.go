package tenants

import (
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/headgate-cdc/headgate/internal/lib/field"
)

// WebhookRequest asks for alerts to be posted to a URL.
type WebhookRequest struct {
	URL   string `json:"url" example:"https://hooks.example.com/headgate"`
	Name  string `json:"name,omitempty" example:"on-call" doc:"Tells it from others on the same host."`
	Kinds []Kind `json:"kinds,omitempty" doc:"All kinds of alert, unless some are listed."`
}

// Validate returns, as field.Errors, all that is wrong with the request.
func (r WebhookRequest) Validate() error {
	var faults field.Errors
	u, err := url.Parse(r.URL)
	isHTTP := err == nil && slices.Contains([]string{"https", "http"}, u.Scheme) && u.Hostname() != ""
	switch {
	case !isHTTP || len(r.URL) > 2000:
		faults.Add("url", "write it like https://hooks.example.com/headgate, in at most 2,000 characters")
	case u.User != nil:
		faults.Add("url", "remove the user and password; the signature shows that a request is Headgate's")
	}
	if r.Name != "" {
		faults.Check("name", CheckName(r.Name))
	}
	if slices.ContainsFunc(r.Kinds, func(kind Kind) bool { return !slices.Contains(Alerts(), kind) }) {
		faults.Add("kinds", "choose among %v", Alerts())
	}
	return faults.Err()
}

// Webhook is a URL that is sent a tenant's alerts.
type Webhook struct {
	ID        string     `json:"id"`
	Name      string     `json:"name,omitempty"`
	Host      string     `json:"host" doc:"The rest of the URL is not shown, since it often holds a token."`
	Kinds     []Kind     `json:"kinds" nullable:"false"`
	Secret    string     `json:"secret,omitempty" doc:"Signs the requests. Shown once, when the webhook is made."`
	CreatedAt time.Time  `json:"createdAt"`
	LastTryAt *time.Time `json:"lastTryAt,omitempty"`
	LastError string     `json:"lastError,omitempty" doc:"Absent if the last try succeeded."`
}

// Label names the webhook in a sentence, like "on-call (ID) at hooks.example.com".
func (w Webhook) Label() string {
	if w.Name == "" {
		return fmt.Sprintf("%s at %s", w.ID, w.Host)
	}
	return fmt.Sprintf("%s (%s) at %s", w.Name, w.ID, w.Host)
}

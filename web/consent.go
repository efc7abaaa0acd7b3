package web

import (
	"net/http"
	"strings"
)

// askedForConsent asks a person to confirm a change that can lose data, and reports whether it has answered the
// request with that question. It does not ask if nothing is lost, or if the form has confirmed exactly these losses.
func askedForConsent(r *request, losses []string) bool {
	if len(losses) == 0 || r.text("confirmed") == consentTo(losses) {
		return false
	}
	r.renderAs(http.StatusConflict, consentBox(losses))
	return true
}

// consentTo returns the value by which a form confirms some losses.
func consentTo(losses []string) string { return strings.Join(losses, " ") }

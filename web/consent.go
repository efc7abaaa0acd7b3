package web

import (
	"net/http"
	"strings"
)

// askedForConsent answers with a question, and reports true, unless the form has confirmed just these losses or there are none.
func (v *visit) askedForConsent(losses []string) bool {
	if len(losses) == 0 || v.text("confirmed") == consentTo(losses) {
		return false
	}
	v.renderAs(http.StatusConflict, consentBox(losses))
	return true
}

func consentTo(losses []string) string { return strings.Join(losses, " ") }

package web

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/headgate-cdc/headgate/controlplane"
	"github.com/headgate-cdc/headgate/internal/lib/logs"
	"github.com/headgate-cdc/headgate/internal/sso"
)

const (
	ssoPath = Root + "/sso"
	// CallbackPath is where the provider sends people back to.
	CallbackPath = ssoPath + "/callback"

	attemptCookie  = "headgate-sso"
	attemptSeconds = 600
)

// withSSO adapts a handler that needs a provider. It tells the handler whether people reach the console by plain
// HTTP, which is allowed only on loopback.
func withSSO(handle func(r *request, plain bool) error) handler {
	return func(r *request) error {
		if r.service.Sessions.Provider() == nil {
			return errNoPage
		}
		return handle(r, strings.HasPrefix(r.service.Sessions.Provider().RedirectURL, "http://"))
	}
}

func beginSSO(r *request, plain bool) error {
	attempt := sso.NewAttempt()
	page, err := r.service.Sessions.Provider().Begin(r.ctx, attempt)
	if err != nil {
		return providerFailed(r, err)
	}
	r.setCookie(attemptCookie, string(attempt)+"."+url.QueryEscape(pageAfterSignIn(r)), attemptSeconds, plain)
	return r.redirect(page)
}

func finishSSO(r *request, plain bool) error {
	secret, next, _ := strings.Cut(r.cookie(attemptCookie), ".")
	attempt := sso.Attempt(secret)
	// Without this check, a stranger's link could sign someone in as the stranger.
	if attempt == "" || r.text("state") != attempt.State() {
		return refuse(http.StatusBadRequest,
			"This sign-in was not begun in this browser, or has taken over ten minutes. Sign in again.")
	}
	r.setCookie(attemptCookie, "", -1, plain)
	if refusal := r.text("error"); refusal != "" {
		logs.Note(r.ctx, "refusal", refusal[:min(len(refusal), 60)])
		return refuse(http.StatusForbidden,
			"Your identity provider has refused the sign-in. Try again, or ask whoever runs it for access to Headgate.")
	}
	person, err := r.service.Sessions.Provider().Finish(r.ctx, attempt, r.text("code"))
	if err != nil {
		return providerFailed(r, err)
	}
	token, err := r.service.Sessions.SignInPerson(r.ctx, person)
	if err != nil {
		return err
	}
	r.setCookie(sessionCookie, token, int(controlplane.SessionLife.Seconds()), plain)
	next, _ = url.QueryUnescape(next)
	return r.redirect(ownPageOrHome(next))
}

func providerFailed(r *request, err error) error {
	r.service.Sessions.LogProviderFailure(r.ctx, err)
	return refuse(http.StatusBadGateway, "The identity provider does not answer as it should. "+
		"Try again, or use an API key; the operator's log has the cause under "+logs.RequestID(r.ctx)+".")
}

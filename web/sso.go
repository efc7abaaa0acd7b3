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

// withSSO passes on whether people reach the console by plain HTTP, which is so only on loopback.
func withSSO(handle func(v *visit, plain bool) error) handler {
	return func(v *visit) error {
		if v.service.Sessions.Provider() == nil {
			return errNoPage
		}
		return handle(v, strings.HasPrefix(v.service.Sessions.Provider().RedirectURL, "http://"))
	}
}

func beginSSO(v *visit, plain bool) error {
	attempt := sso.NewAttempt()
	page, err := v.service.Sessions.Provider().Begin(v.ctx, attempt)
	if err != nil {
		return v.providerFailed(err)
	}
	v.setCookie(attemptCookie, string(attempt)+"."+url.QueryEscape(v.next()), attemptSeconds, plain)
	return v.goTo(page)
}

func finishSSO(v *visit, plain bool) error {
	secret, next, _ := strings.Cut(v.cookie(attemptCookie), ".")
	attempt := sso.Attempt(secret)
	// Or a stranger's link could sign someone in as the stranger.
	if attempt == "" || v.text("state") != attempt.State() {
		return refuse(http.StatusBadRequest, "This sign-in was not begun in this browser, or has taken over ten minutes. Sign in again.")
	}
	v.setCookie(attemptCookie, "", -1, plain)
	if v.text("error") != "" {
		logs.Note(v.ctx, "refusal", v.text("error")[:min(len(v.text("error")), 60)])
		return refuse(http.StatusForbidden, "Your identity provider has refused the sign-in. Try again, or ask whoever runs it for access to Headgate.")
	}
	person, err := v.service.Sessions.Provider().Finish(v.ctx, attempt, v.text("code"))
	if err != nil {
		return v.providerFailed(err)
	}
	token, err := v.service.Sessions.SignInPerson(v.ctx, person)
	if err != nil {
		return err
	}
	v.setCookie(sessionCookie, token, int(controlplane.SessionLife.Seconds()), plain)
	next, _ = url.QueryUnescape(next)
	return v.goTo(ownPageOrHome(next))
}

func (v *visit) providerFailed(err error) error {
	v.service.Sessions.LogProviderFailure(v.ctx, err)
	return refuse(http.StatusBadGateway, "The identity provider does not answer as it should. Try again, or use an API key; the operator's log has the cause under "+logs.RequestID(v.ctx)+".")
}

package web

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/controlplane"
	"github.com/headgate-cdc/headgate/internal/lib/field"
)

const (
	signInPath = Root + "/signin"

	sessionCookie = "headgate"
	// A browser takes a cookie with securePrefix only over HTTPS, and from no other host.
	// The console accepts a cookie without it only on loopback.
	securePrefix = "__Host-"
)

// SignInLink returns a link that signs in with a key. The key is in the fragment, which reaches no log.
func SignInLink(serverURL, key string) string { return serverURL + signInPath + "#key=" + key }

func (r *request) cookie(name string) string {
	cookie, err := r.http.Cookie(securePrefix + name)
	if err != nil && connectors.IsLoopback(r.http.Host) {
		cookie, err = r.http.Cookie(name)
	}
	if err != nil {
		return ""
	}
	return cookie.Value
}

// plainOrigin returns the host of the page that has posted, and whether it came by plain HTTP.
// The request itself cannot tell, because a proxy may have ended TLS.
func plainOrigin(r *request) (host string, plain bool) {
	return strings.CutPrefix(r.http.Header.Get("Origin"), "http://")
}

func (r *request) setCookie(name, value string, maxAge int, plain bool) {
	if !plain {
		name = securePrefix + name
	}
	//nolint:gosec // It is not Secure only on plain HTTP to loopback.
	http.SetCookie(r.w, &http.Cookie{
		Name:     name,
		Value:    value,
		Path:     "/",
		MaxAge:   maxAge,
		Secure:   !plain,
		HttpOnly: true,
		SameSite: http.SameSiteLaxMode,
	})
}

func setSessionCookie(r *request, token string, maxAge int) {
	host, plain := plainOrigin(r)
	r.setCookie(sessionCookie, token, maxAge, plain && connectors.IsLoopback(host))
}

// signedIn adapts a handler that needs a session. It finds the caller, and the tenant that the path names.
func signedIn(handle handler) handler {
	return func(r *request) error {
		token := r.cookie(sessionCookie)
		if token == "" {
			return askToSignIn(r)
		}
		tenant := r.pathValue("tenant")
		caller, err := r.service.Sessions.Authenticate(r.ctx, token, r.clientAddress(), tenant)
		if controlplane.Unauthenticated.Is(err) {
			return askToSignIn(r)
		}
		if err != nil {
			return err
		}
		r.caller = caller
		r.identity = caller.Identity()
		if tenant != "" {
			r.tenant, err = r.service.Tenants.Get(r.ctx, caller, tenant)
			if err != nil {
				return err
			}
		}
		return handle(r)
	}
}

// askToSignIn redirects a page to the sign-in. A form gets a message instead, so that what was typed is not lost.
func askToSignIn(r *request) error {
	if r.http.Method == http.MethodPost {
		return refuse(http.StatusUnauthorized,
			"Your session has ended. Sign in again in another tab, and what you have typed here is kept.")
	}
	return r.redirect(signInPath + "?next=" + url.QueryEscape(r.http.URL.RequestURI()))
}

func showSignIn(r *request) error { return r.render(signInPage(r)) }

// ownPage matches only what a browser will take for a path of the console's.
var ownPage = regexp.MustCompile(`^` + Root + `/[\w/%?=&.-]*$`)

func ownPageOrHome(page string) string {
	if ownPage.MatchString(page) {
		return page
	}
	return Root + "/"
}

// pageAfterSignIn returns where to go once signed in. That is never outside the console.
func pageAfterSignIn(r *request) string { return ownPageOrHome(r.text("next")) }

func signIn(r *request) error {
	if host, plain := plainOrigin(r); plain && !connectors.IsLoopback(host) {
		return refuse(http.StatusForbidden, "The console keeps no session over plain HTTP. "+
			"Open it by HTTPS, or through a tunnel to localhost.")
	}
	token, err := r.service.Sessions.SignIn(r.ctx, r.text("key"), r.clientAddress())
	if controlplane.Unauthenticated.Is(err) {
		return field.Invalid("key", "this key is not known, or has been revoked; check that all of it was copied")
	}
	if err != nil {
		return err
	}
	setSessionCookie(r, token, int(controlplane.SessionLife.Seconds()))
	return r.redirect(pageAfterSignIn(r))
}

func signOut(r *request) error {
	err := r.service.Sessions.SignOut(r.ctx, r.cookie(sessionCookie))
	setSessionCookie(r, "", -1) // The browser forgets the token even if the session could not be deleted.
	if err != nil {
		return err
	}
	return r.done(signInPath, "Signed out.")
}

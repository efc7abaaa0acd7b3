package web

import (
	"net"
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
	// A browser takes a cookie with this prefix only over HTTPS, and from no other host. One without it counts on loopback alone.
	securePrefix = "__Host-"
)

// SignInLink returns a link that signs in with a key. The key is in the fragment, which reaches no log.
func SignInLink(serverURL, key string) string { return serverURL + signInPath + "#key=" + key }

func (v *visit) from() string {
	address, _, _ := net.SplitHostPort(v.r.RemoteAddr)
	return address
}

func (v *visit) cookie(name string) string {
	cookie, err := v.r.Cookie(securePrefix + name)
	if err != nil && connectors.IsLoopback(v.r.Host) {
		cookie, err = v.r.Cookie(name)
	}
	if err != nil {
		return ""
	}
	return cookie.Value
}

// plainOrigin returns the host of the page that has posted, if it came by plain HTTP. A proxy hides that from the request itself.
func (v *visit) plainOrigin() (host string, plain bool) {
	return strings.CutPrefix(v.r.Header.Get("Origin"), "http://")
}

func (v *visit) setCookie(name, value string, maxAge int, plain bool) {
	if !plain {
		name = securePrefix + name
	}
	//nolint:gosec // It is not Secure only on plain HTTP to loopback.
	http.SetCookie(v.w, &http.Cookie{Name: name, Value: value, Path: "/", MaxAge: maxAge, Secure: !plain, HttpOnly: true, SameSite: http.SameSiteLaxMode})
}

func (v *visit) setToken(token string, maxAge int) {
	host, plain := v.plainOrigin()
	v.setCookie(sessionCookie, token, maxAge, plain && connectors.IsLoopback(host))
}

// signedIn finds the caller, and the tenant that the path names.
func signedIn(handle handler) handler {
	return func(v *visit) (err error) {
		token := v.cookie(sessionCookie)
		if token != "" {
			v.caller, err = v.service.Sessions.Authenticate(v.ctx, token, v.from(), v.r.PathValue("tenant"))
		}
		if signedOut := token == "" || controlplane.Unauthenticated.Is(err); signedOut && v.r.Method == http.MethodPost {
			return refuse(http.StatusUnauthorized, "Your session has ended. Sign in again in another tab, and what you have typed here is kept.")
		} else if signedOut {
			return v.goTo(signInPath + "?next=" + url.QueryEscape(v.r.URL.RequestURI()))
		}
		v.who = v.caller.Identity()
		if name := v.r.PathValue("tenant"); err == nil && name != "" {
			v.tenant, err = v.service.Tenants.Get(v.ctx, v.caller, name)
		}
		if err != nil {
			return err
		}
		return handle(v)
	}
}

func showSignIn(v *visit) error { return v.render(signInPage(v)) }

// ownPage matches only what a browser will take for a path of the console's.
var ownPage = regexp.MustCompile(`^` + Root + `/[\w/%?=&.-]*$`)

func ownPageOrHome(page string) string {
	if ownPage.MatchString(page) {
		return page
	}
	return Root + "/"
}

// next is where to go once signed in.
func (v *visit) next() string { return ownPageOrHome(v.text("next")) }

func signIn(v *visit) error {
	if host, plain := v.plainOrigin(); plain && !connectors.IsLoopback(host) {
		return refuse(http.StatusForbidden, "The console keeps no session over plain HTTP. Open it by HTTPS, or through a tunnel to localhost.")
	}
	token, err := v.service.Sessions.SignIn(v.ctx, v.text("key"), v.from())
	if controlplane.Unauthenticated.Is(err) {
		return field.Invalid("key", "this key is not known, or has been revoked; check that all of it was copied")
	}
	if err != nil {
		return err
	}
	v.setToken(token, int(controlplane.SessionLife.Seconds()))
	return v.goTo(v.next())
}

func signOut(v *visit) error {
	err := v.service.Sessions.SignOut(v.ctx, v.cookie(sessionCookie))
	v.setToken("", -1)
	return v.done(err, signInPath, "Signed out.")
}

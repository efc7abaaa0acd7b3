package web

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/a-h/templ"

	"github.com/headgate-cdc/headgate/controlplane"
	"github.com/headgate-cdc/headgate/tenants"
)

// request is one HTTP request to the console, with who makes it. Handlers read its form and write its answer through
// it, and templates use it for links and to hide what the caller may not do.
type request struct {
	service *controlplane.Service
	w       http.ResponseWriter
	http    *http.Request
	ctx     context.Context

	// signedIn sets the fields below.
	caller   controlplane.Caller
	identity tenants.Identity
	// tenant is the one that the path names. It is empty on the operator's pages.
	tenant tenants.Tenant
}

// handler answers a request, or returns an error for which an answer is still to be written.
type handler func(*request) error

func serve(service *controlplane.Service, handle handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, incoming *http.Request) {
		r := &request{service: service, w: w, http: incoming, ctx: incoming.Context()}
		if incoming.ParseForm() != nil {
			r.fail(errUnreadable)
			return
		}
		if err := handle(r); err != nil {
			r.fail(err)
		}
	})
}

// render writes a page, or the elements that are to replace parts of one.
// It always returns nil, so that a handler can end with it.
func (r *request) render(parts ...templ.Component) error {
	r.renderAs(http.StatusOK, parts...)
	return nil
}

func (r *request) renderAs(status int, parts ...templ.Component) {
	templ.Handler(templ.Join(parts...), templ.WithStatus(status)).ServeHTTP(r.w, r.http)
}

// here stands for the page that a form is on.
const here = "."

// redirect sends the browser to a page. A script posts the forms, so their answers name the page in a header.
// It always returns nil, so that a handler can end with it.
func (r *request) redirect(page string) error {
	if r.http.Method != http.MethodPost {
		http.Redirect(r.w, r.http, page, http.StatusSeeOther)
		return nil
	}
	r.w.Header().Set("X-Go", page)
	r.w.WriteHeader(http.StatusNoContent)
	return nil
}

// done is redirect with a toast that says what has been done.
func (r *request) done(page, format string, args ...any) error {
	r.w.Header().Set("X-Toast", url.PathEscape(fmt.Sprintf(format, args...)))
	return r.redirect(page)
}

func (r *request) pathValue(name string) string { return r.http.PathValue(name) }

// text returns a field of the form or the query, without the space around it.
func (r *request) text(name string) string { return strings.TrimSpace(r.http.Form.Get(name)) }

// checked reports whether the form has a field, as it does for a checkbox that is ticked.
func (r *request) checked(name string) bool { return r.http.Form.Has(name) }

// changed reports whether a person has edited a field, by comparing it with its originalValue.
// Handlers save only such fields, so that an old page does not undo what others have done since.
func (r *request) changed(name string) bool { return r.text(name) != r.text("was."+name) }

// list reads a field whose items are separated by commas or spaces. The result is never nil.
func (r *request) list(name string) []string {
	return append([]string{}, strings.Fields(strings.ReplaceAll(r.text(name), ",", " "))...)
}

// page returns the page of a list that the query asks for.
func (r *request) page(size int32) controlplane.Page {
	return controlplane.Page{After: r.text("after"), Limit: size}
}

func (r *request) clientAddress() string {
	address, _, _ := net.SplitHostPort(r.http.RemoteAddr)
	return address
}

// origin returns the server's URL as the page that has posted knows it.
func (r *request) origin() string { return r.http.Header.Get("Origin") }

func (r *request) may(action controlplane.Action) bool {
	return r.caller.May(action, r.tenant.Name) == nil
}

// connectorPath names the connector in the request's path.
func (r *request) connectorPath() controlplane.Path { return r.pathTo(r.pathValue("connector")) }

// pathTo names one of the tenant's connectors.
func (r *request) pathTo(connector string) controlplane.Path {
	return controlplane.Path{Tenant: r.tenant.Name, Connector: connector}
}

// theme returns the one that the person has chosen, or "" for the system's.
func (r *request) theme() string {
	cookie, err := r.http.Cookie("headgate-theme")
	if err != nil {
		return ""
	}
	if cookie.Value == "light" || cookie.Value == "dark" {
		return cookie.Value
	}
	return ""
}

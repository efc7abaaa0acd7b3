package web

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/a-h/templ"

	"github.com/headgate-cdc/headgate/controlplane"
	"github.com/headgate-cdc/headgate/tenants"
)

// visit is one request, with who makes it.
type visit struct {
	service *controlplane.Service
	w       http.ResponseWriter
	r       *http.Request
	ctx     context.Context
	caller  controlplane.Caller
	who     tenants.Identity
	// tenant is the one that the path names, if any.
	tenant tenants.Tenant
}

func serve(service *controlplane.Service, handle handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v := &visit{service: service, w: w, r: r, ctx: r.Context()}
		err := errUnreadable
		if r.ParseForm() == nil {
			err = handle(v)
		}
		if err != nil {
			v.fail(err)
		}
	})
}

// render writes a page, or the elements that are to replace some of one.
func (v *visit) render(parts ...templ.Component) error {
	v.renderAs(http.StatusOK, parts...)
	return nil
}

func (v *visit) renderAs(status int, parts ...templ.Component) {
	templ.Handler(templ.Join(parts...), templ.WithStatus(status)).ServeHTTP(v.w, v.r)
}

// here stands for the page that a form is on.
const here = "."

// goTo leads the browser to a page.
func (v *visit) goTo(page string) error {
	if v.r.Method != http.MethodPost {
		http.Redirect(v.w, v.r, page, http.StatusSeeOther)
		return nil
	}
	v.w.Header().Set("X-Go", page)
	v.w.WriteHeader(http.StatusNoContent)
	return nil
}

// done is goTo with a line that says what has been done, unless err is set.
func (v *visit) done(err error, page, format string, args ...any) error {
	if err != nil {
		return err
	}
	v.w.Header().Set("X-Toast", url.PathEscape(fmt.Sprintf(format, args...)))
	return v.goTo(page)
}

func (v *visit) text(name string) string { return strings.TrimSpace(v.r.Form.Get(name)) }

func (v *visit) checked(name string) bool { return v.r.Form.Has(name) }

// changed compares a field with its shownAs, so that an old page does not undo what others have done since.
func (v *visit) changed(name string) bool { return v.text(name) != v.text("was."+name) }

// words reads a list that is separated by commas or spaces. The result is never nil.
func (v *visit) words(name string) []string {
	return append([]string{}, strings.Fields(strings.ReplaceAll(v.text(name), ",", " "))...)
}

func (v *visit) page(size int32) controlplane.Page {
	return controlplane.Page{After: v.text("after"), Limit: size}
}

func (v *visit) may(act controlplane.Action) bool { return v.caller.May(act, v.tenant.Name) == nil }

func (v *visit) connectorPath() controlplane.Path {
	return controlplane.Path{Tenant: v.tenant.Name, Connector: v.r.PathValue("connector")}
}

// at returns the path of one of the tenant's pages, or without a tenant, of the operator's.
func (v *visit) at(steps ...string) string {
	if v.tenant.Name == "" {
		return pathOf(steps...)
	}
	return tenantPath(v.tenant.Name, steps...)
}

func (v *visit) atConnector(steps ...string) string {
	return v.at(append([]string{"connectors", v.r.PathValue("connector")}, steps...)...)
}

func tenantPath(tenant string, steps ...string) string {
	return pathOf(append([]string{"t", tenant}, steps...)...)
}

func pathOf(steps ...string) string {
	parts := []string{Root}
	for _, step := range steps {
		parts = append(parts, url.PathEscape(step))
	}
	return strings.Join(parts, "/")
}

func (v *visit) home() string {
	if v.who.Operator {
		return pathOf("fleet")
	}
	return tenantPath(v.who.Tenant)
}

func goHome(v *visit) error { return v.goTo(v.home()) }

// theme is the one that was chosen, or empty for the system's.
func (v *visit) theme() string {
	if cookie, err := v.r.Cookie("headgate-theme"); err == nil && (cookie.Value == "light" || cookie.Value == "dark") {
		return cookie.Value
	}
	return ""
}

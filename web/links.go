package web

import (
	"net/url"
	"strings"
)

// pathOf returns the path of a page of the console.
func pathOf(segments ...string) string {
	parts := []string{Root}
	for _, segment := range segments {
		parts = append(parts, url.PathEscape(segment))
	}
	return strings.Join(parts, "/")
}

// tenantPath returns the path of one of a tenant's pages.
func tenantPath(tenant string, segments ...string) string {
	return pathOf(append([]string{"t", tenant}, segments...)...)
}

// link returns the path of one of the pages of the request's tenant, or without a tenant, of the operator's.
func (r *request) link(segments ...string) string {
	if r.tenant.Name == "" {
		return pathOf(segments...)
	}
	return tenantPath(r.tenant.Name, segments...)
}

// connectorLink returns the path of one of the pages of the request's connector.
func (r *request) connectorLink(segments ...string) string {
	return r.link(append([]string{"connectors", r.pathValue("connector")}, segments...)...)
}

// pageLink returns the link to another page of the list that is shown, with the same search.
func (r *request) pageLink(after string) string {
	query := r.http.URL.Query()
	query.Del("after")
	if after != "" {
		query.Set("after", after)
	}
	return "?" + query.Encode()
}

// home returns the path of the caller's first page.
func (r *request) home() string {
	if r.identity.Operator {
		return pathOf("fleet")
	}
	return tenantPath(r.identity.Tenant)
}

func goHome(r *request) error { return r.redirect(r.home()) }

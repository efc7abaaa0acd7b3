package web

import (
	"errors"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/a-h/templ"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/lib/field"
)

func rendered(t *testing.T, component templ.Component) string {
	t.Helper()
	var html strings.Builder
	if err := component.Render(t.Context(), &html); err != nil {
		t.Fatal(err)
	}
	return html.String()
}

func TestStaleFormIsToldWhatHasChanged(t *testing.T) {
	r := posted(t, url.Values{"was.plan": {"small"}, "was.networks": {""}})
	present := []setting{{"plan", "Plan", "small"}, {"networks", "Networks", ""}, {"unshown", "Unshown", "x"}}
	if err := requireUnchanged(r, "This tenant", present); err != nil {
		t.Errorf("a current form gives %v", err)
	}
	present[1].text = "10.0.0.0/8"
	p, refused := errors.AsType[*problem](requireUnchanged(r, "This tenant", present))
	if !refused || !slices.Equal(p.changes, []string{"Networks: not set → 10.0.0.0/8"}) {
		t.Errorf("a stale form gives %+v", p)
	}
}

func TestOnlyEditedLimitsAreSaved(t *testing.T) {
	change, err := readChangedLimits(posted(t, url.Values{
		"retention": {"2d"}, "was.retention": {"2d"},
		"maxConnectors": {"3"}, "was.maxConnectors": {""},
		"storageBytes": {""}, "was.storageBytes": {"1 GiB"},
	}))
	if err != nil || change.Set.Retention != nil || change.Set.MaxConnectors == nil {
		t.Errorf("it sets %v, %v", change.Set, err)
	}
	if !slices.Equal(change.Reset, []string{"storageBytes"}) {
		t.Errorf("it resets %q", change.Reset)
	}
}

func TestConsentCoversOnlyTheLossesThatWereShown(t *testing.T) {
	shown := []string{"Retention falls."}
	form := url.Values{"confirmed": {consentTo(shown)}}
	if !askedForConsent(posted(t, nil), shown) {
		t.Error("a loss needs no consent")
	}
	if askedForConsent(posted(t, form), shown) || askedForConsent(posted(t, nil), nil) {
		t.Error("it asks without need")
	}
	if !askedForConsent(posted(t, form), append(shown, "Storage falls.")) {
		t.Error("the consent covers a loss that was not shown")
	}
}

func TestFaultsNameTheFormsFieldsAndAreEscaped(t *testing.T) {
	html := rendered(t, problemBox(&problem{faults: field.Errors{
		{Field: "source.tls.ca", Message: "move the private key to source.tls.key"},
		{Field: "name", Message: "<script> is no name"},
	}}))
	for _, want := range []string{"CA certificate:", "Move the private key to the field “Client key”.", "&lt;script"} {
		if !strings.Contains(html, want) {
			t.Errorf("%q is not in %s", want, html)
		}
	}
}

func TestCertificatesOpenOnlyForAFailureThatTheyFix(t *testing.T) {
	var checks connectors.Checks
	checks.Warn("tls", "Put a private CA's certificate in source.tls.ca.", "The server is not verified.")
	checks.Fail("connection", "Check the user in source.url.", "The login failed.")
	if needsCertificate(checks) {
		t.Error("they open for a warning, or for another failure")
	}
	checks.Fail("connection", "Put its CA in source.tls.ca.", "The certificate is not trusted.")
	if !needsCertificate(checks) {
		t.Error("they stay closed")
	}
}

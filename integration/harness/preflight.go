package harness

import (
	"errors"
	"net"
	"net/http"
	"slices"
	"testing"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/preflight"
	"github.com/headgate-cdc/headgate/tenants"
)

// Preflight returns the API's report on a spec.
func (t *Tenant) Preflight(spec connectors.Spec) connectors.Report {
	t.TB.Helper()
	return Must(t.API.CheckConnector(t.TB.Context(), t.Name, spec))(t.TB).Report
}

// RequireFailed checks that exactly the named checks failed, and returns them.
func RequireFailed(tb testing.TB, report connectors.Report, names ...string) connectors.Checks {
	tb.Helper()
	failed := report.Checks.Failed()
	var got []string
	for _, c := range failed {
		got = append(got, c.Name)
	}
	if !slices.Equal(got, names) || report.OK != (len(names) == 0) {
		tb.Fatalf("failed %q, want %q: %+v", got, names, failed)
	}
	return failed
}

// RequireRefused checks that making the connector is a 422 with those failed checks, and that nothing is left of it.
func (t *Tenant) RequireRefused(spec connectors.Spec, names ...string) connectors.Checks {
	t.TB.Helper()
	_, err := t.API.CreateConnector(t.TB.Context(), t.Name, spec)
	problem, ok := errors.AsType[*client.Problem](err)
	if !ok || problem.Status != http.StatusUnprocessableEntity {
		t.TB.Fatalf("got %v, want a 422", err)
	}
	if _, err := t.API.Connector(t.TB.Context(), t.Name, spec.Name); client.StatusOf(err) != http.StatusNotFound {
		t.TB.Errorf("the refused connector can be read (%v)", err)
	}
	return RequireFailed(t.TB, connectors.Report{Checks: problem.Checks}, names...)
}

// Findings runs the preflight of a new connector for the table t. room is the storage left for its first snapshot.
func (s *Source) Findings(room tenants.Size, edit ...func(*connectors.Spec)) source.Findings {
	s.TB.Helper()
	spec := edited(SpecFor(s.URL, "t"), edit)
	return Must(preflight.Run(s.TB.Context(), spec.WithDefaults(), new(net.Dialer).DialContext,
		source.PreflightOptions{Room: room}))(s.TB)
}

// ChecksNamed returns the checks of a name that have not passed.
func ChecksNamed(checks connectors.Checks, name string) connectors.Checks {
	return slices.DeleteFunc(slices.Clone(checks), func(c connectors.Check) bool {
		return c.Name != name || c.Status == connectors.Pass
	})
}

package controlplane

import (
	"slices"
	"testing"

	"github.com/headgate-cdc/headgate/internal/lib/secret"
)

var (
	operator         = Caller{operator: true}
	readOnlyOperator = Caller{operator: true, readOnly: true}
	acme             = Caller{tenant: "id1", tenantName: "acme"}
	readOnlyAcme     = Caller{tenant: "id1", tenantName: "acme", readOnly: true}
	suspendedAcme    = Caller{tenant: "id1", tenantName: "acme", suspended: true}
	globex           = Caller{tenant: "id2", tenantName: "globex"}

	allActions = []Action{Read, Protect, Change, ReadRows, OperatorRead, OperatorChange}
)

func TestEachCallerMayTakeOnlyItsActions(t *testing.T) {
	for name, c := range map[string]struct {
		caller  Caller
		allowed []Action
	}{
		"operator":           {operator, allActions},
		"read-only operator": {readOnlyOperator, []Action{Read, OperatorRead}},
		"tenant":             {acme, []Action{Read, Protect, Change, ReadRows}},
		"read-only tenant":   {readOnlyAcme, []Action{Read}},
		"suspended tenant":   {suspendedAcme, []Action{Read, Protect}},
	} {
		for _, action := range allActions {
			err := c.caller.May(action, "acme")
			allowed := slices.Contains(c.allowed, action)
			if allowed && err != nil {
				t.Errorf("%s is refused action %d: %v", name, action, err)
			}
			if !allowed && !Forbidden.Is(err) {
				t.Errorf("%s gets %v for action %d, and should be forbidden", name, err, action)
			}
		}
	}
}

func TestAnotherTenantLooksLikeOneThatDoesNotExist(t *testing.T) {
	for _, action := range allActions {
		err := globex.May(action, "acme")
		if !NotFound.Is(err) || err.Error() != tenantNotFound("acme").Error() {
			t.Errorf("action %d gives %v", action, err)
		}
	}
}

func TestZeroCallerMayDoNothing(t *testing.T) {
	for _, action := range allActions {
		for _, tenant := range []string{"", "acme"} {
			if (Caller{}).May(action, tenant) == nil {
				t.Errorf("action %d on %q is allowed", action, tenant)
			}
		}
	}
}

func TestOnlyTheConfiguredKeyIsRoot(t *testing.T) {
	auth := &Auth{operatorKey: "the key"}
	caller, err := auth.Authenticate(t.Context(), "the key", "192.0.2.1")
	if err != nil || caller.actor() != "operator/root" {
		t.Errorf("the configured key gives %q, %v", caller.actor(), err)
	}
	if auth.isRoot(secret.HashAPIKey("another")) {
		t.Error("another key is root")
	}
	if new(Auth).isRoot(secret.HashAPIKey("")) {
		t.Error("the empty key is root on a server that has none")
	}
}

func TestPersonActsInTheRoleThatSuitsTheTenant(t *testing.T) {
	for name, c := range map[string]struct {
		roles  []Caller
		tenant string
		want   string
		others []string
	}{
		"the tenant's own role":            {[]Caller{acme, globex}, "globex", "globex", []string{"acme"}},
		"else the first":                   {[]Caller{acme, globex}, "", "acme", []string{"globex"}},
		"a full operator stays one":        {[]Caller{operator, acme}, "acme", "", []string{"acme"}},
		"a read-only operator gives way":   {[]Caller{readOnlyOperator, acme}, "acme", "acme", []string{""}},
		"but not on another tenant's page": {[]Caller{readOnlyOperator, acme}, "globex", "", []string{"acme"}},
	} {
		got := chooseRole(c.roles, c.tenant)
		if got.tenantName != c.want || !slices.Equal(got.OtherRoles(), c.others) {
			t.Errorf("%s: acts for %q, beside %q", name, got.tenantName, got.OtherRoles())
		}
	}
}

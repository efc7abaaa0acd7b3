package sso

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"
)

func TestGroupsGetTheRoleOfTheirFirstRule(t *testing.T) {
	rules, err := ParseRules([]string{
		"platform=operator", " audit = operator/read-only", "cn=acme=tenant/acme",
		"cdc-*.viewers=tenant/*/read-only", "cdc-*=tenant/*", "x=tenant/read-only",
	})
	if err != nil {
		t.Fatal(err)
	}
	for groups, want := range map[string][]Role{
		"audit platform":                       {{}},
		"audit cn=acme":                        {{"", true}, {"acme", false}},
		"cdc-b.viewers cdc-a.viewers cdc-a":    {{"a", false}, {"b", true}},
		"x":                                    {{"read-only", false}},
		"Platform cdc- cdc-* cdc-A.b operator": nil,
	} {
		if diff := cmp.Diff(want, rules.Roles(strings.Fields(groups)...)); diff != "" {
			t.Errorf("%s: %s", groups, diff)
		}
	}
}

func TestMistypedRuleIsRefusedAndNeverWidened(t *testing.T) {
	for _, text := range []string{
		"", "operator", "=operator", "a=admin", "a=tenant", "a=tenant/", "a=tenant//read-only",
		"a=tenant/A.b", "a=operator/readonly", "a=tenant/b/c",
		"*=operator", "a-*=tenant/b", "a=tenant/*", "*-*=tenant/*",
		"a-*-viewers=tenant/*/read-only,a-*=tenant/*", "a-*=tenant/*,a-ro-*=tenant/*/read-only",
	} {
		if rules, err := ParseRules(strings.Split(text, ",")); err == nil {
			t.Errorf("%q gives %v", text, rules)
		}
	}
}

func TestPersonIsNamedByNoUnverifiedAddress(t *testing.T) {
	for claims, want := range map[string]Person{
		`{"sub": "1", "email": "a@example.com", "https://example.com/groups": ["x", "y"]}`: {
			"1", "a@example.com", []string{"x", "y"},
		},
		`{"sub": "1", "email": "a@example.com", "email_verified": false, "https://example.com/groups": "x"}`: {
			"1", "1", []string{"x"},
		},
	} {
		if diff := cmp.Diff(want, personOf(gjson.Parse(claims), "https://example.com/groups")); diff != "" {
			t.Errorf("%s: %s", claims, diff)
		}
	}
}

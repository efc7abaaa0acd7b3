package sso

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/headgate-cdc/headgate/tenants"
)

// Role is what a group's members may do.
type Role struct {
	// Tenant is empty for the operator.
	Tenant   string
	ReadOnly bool
}

func (r Role) strength() int {
	if r.ReadOnly {
		return 0
	}
	return 1
}

// Rules maps groups to roles.
type Rules []rule

// rule gives a role to a group. If the group's name holds the wildcard, the role's tenant is the wildcard too.
type rule struct {
	group string
	role  Role
}

const wildcard = "*"

// ParseRules reads texts like "platform=operator", "acme-staff=tenant/acme" and "cdc-*.viewers=tenant/*/read-only".
func ParseRules(texts []string) (Rules, error) {
	var rules Rules
	for _, text := range texts {
		r, err := parseRule(text)
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(rules, r.clashes); i >= 0 {
			return nil, fmt.Errorf("%s and %s can read one group as two tenants: "+
				`set them apart by a character that no name holds, like "."`, rules[i].group, r.group)
		}
		rules = append(rules, r)
	}
	return rules, nil
}

func parseRule(text string) (rule, error) {
	// A group's name can hold an equals sign, as in cn=acme, so the role follows the last one.
	cut := strings.LastIndexByte(text, '=')
	group := strings.TrimSpace(text[:max(cut, 0)])
	role, isRole := parseRole(strings.TrimSpace(text[cut+1:]))
	if group == "" || !isRole {
		return rule{}, fmt.Errorf(
			"%q is no rule: write GROUP=operator or GROUP=tenant/NAME, with /read-only after either", text)
	}
	if strings.Count(group, wildcard) != strings.Count(role.Tenant, wildcard) {
		return rule{}, fmt.Errorf("%q: a * stands for the tenant's name, once on each side, as in cdc-*=tenant/*", text)
	}
	return rule{group: group, role: role}, nil
}

// parseRole reads "operator" or "tenant/NAME", either of which "/read-only" may follow.
func parseRole(text string) (role Role, ok bool) {
	parts := strings.Split(text, "/")
	var options []string
	switch {
	case parts[0] == "operator":
		options = parts[1:]
	case parts[0] == "tenant" && len(parts) > 1:
		role.Tenant = parts[1]
		options = parts[2:]
		if role.Tenant != wildcard && tenants.CheckName(role.Tenant) != nil {
			return Role{}, false
		}
	default:
		return Role{}, false
	}
	role.ReadOnly = slices.Equal(options, []string{"read-only"})
	return role, len(options) == 0 || role.ReadOnly
}

var partOfAName = regexp.MustCompile(`^[a-z0-9-]*$`)

// clashes reports whether one group can match both rules, each with another tenant.
// For example, cdc-acme-viewers is the tenant acme-viewers to cdc-*, and the tenant acme to cdc-*-viewers.
func (r rule) clashes(other rule) bool {
	prefix, suffix, hasWildcard := strings.Cut(r.group, wildcard)
	otherPrefix, otherSuffix, otherHasWildcard := strings.Cut(other.group, wildcard)
	if !hasWildcard || !otherHasWildcard || r.group == other.group {
		return false
	}
	return differByPartOfAName(prefix, otherPrefix, strings.CutPrefix) &&
		differByPartOfAName(suffix, otherSuffix, strings.CutSuffix)
}

// differByPartOfAName reports whether cutting the shorter text from the longer leaves only what a name can hold.
func differByPartOfAName(a, b string, cut func(longer, shorter string) (string, bool)) bool {
	if len(a) < len(b) {
		a, b = b, a
	}
	rest, found := cut(a, b)
	return found && partOfAName.MatchString(rest)
}

func (r rule) roleOf(group string) (Role, bool) {
	prefix, suffix, hasWildcard := strings.Cut(r.group, wildcard)
	if !hasWildcard {
		return r.role, group == r.group
	}
	rest, begins := strings.CutPrefix(group, prefix)
	name, ends := strings.CutSuffix(rest, suffix)
	return Role{Tenant: name, ReadOnly: r.role.ReadOnly}, begins && ends && tenants.CheckName(name) == nil
}

// Roles returns the roles of some groups, each by the first rule that matches it. The operator's role comes first,
// and the others follow by tenant. Of two roles for the same tenant, only the stronger is returned.
func (rules Rules) Roles(groups ...string) (roles []Role) {
	for _, group := range groups {
		for _, r := range rules {
			if role, matches := r.roleOf(group); matches {
				roles = append(roles, role)
				break
			}
		}
	}
	slices.SortFunc(roles, func(a, b Role) int {
		return cmp.Or(cmp.Compare(a.Tenant, b.Tenant), cmp.Compare(b.strength(), a.strength()))
	})
	return slices.CompactFunc(roles, func(a, b Role) bool { return a.Tenant == b.Tenant })
}

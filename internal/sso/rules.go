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

// Rules maps groups to roles.
type Rules []rule

// rule's tenant is the wildcard if its group holds one.
type rule struct {
	group string
	role  Role
}

const wildcard = "*"

// ParseRules reads texts like "platform=operator", "acme-staff=tenant/acme" and "cdc-*.viewers=tenant/*/read-only".
func ParseRules(texts []string) (Rules, error) {
	var rules Rules
	for _, text := range texts {
		cut := strings.LastIndexByte(text, '=')
		r := rule{group: strings.TrimSpace(text[:max(cut, 0)])}
		parts := strings.Split(strings.TrimSpace(text[cut+1:]), "/")
		if parts[0] == "tenant" && len(parts) > 1 && (parts[1] == wildcard || tenants.CheckName(parts[1]) == nil) {
			r.role.Tenant, parts = parts[1], parts[1:]
		}
		r.role.ReadOnly = slices.Equal(parts[1:], []string{"read-only"})
		if r.group == "" || r.role.Tenant == "" && parts[0] != "operator" || len(parts) > 1 && !r.role.ReadOnly {
			return nil, fmt.Errorf("%q is no rule: write GROUP=operator or GROUP=tenant/NAME, with /read-only after either", text)
		}
		if strings.Count(r.group, wildcard) != strings.Count(r.role.Tenant, wildcard) {
			return nil, fmt.Errorf("%q: a * stands for the tenant's name, once on each side, as in cdc-*=tenant/*", text)
		}
		if i := slices.IndexFunc(rules, r.clashes); i >= 0 {
			return nil, fmt.Errorf(`%s and %s can read one group as two tenants: set them apart by a character that no name holds, like "."`, rules[i].group, r.group)
		}
		rules = append(rules, r)
	}
	return rules, nil
}

var partOfAName = regexp.MustCompile(`^[a-z0-9-]*$`)

// clashes reports whether a group can match both rules with different tenants, as cdc-acme-viewers does cdc-* and cdc-*-viewers.
func (r rule) clashes(other rule) bool {
	prefix, suffix, wild := strings.Cut(r.group, wildcard)
	otherPrefix, otherSuffix, otherWild := strings.Cut(other.group, wildcard)
	differByAName := func(a, b string, cut func(string, string) (string, bool)) bool {
		if len(a) < len(b) {
			a, b = b, a
		}
		rest, found := cut(a, b)
		return found && partOfAName.MatchString(rest)
	}
	return wild && otherWild && r.group != other.group && differByAName(prefix, otherPrefix, strings.CutPrefix) && differByAName(suffix, otherSuffix, strings.CutSuffix)
}

func (r rule) roleOf(group string) (Role, bool) {
	prefix, suffix, wild := strings.Cut(r.group, wildcard)
	if !wild {
		return r.role, group == r.group
	}
	rest, begins := strings.CutPrefix(group, prefix)
	name, ends := strings.CutSuffix(rest, suffix)
	return Role{name, r.role.ReadOnly}, begins && ends && tenants.CheckName(name) == nil
}

// Roles returns the role that each group's first rule gives: the operator's first, then by tenant, and of two for one the stronger.
func (rules Rules) Roles(groups ...string) (roles []Role) {
	for _, group := range groups {
		for _, r := range rules {
			if role, matches := r.roleOf(group); matches {
				roles = append(roles, role)
				break
			}
		}
	}
	weakness := map[bool]int{true: 1}
	slices.SortFunc(roles, func(a, b Role) int {
		return cmp.Or(cmp.Compare(a.Tenant, b.Tenant), cmp.Compare(weakness[a.ReadOnly], weakness[b.ReadOnly]))
	})
	return slices.CompactFunc(roles, func(a, b Role) bool { return a.Tenant == b.Tenant })
}

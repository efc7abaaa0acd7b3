package sso

import (
	"cmp"
	"fmt"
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

// ParseRules reads texts like "platform=operator", "acme-staff=tenant/acme" and "cdc-*-viewers=tenant/*/read-only".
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
		rules = append(rules, r)
	}
	return rules, nil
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

// Package egress keeps the addresses that tenants supply from reaching the operator's own network.
package egress

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"syscall"
)

// Guard lets through public addresses, and those in the networks that the operator lists.
// The zero value lists none.
type Guard struct{ listed []netip.Prefix }

// NewGuard takes networks in CIDR form.
func NewGuard(networks ...string) (Guard, error) {
	var g Guard
	for _, network := range networks {
		prefix, err := netip.ParsePrefix(strings.TrimSpace(network))
		if err != nil {
			return Guard{}, fmt.Errorf("%.60q is no network: write it like 10.20.0.0/16", network)
		}
		g.listed = append(g.listed, prefix)
	}
	return g, nil
}

// With returns a guard that also lets through these networks. If NewGuard would refuse one, none is added.
func (g Guard) With(networks []string) Guard {
	more, _ := NewGuard(networks...)
	return Guard{slices.Concat(g.listed, more.listed)}
}

var globalIPv6 = netip.MustParsePrefix("2000::/3")

// reserved is what IANA sets aside, beyond the loopback, private, link-local and multicast ranges that netip knows.
var reserved = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"),
	netip.MustParsePrefix("100.64.0.0/10"),
	netip.MustParsePrefix("168.63.129.16/32"), // Azure serves its host services at this public address.
	netip.MustParsePrefix("192.0.0.0/24"),
	netip.MustParsePrefix("192.0.2.0/24"),
	netip.MustParsePrefix("192.88.99.0/24"),
	netip.MustParsePrefix("198.18.0.0/15"),
	netip.MustParsePrefix("198.51.100.0/24"),
	netip.MustParsePrefix("203.0.113.0/24"),
	netip.MustParsePrefix("240.0.0.0/4"),
	netip.MustParsePrefix("2001::/23"), // This includes Teredo, which wraps an IPv4 address.
	netip.MustParsePrefix("2001:db8::/32"),
	netip.MustParsePrefix("2002::/16"), // 6to4 also wraps an IPv4 address.
	netip.MustParsePrefix("3fff::/20"),
}

// Allows reports whether a tenant may reach addr.
func (g Guard) Allows(addr netip.Addr) bool {
	addr = addr.Unmap().WithZone("")
	return inAny(g.listed, addr) || isPublic(addr)
}

func isPublic(addr netip.Addr) bool {
	if addr.Is6() && !globalIPv6.Contains(addr) {
		return false
	}
	return addr.IsGlobalUnicast() && !addr.IsPrivate() && !inAny(reserved, addr)
}

func inAny(networks []netip.Prefix, addr netip.Addr) bool {
	return slices.ContainsFunc(networks, func(network netip.Prefix) bool { return network.Contains(addr) })
}

// RefusedError says that the guard stopped a connection.
type RefusedError struct{ Address string }

func (e *RefusedError) Error() string { return e.Address + " is not a public address" }

// DialContext is net.Dialer's, with the check made on the very address about to be connected to,
// so that a name cannot resolve one way for the check and another for the connection.
func (g Guard) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := net.Dialer{Control: func(_, resolved string, _ syscall.RawConn) error {
		target, err := netip.ParseAddrPort(resolved)
		if err != nil || !g.Allows(target.Addr()) {
			return &RefusedError{Address: resolved}
		}
		return nil
	}}
	return dialer.DialContext(ctx, network, address)
}

package egress

import (
	"errors"
	"net"
	"net/netip"
	"path/filepath"
	"testing"
)

func TestOnlyPublicAndListedAddressesAreAllowed(t *testing.T) {
	guard, err := NewGuard("10.20.0.0/16")
	if err != nil {
		t.Fatal(err)
	}
	for addr, want := range map[string]bool{
		"8.8.8.8": true, "2606:4700::1111": true, "::ffff:8.8.8.8": true, "10.20.3.4": true, "::ffff:10.20.3.4": true,
		"10.21.0.1": false, "127.0.0.1": false, "127.9.9.9": false, "::1": false,
		"0.0.0.0": false, "0.1.2.3": false, "::": false, "172.16.0.1": false, "192.168.1.1": false,
		"169.254.169.254": false, "100.100.100.200": false, "168.63.129.16": false,
		"::ffff:127.0.0.1": false, "::127.0.0.1": false, "64:ff9b::a00:1": false, "2002:7f00:1::": false, "2001::1": false,
		"fd00:ec2::254": false, "fe80::1%eth0": false, "224.0.0.1": false, "255.255.255.255": false,
	} {
		if got := guard.Allows(netip.MustParseAddr(addr)); got != want {
			t.Errorf("Allows(%s) = %v, want %v", addr, got, want)
		}
	}
}

func TestDialChecksTheResolvedAddress(t *testing.T) {
	listen := func(network, address string) string {
		listener, err := new(net.ListenConfig).Listen(t.Context(), network, address)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = listener.Close() })
		return listener.Addr().String()
	}
	_, port, _ := net.SplitHostPort(listen("tcp", "127.0.0.1:0"))
	byName := net.JoinHostPort("localhost", port)

	var refused *RefusedError
	if _, err := (Guard{}).DialContext(t.Context(), "tcp", byName); !errors.As(err, &refused) {
		t.Errorf("a name for loopback: got %v, want a refusal", err)
	}
	loopback, _ := NewGuard("127.0.0.0/8")
	socket := listen("unix", filepath.Join(t.TempDir(), "s"))
	if _, err := loopback.DialContext(t.Context(), "unix", socket); !errors.As(err, &refused) {
		t.Errorf("a Unix socket: got %v, want a refusal", err)
	}
	conn, err := loopback.DialContext(t.Context(), "tcp", byName)
	if err != nil {
		t.Fatalf("a listed network: %v", err)
	}
	_ = conn.Close()
}

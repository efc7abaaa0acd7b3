package main

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spf13/pflag"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestOnlyLoopbackIsPlainUnlessToldSo(t *testing.T) {
	for _, c := range []struct{ addresses, flags, client, server string }{
		{"127.0.0.1:1 localhost:2 [::1]:3", "", "plain", "plain"},
		{"kafka:1 127.0.0.1:2", "", "TLS", "in the clear"},
		{":8080", "", "TLS", "in the clear"},
		{"0.0.0.0:1", "--x-tls=false --tls=false", "plain", "plain"},
		{"127.0.0.1:1", "--x-tls --tls", "TLS", "give --tls-cert"},
		{"127.0.0.1:1", "--x-server-name=a --tls-key=none", "TLS", "take the PEM files"},
		{
			"kafka:1", "--x-tls=false --x-ca=a --tls=false --tls-cert=a",
			"goes with no certificate", "goes with no certificate",
		},
	} {
		var client clientTLS
		var server serverTLS
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		client.addFlags(flags, "x", "X")
		server.addFlags(flags)
		check(t, flags.Parse(strings.Fields(c.flags)))
		outcome := func(secure bool, err error) string {
			if err != nil {
				return err.Error()
			}
			return map[bool]string{true: "TLS", false: "plain"}[secure]
		}
		dialled, dialErr := client.config(strings.Fields(c.addresses)...)
		served, serveErr := server.config(strings.Fields(c.addresses)[0])
		gotClient := outcome(dialled != nil, dialErr)
		gotServer := outcome(served != nil, serveErr)
		if !strings.Contains(gotClient, c.client) || !strings.Contains(gotServer, c.server) {
			t.Errorf("%s %s: the client gets %q, and the server %q", c.addresses, c.flags, gotClient, gotServer)
		}
	}
}

func TestRenewedCertificateIsTakenUpOnceItsKeyIsThere(t *testing.T) {
	certFile, keyFile := filepath.Join(t.TempDir(), "cert"), filepath.Join(t.TempDir(), "key")
	issue := func(name string) (writeKey func()) {
		public, private, _ := ed25519.GenerateKey(nil)
		template := &x509.Certificate{Subject: pkix.Name{CommonName: name}}
		cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
		check(t, err)
		key, _ := x509.MarshalPKCS8PrivateKey(private)
		check(t, os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), 0o600))
		return func() {
			check(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
		}
	}
	issue("old")()
	synctest.Test(t, func(t *testing.T) {
		pair, err := loadKeyPair("tls", certFile, keyFile)
		check(t, err)
		require := func(want string) {
			time.Sleep(2 * time.Second)
			if got := pair().Leaf.Subject.CommonName; got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		}
		writeKey := issue("new")
		require("old")
		writeKey()
		require("new")
	})
}
